"""Climate models against a reference: how often each class comes, and what weather it brings."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from etesian.analysis.patterns.anomalies import map_correlation
from etesian.analysis.patterns.classification import Classification
from etesian.analysis.patterns.result import Patterns
from etesian.config.base import Period
from etesian.data.field import MemoryField, Meta
from etesian.data.labelled import SiteValues, off_sites
from etesian.data.meeting import meeting
from etesian.data.sites import Sites
from etesian.data.times import DAY, Times
from etesian.errors import StudyError
from etesian.methods.statistics.behaviour import difference, frequency_noise, persistence, split_change, yearly_counts
from etesian.methods.statistics.contingency import Counts, ratio
from etesian.methods.statistics.judging import above_noise, beside_zero
from etesian.sources.derived.mapped import regridded

PARTS = ("bias", "circulation", "within")
BIAS_COLUMNS = ["model", "quantity", "part", "value", "low", "high", "verdict"]

type Anomalies = Mapping[str, list[SiteValues]]
"""For each classified field and each of a model's members: patterns × its own sites."""


class Sides[T](NamedTuple):
    reference: T
    model: T


@dataclass(frozen=True)
class Run:
    """A classified record, and which of its steps are compared."""

    patterns: Classification
    is_used: np.ndarray

    def span(self) -> str:
        return self.patterns.times[self.is_used].in_words()

    def counts(self, series: MemoryField | None) -> tuple[np.ndarray, Counts]:
        """The compared steps, and the values on them. Without a series, the steps alone count."""
        classified, steps = meeting(self.patterns.times, series.times if series else self.patterns.times)
        if not (is_used := self.is_used[classified]).any():
            raise StudyError(f"the target has no step in {self.span()}; choose records that overlap")
        values = series.values[steps[is_used]] if series else np.zeros((is_used.sum(), 1))
        return classified[is_used], Counts(1.0 * ~np.isnan(values), np.nan_to_num(values))


def by_year(runs: Sides[Run], series: Sides) -> Sides[np.ndarray]:
    """Years × (weight, sum) × patterns × 1. Each month weighs the same on both sides, whatever either lacks of it."""
    found = [run.counts(its_series) for run, its_series in zip(runs, series, strict=True)]
    months = [run.patterns.times.month[steps] for run, (steps, _) in zip(runs, found, strict=True)]
    seen = np.array(
        [np.bincount(month, counts.observed[:, 0], 13) for month, (_, counts) in zip(months, found, strict=True)]
    )
    if not seen.all(axis=0).any():
        raise StudyError("a model and the reference have values in no common month; check their targets")
    weights, sides = np.nan_to_num(ratio(seen[::-1], seen.sum(axis=0))), []
    for run, (steps, counts), month, weight in zip(runs, found, months, weights, strict=True):
        patterns, weighted = run.patterns, Counts(*(part * weight[month, None] for part in counts.parts()))
        sides.append(
            yearly_counts(
                weighted, patterns.honest_labels[steps], patterns.count, patterns.years[steps], weight[month] > 0
            )
        )
    return Sides(*sides)


def used_steps(settings: Period, records: list[Times]) -> list[np.ndarray]:
    """In the months that both have, the chosen period; or else the shared dates, if half of the shorter record."""
    months = sorted(set.intersection(*(set(times.month[times.steps_within(settings)]) for times in records)))
    chosen = [times.within(settings) & np.isin(times.month, months) for times in records]
    if settings.start or settings.end:
        return chosen
    first, last = max(times.date[0] for times in records), min(times.date[-1] for times in records)
    shared = [use & (times.date >= first) & (times.date <= last) for use, times in zip(chosen, records, strict=True)]
    return shared if any(2 * part.sum() >= use.sum() for part, use in zip(shared, chosen, strict=True)) else chosen


def class_columns(quantity: str, years: Sides[np.ndarray]) -> dict[str, np.ndarray]:
    def statistic(total: np.ndarray) -> np.ndarray:
        steps, sums = total.squeeze(axis=-1)
        return ratio(steps, steps.sum()) if quantity == "frequency" else ratio(sums, steps)

    bias = difference(lambda reference, model: statistic(model) - statistic(reference), *years)
    return {
        f"{quantity}_reference": statistic(years.reference.sum(axis=0)),
        f"{quantity}_model": statistic(years.model.sum(axis=0)),
        f"{quantity}_bias": bias.value,
        f"{quantity}_low": bias.low,
        f"{quantity}_high": bias.high,
        f"{quantity}_verdict": beside_zero(bias),
    }


