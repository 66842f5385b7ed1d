"""Return levels at each site, and the patterns of the rarest peaks."""

import logging
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from etesian.analysis.events.result import Events
from etesian.analysis.patterns.classification import Classification
from etesian.analysis.patterns.result import Patterns
from etesian.analysis.result import Result
from etesian.config.base import seconds
from etesian.config.levels import LevelsNode
from etesian.data.event_record import EventRecord
from etesian.data.labelled import long_table, on_sites
from etesian.data.meeting import Alignment
from etesian.data.times import Times
from etesian.errors import StudyError
from etesian.methods.events.exceedances import Exceedances
from etesian.methods.events.extremes import FEWEST_PEAKS, Pareto, can_fit, peaks_of
from etesian.methods.statistics.contingency import ratio

log = logging.getLogger(__name__)
BLOCK_PEAKS = 2**14
RARITIES = (0, 1, 5, 10)
"""Peaks are counted by pattern if their return period is at least this many years."""
BY_PERIOD, BY_SITE = ("level", "low", "high"), ("peaks", "record_years", "shape", "scale")


class Peaks(NamedTuple):
    """Sites × peaks, padded with NaN in `excess`."""

    excess: np.ndarray
    steps: np.ndarray


class RatedPeaks(NamedTuple):
    site: np.ndarray
    step: np.ndarray
    years: np.ndarray
    """The return period."""


class Fitted(NamedTuple):
    """Of a block of sites, which run along the last axis."""

    columns: dict[str, np.ndarray]
    peaks: RatedPeaks


def _peaks(events: Exceedances, times: Times, threshold: np.ndarray, sign: int, separation: int) -> Peaks:
    site = np.repeat(np.arange(events.width), np.diff(events.offsets))
    excess = sign * (events.values - threshold[site])
    # Each site's times are moved beyond those of the one before, so that no cluster spans two.
    tops = peaks_of(times.seconds[events.steps] + site * (np.ptp(times.seconds) + separation + 1), excess, separation)
    counts = np.bincount(site[tops], minlength=events.width)
    held = np.arange(counts.max(initial=1)) < counts[:, None]
    peaks = Peaks(np.full(held.shape, np.nan), np.zeros(held.shape, int))
    peaks.excess[held], peaks.steps[held] = excess[tops], events.steps[tops]
    return peaks


def _fitted(settings: LevelsNode, events: Events, sites: slice, block: Exceedances) -> Fitted:
    times, threshold, sign = events.record.times, events.threshold[sites], events.settings.sign
    peaks, periods = (
        _peaks(block, times, threshold, sign, seconds(settings.separation)),
        np.array(settings.years, float),
    )
    held, years = ~np.isnan(peaks.excess), block.observed(len(times)) / times.steps_each_year
    counts, fit = held.sum(axis=1), np.flatnonzero(can_fit(peaks.excess))
    columns: dict[str, np.ndarray] = {key: np.full((len(periods), block.width), np.nan) for key in BY_PERIOD}
    columns |= {key: np.full(block.width, np.nan) for key in BY_SITE}
    columns["peaks"], columns["record_years"] = np.where(counts > 0, [counts, years], np.nan)
    rarity = np.empty(0)
    if len(fit):
        pareto, rate = Pareto.fit(peaks.excess[fit]), counts[fit] / years[fit]
        level, nearer, further = threshold[fit] + sign * pareto.levels(rate * periods[:, None])
        low, high = (nearer, further) if sign > 0 else (further, nearer)
        for key, values in {
            "level": level,
            "low": low,
            "high": high,
            "shape": pareto.shape,
            "scale": pareto.scale,
        }.items():
            columns[key][..., fit] = values
        rarity = (pareto.rarity(peaks.excess[fit]) / rate[:, None])[held[fit]]
    return Fitted(columns, RatedPeaks(np.repeat(sites.start + fit, counts[fit]), peaks.steps[fit][held[fit]], rarity))


def _by_pattern(patterns: Classification, record: EventRecord, peaks: RatedPeaks) -> pd.DataFrame:
    meeting = Alignment.of(patterns.times, record.times)
    labels = patterns.honest_labels[meeting.steps]
    # Where patterns are finer than the events, each of an event step's patterns takes its part.
    share = np.zeros((meeting.length + 1, patterns.count))
    np.add.at(share, (meeting.rows, labels), 1)
    share = np.nan_to_num(ratio(share, share.sum(axis=1, keepdims=True)))
    row, weight = meeting.target[peaks.step] % len(share), record.sites.area[peaks.site]
    counts = np.array([np.bincount(row, weight * (peaks.years >= least), len(share)) @ share for least in RARITIES])
    part, frequency = ratio(counts, counts.sum(axis=1, keepdims=True)), np.bincount(labels, minlength=patterns.count)
    axes = {"at_least_years": RARITIES, "pattern": np.arange(patterns.count) + 1}
    return long_table(axes, peaks=counts, share=part, lift=ratio(part, frequency / len(labels)))


def return_levels(settings: LevelsNode, events: Events, patterns: Patterns | None = None) -> Result:
    if not events.settings.is_plain:
        raise StudyError(f"'{settings.events}' are compound or lasting, and have no single peak; name plain events")
    record, has_threshold, periods = events.record, np.isfinite(events.threshold), np.array(settings.years, float)
    width = BLOCK_PEAKS // max(1, int(record.counts.max()))
    blocks = list(record.map(lambda sites, block: _fitted(settings, events, sites, block), width))
    peaks = RatedPeaks(*map(np.concatenate, zip(*(block.peaks for block in blocks), strict=True)))
    if not len(peaks.site):
        raise StudyError(
            f"no site has {FEWEST_PEAKS} separate peaks; ease the threshold of '{settings.events}', or add years"
        )
    sites = record.sites
    columns = {key: np.concatenate([block.columns[key] for block in blocks], axis=-1) for key in (*BY_PERIOD, *BY_SITE)}
    if unfitted := int((np.isnan(columns["shape"]) & has_threshold).sum()):
        log.warning(f"{unfitted} sites have under {FEWEST_PEAKS} separate peaks, and get no levels")
    tables = {"levels": long_table({"years": periods, "site": sites.labels}, lat=sites.lat, lon=sites.lon, **columns)}
    if patterns:
        tables["patterns"] = _by_pattern(patterns.classification, record, peaks)
    maps = {key: on_sites(columns[key], sites, ["years"], units=record.units) for key in BY_PERIOD}
    maps |= {key: on_sites(columns[key], sites) for key in BY_SITE}
    return Result(settings, tables, {"levels": xr.Dataset(maps, {"years": periods})})
