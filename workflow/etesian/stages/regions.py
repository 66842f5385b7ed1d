"""Group sites by their extremes, or by the shapes that they lie in."""

import logging
from pathlib import Path

import numpy as np
import xarray as xr

from etesian.analysis.patterns.classification import numbered
from etesian.config.base import fixed
from etesian.config.regions import ConsensusRegions, KMeansRegions, ShapeRegions
from etesian.data.sites import Sites
from etesian.errors import StudyError
from etesian.planning.jobs import Job
from etesian.planning.user_files import user_files
from etesian.storage.result_files import on_sites, write_csv, write_netcdf

log = logging.getLogger(__name__)
MAX_VALUES = 2**27
"""Tails are read at fewer quantile levels where they would take more than 512 MB."""
Regions = tuple[Sites, np.ndarray, list[str], dict[str, xr.DataArray]]
"""The sites, each one's region (-1 for none), the regions' names, and further maps."""


def _by_tails(job: Job, node: KMeansRegions, out: Path) -> Regions:
    from etesian.data.event_record import EventRecord
    from etesian.methods.classify.kmeans import elbow_and_choice
    from etesian.methods.reduction.preparation import spread

    record = EventRecord(job.input("events", node.events))
    sites, used = record.sites, record.counts > 0
    k = fixed(node.k)
    if used.sum() < (k or 1):
        raise StudyError(
            f"k = {node.k} is more than the {used.sum()} sites with events; lower k, or ease the threshold"
        )
    if not used.all():
        log.info(f"{(~used).sum()} sites have no events and belong to no region")
    levels = int(min(record.counts.max(), max(100, MAX_VALUES // used.sum())))
    tails, mean, row = (
        np.empty((used.sum(), levels), np.float32),
        np.empty(len(sites)),
        np.cumsum(used) - used,
    )
    for columns, own, own_mean in record.map(lambda c, events: (c, events.quantiles(levels)[used[c]], events.means())):
        tails[row[columns.start] : row[columns.start] + len(own)], mean[columns] = own, own_mean
    tails -= tails.min(axis=0)
    tails /= spread(tails, "minmax").astype(np.float32)
    clustering, curve = elbow_and_choice(tails, k, node.k_max, node.starts, job.settings["seed"])
    write_csv(curve, out / "elbow.csv")
    weight = sites.area[used]
    level = np.bincount(clustering.labels, weight * mean[used]) / np.bincount(clustering.labels, weight)
    region = np.full(len(sites), -1)
    region[used] = clustering.ordered_by(level).labels
    means = xr.DataArray(np.sort(level)[::-1], dims="name", attrs={"units": record.units})
    return sites, region, numbered(len(level)), {"mean": means}


def _by_shapes(job: Job, node: ShapeRegions) -> Regions:
    from etesian.sources.derived.shapes import by_property, contains, joined, read_shapes
    from etesian.storage.field_store import open_field

    sites, path = open_field(job.input("fields", node.field)).sites, user_files(node)["path"][0]
    region = np.full(len(sites), -1)
    names: list[str] = []
    for name, shapes in by_property(path, read_shapes(path), node.label).items():
        inside = contains(joined(shapes), sites.lat, sites.lon) & (region < 0)
        if inside.any():
            region[inside] = len(names)
            names.append(name)
    if not names:
        raise StudyError(f"no site of '{node.field}' ({sites.describe()}) lies in a shape of {path}")
    if "all" in names:
        raise StudyError(f"{path} has a shape named 'all', which stands for all sites; rename it")
    return sites, region, names, {}


def run(job: Job, out: Path) -> None:
    node = job.node()
    more: dict[str, xr.DataArray] = {}
    columns: dict[str, np.ndarray] = {}
    if isinstance(node, ConsensusRegions):
        from etesian.stages.consensus import by_consensus

        sites, region, names, columns = by_consensus(job, node, out)
    else:
        sites, region, names, more = (
            _by_shapes(job, node) if isinstance(node, ShapeRegions) else _by_tails(job, node, out)
        )
    table = {"site": sites.labels, "lat": sites.lat, "lon": sites.lon, "region": np.array([*names, ""])[region]}
    write_csv(table | columns, out / "regions.csv")
    number = on_sites(np.where(region < 0, np.nan, region + 1), sites, long_name="position in `name`, from 1")
    write_netcdf(xr.Dataset({"region": number, **more}, {"name": names}, {"sites": sites.digest}), out / "regions.nc")
