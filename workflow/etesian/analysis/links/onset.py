"""The patterns and the weather before and after the worst episodes begin."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse, special

from etesian.analysis.composites import coordinate_suffixes
from etesian.analysis.events.adjusting import anomalies
from etesian.analysis.events.result import Events
from etesian.analysis.links.pairing import Pairing
from etesian.config.base import Period, seconds
from etesian.config.links import LinksNode
from etesian.data.blocks import map_blocks
from etesian.data.field import Field
from etesian.data.labelled import long_table, on_sites
from etesian.data.times import DAY, HOUR, Times
from etesian.errors import StudyError, naming
from etesian.methods.statistics.contingency import ratio
from etesian.methods.statistics.judging import FEWEST_EPISODES
from etesian.methods.statistics.significance import false_discovery_rate

EACH_YEAR = 2
LEAST_APART = 7 * DAY
"""An episode that begins nearer than this to a worse one would count the same weather twice."""


class Onsets(NamedTuple):
    lags: np.ndarray
    """In seconds."""
    steps: np.ndarray
    """Those of the events at which the episodes begin."""
    times: Times
    """Of the events."""

    @classmethod
    def of(cls, settings: LinksNode, pair: Pairing, events: Events) -> Onsets:
        times, first, chosen = events.record.times, events.episode_steps.first, list[int]()
        # A full record's seasons run from summer to summer, so its first and last are halves.
        years = round(len(pair.seasons) / np.bincount(pair.calendar.year).max())
        for step in first[pair.meeting.target[first] >= 0].tolist():
            if len(chosen) == (settings.onset_episodes or EACH_YEAR * years):
                break
            if not (np.abs(times.seconds[chosen] - times.seconds[step]) < LEAST_APART).any():
                chosen.append(step)
        pace = pair.patterns.times.pace
        lags = np.unique([lag * pace if isinstance(lag, int) else seconds(lag) for lag in settings.onset_lags])
        return cls(lags, np.array(chosen, int), times)

    def within(self, other: Times) -> sparse.csr_array:
        """Lags and episodes × another record's steps: the weights of those that meet each. A row may be empty."""
        begins, ends = ((edge[self.steps] + self.lags[:, None]).ravel() for edge in self.times.cover)
        stamps = Times((self.times.seconds[self.steps] + self.lags[:, None]).ravel(), self.times.calendar)
        first = other.containing(stamps)
        counts = 1 * (first >= 0)
        if other.pace < self.times.pace:
            first = np.searchsorted(other.seconds, begins)
            counts = np.searchsorted(other.seconds, ends) - first
        edges = np.concatenate([[0], np.cumsum(counts)])
        columns = np.repeat(first - edges[:-1], counts) + np.arange(edges[-1])
        return sparse.csr_array((1 / np.repeat(counts, counts), columns, edges), (len(counts), len(other)))


def onset_table(onsets: Onsets, pair: Pairing) -> pd.DataFrame:
    """Each pattern's share of the episodes at each lag, beside its usual share in those months."""
    patterns = pair.patterns
    weights, strata = onsets.within(patterns.times), patterns.times.strata
    found, usual = np.zeros((2, len(onsets.lags), pair.count))
    for place, lag in enumerate(onsets.lags):
        is_pattern = np.eye(pair.count, dtype=np.float32)[patterns.labels_for(-lag)]
        by_stratum = pd.DataFrame(is_pattern).groupby(strata).mean().to_numpy()
        weight = weights[place * len(onsets.steps) : (place + 1) * len(onsets.steps)].sum(axis=0)
        found[place], usual[place] = weight @ is_pattern, weight @ by_stratum[strata]
    count = found.sum(axis=1, keepdims=True)
    axes = {"lag_hours": onsets.lags / HOUR, "pattern": np.arange(pair.count) + 1}
    table = long_table(axes, episodes=count.round().astype(int), share=ratio(found, count), usual=ratio(usual, count))
    return table.assign(name=np.array(patterns.names)[table.pattern - 1])


def _means(onsets: Onsets, field: Field, months: list[int] | None) -> np.ndarray:
    """The mean, the mean anomaly, its p-value by Student's t over the episodes, and their number: each lags × sites."""
    if field.meta.circular:
        raise StudyError("directions have no anomaly; take the wind's components")
    weights = onsets.within(field.times)
    if not len(steps := np.unique(weights.indices)):
        raise StudyError(f"it covers {field.times.span()}, where none of the worst episodes begins")
    season = field.times.steps_within(Period(months=months))
    weights, departures = weights[:, steps], anomalies(field, season, season)

    def by_episode(source: Field, columns: slice) -> np.ndarray:
        values = np.where(np.diff(weights.indptr)[:, None] > 0, weights @ source.read(steps, columns), np.nan)
        return values.reshape(len(onsets.lags), len(onsets.steps), -1)

    def block(columns: slice) -> np.ndarray:
        values, anomaly = by_episode(field, columns), by_episode(departures, columns)
        count = np.isfinite(anomaly).sum(axis=1)
        level, mean = (ratio(np.nansum(part, axis=1), np.isfinite(part).sum(axis=1)) for part in (values, anomaly))
        freedom = np.where(count >= FEWEST_EPISODES, count - 1, np.nan)
        error = np.sqrt(np.nansum((anomaly - mean[:, None]) ** 2, axis=1) / freedom / count)
        # What rounding leaves of a constant site is no anomaly.
        p = 2 * special.stdtr(freedom, -np.abs(ratio(mean, np.maximum(error, 1e-6 * np.abs(level)))))
        return np.array([level, mean, p, count])

    return np.concatenate(list(map_blocks(block, field.column_blocks(2**22 // max(weights.shape)), each_thread=4)), -1)


def onset_maps(settings: LinksNode, onsets: Onsets, events: Events, fields: Mapping[str, Field]) -> xr.Dataset:
    taken = {"lag", "start", "episode", *(f"{name}_anomaly{q}" for name in fields for q in ("", "_q"))}
    if clash := taken & set(fields):
        raise StudyError(f"onset: the field name '{clash.pop()}' is taken in onset.nc; rename the field")
    if not len(onsets.steps):
        raise StudyError(f"onset: '{settings.events}' have no episode on the patterns' steps; ease their threshold")
    months = settings.months_around(events.settings.months)
    suffixes, maps = coordinate_suffixes({name: field.sites for name, field in fields.items()}), {}
    for name, field in fields.items():
        with naming(f"onset of '{name}'"):
            level, anomaly, p, count = _means(onsets, field, list(months) if months else None)
        for key, values in {
            name: level,
            f"{name}_anomaly": anomaly,
            f"{name}_anomaly_q": false_discovery_rate(p),
        }.items():
            units = {} if key.endswith("_anomaly_q") else {"units": field.meta.units}
            maps[key] = on_sites(values.astype(np.float32), field.sites, ["lag"], suffixes[name], **units)
        maps[name].attrs["episodes"] = int(count.max())
    starts = onsets.times.text_at(onsets.steps)
    coords = {"lag": ("lag", onsets.lags / HOUR, {"long_name": "hours from the start"})}
    return xr.Dataset(maps | {"start": xr.DataArray(starts, dims="episode")}, coords, {"fields": " ".join(fields)})
