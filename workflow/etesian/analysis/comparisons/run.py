"""All that a comparison needs of one run: each step's pattern, the target's mean, and the share of it in event."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from etesian.analysis.cases.weather import span_means, span_weights
from etesian.analysis.events.result import Events
from etesian.analysis.events.scanning import in_units_of
from etesian.analysis.patterns.anomalies import class_anomalies
from etesian.analysis.patterns.assignment import Assignment, assigned
from etesian.analysis.patterns.classification import Classification
from etesian.analysis.patterns.result import Patterns
from etesian.config.base import Period
from etesian.config.definitions import code_named
from etesian.config.scenarios import RunNode
from etesian.data.field import Field, MemoryField, Source
from etesian.data.labelled import on_sites, site_values
from etesian.data.times import DAY, Times
from etesian.errors import StudyError, naming
from etesian.methods.statistics.contingency import ratio
from etesian.sources.derived.mapped import Mapped, regridded
from etesian.sources.derived.means import area_mean, sites_with_data
from etesian.sources.model_runs import RunSources
from etesian.sources.temporal import Converted, Subset

HELD_VALUES = 2**26
"""A field up to this size on the reference's sites is read once. A larger one is read for each pass."""
MOST_LACKING = 0.1
MOST_LOST_AREA = 0.02
STRANGE_SPREAD = 3
FEWEST_YEARS = 5


def _held(source: Source) -> Source:
    if len(source.times) * source.width > HELD_VALUES:
        return source
    values, steps = np.empty((len(source.times), source.width), np.float32), np.arange(len(source.times))
    for rows in source.batches(len(steps)):
        values[rows] = source.read(steps[rows])
    return MemoryField(values, source.times, source.sites, source.meta)


def _within(source: Source, period: Period) -> Source:
    keep = np.zeros(len(source.times), bool)
    keep[source.times.steps_within(period)] = True
    return Subset(source, keep)


def _circulation(fields: Mapping[str, Source], patterns: Patterns, period: Period) -> dict[str, Source]:
    classifier, found = code_named(patterns.settings.classifier)(patterns), {}
    for name, field in fields.items():
        with naming(f"fields.{name}"):
            field, sites = _within(field, period), classifier.trained_on(name).sites
            moved = regridded(field, sites) if sites else field
            # One that is too small stays on its own grid, so that the error can describe that.
            is_too_small = isinstance(moved, Mapped) and not moved.matrix.sum(axis=1).all()
            found[name] = field if is_too_small else _held(moved)
    return found


def _check_spread(assignment: Assignment, trained: Classification) -> None:
    """Removing the bias would hide wrong units."""
    if trained.means is None or trained.distance is None:
        return
    usual = np.mean(trained.distance**2) + np.nanvar(trained.means[trained.labels], axis=0).sum()
    spread = np.sqrt(np.nanvar(assignment.samples, axis=(0, 1)).sum() / usual)
    far = np.median(np.asarray(assignment.classification.distance)) / max(trained.distance.max(), np.sqrt(usual))
    if not 1 / STRANGE_SPREAD < spread < STRANGE_SPREAD or far > STRANGE_SPREAD:
        how = (
            f"lies {far:.3g} times as far from the patterns as any step of"
            if far > STRANGE_SPREAD
            else f"varies {spread:.3g} times as much as"
        )
        raise StudyError(f"its circulation {how} the reference; check its variable and units")


def _passed_so_often(values: np.ndarray, share: float) -> tuple[float, float]:
    """The limit, and the share above it. Equal values, such as dry days, fall on whichever side comes nearer."""
    limit = np.quantile(values, 1 - share)
    beyond, equal = np.mean(values > limit), np.count_nonzero(values == limit)
    if equal > 1 and abs(beyond + equal / len(values) - share) < abs(beyond - share):
        return np.nextafter(limit, -np.inf), beyond + equal / len(values)
    return limit, beyond


