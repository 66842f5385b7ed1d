"""Finds time, place and level in one gridded file, whichever convention it follows."""

import re
from dataclasses import dataclass

import numpy as np
import xarray as xr

from etesian.errors import StudyError, suggest
from etesian.sources.gridded.deflated import read_deflated
from etesian.times import Times
from etesian.units import spelled

_TIME_NAMES = ("valid_time", "time", "times", "date", "xtime")
_LEVEL_NAMES = r"pressure_level|level|lev|plev\d*|isobaric\w*|pressure|height\w*|depth|altitude|bottom_top\w*"
_MEMBER_NAMES = ("number", "member", "realization", "ensemble", "member_id", "ens")
_AXES = {
    "latitude": (r"x?lat(itude)?(_[uvm]|_rho)?|nav_lat", r"degrees?_?n(orth)?"),
    "longitude": (r"x?lon(g|gitude)?(_[uvm]|_rho)?|nav_lon", r"degrees?_?e(ast)?"),
}


class NotInFile(StudyError):
    """The variable or level is not in this file, though it may be in another."""


@dataclass(frozen=True, eq=False)
class Layout:
    """How to read one variable from one file."""

    variable: str
    fixed: dict[str, int]
    """The chosen index of each level or other further dimension."""
    time_dim: str
    space_dims: tuple[str, ...]
    member_dim: str | None
    members: list[str]
    times: Times
    preliminary: np.ndarray
    lat: np.ndarray
    lon: np.ndarray
    names: np.ndarray | None
    attrs: dict
    encoding: dict


def data_variables(dataset: xr.Dataset) -> list[str]:
    """Variables that hold values, rather than coordinates, bounds or grid mappings."""
    bounds = {variable.attrs.get("bounds") for variable in dataset.variables.values()}
    return [
        str(name)
        for name, variable in dataset.data_vars.items()
        if variable.ndim
        and variable.dtype.kind in "fiu"
        and name not in bounds
        and not re.search(r"_(bnds|bounds)$", str(name))
        and str(name).lower() not in _TIME_NAMES
        and not any(_is_axis(str(name), variable.attrs, axis) for axis in _AXES)
    ]


def find_variable(datasets: list[xr.Dataset], wanted: str | None) -> tuple[xr.Dataset, str]:
    """By name in any letter case; None takes the only variable, as in a download."""
    found = [(dataset, name) for dataset in datasets for name in data_variables(dataset)]
    if wanted is None and len(found) == 1:
        return found[0]
    for matches in (lambda name: name == wanted, lambda name: name.lower() == str(wanted).lower()):
        for dataset, name in found:
            if matches(name):
                return dataset, name
    raise NotInFile(f"no variable '{wanted}'; {suggest(wanted, [name for _, name in found])}")


def _is_axis(name: str, attrs: dict, axis: str) -> bool:
    names, units = _AXES[axis]
    return (
        attrs.get("standard_name") == axis
        or bool(re.fullmatch(units, str(attrs.get("units", "")).lower()))
        or bool(re.fullmatch(names, name.lower()))
    )


def _beside(dataset: xr.Dataset, variable: str) -> dict[str, xr.Variable]:
    """The variables that could be coordinates of this one."""
    dims = set(dataset.variables[variable].dims)
    return {str(name): v for name, v in dataset.variables.items() if name != variable and set(v.dims) <= dims}


