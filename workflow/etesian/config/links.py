"""Settings of links, which set patterns against events."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from etesian.config import citations
from etesian.config.base import Duration, FirstDay, Inputs, Name, Period, SeededNode, Warming, listed
from etesian.config.definitions import Method

Lag = Annotated[int, Field(ge=-10_000, le=10_000)]


class LinksNode(SeededNode):
    refers = {"patterns": "patterns", "events": "events", "regions": "regions"}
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
        files="sweep.csv change.csv lags.csv spells.csv by_length.csv values.csv timeline.csv",
    )
    patterns: Name = Field(description="The classification; of a sweep, the size with the best held-out skill.")
    events: Name = Field(description="The events to count in each pattern.")
    regions: Name | None = Field(None, description="Regions to report beside `all`.")
    resamples: int = Field(2000, ge=100, le=100_000, description="Has no effect, since p-values need no shuffles.")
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
    periods: list[Period] = Field(
        [], max_length=8, description="For the separation curves; the whole record by default."
    )
    warming: Warming = "separate"

    def arguments(self, inputs: Inputs) -> dict[str, Any]:
        """The candidates are the one classification, or all of a sweep."""
        regions = inputs["regions"][self.regions] if self.regions else None
        return {"candidates": dict(inputs["patterns"]), "events": inputs["events"][self.events], "regions": regions}
