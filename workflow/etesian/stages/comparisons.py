"""Climate models against a reference: how often each class comes, and what weather it brings."""

from pathlib import Path

import numpy as np
import pandas as pd

from etesian.analysis.patterns.classification import Classification
from etesian.config.base import Period
from etesian.config.comparisons import ComparisonsNode
from etesian.config.events import EventsNode
from etesian.data.event_record import EventRecord
from etesian.data.field import MemoryField, Source
from etesian.data.meeting import meeting
from etesian.data.times import DAY, Times
from etesian.data.units import conversion
from etesian.errors import StudyError
from etesian.methods.statistics.behaviour import difference, split_change, yearly_counts
from etesian.methods.statistics.contingency import Counts, ratio
from etesian.planning.jobs import Job
from etesian.sources.derived.mapped import regridded
from etesian.sources.derived.means import mean_series, sites_with_data
from etesian.stages.assignment import assigned
from etesian.stages.events import scan
from etesian.storage.field_store import open_field
from etesian.storage.result_files import read_netcdf, write_csv, write_netcdf

PARTS = ("bias", "circulation", "within")


def _mean_like(field: Source, reference: Source) -> MemoryField:
    """The field's mean over the reference's sites, in the reference's units."""
    if (field.times.step < DAY) != (reference.times.step < DAY):
        raise StudyError("one target is daily and the other is not; give both the same daily setting")
    factor, offset = conversion(field.meta.units, reference.meta.units)
    if np.isnan(reference.sites.lat).any() or len(field.sites) == 1:
        mean = mean_series(field, field.sites.area)
    else:
        weights = reference.sites.area * sites_with_data(reference, reference.sites.area)
        mean = mean_series(regridded(field, reference.sites), weights)
    return MemoryField(mean.values * np.float64(factor) + offset, mean.times, mean.sites, reference.meta)


def _events(series: MemoryField, node: EventsNode, limit: float | None) -> MemoryField:
    """1 for an event and 0 for none, beyond `limit` or else the series' own threshold."""
    steps = series.times.steps_within(Period(months=node.months))
    ((_, events),) = scan(series, node, steps, limit)
    observed, count, _ = events.on_steps(np.arange(len(steps)), len(steps))
    return MemoryField(np.where(observed, count, np.nan), series.times[steps], series.sites, series.meta)


def _by_year(patterns: Classification, use: np.ndarray, series: MemoryField | None) -> np.ndarray:
    """Years × (steps, sum) × patterns × 1. Without a series, of the steps alone."""
    own, theirs = meeting(patterns.times, series.times if series else patterns.times)
    values = series.values[theirs] if series else np.zeros((len(own), 1))
    counts = Counts(1.0 * ~np.isnan(values), np.nan_to_num(values), np.zeros(values.shape))
    if not use[own].any():
        raise StudyError(f"the target has no step in {patterns.times[use].span()}; choose records that overlap")
    return yearly_counts(counts, patterns.honest_labels[own], patterns.count, patterns.years[own], use[own])


def _periods(node: ComparisonsNode, records: list[Times]) -> list[np.ndarray]:
    """The chosen period; or else the shared dates, if they are at least half of the shorter record."""
    chosen = [np.isin(np.arange(len(times)), times.steps_within(node)) for times in records]
    if node.start or node.end:
        return chosen
    first, last = max(times.date[0] for times in records), min(times.date[-1] for times in records)
    shared = [use & (times.date >= first) & (times.date <= last) for use, times in zip(chosen, records, strict=True)]
    return shared if any(2 * own.sum() >= use.sum() for own, use in zip(shared, chosen, strict=True)) else chosen


def _class_columns(name: str, sides: list[np.ndarray]) -> dict[str, np.ndarray]:
    def statistic(total: np.ndarray) -> np.ndarray:
        steps, sums = total[..., 0]
        return ratio(steps, steps.sum()) if name == "frequency" else ratio(sums, steps)

    bias, margin = difference(lambda one, other: statistic(other) - statistic(one), *sides)
    columns = {side: statistic(own.sum(axis=0)) for side, own in zip(("reference", "model"), sides, strict=True)}
    return {
        f"{name}_{key}": own
        for key, own in (columns | {"bias": bias, "low": bias - margin, "high": bias + margin}).items()
    }


def run(job: Job, out: Path) -> None:
    node: ComparisonsNode = job.node()
    reference = Classification.read(job.input("patterns", node.patterns))
    target, events, limit = node.target, None, np.nan
    if node.events:
        maps = read_netcdf(job.input("events", node.events) / "threshold.nc")
        events = EventRecord(job.input("events", node.events)).node
        if maps["threshold"].size > 1 or not events.is_plain:
            raise StudyError(f"'{node.events}' must be plain events of a single series; give them area_mean: true")
        target, limit = events.field, maps["threshold"].item()
    field = open_field(job.input("fields", target)) if target else None
    observed = _mean_like(field, field) if field else None
    classes, summaries, ranking = [], [], []
    for name, model in node.models.items():
        found = assigned(job, node.assignment(name))[0]
        if found.members:
            raise StudyError(f"model '{name}' has ensemble members; list each as a model, with the fields' select")
        uses = _periods(node, [reference.times, found.times])
        quantities: dict[str, list] = {"frequency": [None, None]}
        if field and observed and model.target:
            quantities["mean"] = [observed, _mean_like(open_field(job.input("fields", model.target)), field)]
            if events:
                given = limit if events.percentile else None
                limits = (given, None if node.threshold == "own" else given)
                quantities["event_rate"] = [
                    _events(series, events, own) for series, own in zip(quantities["mean"], limits, strict=True)
                ]
        table = {"model": name, "pattern": np.arange(reference.count) + 1}
        for quantity, series in quantities.items():
            sides = [_by_year(*side) for side in zip((reference, found), uses, series, strict=True)]
            table |= _class_columns(quantity, sides)
            if quantity != "frequency":
                value, margin = (own[:, 0] for own in split_change(*sides))
                parts = {"part": PARTS, "value": value, "low": value - margin, "high": value + margin}
                summaries.append(pd.DataFrame({"model": name, "quantity": quantity, **parts}))
        classes.append(pd.DataFrame(table))
        spans = [own.times[use].span() for own, use in zip((reference, found), uses, strict=True)]
        ranking.append([name, classes[-1].frequency_bias.abs().sum() / 2, *spans])
    write_csv(pd.concat(classes), out / "classes.csv")
    columns = ["model", "quantity", "part", "value", "low", "high"]
    bias = pd.concat(summaries) if summaries else pd.DataFrame(columns=columns)
    write_csv(bias, out / "bias.csv")
    ranks = pd.DataFrame(ranking, columns=["model", "frequency_error", "reference_period", "model_period"])
    for quantity, rows in bias[bias.part == "bias"].groupby("quantity"):
        ranks.insert(2, f"{quantity}_bias", rows["value"].to_numpy())
    ranks = ranks.sort_values("frequency_error", kind="stable")
    write_csv(
        {"rank": np.arange(len(ranks)) + 1} | {key: own.to_numpy() for key, own in ranks.items()}, out / "ranking.csv"
    )
    legend = reference.legend().assign_attrs(units=field.meta.units if field else "")
    if reference.places is not None:
        legend["places"] = (("pattern", "axis"), reference.places)
    write_netcdf(legend, out / "legend.nc")
