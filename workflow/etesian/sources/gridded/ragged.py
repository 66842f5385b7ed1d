"""CF station files in which each station has its own times, laid out as time × station."""

from functools import partial

import numpy as np
import xarray as xr

from etesian.errors import StudyError
from etesian.sources.gridded.lazy import lazy_variable

_PACKING = ("dtype", "scale_factor", "add_offset", "_FillValue", "missing_value")


def _stations_of_samples(dataset: xr.Dataset) -> tuple[str, tuple[str, ...], np.ndarray] | None:
    """The dimension of stations, those of the samples, and each sample's station. None if the file is not ragged."""
    for variable in dataset.variables.values():
        if sample := variable.attrs.get("sample_dimension"):
            counts = np.nan_to_num(variable.values).astype(int)
            stations = np.repeat(np.arange(len(counts)), counts)
            unused = dataset.sizes[sample] - len(stations)
            return str(variable.dims[0]), (sample,), np.pad(stations, (0, unused), constant_values=-1)
        if instance := variable.attrs.get("instance_dimension"):
            return instance, (str(variable.dims[0]),), np.nan_to_num(variable.values, nan=-1).astype(int)
    names = [
        variable
        for variable in dataset.variables.values()
        if variable.attrs.get("cf_role") == "timeseries_id" and variable.ndim == 1
    ]
    for variable in dataset.variables.values():
        if names and variable.ndim == 2 and names[0].dims[0] in variable.dims and _is_time(variable):
            stations = np.indices(variable.shape)[variable.dims.index(names[0].dims[0])]
            return str(names[0].dims[0]), tuple(map(str, variable.dims)), stations.ravel()
    return None


def _is_time(variable: xr.Variable) -> bool:
    return " since " in str(variable.attrs.get("units"))


def _fetch(
    variable: xr.Variable, samples: np.ndarray, cells: np.ndarray, shape: tuple[int, int], box: tuple[slice, ...]
) -> np.ndarray:
    """`cells` ascend, and give each of the `samples` its flat place in time × station."""
    rows = range(shape[0])[box[0]]
    held = slice(*np.searchsorted(cells, [rows.start * shape[1], rows.stop * shape[1]]))
    values, places = variable.values.ravel()[samples[held]].astype(np.float32), cells[held] - rows.start * shape[1]
    values, places = values[~np.isnan(values)], places[~np.isnan(values)]
    if ((np.diff(places) == 0) & (np.diff(values) != 0)).any():
        raise StudyError("a station has different values for one time; remove one, or split the file by depth or level")
    out = np.full((rows.stop - rows.start, shape[1]), np.nan, np.float32)
    out.ravel()[places] = values
    return out[:: rows.step, box[1]]


def by_station(dataset: xr.Dataset) -> xr.Dataset:
    """Any other dataset comes back as it is."""
    if (found := _stations_of_samples(dataset)) is None:
        return dataset
    station_dim, sample_dims, stations = found
    sampled = {
        str(name): variable for name, variable in dataset.variables.items() if set(variable.dims) == set(sample_dims)
    }
    time = next((variable for variable in sampled.values() if _is_time(variable)), None)
    if time is None or str(dataset.attrs.get("featureType", "timeseries")).lower() != "timeseries":
        raise StudyError("of ragged arrays, only the featureType timeSeries can be read; export station series")
    stamps = time.transpose(*sample_dims).values.ravel()
    samples = np.flatnonzero(np.isfinite(stamps) & (stations >= 0))
    axis, first, row = np.unique(stamps[samples], return_index=True, return_inverse=True)
    shape = (len(axis), dataset.sizes[station_dim])
    cells = row * shape[1] + stations[samples]
    variables = {name: variable for name, variable in dataset.variables.items() if set(variable.dims) <= {station_dim}}
    variables["time"] = xr.Variable("time", axis, time.attrs)
    if (bounds := time.attrs.get("bounds")) in dataset.variables:
        edges = dataset.variables[bounds].transpose(*sample_dims, ...).values.reshape(-1, 2)[samples]
        if (edges != edges[first][row]).any():
            raise StudyError("its stations have different time bounds at one time; make them separate fields")
        variables[bounds] = xr.Variable(("time", "side"), edges[first])
    order = np.argsort(cells, kind="stable")
    for name, variable in sampled.items():
        if variable is not time and variable.dtype.kind in "fiu" and "instance_dimension" not in variable.attrs:
            fetch = partial(_fetch, variable.transpose(*sample_dims), samples[order], cells[order], shape)
            variables[name] = lazy_variable(("time", station_dim), shape, fetch, variable.attrs)
            variables[name].encoding = {key: variable.encoding[key] for key in _PACKING if key in variable.encoding}
    return xr.Dataset(variables, attrs=dataset.attrs)