class _Target:
    """A run's target on the reference's sites, and in its units."""

    def __init__(self, reference: Field, events: Events | None) -> None:
        self.reference, self.events = reference, events
        is_by_site = events is not None and len(events.record.sites) > 1
        has_data = (
            np.isfinite(events.threshold) if events and is_by_site else sites_with_data(reference, reference.sites.area)
        )
        self.is_by_site, self.weights = is_by_site, reference.sites.area * has_data

    def on_sites(self, source: Source, period: Period) -> Source:
        """At each site if the events are, and else as the area mean."""
        reference, source = self.reference, _within(source, period)
        if (source.times.step < DAY) != (reference.times.step < DAY):
            raise StudyError(
                "of it and the reference's, one is daily and the other is not; give both the same daily setting"
            )
        if bool(source.meta.units) != bool(reference.meta.units):
            raise StudyError("of it and the reference's, one states its units and the other none; give it units")
        has_places = len(source.sites) > 1 and not np.isnan(reference.sites.lat).any()
        if has_places or self.is_by_site:
            source = regridded(source, reference.sites)
            some = source.read(np.unique(np.linspace(0, len(source.times) - 1, 20).astype(int)))
            is_lost = np.isnan(some.reshape(-1, len(source.sites))).all(axis=0)
            if (lost := self.weights @ is_lost / self.weights.sum()) > MOST_LOST_AREA:
                raise StudyError(
                    f"it lacks {lost:.0%} of the area of the reference's ({reference.sites.describe()}), so their "
                    "means are of other places; widen its area, or give the reference's field an area or a mask"
                )
        if source.meta.units != reference.meta.units:
            source = Converted(source, reference.meta.units)
        source = _held(source)
        return (
            source if self.is_by_site else _held(area_mean(source, self.weights if has_places else source.sites.area))
        )

    def limits(self, settings: RunNode, baseline: Source) -> np.ndarray:
        """The baseline passes its own as often as the reference does. That removes any bias of the target."""
        assert self.events
        rule, times = self.events.settings, baseline.times
        if settings.threshold == "reference":
            return self.events.threshold.astype(float if rule.percentile else np.float32)
        rate = site_values(self.events.datasets["threshold"]["rate"], self.events.record.sites)
        months = (rule.base.months if rule.base else None) if rule.percentile else rule.months
        known = np.unique(self.reference.times.month).tolist()
        if lacking := sorted(set(months or known) & set(known) - set(times.month.tolist())):
            raise StudyError(
                f"its threshold needs the months {lacking} of the baseline too; add them, or give the events "
                "a base with months"
            )
        steps = times.steps_within(settings.baseline.model_copy(update={"months": months or known}))
        if len(steps) * baseline.width > 4 * HELD_VALUES:
            raise StudyError(
                "the baseline passes 1 GB on the events' sites; shorten baseline, or give the events area_mean"
            )
        values = baseline.read(steps).reshape(-1, len(baseline.sites))
        if rule.base and rule.base.at_least is not None:
            values[values < np.float32(in_units_of(self.reference, rule.base.at_least))] = np.nan
        wanted = rate
        if rule.percentile:
            below = rule.percentile / 100
            wanted = np.full(len(rate), 1 - below if rule.sign > 0 else below)
        limits, passed = np.full((2, len(rate)), np.nan)
        for site in np.flatnonzero(np.isfinite(wanted) & ~np.isnan(values).all(axis=0)):
            own = rule.sign * values[~np.isnan(values[:, site]), site].astype(float)
            limits[site], passed[site] = _passed_so_often(own, wanted[site])
        own_rate, due = (np.nanmean(np.where(np.isnan(passed), np.nan, part)) for part in (passed, wanted))
        if abs(own_rate - due) > due / 2 + 2 / len(steps):
            raise StudyError(
                f"its baseline has so many equal values that no threshold is passed {due:.1%} of the time, as the "
                f"reference's is, but at best {own_rate:.1%}; set threshold: reference"
            )
        return rule.sign * limits

    def series(self, source: Source, limits: np.ndarray | None) -> dict[str, np.ndarray]:
        """Steps × members."""
        weights, steps = self.weights if self.is_by_site else np.ones(1), np.arange(len(source.times))
        found: dict[str, list[np.ndarray]] = {"mean": [], **({} if limits is None else {"event_rate": []})}
        for rows in source.batches(len(steps), 2):
            values = source.read(steps[rows]).reshape(rows.stop - rows.start, -1, len(weights))
            is_known = ~np.isnan(values if limits is None else values + limits)
            weight = is_known @ weights
            found["mean"].append(ratio(np.nan_to_num(values) * is_known @ weights, weight))
            if self.events and limits is not None:
                rule = self.events.settings
                share = ratio((values > limits if rule.sign > 0 else values < limits) @ weights, weight)
                share[~source.times[rows].within(Period(months=rule.months))] = np.nan
                found["event_rate"].append(share)
        return {quantity: np.concatenate(parts) for quantity, parts in found.items()}


def refuse_unfit_events(name: str | None, events: Events) -> None:
    rule = events.settings
    if not rule.field or not rule.is_plain or rule.window or rule.anomaly or rule.detrend:
        raise StudyError(
            f"'{name}' have parts, spells, an extent, a window, an anomaly or a trend of their own, which no model's "
            "record shares; compare plain events with one threshold for each site"
        )


def _refuse_other_years(times: Times, target: Times, series: np.ndarray) -> None:
    """As when a file of one of them is lost."""
    lacks_target, lacks_circulation = np.isnan(series).any(axis=1).mean(), np.mean(times.containing(target) < 0)
    if max(lacks_target, lacks_circulation) > MOST_LACKING:
        raise StudyError(
            f"its circulation covers {times.in_words()} and its target {target.in_words()}, and they differ in "
            f"{max(lacks_target, lacks_circulation):.0%} of the steps; fetch the rest, or give both fields "
            "one start and end"
        )


