"""Count events in each pattern, by site and by region."""

from pathlib import Path

import numpy as np
import xarray as xr

from etesian.errors import StudyError
from etesian.event_record import EventRecord
from etesian.methods.contingency import Counts, link_table, ratio, site_counts
from etesian.methods.nearest import group_sums
from etesian.methods.exceedances import Exceedances
from etesian.results import off_sites, on_sites, read_netcdf, times_of, write_csv, write_netcdf
from etesian.study.jobs import Job
from etesian.times import meeting

BLOCK_VALUES = 2**21


def _regions(job: Job, name: str | None, record: EventRecord) -> tuple[list[str], np.ndarray]:
    sites = record.sites
    if name is None:
        return ["all"], sites.area[:, None]
    regions = read_netcdf(job.input("regions", name) / "regions.nc")
    if regions.attrs["sites"] != sites.digest:
        raise StudyError(f"regions '{name}' group other sites than those of the events; build both on one field")
    number = off_sites(regions.region)[0][slice(None) if sites.cells is None else sites.cells]
    inside = number[:, None] == np.arange(1, regions.sizes["name"] + 1)
    return [*regions.name.values, "all"], np.column_stack([inside, np.ones(len(sites))]) * sites.area[:, None]


def run(job: Job, out: Path) -> None:
    node = job.node()
    patterns = read_netcdf(job.input("patterns", node.patterns) / "patterns.nc")
    record = EventRecord(job.input("events", node.events))
    names, weights = _regions(job, node.regions, record)
    times, count = times_of(patterns), patterns.sizes["pattern"]
    own, theirs = meeting(times, record.times)
    steps, row = np.unique(own, return_inverse=True)
    target = np.full(len(record.times), -1)
    target[theirs] = row
    labels, strata = patterns.label.values[steps] - 1, times[steps].strata

    def block(columns: slice, events: Exceedances) -> tuple:
        observed, number, total = events.on_steps(target, len(steps))
        counts = site_counts(number > 0, observed, strata)
        values = np.array([group_sums(part, labels, count) @ weights[columns] for part in (total, number)])
        return counts.over(weights[columns]), counts.by(labels, count), values

    parts = list(record.map(block, BLOCK_VALUES // len(steps)))
    regional = sum((part[0] for part in parts[1:]), parts[0][0])
    local = Counts(*(np.hstack(x) for x in zip(*(part[1].parts() for part in parts), strict=True)))
    table = link_table(regional, labels, count, local.observed.any(axis=0) @ weights)
    table["mean"] = ratio(*sum(part[2] for part in parts))
    total = regional.by(labels, count)
    table["lift_adjusted"] = ratio(total.events, total.expected)
    rows = {"pattern": np.repeat(patterns.pattern.values, len(names)), "region": np.tile(names, count)}
    write_csv(rows | {key: value.ravel() for key, value in table.items()}, out / "table.csv")
    maps = {"rate": ratio(local.events, local.observed), "events": local.events}
    dataset = xr.Dataset(
        {k: on_sites(v, record.sites, ["pattern"]) for k, v in maps.items()}, {"pattern": patterns.pattern}
    )
    dataset = dataset.assign(name=patterns.name, frequency=patterns.frequency).assign_attrs(patterns.attrs)
    write_netcdf(dataset, out / "maps.nc")
