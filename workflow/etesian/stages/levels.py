"""Return levels at each site, and the patterns of the rarest peaks."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from etesian.classification import Classification
from etesian.errors import StudyError
from etesian.event_record import EventRecord
from etesian.methods.contingency import ratio
from etesian.methods.exceedances import Exceedances
from etesian.methods.extremes import FEWEST_PEAKS, Pareto, peaks_of
from etesian.results import long_table, on_sites, read_netcdf, site_values, write_csv, write_netcdf
from etesian.study.base import seconds
from etesian.study.jobs import Job
from etesian.study.links import LevelsNode
from etesian.times import Alignment

log = logging.getLogger(__name__)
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

    def block(columns: slice, events: Exceedances) -> list[np.ndarray]:
        years, found = events.totals(np.zeros(len(times), int), 1)[0][0] / each_year, []
        for own in np.flatnonzero(np.diff(events.offsets)):
            site, held = columns.start + own, slice(*events.offsets[own : own + 2])
            steps, excess = events.steps[held], sign * (events.values[held] - threshold[site])
            peaks = peaks_of(times.seconds[steps], excess, seconds(node.separation))
            fits[:2, site] = len(peaks), years[own]
            if fitted := Pareto.fit(excess[peaks]):
                rate = len(peaks) / years[own]
                levels[..., site] = (
                    threshold[site] + sign * fitted.levels(rate * periods)[[0, 1, 2] if sign > 0 else [0, 2, 1]]
                )
                fits[2:, site] = fitted.shape, fitted.scale
                found.append(
                    np.column_stack([np.full(len(peaks), site), steps[peaks], fitted.rarity(excess[peaks]) / rate])
                )
        return found

    peaks = [own for found in record.map(block) for own in found]
    if not peaks:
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
        table = pd.DataFrame(np.vstack(peaks), columns=["site", "step", "rarity"]).astype({"site": int, "step": int})
        _write_patterns(Classification.read(job.input("patterns", node.patterns)), record, table, out)
