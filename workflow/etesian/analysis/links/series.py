"""What a link adds for a single series: the patterns of its spells, and its values in each pattern."""

import numpy as np
import pandas as pd
import xarray as xr

from etesian.analysis.events.result import Events
from etesian.analysis.events.spells import Spells
from etesian.analysis.patterns.classification import Classification
from etesian.analysis.result import Tables
from etesian.config.base import seconds
from etesian.config.links import LinksNode
from etesian.data.labelled import long_table
from etesian.data.meeting import meeting
from etesian.data.times import HOUR, Times
from etesian.errors import StudyError
from etesian.methods.statistics.contingency import ratio


def _by_length(settings: LinksNode, spells: Spells, held: np.ndarray) -> pd.DataFrame:
    """`held` is each spell's steps in each pattern."""
    least = np.array(sorted({0, *map(seconds, settings.lengths)}))
    counts = (spells.hours >= (least[:, None] / HOUR).round(6)) @ held
    axes = {"at_least_hours": least / HOUR, "pattern": np.arange(held.shape[1]) + 1}
    return long_table(axes, steps=counts, share=ratio(counts, counts.sum(axis=1, keepdims=True)))


def _values(series: xr.Dataset, labels: np.ndarray) -> pd.DataFrame:
    rows = (pd.DataFrame({"series": name, "pattern": labels + 1, "value": series[name].values}) for name in series)
    groups = pd.concat(rows).groupby(["series", "pattern"])["value"]
    quantiles = {f"p{percent}": groups.quantile(percent / 100) for percent in (5, 25, 50, 75, 95)}
    summary = pd.DataFrame({"mean": groups.mean(), **quantiles}).reset_index()
    return summary.assign(units=[series[name].units for name in summary.series])


def _timeline(
    settings: LinksNode, times: Times, series: xr.Dataset, labels: np.ndarray, is_event: np.ndarray
) -> pd.DataFrame:
    months = times.date // 100
    if settings.timeline:
        month = int(settings.timeline[:7].replace("-", ""))
    else:
        month = pd.Series(is_event).groupby(months).sum().idxmax()
    if not (shown := months == month).any():
        raise StudyError(f"timeline {settings.timeline} lies outside {times.span()}; choose a month within")
    values = {f"value_{name}": series[name].values for name in series}
    table = pd.DataFrame({"time": times.text(), "pattern": labels + 1, "event": is_event, **values})
    return table[shown].reset_index(drop=True)


def series_tables(settings: LinksNode, patterns: Classification, events: Events) -> Tables:
    times, (exceedances,) = events.record.times, events.record.blocks
    spells, spell = Spells.of(exceedances, times), np.full(len(times), -1)
    spell[exceedances.steps] = spells.number
    classified, steps = meeting(patterns.times, times)
    labels, spell, series = patterns.honest_labels[classified], spell[steps], events.datasets["series"].isel(time=steps)
    held = np.zeros((len(spells.sizes), patterns.count))
    np.add.at(held, (spell[spell >= 0], labels[spell >= 0]), 1)
    dominant = pd.Series(held.argmax(axis=1) + 1, dtype="Int64").where(held.any(axis=1))
    share = ratio(held.max(axis=1), held.sum(axis=1))
    finer = times[steps] if times.pace <= patterns.times.pace else patterns.times[classified]
    return {
        "spells": events.tables["spells"].assign(pattern=dominant, pattern_share=share),
        "by_length": _by_length(settings, spells, held),
        "values": _values(series, labels),
        "timeline": _timeline(settings, finer, series, labels, spell >= 0),
    }
