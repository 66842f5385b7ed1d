"""Each field's mean for each pattern, and the share of its variance that the patterns explain."""

import logging
from pathlib import Path

import numpy as np

from etesian.analysis.patterns.classification import Classification
from etesian.data.field import Field
from etesian.data.meeting import meeting
from etesian.data.sites import Sites
from etesian.errors import StudyError
from etesian.methods.statistics.composites import Composite, Grouping
from etesian.planning.jobs import Job
from etesian.runtime.scheduler import shared_map
from etesian.storage.field_store import open_field
from etesian.storage.result_files import grid_suffixes, on_sites, write_csv, write_netcdf

log = logging.getLogger(__name__)


def _composite(field: Field, steps: np.ndarray, grouping: Grouping) -> Composite:
    blocks = field.column_blocks(grouping.block_width)
    return Composite(grouping, blocks, shared_map(lambda own: grouping.sums(own, field.stream(steps, own)), blocks))


def coordinate_suffixes(sites: dict[str, Sites]) -> dict[str, str]:
    """Refuses a field that is named as one of the coordinates."""
    suffixes = grid_suffixes(sites)
    maps = [on_sites(np.zeros(len(own)), own, suffix=suffixes[name]) for name, own in sites.items()]
    if clash := {"pattern", *(str(name) for array in maps for name in (*array.coords, *array.dims))} & set(sites):
        raise StudyError(f"the field name '{clash.pop()}' is that of a coordinate in composites.nc; rename the field")
    return suffixes


def run(job: Job, out: Path) -> None:
    patterns = Classification.read(job.input("patterns", job.settings["patterns"]), ensemble=True)
    labels, strata = np.atleast_2d(patterns.labels), patterns.times.strata
    fields, pairs = {}, {}
    # The classified fields come first, and so keep the plain names lat and lon.
    classified = patterns.attrs.get("fields", "").split()
    for name in sorted(job.settings["fields"], key=lambda name: [*classified, name].index(name)):
        try:
            field = open_field(job.input("fields", name), ensemble=True)
            if field.meta.members != patterns.members:
                raise StudyError("it and the patterns have different ensemble members")
            pairs[name], fields[name] = meeting(patterns.times, field.times), field
        except StudyError as error:
            if job.settings["required"]:
                raise StudyError(f"composites of '{name}': {error}") from None
            log.info(f"no composite of '{name}': {error}")
    suffixes = coordinate_suffixes({name: field.sites for name, field in fields.items()})
    maps, explained = {}, []
    for name, field in fields.items():
        (own, theirs), sites = pairs[name], field.sites
        grouping = Grouping(labels[:, own], strata[own], patterns.count, len(sites), field.meta.circular)
        composite = _composite(field, theirs, grouping)
        for key, values in ((name, composite.mean()), (f"{name}_anomaly", composite.anomaly())):
            maps[key] = on_sites(values.astype(np.float32), sites, ["pattern"], suffixes[name], units=field.meta.units)
        explained.append(composite.explained_variation(sites.area))
    dataset = patterns.legend().drop_vars(["name", "frequency"]).assign(maps)
    write_netcdf(dataset.assign_attrs(fields=" ".join(fields)), out / "composites.nc")
    write_csv({"field": list(fields), "explained_variation": explained}, out / "explained.csv")
