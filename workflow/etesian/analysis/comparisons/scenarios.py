"""The change from each run's baseline to its scenarios, and its parts from circulation and from within patterns."""

import logging
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from etesian.analysis.comparisons.members import (
    LEAST_YEARS,
    LEVEL_YEARS,
    Member,
    Slice,
    at_level,
    common_period,
    members_of,
    refuse_lacking_months,
    years_of,
)
from etesian.analysis.comparisons.models import Compared, Pair, Run, Sides, by_year, class_columns, compared, used_steps
from etesian.analysis.comparisons.votes import across_models
from etesian.analysis.patterns.result import Patterns
from etesian.analysis.result import Tables
from etesian.config.base import Period
from etesian.config.comparisons import ComparisonsNode
from etesian.config.scenarios import PROBLEM
from etesian.data.field import MemoryField
from etesian.data.labelled import off_sites, times_of
from etesian.errors import StudyError, naming
from etesian.methods.statistics.behaviour import risk_ratios, split_change
from etesian.methods.statistics.judging import beside_zero

log = logging.getLogger(__name__)
PARTS = ("total", "circulation", "within")
MOST_NAMED = 12
STRANGE_TARGET = 40
"""No model's mean lies so many of the reference's standard deviations from it."""


def _beyond_any_climate(values: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Rain's extremes are far less bounded above than anything is below."""
    low, high = np.nanmin(reference), np.nanmax(reference)
    return ((values < low - 3 * (high - low)) | (values > high + 10 * (high - low))) & (high > low)


def _refuse_broken(runs: Mapping[str, xr.Dataset], reference: MemoryField | None) -> None:
    problems = {run: runs[run].attrs[PROBLEM] for run in sorted(runs) if PROBLEM in runs[run].attrs}
    for run in runs.keys() - problems.keys() if reference else ():
        assert reference
        mean, usual = float(runs[run]["mean"].mean()), float(np.nanmean(reference.values))
        if abs(mean - usual) > STRANGE_TARGET * np.nanstd(reference.values) > 0:
            problems[run] = (
                f"its target is {mean:.4g} on average, and the reference's {usual:.4g} "
                f"{reference.meta.units}; check its units"
            )
        elif (is_strange := _beyond_any_climate(runs[run]["mean"].values, reference.values)).any():
            first = times_of(runs[run])[is_strange.any(axis=0)].text()[0]
            problems[run] = (
                f"its target is {runs[run]['mean'].values[is_strange][0]:.4g} {reference.meta.units} on {first}, far "
                "beyond all of the reference's; fetch it again, or list that value under missing"
            )
    if problems:
        named = [f"[{run.strip('/')}: {problem}]" for run, problem in sorted(problems.items())]
        more = f" and {len(named) - MOST_NAMED} more" * (len(named) > MOST_NAMED)
        raise StudyError(
            f"{len(named)} of {len(runs)} runs are missing or broken: {' '.join(named[:MOST_NAMED])}{more}. "
            f"Mend them, or leave them out, as in exclude: [{min(problems).strip('/')}]"
        )


def _who(member: Member) -> dict[str, str]:
    return {"model": member.model, "member": member.member, "experiment": member.experiment}


class Scenarios:
    def __init__(
        self,
        settings: ComparisonsNode,
        patterns: Patterns,
        runs: Mapping[str, xr.Dataset],
        reference: MemoryField | None,
    ) -> None:
        """`reference` is the area mean of the reference's target."""
        _refuse_broken(runs, reference)
        self.settings, self.patterns, self.reference = settings, patterns, reference
        self.members = list(members_of(runs, patterns.classification.names))
        self.baselines = {
            (own.model, own.member): own for own in self.members if own.experiment == settings.baseline_experiment
        }
        self.scenarios = [own for own in self.members if own.experiment != settings.baseline_experiment]
        if lost := [own for own in self.scenarios if (own.model, own.member) not in self.baselines]:
            raise StudyError(
                f"member {lost[0].member} of {lost[0].run} is not in its baseline; add it there, or exclude the run"
            )
        held = {(own.model, own.experiment, own.member) for own in self.scenarios}
        for model, experiment in sorted({(own.model, own.experiment) for own in self.scenarios}):
            inner = [own for own in self.baselines.values() if own.model == model and own.is_one_of_several]
            if lacking := [own.member for own in inner if (model, experiment, own.member) not in held]:
                log.warning(f"{model}/{experiment} lacks the members {lacking} of its baseline, and votes without them")
        self.months = np.unique(np.concatenate([own.times.month for own in self.members]))
        self.baseline_period = common_period(list(self.baselines.values()), settings.baseline, "baseline")
        self.levels: list[dict[str, Any]] = []

    def _by_period(self) -> Iterator[Slice]:
        settings = self.settings
        whole = (
            []
            if settings.warming_levels and not (settings.start or settings.end)
            else [Period(start=settings.start, end=settings.end)]
        )
        for experiment in sorted({own.experiment for own in self.scenarios}):
            members = [own for own in self.scenarios if own.experiment == experiment]
            for period in settings.periods or whole:
                label = common_period(members, period, "periods")
                label += f" (months {' '.join(map(str, period.months))})" if period.months else ""
                yield from (Slice(label, period, own, own.within(period, settings.months)) for own in members)

    def _by_level(self) -> Iterator[Slice]:
        for level in sorted(set(self.settings.warming_levels)):
            for own in self.scenarios:
                baseline = self.baselines[own.model, own.member]
                warmed = at_level(self.settings, own, baseline, level)
                self.levels.append(_who(own) | {"level": level} | (warmed._asdict() if warmed else {}))
                if warmed is None:
                    continue
                whole, period = own.after(baseline), Period(start=str(warmed.first_year), end=str(warmed.last_year))
                if len(years_of(steps := whole.within(period, self.settings.months))) < LEAST_YEARS * LEVEL_YEARS:
                    raise StudyError(
                        f"{own.run} reaches {level:g} K in {warmed.first_year}–{warmed.last_year}, and its "
                        "fields cover "
                        f"{whole.times.in_words()}; add those years, or exclude it"
                    )
                yield Slice(f"+{level:g} K", period, whole, steps)

    def _months_in(self, period: Period) -> list[int]:
        wanted = (set(own) for own in (period.months, self.settings.months) if own)
        return sorted(set(self.months.tolist()).intersection(*wanted))

    def _changes(self, part: Slice) -> tuple[pd.DataFrame, list[pd.DataFrame]]:
        baseline = self.baselines[part.member.model, part.member.member]
        runs, who = Sides(baseline.within(self.settings.baseline, self.settings.months), part.steps), _who(part.member)
        refuse_lacking_months(baseline, runs.reference, self._months_in(self.settings.baseline))
        refuse_lacking_months(part.member, part.steps, self._months_in(part.period))
        columns = class_columns("frequency", by_year(runs, Sides(None, None)))
        names = {
            "frequency_reference": "baseline",
            "frequency_bias": "value",
            "frequency_low": "low",
            "frequency_high": "high",
        }
        frequencies = pd.DataFrame(
            who
            | {"period": part.label, "pattern": np.arange(len(baseline.names)) + 1, "name": baseline.names}
            | {name: columns[key] for key, name in names.items()}
        )
        changes = []
        for quantity, series in part.member.series().items():
            years = by_year(runs, Sides(baseline.series()[quantity], series))
            (weight, total), split = years.reference.sum(axis=(0, 2, 3)), split_change(*years)
            ratios = risk_ratios(*years) if quantity == "event_rate" else np.full((3, len(PARTS), 1), np.nan)
            numbers = {
                **{key: values.ravel() for key, values in split._asdict().items()},
                "period": part.label,
                "verdict": beside_zero(split).ravel(),
                "baseline": total / weight,
                **{
                    key: np.ravel(values)
                    for key, values in zip(("risk_ratio", "ratio_low", "ratio_high"), ratios, strict=True)
                },
            }
            changes.append(pd.DataFrame(who | {"quantity": quantity, "part": PARTS} | numbers))
        return frequencies, changes

    def against_reference(self) -> Iterator[Compared]:
        """Each model's baseline, with its members' years together."""
        trained, months = self.patterns.classification, Period(months=self.settings.months)
        for model, group in groupby(self.baselines.values(), lambda own: own.model):
            pairs, members = [], list(group)
            for own in members:
                is_used = own.times.within(self.settings.baseline)
                theirs, is_used[is_used] = used_steps(months, [trained.times, own.times[is_used]])
                means = {"mean": Sides(self.reference, own.series()["mean"])} if self.reference else {}
                pairs.append(Pair(Sides(Run(trained, theirs), Run(own.patterns, is_used)), means))
            held = [name for name in self.patterns.fields if f"anomaly_{name}" in members[0].dataset]
            anomalies = {name: [off_sites(own.dataset[f"anomaly_{name}"]) for own in members] for name in held}
            with naming(model):
                yield compared(model, pairs, self.patterns, anomalies)

    def tables(self) -> Tables:
        runs = [
            _who(own)
            | {"covers": own.times.in_words(), "steps": len(own.times), "calendar": own.times.calendar}
            | {key: own.dataset.attrs[key] for key in ("unusual", "notes")}
            for own in self.members
        ]
        tables, found = (
            {"runs": pd.DataFrame(runs)},
            [self._changes(part) for part in (*self._by_period(), *self._by_level())],
        )
        if self.levels:
            columns = ["model", "member", "experiment", "level", "first_year", "last_year", "warming"]
            tables["warming"] = pd.DataFrame(self.levels, columns=columns).astype(
                {"first_year": "Int64", "last_year": "Int64"}
            )
            if unreached := int(tables["warming"].warming.isna().sum()):
                log.warning(f"runs that never reach a level do not vote on it ({unreached} rows of warming.csv)")
        if not found:
            log.warning(
                f"no run differs from '{self.settings.baseline_experiment}' in what was asked, so no change is measured"
            )
            return tables
        tables["frequencies"] = pd.concat([frequencies for frequencies, _ in found], ignore_index=True)
        shares = across_models(tables["frequencies"], ["pattern", "name"]).assign(quantity="frequency", part="total")
        together = [shares]
        if changes := [table for _, own in found for table in own]:
            tables["scenarios"] = pd.concat(changes, ignore_index=True)
            together.insert(0, across_models(tables["scenarios"], ["quantity", "part"]))
        agreement = pd.concat(together, ignore_index=True).astype({"pattern": "Int64"})
        leading = ["experiment", "period", "quantity", "part"]
        return tables | {"agreement": agreement[leading + [key for key in agreement if key not in leading]]}

    def account(self) -> str:
        """For the methods text."""
        settings, models = self.settings, len({own.model for own in self.members})
        text = (
            f" It has {len(self.members)} runs of {models} model{'s' * (models > 1)}. From each, the mean "
            "bias of its own "
            f"‘{settings.baseline_experiment}’ run in {self.baseline_period} was removed first, and its "
            "change from that run "
            "was split likewise, with intervals from a jackknife over years. Each model had one vote."
        )
        if settings.events and settings.threshold != "reference":
            text += (
                " A run's threshold was the value that its baseline passes as often as the reference passes its own."
            )
        if settings.warming_levels:
            text += f" A warming level is the first {LEVEL_YEARS} years whose global mean reaches it."
        return text
