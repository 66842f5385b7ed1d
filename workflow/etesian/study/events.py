"""Settings of events: the times and sites at which a field is extreme."""

import re
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from etesian.study.base import Months, Name, Node, Period


def _limit(value: Any) -> float | str:
    text = str(value).strip().lower()
    if re.fullmatch(r"p\d+(\.\d+)?", text) and 0 < float(text[1:]) < 100:
        return f"p{float(text[1:]):.10g}"
    if re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", text):
        return float(text)
    raise ValueError(f"write {value!r} as a number in the field's units, or as a percentile such as p98")


Limit = Annotated[float | str, BeforeValidator(_limit)]


class EventsNode(Node):
    refers = {"field": "fields"}
    field: Name = Field(description="The field whose extremes these are.")
    above: Limit | None = Field(None, description="A number, or `p98` for each site's own percentile.")
    below: Limit | None = Field(None, description="A number, or `p5` for each site's own percentile.")
    base: Period | None = Field(None, description="The months, start and end that give the percentile.")
    months: Months | None = Field(None, description="Months in which events count; the percentile stays.")
    area_mean: bool = Field(False, description="Use the field's area-weighted mean, as one series.")

    @model_validator(mode="after")
    def _one_limit(self) -> Self:
        if (self.above is None) == (self.below is None):
            raise ValueError("give exactly one of above and below")
        if self.base and self.percentile is None:
            raise ValueError("base narrows a percentile, but the limit is a number; remove base")
        return self

    @property
    def limit(self) -> float | str:
        limit = self.below if self.above is None else self.above
        assert limit is not None
        return limit

    @property
    def percentile(self) -> float | None:
        return float(self.limit[1:]) if isinstance(self.limit, str) else None
