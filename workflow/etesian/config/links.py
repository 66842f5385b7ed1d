"""Settings of links, which set patterns against events."""

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from etesian.config import citations
from etesian.config.base import (
    SECONDS,
    Count,
    Duration,
    FirstDay,
    Inputs,
    Months,
    MonthsUsed,
    Name,
    Names,
    Period,
    SeededNode,
    Warming,
    listed,
    seconds,
    union_of_months,
    widened,
)
from etesian.config.definitions import Method

MOST_STEPS = 10_000


def _lag(value: Any) -> int | str:
    if not re.fullmatch(r"[+-]?\d+(\.0*)?", text := str(value).strip()):
        seconds(text)
        return text
    if abs(float(text)) > MOST_STEPS:
        raise ValueError(f"{text[:40]} steps are more than the limit of {MOST_STEPS:,}")
    return int(float(text))


Lags = Annotated[list[Annotated[int | str, BeforeValidator(_lag)]], Field(max_length=200), BeforeValidator(listed)]


class LinksNode(SeededNode):
    refers = {"patterns": "patterns", "events": "events", "regions": "regions", "given": "events", "onset": "fields"}
    definition = Method(
        "analysis.links.linking:link",
        "In each pattern, the observed events were divided by those expected from each site's own logistic fit of "
        "{baseline}. Intervals and p-values came from a jackknife over {left_out}, and needed five independent "
        "episodes (for a fall, observed or expected). The false discovery rate was held at 5% over each "
        "table and figure (Benjamini and Hochberg 1995). "
        "Skill was the reduction in the Brier score (Brier 1950) against that fit, with one year left out at a time.",
        references=(
            citations.FDR,
            citations.BRIER,
        ),
        files="sweep.csv change.csv lags.csv spells.csv by_length.csv values.csv timeline.csv "
        "strata.csv onset.nc without.csv",
    )
    patterns: Name = Field(description="The classification; of a sweep, the size with the best held-out skill.")
    events: Name = Field(description="The events to count in each pattern.")
    regions: Name | None = Field(None, description="Regions to report beside `all`.")
    resamples: int = Field(2000, ge=100, le=100_000, description="Has no effect, since p-values need no shuffles.")
    lags: Lags = Field([], description="By how much the events come later: durations such as -12h, or pattern steps.")
    months: Months | None = Field(None, description="Also count in these months alone, in `strata.csv`.")
    by: Literal["season"] | None = Field(None, description="Also count in each season, in `strata.csv`.")
    given: Name | None = Field(None, description="Also count with and without these events of a single series.")
    onset: Names | None = Field(None, description="Fields to average around the start of the worst episodes.")
    onset_lags: Annotated[Lags, Field(min_length=1, max_length=24)] = Field(
        ["-4d", "-2d", "0d", "2d"], description="From that start: durations, or pattern steps."
    )
    onset_episodes: Count | None = Field(None, description="How many of the worst; by default two for each year.")
    lengths: Annotated[list[Duration], Field(max_length=200), BeforeValidator(listed)] = Field(
        ["12h", "24h"], description="For a single series: spell lengths by which to count the event steps."
    )
    timeline: FirstDay | None = Field(None, description="For a single series: the month to draw; the most eventful.")
    change: tuple[Period, Period] | None = Field(
        None, description="Two periods whose event rates are compared; the record's halves by default."
    )
    periods: list[Period] = Field(
        [], max_length=8, description="For the separation curves; the whole record by default."
    )
    warming: Warming = "separate"

    def arguments(self, inputs: Inputs) -> dict[str, Any]:
        """The candidates are the one classification, or all of a sweep."""
        named = super().arguments({**inputs, "patterns": {self.patterns: None}})
        return {key: value for key, value in named.items() if key != "patterns"} | {
            "candidates": dict(inputs["patterns"])
        }

    def months_read(self, study: Any, field: str) -> MonthsUsed:
        """An anomaly's seasonal cycle is fitted to the months around the events."""
        return self.months_around(study.events[self.events].months)

    def months_around(self, months: list[int] | None) -> MonthsUsed:
        if any(isinstance(lag, int) and lag for lag in self.onset_lags):
            return None  # a step's length is not known before the data are
        reach = max(abs(seconds(lag)) if isinstance(lag, str) else 0 for lag in self.onset_lags)
        return widened(union_of_months(months), reach + SECONDS["d"])