def _find_times(beside: dict[str, xr.Variable]) -> tuple[str, Times]:
    def rank(name: str) -> tuple:
        known = name.lower() in _TIME_NAMES
        return not beside[name].ndim, _TIME_NAMES.index(name.lower()) if known else len(_TIME_NAMES)

    for name in sorted(beside, key=rank):
        variable, units = beside[name], str(beside[name].attrs.get("units", ""))
        if name.lower() not in _TIME_NAMES and " since " not in units:
            continue
        if sum(size > 1 for size in variable.shape) > 1:
            raise StudyError(f"'{name}' runs over {variable.dims}; pick one start or lead time with select")
        dim = str(variable.dims[int(np.argmax(variable.shape))]) if variable.ndim else "time"
        values = variable.values.ravel()
        if " since " in units:
            if not np.isfinite(values).all():
                raise StudyError(f"'{name}' has missing values; repair the file's time axis")
            return dim, Times.from_cf(values, units, variable.attrs.get("calendar", "standard"))
        text = [re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", str(v)).replace("_", "T") for v in values.astype(str)]
        if text and re.match(r"\d{4}-\d\d-\d\d", text[0]):
            return dim, Times.from_dates(text)
    raise StudyError("no time coordinate found; one needs units such as 'hours since 1900-01-01'")


def _unrotated(dataset: xr.Dataset, variable: str) -> tuple[xr.Variable, xr.Variable] | None:
    """True coordinates of a rotated-pole grid that carries none."""
    mapping = dataset.variables.get(dataset[variable].attrs.get("grid_mapping", ""))
    if mapping is None or "grid_north_pole_latitude" not in mapping.attrs:
        return None
    axes = {dataset[dim].attrs.get("standard_name"): dataset[dim].variable for dim in dataset[variable].dims}
    pole_lat, pole_lon = (np.radians(mapping.attrs[f"grid_north_pole_{axis}"]) for axis in _AXES)
    rlat, rlon = np.radians(axes["grid_latitude"]), np.radians(axes["grid_longitude"])
    x, y, z = np.cos(rlat) * np.cos(rlon), np.cos(rlat) * np.sin(rlon), np.sin(rlat)
    lat = np.arcsin(x * np.cos(pole_lat) + z * np.sin(pole_lat))
    lon = pole_lon + np.pi + np.arctan2(y, x * np.sin(pole_lat) - z * np.cos(pole_lat))
    return np.degrees(lat), np.degrees(lon)


def find_sites(
    dataset: xr.Dataset, variable: str, time_dim: str
) -> tuple[tuple[str, ...], np.ndarray, np.ndarray, np.ndarray | None]:
    """The spatial dimensions, the latitudes and longitudes, and the names if these are stations."""
    beside = _beside(dataset, variable)
    lats, lons = ([v for name, v in beside.items() if _is_axis(name, v.attrs, axis)] for axis in _AXES)
    pair = _unrotated(dataset, variable) if not (lats and lons) else None
    if pair is None and not (lats and lons):
        dims = [str(dim) for dim, size in dataset[variable].sizes.items() if dim != time_dim and size > 1]
        if len(dims) > 1:
            raise StudyError(f"'{variable}' has no latitude and longitude for its dimensions {dims}; add them")
        nowhere = np.full(dataset.sizes[dims[0]] if dims else 1, np.nan)
        return (dims[0] if dims else "site",), nowhere, nowhere, _names(beside, dims[:1], len(nowhere))
    pair = pair or (max(lats, key=np.ndim), max(lons, key=np.ndim))
    lat, lon = (v.isel({time_dim: 0}, missing_dims="ignore") for v in pair)
    if lat.ndim == 2:
        return tuple(map(str, lat.dims)), lat.values, lon.transpose(*lat.dims).values, None
    if lat.ndim == 1 and lat.dims == lon.dims:
        return (str(lat.dims[0]),), lat.values, lon.values, _names(beside, list(map(str, lat.dims)), lat.size)
    if not (np.isfinite(lat.values).all() and np.isfinite(lon.values).all()):
        raise StudyError("its latitudes or longitudes have missing values; repair or restore them")
    dims = [str(v.dims[0]) if v.ndim else f"single_{axis}" for v, axis in zip((lat, lon), _AXES, strict=True)]
    return tuple(dims), lat.values.ravel(), lon.values.ravel(), None


def _names(beside: dict[str, xr.Variable], dims: list[str], count: int) -> np.ndarray:
    for name, variable in beside.items():
        if list(variable.dims) == dims != [] and (name in dims or variable.attrs.get("cf_role") == "timeseries_id"):
            return variable.values.astype(str)
    return np.char.zfill(np.arange(count).astype(str), len(str(count)))


def find_levels(dataset: xr.Dataset, variable: str) -> tuple[str, np.ndarray] | None:
    """The vertical coordinate's name and values, with pressures in hPa."""
    beside, dims = _beside(dataset, variable), dataset[variable].dims
    for name in map(str, (*dims, *(name for name, v in beside.items() if not v.ndim))):
        attrs = beside[name].attrs if name in beside else {}
        if re.fullmatch(_LEVEL_NAMES, name.lower()) or attrs.get("axis") == "Z":
            values = np.atleast_1d(dataset[name].values).astype(float)
            return name, values / 100 if spelled(str(attrs.get("units", ""))) == "Pa" else values
    return None


def _fixed_indices(
    dataset: xr.Dataset, variable: str, level: float | None, select: dict[str, float | str]
) -> dict[str, int]:
    fixed, dims = {}, dataset[variable].dims
    if levels := find_levels(dataset, variable):
        name, values = levels
        listing = ", ".join(f"{value:g}" for value in values)
        match = np.flatnonzero(np.isclose(values, values[0] if level is None else level))
        if level is None and len(values) > 1 and name not in select:
            raise StudyError(f"'{variable}' has several levels; set level to one of {listing}")
        if not len(match):
            raise NotInFile(f"'{variable}' has no level {level:g}; its {name} holds {listing}")
        if name in dims:
            fixed[name] = int(match[0])
    for dim, wanted in select.items():
        if dim not in dims:
            raise StudyError(f"select names '{dim}', not a dimension of '{variable}'; {suggest(dim, dims)}")
        values = dataset[dim].values
        if values.dtype.kind in "fiu" and re.fullmatch(r"[+-]?[\d.]*\d(e[+-]\d+)?", str(wanted)):
            match = np.flatnonzero(np.isclose(values, float(wanted), rtol=1e-7))
        else:
            match = np.flatnonzero(values.astype(str) == wanted)
        if not len(match):
            raise NotInFile(f"dimension '{dim}' has no value {wanted}; {suggest(wanted, values)}")
        fixed[dim] = int(match[0])
    return fixed


def find_layout(
    datasets: list[xr.Dataset], wanted: str | None, level: float | None, select: dict[str, float | str]
) -> Layout:
    dataset, variable = find_variable(datasets, wanted)
    fixed = _fixed_indices(dataset, variable, level, select)
    dataset = dataset.isel(fixed)
    array = dataset.variables[variable]
    time_dim, times = _find_times(_beside(dataset, variable))
    space_dims, lat, lon, names = find_sites(dataset, variable, time_dim)
    member_dim = None
    for dim, size in array.sizes.items():
        if dim in (time_dim, "expver", *space_dims):
            continue
        if size == 1:
            fixed[str(dim)] = 0
        elif dim in _MEMBER_NAMES:
            member_dim = str(dim)
        else:
            raise StudyError(f"'{variable}' also runs over '{dim}'; pick a value with select: {{{dim}: …}}")
    preliminary = np.zeros(len(times), bool)
    if "expver" in dataset.variables and "expver" not in array.dims:
        preliminary |= dataset["expver"].values.astype(int) == 5
    members = dataset[member_dim].values.astype(str).tolist() if member_dim else []
    return Layout(
        variable, fixed, time_dim, space_dims, member_dim, members, times, preliminary,
        lat, lon, names, dict(array.attrs), dict(array.encoding),
    )  # fmt: skip


def read_box(dataset: xr.Dataset, layout: Layout, steps: slice, box: tuple[slice, ...]) -> np.ndarray:
    """Values as time × member × space. Final ERA5 values win over preliminary ones."""
    index = {**layout.fixed, layout.time_dim: steps, **dict(zip(layout.space_dims, box, strict=True))}
    variable = dataset.variables[layout.variable]
    array = read_deflated(layout.variable, variable, index)
    if array is None:
        array = variable.isel(index, missing_dims="ignore").compute()
    if "expver" in array.dims:
        versions = [array.isel(expver=i) for i in np.argsort(dataset["expver"].values.astype(int))]
        array = versions[0]
        for later in versions[1:]:
            array = array.fillna(later)
    return array.set_dims((layout.time_dim, layout.member_dim or "single_member", *layout.space_dims)).values
