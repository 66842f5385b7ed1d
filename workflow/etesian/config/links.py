"""Settings of links, which set patterns against events."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from etesian.config.base import Duration, FirstDay, Name, Period, SeededNode, listed

Lag = Annotated[int, Field(ge=-10_000, le=10_000)]


class LinksNode(SeededNode):
    refers = {"patterns": "patterns", "events": "events", "regions": "regions"}
    patterns: Name = Field(description="The classification; of a sweep, the size with the best held-out skill.")
    events: Name = Field(description="The events to count in each pattern.")
    regions: Name | None = Field(None, description="Regions to report beside `all`.")
    resamples: int = Field(2000, ge=100, le=100_000, description="Shuffles of the years behind each p-value.")
    lags: Annotated[list[Lag], Field(max_length=200), BeforeValidator(listed)] = Field(
        [], description="Pattern steps by which the events come later (or, below zero, earlier)."
    )
    lengths: Annotated[list[Duration], Field(max_length=200), BeforeValidator(listed)] = Field(
        ["12h", "24h"], description="For a single series: spell lengths by which to count the event steps."
    )
    timeline: FirstDay | None = Field(None, description="For a single series: the month to draw; the most eventful.")
    change: tuple[Period, Period] | None = Field(
        None, description="Two periods whose event rates are compared; the record's halves by default."
    )
