"""Settings of return levels."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from etesian.config import citations
from etesian.config.base import Duration, Name, Node, listed
from etesian.config.definitions import Method

Years = Annotated[float, Field(gt=0, le=10_000)]


class LevelsNode(Node):
    refers = {"events": "events", "patterns": "patterns"}
    definition = Method(
        "analysis.levels.fitting:return_levels",
        "For the return levels {name}, a generalised Pareto distribution (Coles 2001) was fitted by maximum "
        "likelihood to {sample}, at each site. Under 60 values, a prior "
        "drew its shape toward 0. Intervals come from the profile likelihood.",
        references=(citations.EXTREMES,),
        files="patterns.csv",
    )
    events: Name = Field(description="The events whose peaks are fitted.")
    of: Literal["peak", "duration", "deficit"] | None = Field(
        None,
        description="What is fitted: by default the peaks, or for lasting and compound events the spells' duration.",
    )
    years: Annotated[list[Years], Field(min_length=1, max_length=50), BeforeValidator(listed)] = Field(
        [10, 50], description="Return periods."
    )
    separation: Duration = Field("2d", description="Events further apart than this have separate peaks.")
    limit: float | None = Field(
        None, allow_inf_nan=False, description="A value that no level can pass; by default, what the units allow."
    )
    patterns: Name | None = Field(None, description="A classification, to count the rarest peaks in.")
