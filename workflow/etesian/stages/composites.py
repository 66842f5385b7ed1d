"""Each field's mean for each pattern."""

import logging
from pathlib import Path

import numpy as np
import xarray as xr

from etesian.errors import StudyError
from etesian.methods.contingency import ratio
from etesian.methods.nearest import group_sums
from etesian.methods.parallel import ordered_map
from etesian.results import grid_suffixes, on_sites, read_netcdf, times_of, write_netcdf
from etesian.store import Field, open_field
from etesian.study.jobs import Job
from etesian.times import meeting

log = logging.getLogger(__name__)


def _composite(field: Field, steps: np.ndarray, labels: np.ndarray, strata: np.ndarray, count: int) -> np.ndarray:
    """Mean and anomaly, each patterns × sites. The anomaly is from each step's own month (and hour)."""
    cells, cell = np.unique(np.column_stack([labels, strata]), axis=0, return_inverse=True)

    def block(columns: slice) -> np.ndarray:
        total, seen = np.zeros((2, len(cells), columns.stop - columns.start), complex if field.meta.circular else float)
        for rows, values in field.stream(steps, columns):
            gaps = np.isnan(values)
            if gaps.any():
                seen -= group_sums(gaps, cell[rows], len(cells))
            values = np.exp(1j * np.radians(values)) if field.meta.circular else values
            total += group_sums(
                np.where(gaps, 0, values) if gaps.any() else values, cell[rows], len(cells), total.dtype.type
            )
        seen = seen.real + np.bincount(cell)[:, None]
        size = group_sums(seen, cells[:, 0], count)
        mean = ratio(group_sums(total, cells[:, 0], count, total.dtype.type), size)
        if field.meta.circular:
            return np.array([np.degrees(np.angle(mean)) % 360, np.full(mean.shape, np.nan)])
        usual = np.nan_to_num(ratio(*(group_sums(part, cells[:, 1], strata.max() + 1) for part in (total, seen))))
        return np.array([mean, mean - ratio(group_sums(seen * usual[cells[:, 1]], cells[:, 0], count), size)])

    blocks = field.column_blocks(2**24 // len(cells))
    return np.concatenate(list(ordered_map(block, blocks)), axis=-1).astype(np.float32)


def run(job: Job, out: Path) -> None:
    patterns = read_netcdf(job.input("patterns", job.settings["patterns"]) / "patterns.nc")
    times, labels = times_of(patterns), np.searchsorted(patterns.pattern.values, patterns.label.values)
    fields, pairs = {}, {}
    for name in job.settings["fields"]:
        try:
            field = open_field(job.input("fields", name))
            pairs[name], fields[name] = meeting(times, field.times), field
        except StudyError as error:
            if job.settings["required"]:
                raise StudyError(f"composites of '{name}': {error}") from None
            log.info(f"no composite of '{name}': {error}")
    # The classified fields come first, and so keep the plain names lat and lon.
    classified = patterns.attrs.get("fields", "").split()
    fields = {name: fields[name] for name in [*classified, *fields] if name in fields}
    suffixes = grid_suffixes({name: field.sites for name, field in fields.items()})
    maps = {}
    for name, field in fields.items():
        own, theirs = pairs[name]
        mean, anomaly = _composite(field, theirs, labels[own], times.strata[own], patterns.sizes["pattern"])
        for key, values in ((name, mean), (f"{name}_anomaly", anomaly)):
            maps[key] = on_sites(values, field.sites, ["pattern"], suffixes[name], units=field.meta.units)
    # A field may share its name with a coordinate.
    taken = {"pattern", *(str(name) for array in maps.values() for name in (*array.coords, *array.dims))}
    if clash := taken & set(maps):
        raise StudyError(f"the field name '{clash.pop()}' is that of a coordinate in composites.nc; rename the field")
    dataset = xr.Dataset(maps, {"pattern": patterns.pattern.values}, {"fields": " ".join(fields)})
    write_netcdf(dataset, out / "composites.nc")
