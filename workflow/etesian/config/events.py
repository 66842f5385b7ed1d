"""Settings of events: the times and sites at which a field is extreme."""

import re
import reprlib
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from etesian.config.base import Duration, Months, MonthsUsed, Name, Names, Node, Period, union_of_months
from etesian.config.definitions import Method

LEAST_TAIL = 0.0001
"""In percent."""


def _limit(value: Any) -> float | str:
    text = str(value).strip().lower()
    if re.fullmatch(r"p\d+(\.\d+)?", text):
        if not LEAST_TAIL <= float(text[1:]) <= 100 - LEAST_TAIL:
            raise ValueError(f"{text[:40]} is not a percentile from p{LEAST_TAIL:g} to p{100 - LEAST_TAIL:g}")
        return f"p{float(text[1:]):.10g}"
    if re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", text):
        if abs(float(text)) > 1e38:
            raise ValueError(f"{text[:40]} is larger than any value that a field can hold; check the exponent")
        return float(text)
    raise ValueError(f"write {reprlib.repr(value)} as a number in the field's units, or as a percentile such as p98")


Limit = Annotated[float | str, BeforeValidator(_limit)]


class EventsNode(Node):
    refers = {"field": "fields", "all_of": "events"}
    definition = Method(
        "analysis.events.finding:find_events",
        "The events {name} are {definition}.",
        files="spells.csv spells_by_year.csv spells_by_month.csv spell_periods.csv series.nc",
        needs_workspace=True,
    )
    is_named_in_result = True  # their series is
    field: Name | None = Field(None, description="The field whose extremes these are.")
    all_of: Names | None = Field(None, description="In place of `field`: other events that must all hold.")
    lasting: Duration | None = Field(None, description="Keep only spells at least this long, such as 24h.")
    merge_gap: Duration | None = Field(None, description="First join spells across observed breaks up to this long.")
    above: Limit | None = Field(None, description="A number, or `p98` for each site's own percentile.")
    below: Limit | None = Field(None, description="A number, or `p5` for each site's own percentile.")
    base: Period | None = Field(None, description="The months, start and end that give the percentile.")
    months: Months | None = Field(None, description="Months in which events count; the percentile stays.")
    area_mean: bool = Field(False, description="Use the field's area-weighted mean, as one series.")

    @model_validator(mode="after")
    def _one_limit(self) -> Self:
        if (self.field is None) == (self.all_of is None):
            raise ValueError("give exactly one of field and all_of")
        if self.all_of:
            if self.above is not None or self.below is not None or self.base or self.area_mean:
                raise ValueError("with all_of, above, below, base and area_mean belong to the events that it names")
            return self
        if (self.above is None) == (self.below is None):
            raise ValueError("give exactly one of above and below")
        if self.base and self.percentile is None:
            raise ValueError("base narrows a percentile, but the limit is a number; remove base")
        return self

    @property
    def is_plain(self) -> bool:
        """Whether a step is an event by its own value alone."""
        return not (self.all_of or self.lasting or self.merge_gap)

    @property
    def sign(self) -> int:
        return 1 if self.below is None else -1

    def in_words(self) -> str:
        parts = [
            " and ".join(self.all_of or []) or f"{self.field} {'above' if self.sign > 0 else 'below'} {self.limit}"
        ]
        if self.merge_gap:
            parts.append(f"across breaks of {self.merge_gap}")
        if self.lasting:
            parts.append(f"lasting {self.lasting}")
        return ", ".join(parts)

    def months_read(self, study: Any, field: str) -> MonthsUsed:
        if self.percentile is None:
            return union_of_months(self.months)
        return union_of_months(self.months, self.base.months if self.base else None)

    @property
    def limit(self) -> float | str:
        limit = self.below if self.above is None else self.above
        assert limit is not None
        return limit

    @property
    def percentile(self) -> float | None:
        return float(self.limit[1:]) if self.field and isinstance(self.limit, str) else None
