"""Each field's mean for each pattern, and the share of its variance that the patterns explain."""

import logging
from collections.abc import Mapping

import numpy as np
import pandas as pd

from etesian.analysis.patterns.classification import Classification
from etesian.analysis.patterns.result import Patterns
from etesian.analysis.result import Result
from etesian.config.patterns import refuse_anomaly_names
from etesian.data.blocks import map_blocks
from etesian.data.field import Field
from etesian.data.labelled import grid_suffixes, on_sites
from etesian.data.meeting import meeting
from etesian.data.sites import Sites
from etesian.errors import StudyError
from etesian.methods.statistics.composites import Composite, Grouping

log = logging.getLogger(__name__)


def coordinate_suffixes(sites: Mapping[str, Sites]) -> dict[str, str]:
    """Refuses a field that is named as one of the coordinates."""
    suffixes = grid_suffixes(sites)
    maps = [on_sites(np.zeros(len(sites[name])), sites[name], suffix=suffixes[name]) for name in sites]
    if clash := {"pattern", *(str(name) for array in maps for name in (*array.coords, *array.dims))} & set(sites):
        raise StudyError(f"the field name '{clash.pop()}' is that of a coordinate in composites.nc; rename the field")
    return suffixes


def _meets(found: Classification, name: str, field: Field, required: bool) -> bool:
    try:
        if field.meta.members != found.members:
            raise StudyError("it and the patterns have different ensemble members")
        meeting(found.times, field.times)
    except StudyError as error:
        if required:
            raise StudyError(f"composites of '{name}': {error}") from None
        log.info(f"no composite of '{name}': {error}")
        return False
    return True


def _composite(found: Classification, field: Field) -> Composite:
    classified, steps = meeting(found.times, field.times)
    labels, strata = np.atleast_2d(found.labels)[:, classified], found.times.strata[classified]
    grouping = Grouping(labels, strata, found.count, len(field.sites), field.meta.circular)
    blocks = field.column_blocks(grouping.block_width)
    return Composite(
        grouping, blocks, map_blocks(lambda block: grouping.sums(block, field.stream(steps, block)), blocks)
    )


def composites(patterns: Patterns, fields: Mapping[str, Field], required: bool = True) -> Result:
    """Unless they are `required`, fields that the patterns do not meet are left out."""
    refuse_anomaly_names(fields)
    found = patterns.classification
    # The classified fields come first, and so keep the plain names lat and lon.
    names = sorted(fields, key=lambda name: [*patterns.fields, name].index(name))
    names = [name for name in names if _meets(found, name, fields[name], required)]
    suffixes = coordinate_suffixes({name: fields[name].sites for name in names})
    maps, explained = {}, []
    for name in names:
        sites, units, composite = fields[name].sites, fields[name].meta.units, _composite(found, fields[name])
        for key, values in ((name, composite.mean()), (f"{name}_anomaly", composite.anomaly())):
            maps[key] = on_sites(values.astype(np.float32), sites, ["pattern"], suffixes[name], units=units)
        explained.append(composite.explained_variation(sites.area))
    dataset = found.legend().drop_vars(["name", "frequency"]).assign(maps).assign_attrs(fields=" ".join(names))
    table = pd.DataFrame({"field": names, "explained_variation": explained})
    return Result(patterns.settings, {"explained": table}, {"composites": dataset})
