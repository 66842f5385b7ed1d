"""A file that holds one map."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import xarray as xr

from etesian.data.sites import Sites, select_sites
from etesian.errors import StudyError, naming
from etesian.sources.gridded.containers import opened
from etesian.sources.gridded.layout import find_sites, find_variable


class SingleMap(NamedTuple):
    values: np.ndarray
    sites: Sites
    units: str


def map_in(datasets: Sequence[xr.Dataset], variable: str | None) -> SingleMap:
    dataset, name = find_variable(list(datasets), variable)
    dims, lat, lon, names = find_sites(dataset, name, "time")
    others = [dim for dim in dataset[name].dims if dim not in dims]
    if longer := [dim for dim in others if dataset.sizes[dim] > 1]:
        raise StudyError(f"one map is needed, but '{name}' also runs along '{longer[0]}'; pick one")
    selection, values = (
        select_sites(lat, lon, names, None),
        dataset.variables[name].squeeze(others).set_dims(dims).values,
    )
    values = values[np.ix_(*selection.indices)].ravel()[selection.sites.in_map].astype(float)
    return SingleMap(values, selection.sites, str(dataset[name].attrs.get("units", "")))


def read_map(path: str, variable: str | None) -> SingleMap:
    with opened(path) as datasets, naming(path):
        return map_in(datasets, variable)
