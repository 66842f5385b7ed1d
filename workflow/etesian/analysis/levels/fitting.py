"""Return levels at each site, and whether they can be trusted."""

import logging
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from etesian.analysis.events.result import Events
from etesian.analysis.levels.rarest import RatedPeaks, by_pattern
from etesian.analysis.levels.samples import Peaks, Sample, sample_of
from etesian.analysis.patterns.result import Patterns
from etesian.analysis.result import Result, Tables
from etesian.config.base import seconds
from etesian.config.levels import LevelsNode
from etesian.data.event_record import EventRecord
from etesian.data.exposure import record_years
from etesian.data.labelled import long_table, on_sites
from etesian.data.times import DAY, Times
from etesian.data.units import physical_limit
from etesian.errors import StudyError
from etesian.methods.events.exceedances import Exceedances
from etesian.methods.events.extremes import FEWEST_PEAKS, Pareto, can_fit
from etesian.methods.statistics.judging import on_levels
from etesian.methods.statistics.significance import Estimate
from etesian.methods.statistics.verdicts import Verdict, coded

log = logging.getLogger(__name__)
BLOCK_PEAKS = 2**14
MOST_SHOWN = 4
"""Sites whose fit is drawn."""


class Fits(NamedTuple):
    """Sites run along the last axis. NaN where there is no fit."""

    excess: np.ndarray
    """The value and the two ends of its interval × periods."""
    peaks: np.ndarray
    record_years: np.ndarray
    shape: np.ndarray
    scale: np.ndarray
    misfit: np.ndarray
    threshold: np.ndarray


def _fitted(
    settings: LevelsNode, times: Times, sites: slice, block: Exceedances, peaks: Peaks
) -> tuple[Fits, RatedPeaks]:
    periods = np.array(settings.years, float)
    held, fit = ~np.isnan(peaks.excess), np.flatnonzero(can_fit(peaks.excess))
    counts, years = held.sum(axis=1), record_years(times, block, np.nonzero(held)[0], peaks.steps[held])
    excess, parameters = np.full((3, len(periods), block.width), np.nan), np.full((3, block.width), np.nan)
    rarity = np.empty(0)
    if len(fit):
        pareto, rate = Pareto.fit(peaks.excess[fit]), counts[fit] / years[fit]
        excess[..., fit] = pareto.levels(rate * periods[:, None])
        parameters[:, fit] = pareto.shape, pareto.scale, pareto.misfit(peaks.excess[fit])
        rarity = (pareto.rarity(peaks.excess[fit]) / rate[:, None])[held[fit]]
    steps, excesses = peaks.steps[fit][held[fit]], peaks.excess[fit][held[fit]]
    rated = RatedPeaks(np.repeat(sites.start + fit, counts[fit]), steps, excesses, rarity)
    shape, scale, misfit = parameters
    return Fits(excess, np.where(counts > 0, counts, np.nan), years, shape, scale, misfit, peaks.threshold), rated


def _limit(settings: LevelsNode, sample: Sample, fits: Fits, peaks: RatedPeaks) -> float:
    """The value that no level can pass."""
    sign, thresholds = sample.sign, fits.threshold[peaks.site]
    values = thresholds + sign * peaks.excess
    if settings.limit is None and sample.quantity != "peak":
        return sign * sample.most
    if settings.limit is None:
        return physical_limit(sample.units, np.concatenate([thresholds, values]), sign)
    if (sign * (values.astype(np.float32) - np.float32(settings.limit)) > sample.grain / 2).any():
        furthest = sign * (sign * values).max()
        raise StudyError(f"limit is {settings.limit:g}, but '{settings.events}' reach {furthest:g}; correct or drop it")
    return settings.limit


def _as_levels(excess: np.ndarray, threshold: np.ndarray, sign: int, limit: float) -> Estimate:
    level, nearer, further = sign * np.minimum(sign * threshold + excess, sign * limit)
    return Estimate(level, nearer, further) if sign > 0 else Estimate(level, further, nearer)


