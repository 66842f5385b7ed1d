"""Settings of cases: a single event and its analogues, or the analogues of every step."""

from typing import Any, Self

from pydantic import Field, model_validator

from etesian.config import citations
from etesian.config.base import (
    SECONDS,
    Duration,
    Inputs,
    MonthsUsed,
    Name,
    Names,
    Node,
    Period,
    Warming,
    WholeDay,
    seconds,
    union_of_months,
)
from etesian.config.definitions import Method


class CasesNode(Node):
    refers = {"features": "features", "patterns": "patterns", "events": "events", "fields": "fields"}
    definition = Method(
        "analysis.cases.case:study_case",
        "{account}",
        references=(citations.ANALOGUES,),
        files="case.csv analogues.csv lead_up.csv weather.csv change.csv analogues.nc yearly.csv trends.csv",
    )
    features: Name = Field(description="The features by which steps are alike.")
    date: WholeDay | None = Field(None, description="The case's first day. Without one, every step gets its analogues.")
    end: WholeDay | None = Field(None, description="Its last day, for a span.")
    patterns: Name | None = Field(None, description="The classification to name it by; the first of these features.")
    events: Name | None = Field(None, description="The events that give its footprint and rarity.")
    fields: Names | None = Field(
        None, description="Fields to average over the analogues, beside those of the features and the events."
    )
    analogues: int = Field(20, ge=1, le=500, description="How many; the longer of two periods gets more.")
    periods: list[Period] = Field([], max_length=2, description="Two periods whose analogues are compared.")
    window: Duration = Field("30d", description="The most by which an analogue's time of year differs.")
    separation: Duration = Field("5d", description="The least time between two analogues of a case.")
    warming: Warming = "separate"

    @model_validator(mode="after")
    def _is_one_case(self) -> Self:
        if (self.end or self.periods) and not self.date:
            raise ValueError("end and periods belong to a case; give its date")
        if self.end and self.date and self.end < self.date:
            raise ValueError(f"end {self.end} lies before date {self.date}")
        if seconds(self.window) > 183 * SECONDS["d"]:
            raise ValueError(f"window is {self.window}, but 183d already takes in the whole year")
        return self

    def arguments(self, inputs: Inputs) -> dict[str, Any]:
        patterns = next(iter(inputs.get("patterns", {}).values()), None)
        return super().arguments(inputs) | {"patterns": patterns, "fields": dict(inputs.get("fields", {}))}

    def months_read(self, study: Any, field: str) -> MonthsUsed:
        return union_of_months(study.described(self.features).months)

    def also_reads(self, study: Any) -> list[tuple[str, str]]:
        fields = [
            *study.described(self.features).fields,
            *filter(None, [self.events and study.events[self.events].field]),
        ]
        own = (name for name, node in study.patterns.items() if getattr(node, "features", None) == self.features)
        first = [name for name in own if name not in study.sweeps][: bool(self.date and not self.patterns)]
        return [*(("fields", name) for name in fields), *(("patterns", name) for name in first)]
