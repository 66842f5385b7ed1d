"""Return levels at each site, and the patterns of the rarest peaks."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from etesian.analysis.patterns.classification import Classification
from etesian.config.base import seconds
from etesian.config.levels import LevelsNode
from etesian.data.event_record import EventRecord
from etesian.data.meeting import Alignment
from etesian.errors import StudyError
from etesian.methods.events.exceedances import Exceedances
from etesian.methods.events.extremes import FEWEST_PEAKS, Pareto, can_fit, peaks_of
from etesian.methods.statistics.contingency import ratio
from etesian.planning.jobs import Job
from etesian.storage.result_files import long_table, on_sites, read_netcdf, site_values, write_csv, write_netcdf

log = logging.getLogger(__name__)
BLOCK_PEAKS = 2**14
RARITIES = (0, 1, 5, 10)
"""Peaks are counted by pattern if their return period is at least this many years."""


def _write_patterns(patterns: Classification, record: EventRecord, peaks: pd.DataFrame, out: Path) -> None:
    meeting = Alignment.of(patterns.times, record.times)
    labels = patterns.honest_labels[meeting.steps]
    # Where patterns are finer than the events, each of an event step's patterns takes its part.
    share = np.zeros((meeting.length + 1, patterns.count))
    np.add.at(share, (meeting.rows, labels), 1)
    share = np.nan_to_num(ratio(share, share.sum(axis=1, keepdims=True)))
    row, weight = meeting.target[peaks["step"]] % len(share), record.sites.area[peaks["site"]]
    counts = np.array([np.bincount(row, weight * (peaks["rarity"] >= least), len(share)) @ share for least in RARITIES])
    part, frequency = ratio(counts, counts.sum(axis=1, keepdims=True)), np.bincount(labels, minlength=patterns.count)
    axes = {"at_least_years": RARITIES, "pattern": np.arange(patterns.count) + 1}
    write_csv(
        long_table(axes, peaks=counts, share=part, lift=ratio(part, frequency / len(labels))), out / "patterns.csv"
    )


def run(job: Job, out: Path) -> None:
    node: LevelsNode = job.node()
    folder = job.input("events", node.events)
    record, maps = EventRecord(folder), read_netcdf(folder / "threshold.nc")
    sites, times, periods = record.sites, record.times, np.array(node.years, float)
    threshold = site_values(maps["threshold"], sites)
    defined = record.node
    if not defined.is_plain:
        raise StudyError(f"'{node.events}' are compound or lasting, and have no single peak; name plain events")
    sign, each_year = defined.sign, times.steps_each_year
    levels, fits = np.full((3, len(periods), len(sites)), np.nan), np.full((4, len(sites)), np.nan)

    def block(columns: slice, events: Exceedances) -> np.ndarray:
        """The site, step and return period of each peak."""
        site, years = (
            np.repeat(np.arange(events.width), np.diff(events.offsets)),
            events.observed(len(times)) / each_year,
        )
        excess, apart = sign * (events.values - threshold[columns][site]), seconds(node.separation)
        # Each site's times are moved beyond those of the one before, so that no cluster spans two.
        peaks = peaks_of(times.seconds[events.steps] + site * (np.ptp(times.seconds) + apart + 1), excess, apart)
        counts = np.bincount(site[peaks], minlength=events.width)
        fits[:2, columns] = np.where(counts > 0, [counts, years], np.nan)
        held = np.arange(counts.max(initial=1)) < counts[:, None]
        padded, steps = np.full(held.shape, np.nan), np.zeros(held.shape)
        padded[held], steps[held] = excess[peaks], events.steps[peaks]
        if not len(own := np.flatnonzero(can_fit(padded))):
            return np.empty((0, 3))
        fitted, rate, at = Pareto.fit(padded[own]), counts[own] / years[own], columns.start + own
        levels[..., at] = (
            threshold[at] + sign * fitted.levels(rate * periods[:, None])[[0, 1, 2] if sign > 0 else [0, 2, 1]]
        )
        fits[2:, at] = fitted.shape, fitted.scale
        rarity = fitted.rarity(padded[own]) / rate[:, None]
        return np.column_stack([np.repeat(at, counts[own]), steps[own][held[own]], rarity[held[own]]])

    peaks = np.vstack(list(record.map(block, BLOCK_PEAKS // max(1, int(record.counts.max())))))
    if not len(peaks):
        raise StudyError(
            f"no site has {FEWEST_PEAKS} separate peaks; ease the threshold of '{node.events}', or add years"
        )
    if unfitted := int((np.isnan(fits[2]) & np.isfinite(threshold)).sum()):
        log.warning(f"{unfitted} sites have under {FEWEST_PEAKS} separate peaks, and get no levels")
    by_level = dict(zip(("level", "low", "high"), levels, strict=True))
    by_site = dict(zip(("peaks", "record_years", "shape", "scale"), fits, strict=True))
    columns = {"lat": sites.lat, "lon": sites.lon, **by_level, **by_site}
    write_csv(long_table({"years": periods, "site": sites.labels}, **columns), out / "levels.csv")
    variables = {key: on_sites(own, sites, ["years"], units=record.units) for key, own in by_level.items()}
    variables |= {key: on_sites(own, sites) for key, own in by_site.items()}
    write_netcdf(xr.Dataset(variables, {"years": periods}), out / "levels.nc")
    if node.patterns:
        table = pd.DataFrame(peaks, columns=["site", "step", "rarity"]).astype({"site": int, "step": int})
        _write_patterns(Classification.read(job.input("patterns", node.patterns)), record, table, out)
