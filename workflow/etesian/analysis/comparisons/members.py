"""The members of all runs, and the steps of each that stand for a period or a warming level."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import xarray as xr

from etesian.analysis.comparisons.models import Run
from etesian.analysis.patterns.classification import Classification
from etesian.config.base import Period
from etesian.config.comparisons import ComparisonsNode
from etesian.data.field import MemoryField, Meta
from etesian.data.labelled import times_of
from etesian.data.sites import Sites
from etesian.data.times import Times, months_text
from etesian.errors import StudyError

QUANTITIES = ("mean", "event_rate")
LEVEL_YEARS = 20
LEAST_YEARS = 0.8
"""A run must have this share of a period's years."""


@dataclass(frozen=True)
class Member:
    model: str
    experiment: str
    member: str
    run: str
    """As `exclude` takes it."""
    dataset: xr.Dataset
    names: list[str]

    @cached_property
    def patterns(self) -> Classification:
        return Classification(
            times_of(self.dataset), self.dataset["label"].values.astype(int), self.names, self.dataset["season"].values
        )

    @property
    def times(self) -> Times:
        return self.patterns.times

    @property
    def is_one_of_several(self) -> bool:
        """In its file."""
        return bool(self.dataset["member"].item())

    def series(self) -> dict[str, MemoryField]:
        held = (quantity for quantity in QUANTITIES if quantity in self.dataset)
        return {key: MemoryField(self.dataset[key].values[:, None], self.times, Sites.series(), Meta()) for key in held}

    def within(self, period: Period, months: list[int] | None) -> Run:
        return Run(self.patterns, self.times.within(period) & self.times.within(Period(months=months)))

    def after(self, baseline: Member) -> Member:
        """With the baseline's steps that come before its own."""
        if baseline.times.calendar != self.times.calendar:
            raise StudyError(f"{self.run} has another calendar than its baseline; exclude it")
        kept = ["label", "season", *self.series()]
        earlier = baseline.dataset[kept].isel(time=baseline.times.seconds < self.times.seconds[0])
        return Member(
            self.model,
            self.experiment,
            self.member,
            self.run,
            xr.concat([earlier, self.dataset[kept]], "time"),
            self.names,
        )


def members_of(runs: Mapping[str, xr.Dataset], names: list[str]) -> Iterator[Member]:
    """`runs` are named `model/experiment/member`."""
    for run in sorted(runs):
        model, experiment, member = run.split("/")
        for place, inner in enumerate(runs[run]["member"].values.tolist()):
            label = "-".join(filter(None, [member, inner])) or "1"
            yield Member(model or "model", experiment, label, run.strip("/"), runs[run].isel(member=place), names)


class Slice(NamedTuple):
    """The steps of a scenario that are compared with its baseline."""

    label: str
    period: Period
    member: Member
    steps: Run


def years_of(steps: Run) -> np.ndarray:
    return np.unique(steps.patterns.times.year[steps.is_used])


def common_period(members: list[Member], period: Period, key: str) -> str:
    """In words. Runs that cover other years than the rest would bring the change of another time."""
    years = [years_of(member.within(period, None)) for member in members]
    first, last = (int((period.start or "0")[:4]), int((period.end or "9999")[:4]))
    due = np.arange(first, last + 1) if period.start and period.end else np.unique(np.concatenate(years))
    for member, own in zip(members, years, strict=True):
        if len(own) < max(2, LEAST_YEARS * len(due)):
            others = f"{len(due)} years {due[0]}–{due[-1]}" if len(due) else f"years of {key}"
            raise StudyError(
                f"{member.run} covers {member.times.in_words()}, and so has only {len(own)} of the {others}; "
                f"set {key} to years that all runs have, or exclude it"
            )
    return f"{due[0]}–{due[-1]}"


def refuse_lacking_months(member: Member, steps: Run, months: list[int]) -> None:
    """It would vote with the change of another season."""
    month = steps.patterns.times.month[steps.is_used]
    counts = np.bincount(month, minlength=13)[months]
    if lacking := np.array(months)[counts < LEAST_YEARS * counts.max(initial=0)].tolist():
        raise StudyError(
            f"{member.run} lacks many or all of its steps in {months_text(lacking)}; fetch them, set months to those "
            "that all runs have, or exclude it"
        )


class Warmed(NamedTuple):
    first_year: int
    last_year: int
    warming: float


def at_level(settings: ComparisonsNode, scenario: Member, baseline: Member, level: float) -> Warmed | None:
    """The first twenty years whose mean reaches it, as in the IPCC's sixth report. None if no twenty do."""
    earlier, own = (member.dataset["global_temperature"].to_series() for member in (baseline, scenario))
    first, last = int((settings.preindustrial.start or "0")[:4]), int((settings.preindustrial.end or "9999")[:4])
    if len(earlier.loc[first:last]) < min(LEVEL_YEARS / 2, last - first + 1):
        raise StudyError(
            f"the global_temperature of {baseline.run} covers {earlier.index[0]}–{earlier.index[-1]}, and too "
            "little of "
            f"preindustrial, {first}–{last}; add those years, or set preindustrial"
        )
    due = np.arange(own.index[0], max(own.index[-1] + 1, scenario.times.year[-1]))
    if len(lost := np.setdiff1d(due, own.index)):
        raise StudyError(f"the global_temperature of {scenario.run} lacks {lost[0]}; add that year, or exclude the run")
    years = range(earlier.index[0], own.index[-1] + 1)
    rise = (own.combine_first(earlier).reindex(years) - earlier.loc[first:last].mean()).rolling(LEVEL_YEARS).mean()
    if not (rise >= level).any():
        return None
    end = int((rise >= level).idxmax())
    if end - 1 not in rise.dropna().index:
        raise StudyError(
            f"{scenario.run} has passed {level:g} K before its first {LEVEL_YEARS} unbroken years; add the years before"
        )
    return Warmed(end - LEVEL_YEARS + 1, end, float(rise[end]))