def _shown(record: EventRecord, sample: Sample, fits: Fits, peaks: RatedPeaks, longest: float, limit: float) -> Tables:
    """The curves and peaks of the sites with the highest, a middle and the lowest level, and with the worst fit."""
    fitted, sign, times = np.unique(peaks.site), sample.sign, record.times
    ranked = fitted[np.argsort(sign * fits.threshold[fitted] + fits.scale[fitted] * np.log(fits.peaks[fitted]))]
    chosen = fitted if len(fitted) <= MOST_SHOWN else [*ranked[[-1, len(ranked) // 2, 0]], np.nanargmax(fits.misfit)]
    curves, points = [], []
    for site in dict.fromkeys(map(int, chosen)):
        its, label, threshold = peaks.site == site, record.sites.labels[site], fits.threshold[site]
        order, rate = np.argsort(-peaks.excess[its], kind="stable"), fits.peaks[site] / fits.record_years[site]
        excess = peaks.excess[its][order]
        pareto, one_in = Pareto.fit(excess[None]), (len(excess) + 1) / np.arange(1, len(excess) + 1)
        years = np.geomspace(1.05 / rate, max(longest, 1.5 * fits.record_years[site]), 40)
        level, low, high = _as_levels(pareto.levels(rate * years[:, None])[..., 0], threshold, sign, limit)
        curves.append(pd.DataFrame({"site": label, "years": years, "level": level, "low": low, "high": high}))
        expected = _as_levels(pareto.levels(one_in[:, None])[..., 0], threshold, sign, limit).value
        dates = np.array(times[peaks.step[its]].text(with_clock=times.step < DAY))[order]
        values = threshold + sign * excess
        values = np.round(values / sample.grain) * sample.grain if sample.grain else values
        columns = {"value": values, "years": one_in / rate, "fitted": expected}
        points.append(pd.DataFrame({"site": label, "time": dates, **columns}))
    return {"curves": pd.concat(curves, ignore_index=True), "peaks": pd.concat(points, ignore_index=True)}


def return_levels(settings: LevelsNode, events: Events, patterns: Patterns | None = None) -> Result:
    sample = sample_of(settings, events)
    record, sites, periods = events.record, events.record.sites, np.array(settings.years, float)
    width = BLOCK_PEAKS // max(1, int(record.counts.max()), len(record.times) // 200)
    blocks = record.map(lambda own, block: _fitted(settings, record.times, own, block, sample.take(own, block)), width)
    fitted, rated = zip(*blocks, strict=True)
    fits = Fits(*(np.concatenate(parts, axis=-1) for parts in zip(*fitted, strict=True)))
    peaks = RatedPeaks(*map(np.concatenate, zip(*rated, strict=True)))
    if not len(peaks.site):
        what = "separate peaks" if sample.quantity in ("peak", "excess") else "spells that differ"
        raise StudyError(f"no site has {FEWEST_PEAKS} {what}; ease the threshold of '{settings.events}', or add years")
    limit, has_values = _limit(settings, sample, fits, peaks), np.isfinite(events.threshold)
    level = _as_levels(fits.excess, fits.threshold, sample.sign, limit)
    verdict = on_levels(level, limit, fits.misfit, periods[:, None] / fits.record_years)
    for word, count in zip(*np.unique(verdict[:, has_values], return_counts=True), strict=True):
        if word != Verdict.SOUND:
            log.warning(f"{count} of {len(periods) * has_values.sum()} levels have the verdict '{word}'")

    by_period = {"level": level.value, "low": level.low, "high": level.high}
    by_site = {key: values for key, values in fits._asdict().items() if key != "excess"}
    axes = {"years": periods, "site": sites.labels}
    tables = {
        "levels": long_table(axes, lat=sites.lat, lon=sites.lon, **by_period, **by_site, verdict=verdict).assign(
            of=sample.quantity, units=sample.units
        )
    }
    tables |= _shown(record, sample, fits, peaks, periods.max(), limit)
    if patterns:
        tables["patterns"] = by_pattern(patterns.classification, record, peaks, seconds(settings.separation))
    maps = {key: on_sites(values, sites, ["years"], units=sample.units) for key, values in by_period.items()}
    maps |= {key: on_sites(values, sites) for key, values in by_site.items()}
    codes, legend = coded(verdict)
    maps["verdict"] = on_sites(np.where(has_values, codes, np.nan), sites, ["years"], **legend)
    attrs = {"limit": limit, "of": sample.quantity, "sign": sample.sign, "sample": sample.words}
    return Result(settings, tables, {"levels": xr.Dataset(maps, {"years": periods}, attrs)})
