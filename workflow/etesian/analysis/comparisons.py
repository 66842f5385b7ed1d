"""Climate models against a reference: how often each class comes, and what weather it brings."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from etesian.analysis.events.found import Block
from etesian.analysis.events.result import Events
from etesian.analysis.events.scanning import counted_steps, scan
from etesian.analysis.patterns.assignment import assigned
from etesian.analysis.patterns.classification import Classification
from etesian.analysis.patterns.result import Patterns
from etesian.analysis.result import Result
from etesian.config.comparisons import ComparisonsNode
from etesian.config.events import Base, EventsNode
from etesian.data.field import Field, MemoryField, Source
from etesian.data.meeting import meeting
from etesian.data.times import DAY, Times
from etesian.data.units import conversion
from etesian.errors import StudyError
from etesian.methods.statistics.behaviour import difference, frequency_noise, split_change, yearly_counts
from etesian.methods.statistics.contingency import Counts, ratio
from etesian.methods.statistics.judging import above_noise, beside_zero
from etesian.sources.derived.mapped import regridded
from etesian.sources.derived.means import mean_series, sites_with_data

log = logging.getLogger(__name__)
PARTS = ("bias", "circulation", "within")
BIAS_COLUMNS = ["model", "quantity", "part", "value", "low", "high", "verdict"]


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


def _by_year(runs: Sides[Run], series: Sides) -> Sides[np.ndarray]:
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


def _means(reference: Source, model: Source) -> Sides[MemoryField]:
    """Over the reference's sites that both have, and in its units."""
    if (model.times.step < DAY) != (reference.times.step < DAY):
        raise StudyError("one target is daily and the other is not; give both the same daily setting")
    if bool(model.meta.units) != bool(reference.meta.units):
        raise StudyError("one target states its units and the other none; give it units")
    factor, offset = conversion(model.meta.units, reference.meta.units)
    weights = reference.sites.area * sites_with_data(reference, reference.sites.area)
    if np.isnan(reference.sites.lat).any() or len(model.sites) == 1:
        mean = mean_series(model, model.sites.area)
    else:
        model = regridded(model, reference.sites)
        shared = weights * sites_with_data(model, weights)
        if (lost := 1 - shared.sum() / weights.sum()) > 0:
            log.warning(f"a model's target lacks {lost:.0%} of the reference's area; both are averaged over the rest")
        mean, weights = mean_series(model, shared), shared
    modelled = MemoryField(mean.values * np.float64(factor) + offset, mean.times, mean.sites, reference.meta)
    return Sides(mean_series(reference, weights), modelled)


def _own_rule(rule: EventsNode, run: Run, months: np.ndarray) -> EventsNode:
    """Each percentile comes from the shared months and, unless the base has dates, from the compared years."""
    base, times = rule.base or Base(), run.patterns.times[run.is_used]
    shared: dict[str, object] = {"months": np.intersect1d(base.months or months, months).tolist()}
    if not (base.start or base.end):
        shared |= {"start": f"{times.year[0]:04}-01-01", "end": f"{times.year[-1]:04}-12-31"}
    return rule.model_copy(update={"base": base.model_copy(update=shared)})


def _indicators(
    settings: ComparisonsNode, rule: EventsNode, means: Sides[MemoryField], runs: Sides[Run]
) -> Sides[MemoryField]:
    """1 for an event and 0 for none."""

    def indicator(series: MemoryField, block: Block) -> MemoryField:
        times = series.times[counted_steps(series, rule)]
        found = block.events.on_each_step(len(times))
        return MemoryField(np.where(found.observed, found.events, np.nan), times, series.sites, series.meta)

    if rule.percentile and settings.threshold == "own":
        observed_in, modelled_in = (series.times.month[np.isfinite(series.values[:, 0])] for series in means)
        months = np.intersect1d(observed_in, modelled_in)
        (observed,), (modelled,) = (
            scan(series, _own_rule(rule, run, months)) for series, run in zip(means, runs, strict=True)
        )
    else:
        (observed,) = scan(means.reference, rule)
        (modelled,) = scan(means.model, rule, observed.threshold.item() if rule.percentile else None)
    return Sides(indicator(means.reference, observed), indicator(means.model, modelled))