def _global_means(source: Source) -> tuple[np.ndarray, np.ndarray]:
    """The whole years, and members × years."""
    if len(source.sites) > 1 and (np.ptp(source.sites.lat) < 150 or np.ptp(source.sites.lon) < 300):
        raise StudyError(f"it is a {source.sites.describe()}; give a global field, or its mean")
    if source.meta.units not in ("", "K"):
        source = Converted(source, "K")
    mean, times = area_mean(source, source.sites.area), source.times
    values, (years, year) = mean.read(np.arange(len(times))), np.unique(times.year, return_inverse=True)
    weights = (year == np.arange(len(years))[:, None]) * times.lengths / DAY
    days = weights @ ~np.isnan(values)
    if not (is_whole := (days >= 350).all(axis=1)).any():
        raise StudyError("it has no whole year; give all months, or yearly means")
    return years[is_whole], ratio(weights @ np.nan_to_num(values), days)[is_whole].T


def summarise(
    settings: RunNode,
    own: RunSources,
    earlier: RunSources | None,
    patterns: Any = None,
    target: Field | None = None,
    events: Events | None = None,
    saved: Any = None,
) -> xr.Dataset:
    patterns = saved.patterns(str(settings.model)) if saved else patterns
    trained, names = patterns.classification, {name: name for name in own.fields}
    assigning, months = settings.assigning(names, names), np.unique(trained.times.month).tolist()
    assigning.check_fitted(patterns.settings)
    assigning.check_fields(patterns.fields)
    fields, in_baseline = (
        _circulation(own.fields, patterns, Period(months=months)),
        settings.baseline.model_copy(update={"months": months}),
    )
    with naming("its baseline"):
        biased = _circulation(earlier.fields if earlier else fields, patterns, in_baseline)
    for field in fields.values():
        if (years := len(np.unique(field.times.year))) < FEWEST_YEARS:
            raise StudyError(
                f"it has {years} years, and {FEWEST_YEARS} are needed to tell a warmer climate from other "
                "weather; add years"
            )
    assignment = assigned(assigning, patterns, fields, biased)
    found = assignment.classification
    if len(found.times) < (1 - MOST_LACKING) * assignment.steps:
        raise StudyError(
            f"{assignment.steps - len(found.times)} of its {assignment.steps} steps have no values; fetch it again"
        )
    _check_spread(assignment, trained)
    variables: dict[str, Any] = {
        "label": (("member", "time"), np.atleast_2d(found.labels).astype(np.int16)),
        "season": ("time", found.years),
    }
    for name, field in biased.items() if earlier is None else ():
        anomalies = class_anomalies(found, field).astype(np.float32)
        variables[f"anomaly_{name}"] = on_sites(anomalies, field.sites, ["member", "pattern"], f"_{name}")
    del fields, biased
    if own.target and (reference := events.source if events else target):
        with naming("target"):
            variables |= _target_series(
                settings, _Target(reference, events), own.target, earlier and earlier.target, found
            )
    coords: dict[str, Any] = {"time": found.times.coordinate(), "member": found.members or [""]}
    if own.global_temperature:
        with naming("global_temperature"):
            coords["year"], means = _global_means(own.global_temperature)
            if len(means) > 1 and own.global_temperature.meta.members != found.members:
                raise StudyError("it has other members than the circulation; give it the same, or their mean")
            variables["global_temperature"] = (
                ("member", "year"),
                np.broadcast_to(means, (len(coords["member"]), means.shape[1])),
            )
    return xr.Dataset(variables, coords, {"unusual": assignment.is_unusual.mean(), **assignment.shifts})


def _target_series(
    settings: RunNode, target: _Target, own: Source, earlier: Source | None, found: Classification
) -> dict[str, Any]:
    if own.meta.members != found.members:
        raise StudyError("it has other members than the circulation, or in another order; give both the same")
    limits = None
    if target.events:
        refuse_unfit_events(settings.events, target.events)
        period = settings.baseline.model_copy(update={"months": np.unique(target.reference.times.month).tolist()})
        is_needed = settings.threshold != "reference"
        limits = target.limits(settings, target.on_sites(earlier or own, period) if is_needed else own)
    source = target.on_sites(own, Period(months=np.unique(found.times.month).tolist()))
    weights = span_weights(np.arange(len(found.times))[:, None], found.times, source.times)
    series = {quantity: span_means(weights, values) for quantity, values in target.series(source, limits).items()}
    _refuse_other_years(found.times, source.times, series["mean"])
    return {quantity: (("member", "time"), values.T) for quantity, values in series.items()}