@dataclass(frozen=True)
class Compared:
    """One model's rows of each table."""

    classes: pd.DataFrame
    bias: list[dict]
    ranking: dict


class Pair(NamedTuple):
    """The reference and one member of a model."""

    runs: Sides[Run]
    quantities: Mapping[str, Sides]


def _pooled(pairs: list[Pair], quantity: str) -> Sides[np.ndarray]:
    """With the years of all members as the model's."""
    years = [by_year(runs, quantities.get(quantity, Sides(None, None))) for runs, quantities in pairs]
    return Sides(years[0].reference, np.concatenate([own.model for own in years]))


def _spell_days(runs: list[Run]) -> np.ndarray:
    """The mean length of each pattern's spells, and last of all."""
    steps, spells = np.zeros((2, runs[0].patterns.count))
    for run in runs:
        patterns, times = run.patterns, run.patterns.times[run.is_used]
        found = persistence(patterns.labels[run.is_used], times.joined, patterns.count)
        steps, spells = steps + found["steps"] * times.step / DAY, spells + found["spells"]
    return ratio(np.append(steps, steps.sum()), np.append(spells, spells.sum()))


def _moved(maps: SiteValues, onto: Sites) -> np.ndarray:
    rows = np.arange(len(maps.values))
    return regridded(MemoryField(maps.values, Times(rows * DAY), maps.sites, Meta()), onto).read(rows)


def _correlations(patterns: Patterns, anomalies: Anomalies) -> np.ndarray:
    """For each pattern, the mean over the classified fields that have a composite, on its sites."""
    composites, found = patterns.datasets.get("composites", xr.Dataset()), []
    for name in anomalies.keys() & composites.keys():
        theirs, sites = off_sites(composites[f"{name}_anomaly"])
        members = np.array([_moved(member, sites) for member in anomalies[name]])
        mean = ratio(np.nansum(members, axis=0), np.isfinite(members).sum(axis=0))
        found.append(map_correlation(mean, theirs, sites.area))
    return np.sort(found, axis=0).mean(axis=0) if found else np.full(patterns.classification.count, np.nan)


def compared(name: str, pairs: list[Pair], patterns: Patterns, anomalies: Anomalies) -> Compared:
    runs, names = pairs[0].runs, patterns.classification.names
    classes = pd.DataFrame({"model": name, "pattern": np.arange(len(names)) + 1})
    bias, totals = [], {}
    for quantity in ("frequency", *pairs[0].quantities):
        years = _pooled(pairs, quantity)
        classes = classes.assign(**class_columns(quantity, years))
        if quantity != "frequency":
            split = split_change(*years)
            parts = zip(*map(np.ravel, (*split, beside_zero(split))), strict=True)
            bias += [
                dict(zip(BIAS_COLUMNS, (name, quantity, part, *row), strict=True))
                for part, row in zip(PARTS, parts, strict=True)
            ]
            totals[f"{quantity}_bias"] = bias[-len(PARTS)]["value"]
    days = Sides(_spell_days([runs.reference]), _spell_days([pair.runs.model for pair in pairs]))
    correlation = _correlations(patterns, anomalies)
    classes = classes.assign(
        days_reference=days.reference[:-1], days_model=days.model[:-1], correlation=correlation, name=names
    )
    error = classes.frequency_bias.abs().sum() / 2
    noise = frequency_noise(*(side[:, 0, :, 0] for side in _pooled(pairs, "frequency")))
    weights = classes.frequency_reference.to_numpy() * np.isfinite(correlation)
    ranking = {
        "model": name,
        "frequency_error": error,
        "frequency_noise": noise.value.item(),
        "noise_high": noise.high.item(),
        "verdict": above_noise(error, noise.high).item(),
        **totals,
        "reference_period": runs.reference.span(),
        "model_period": runs.model.span(),
        "persistence": days.model[-1] / days.reference[-1],
        "correlation": float(ratio(np.nan_to_num(correlation) @ weights, weights.sum())),
    }
    return Compared(classes, bias, ranking)