def _used_steps(settings: ComparisonsNode, records: list[Times]) -> list[np.ndarray]:
    """In the months that both have, the chosen period; or else the shared dates, if half of the shorter record."""
    months = sorted(set.intersection(*(set(times.month[times.steps_within(settings)]) for times in records)))
    chosen = [times.within(settings) & np.isin(times.month, months) for times in records]
    if settings.start or settings.end:
        return chosen
    first, last = max(times.date[0] for times in records), min(times.date[-1] for times in records)
    shared = [use & (times.date >= first) & (times.date <= last) for use, times in zip(chosen, records, strict=True)]
    return shared if any(2 * part.sum() >= use.sum() for part, use in zip(shared, chosen, strict=True)) else chosen


def _class_columns(quantity: str, years: Sides[np.ndarray]) -> dict[str, np.ndarray]:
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


def _compared(name: str, runs: Sides[Run], quantities: Mapping[str, Sides]) -> Compared:
    classes = pd.DataFrame({"model": name, "pattern": np.arange(runs.reference.patterns.count) + 1})
    bias, totals = [], {}
    for quantity, series in {"frequency": Sides(None, None), **quantities}.items():
        years = _by_year(runs, series)
        classes = classes.assign(**_class_columns(quantity, years))
        if quantity in quantities:
            split = split_change(*years)
            parts = zip(*map(np.ravel, (*split, beside_zero(split))), strict=True)
            bias += [
                dict(zip(BIAS_COLUMNS, (name, quantity, part, *row), strict=True))
                for part, row in zip(PARTS, parts, strict=True)
            ]
            totals[f"{quantity}_bias"] = bias[-len(PARTS)]["value"]
    periods = {"reference_period": runs.reference.span(), "model_period": runs.model.span()}
    error, noise = (
        classes.frequency_bias.abs().sum() / 2,
        frequency_noise(*(side[:, 0, :, 0] for side in _by_year(runs, Sides(None, None)))),
    )
    judged = {
        "frequency_noise": noise.value.item(),
        "noise_high": noise.high.item(),
        "verdict": above_noise(error, noise.high).item(),
    }
    return Compared(classes, bias, {"model": name, "frequency_error": error, **judged, **totals, **periods})


def compare(
    settings: ComparisonsNode,
    patterns: Patterns,
    fields: Mapping[str, Field],
    target: Field | None = None,
    events: Events | None = None,
) -> Result:
    """`fields` are those that the models name."""
    if events:
        if len(events.record.sites) > 1 or not events.settings.is_plain:
            raise StudyError(f"'{settings.events}' must be plain events of a single series; give them area_mean: true")
        if not (rule := events.settings).field or rule.window or rule.anomaly or rule.detrend:
            raise StudyError(
                f"'{settings.events}' have an extent, a window, an anomaly or a trend of their own, which no model's "
                "record shares; compare events with one threshold on an area mean"
            )
        target = events.source
    reference, models = patterns.classification, []
    for name, model in settings.models.items():
        circulation = {trained: fields[new] for trained, new in model.fields.items()}
        historical = {trained: fields[new] for trained, new in (model.historical or {}).items()}
        assignment = assigned(settings.assignment(name), patterns, circulation, historical)
        found = assignment.classification
        runs = Sides(*map(Run, (reference, found), _used_steps(settings, [reference.times, found.times]), strict=True))
        quantities = {}
        if target and model.target:
            quantities["mean"] = _means(target, fields[model.target])
            if events:
                quantities["event_rate"] = _indicators(settings, events.settings, quantities["mean"], runs)
        models.append(_compared(name, runs, quantities))
        models[-1].ranking.update(assignment.shifts)

    ranking = pd.DataFrame([model.ranking for model in models])
    ranking = ranking.sort_values("frequency_error", kind="stable", ignore_index=True)
    ranking.insert(0, "rank", ranking.index + 1)
    tables = {
        "classes": pd.concat([model.classes for model in models], ignore_index=True),
        "bias": pd.DataFrame([row for model in models for row in model.bias], columns=BIAS_COLUMNS),
        "ranking": ranking,
    }
    legend = reference.legend().assign_attrs(units=target.meta.units if target else "")
    if reference.places is not None:
        legend["places"] = (("pattern", "axis"), reference.places)
    return Result(settings, tables, {"legend": legend})
