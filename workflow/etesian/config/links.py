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
        "Lifts are observed events over those expected from each site's own logistic fit of {baseline}. Their "
        "intervals and p-values come from a jackknife over {left_out}, and need five independent episodes. False "
        "discoveries are controlled over each table and each figure. Brier skill is against that fit, leaving out one "
        "of {years} years at a time.",
        references=(citations.FDR,),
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
    warming: Warming = "separate"

    def arguments(self, inputs: Inputs) -> dict[str, Any]:
        """The candidates are the one classification, or all of a sweep."""
        regions = inputs["regions"][self.regions] if self.regions else None
        return {"candidates": dict(inputs["patterns"]), "events": inputs["events"][self.events], "regions": regions}
