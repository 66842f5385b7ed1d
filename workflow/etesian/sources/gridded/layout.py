"""Finds time, place and level in one gridded file, whichever convention it follows."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import xarray as xr

from etesian.config.base import seconds
from etesian.data.field import as_slice
from etesian.data.notes import note
from etesian.data.times import Times
from etesian.data.units import conversion, measure_of, spelled
from etesian.errors import StudyError, suggest
from etesian.sources.gridded.deflated import read_deflated
from etesian.sources.gridded.time_axis import TIME_NAMES, decoded, find_time_axis, is_lead, is_start, lead_in_own_units

_LEVEL_NAMES = (
    r"pressure_level|levels?|lev|levelist|plev\d*|isobaric\w*|pres(sure)?|height\w*|depth|altitude|bottom_top\w*"
)
_MODEL_LEVELS = r"hybrid|sigma|model.level|bottom_top|generalvertical"
_MEMBER_NAMES = ("number", "member", "realization", "ensemble", "member_id", "ens", "M")
_AXES = {
    "latitude": (r"x?lat(itude)?(_[uvm]|_rho)?|nav_lat", r"degrees?_?n(orth)?"),
    "longitude": (r"x?lon(g|gitude)?(_[uvm]|_rho)?|nav_lon", r"degrees?_?e(ast)?"),
}
Select = dict[str, float | str]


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
    rows: np.ndarray
    """Where each of the times lies along its dimension."""
    stamps: np.ndarray
    forecast_starts: np.ndarray | None
    preliminary: np.ndarray
    lat: np.ndarray
    lon: np.ndarray
    names: np.ndarray | None
    attrs: dict
    encoding: dict
    dataset: int
    """Which of the file's datasets holds it."""
    height: float | None
    level: float | None
    """Its pressure, in hPa."""
    bucket: float
    """WRF empties its running totals by so much, and counts how often in a second variable."""
    is_from_ecmwf: bool
    start_dim: str | None = None
    start_indices: np.ndarray | None = None
    """Of forecasts with a dimension of starts: those that are read. `members` has the members of each in turn."""

    @property
    def points(self) -> int:
        return self.lat.size * (self.lon.size if len(self.space_dims) > self.lat.ndim else 1)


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
        and str(name).lower() not in TIME_NAMES
        and "sample_dimension" not in variable.attrs
        and not any(_is_axis(str(name), variable.attrs, axis) for axis in _AXES)
    ]


def _matches(datasets: list[xr.Dataset], wanted: str | None) -> list[tuple[int, str]]:
    """By name in any letter case; None takes the only variable, as in a download."""
    found = [(number, name) for number, dataset in enumerate(datasets) for name in data_variables(dataset)]
    if wanted is None and len(found) == 1:
        return found
    for spell in (str, str.lower):
        if matching := [(number, name) for number, name in found if spell(name) == spell(str(wanted))]:
            return matching
    raise NotInFile(f"no variable '{wanted}'; {suggest(wanted, {name for _, name in found})}")


def find_variable(datasets: list[xr.Dataset], wanted: str | None) -> tuple[xr.Dataset, str]:
    number, name = _matches(datasets, wanted)[0]
    return datasets[number], name


def _is_axis(name: str, attrs: dict, axis: str) -> bool:
    names, units = _AXES[axis]
    return (
        attrs.get("standard_name") == axis
        or bool(re.fullmatch(units, str(attrs.get("units", "")).lower()))
        or bool(re.fullmatch(names, name.lower()))
    )


def beside_variable(dataset: xr.Dataset, variable: str) -> dict[str, xr.Variable]:
    """The variables that could be coordinates of this one."""
    dims = set(dataset.variables[variable].dims)
    return {str(name): v for name, v in dataset.variables.items() if name != variable and set(v.dims) <= dims}


def _unprojected(dataset: xr.Dataset, variable: str) -> tuple[xr.Variable, xr.Variable] | None:
    """The latitudes and longitudes of a rotated or projected grid that carries none."""
    mapping = dataset.variables.get(str(dataset[variable].attrs.get("grid_mapping", "")).split(":")[0])
    dims = [str(dim) for dim in dataset[variable].dims if dim in dataset.variables]
    y, x = (
        next((dataset.variables[dim] for dim in dims if _is_projected(dim, dataset.variables[dim].attrs, axis)), None)
        for axis in "yx"
    )
    if mapping is None or y is None or x is None:
        return None
    import pyproj

    try:
        projection = pyproj.CRS.from_cf(mapping.attrs)
    except (pyproj.exceptions.CRSError, KeyError) as error:
        raise StudyError(f"its grid mapping cannot be read ({error}); add latitudes and longitudes") from None
    scale = 1.0
    if projection.is_projected and x.attrs.get("units"):
        scale = conversion(x.attrs["units"], "m")[0] / projection.axis_info[0].unit_conversion_factor
    globe = projection.source_crs or projection.geodetic_crs
    to_globe = pyproj.Transformer.from_crs(projection, globe, always_xy=True)
    lon, lat = to_globe.transform(*np.meshgrid(x.values.astype(float) * scale, y.values.astype(float) * scale))
    if not np.isfinite(lat).all():
        raise StudyError("some points of its projected grid lie off the globe; cut the file to your region")
    return xr.Variable((*y.dims, *x.dims), lat), xr.Variable((*y.dims, *x.dims), lon)


def _is_projected(name: str, attrs: dict, axis: str) -> bool:
    standard = (f"projection_{axis}_coordinate", {"y": "grid_latitude", "x": "grid_longitude"}[axis])
    usual = {"y": ("y", "rlat"), "x": ("x", "rlon")}[axis]
    return attrs.get("standard_name") in standard or attrs.get("axis") == axis.upper() or name.lower() in usual


def find_sites(
    dataset: xr.Dataset, variable: str, time_dim: str
) -> tuple[tuple[str, ...], np.ndarray, np.ndarray, np.ndarray | None]:
    """The spatial dimensions, the latitudes and longitudes, and the names if these are stations."""
    beside = beside_variable(dataset, variable)
    lats, lons = ([v for name, v in beside.items() if _is_axis(name, v.attrs, axis)] for axis in _AXES)
    pair = _unprojected(dataset, variable) if not (lats and lons) else None
    if pair is None and not (lats and lons):
        dims = [str(dim) for dim, size in dataset[variable].sizes.items() if dim != time_dim and size > 1]
        dims = [dim for dim in dims if not is_member(dim, dataset[dim].variable)]
        if len(dims) > 1:
            raise StudyError(f"'{variable}' has no latitude and longitude for its dimensions {dims}; add them")
        if dims and any(lat.dims == (dims[0],) for lat in lats) and _is_axis(dims[0], {}, "latitude"):
            raise StudyError(f"'{variable}' has latitudes but no longitude; give it one, even if it is a zonal mean")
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
            names = variable.values
            return np.char.strip(
                np.char.decode(names, errors="replace") if names.dtype.kind == "S" else names.astype(str)
            )
    return np.char.zfill(np.arange(count).astype(str), len(str(count)))


@dataclass(frozen=True, eq=False)
class Levels:
    name: str
    values: np.ndarray
    """Pressures in hPa."""
    are_heights: bool
    are_numbered: bool
    """A model's levels, which are neither pressures nor heights."""


def find_levels(dataset: xr.Dataset, variable: str) -> Levels | None:
    beside, dims = beside_variable(dataset, variable), dataset[variable].dims
    for name in map(str, (*dims, *(name for name, v in beside.items() if not v.ndim))):
        attrs = beside[name].attrs if name in beside else {}
        units, words = (
            str(attrs.get("units", "")),
            f"{name} {attrs.get('standard_name')} {attrs.get('long_name')}".lower(),
        )
        is_coordinate = name in dataset.coords or name in dims
        is_vertical = (
            attrs.get("axis") == "Z" or "positive" in attrs or (is_coordinate and measure_of(units) == "pressure")
        )
        is_numbered = bool(re.search(_MODEL_LEVELS, words))
        if re.fullmatch(_LEVEL_NAMES, name.lower()) or is_vertical or (is_numbered and is_coordinate):
            values = np.atleast_1d(dataset[name].values).astype(float) / (100 if spelled(units) == "Pa" else 1)
            return Levels(name, values, name.lower().startswith("height"), is_numbered or name not in beside)
    return None


def _level_index(levels: Levels | None, variable: str, level: float | None, select: Select) -> int:
    if levels is None:
        if level is not None:
            raise NotInFile(
                f"'{variable}' has no coordinate of levels to find {level:g} in; if it is that, remove level"
            )
        return 0
    listing = ", ".join(f"{value:g}" for value in levels.values)
    if levels.are_numbered and (level is not None or (len(levels.values) > 1 and levels.name not in select)):
        raise NotInFile(
            f"'{variable}' lies on model levels, not on pressures or heights; "
            f"in place of level, use select: {{{levels.name}: …}} with one of {listing}"
        )
    if level is None and len(levels.values) > 1 and levels.name not in select:
        raise StudyError(f"'{variable}' has several levels; set level to one of {listing}")
    match = np.flatnonzero(np.isclose(levels.values, levels.values[0] if level is None else level))
    if not len(match):
        raise NotInFile(f"'{variable}' has no level {level:g}; its {levels.name} holds {listing}")
    return int(match[0])


def _chosen(name: str, coordinate: xr.Variable, wanted: float | str) -> np.ndarray:
    """Which of a coordinate's values are the wanted number, name, date or lead."""
    values, text = coordinate.values.ravel(), str(wanted)
    if re.match(r"\d{4}-\d\d", text) and (times := decoded(name, coordinate)) is not None:
        values = np.array(times.text(with_clock=True))
        chosen = np.char.startswith(values, text.replace(" ", "T"))
    elif values.dtype.kind in "fiu" and re.fullmatch(r"[+-]?[\d.]*\d(e[+-]\d+)?", text):
        chosen = np.isclose(values, float(wanted), rtol=1e-7)
    elif is_lead(name, coordinate) and re.fullmatch(r"[\d.]+ *(min|h|d)", text):
        chosen = np.isclose(values, lead_in_own_units(seconds(text), coordinate), rtol=1e-7)
    else:
        chosen = values.astype(str) == text
    if not chosen.any():
        raise NotInFile(f"'{name}' has no value {wanted}; {suggest(wanted, set(values.tolist()))}")
    return chosen


def selected(dataset: xr.Dataset, variable: str, select: Select) -> dict[str, np.ndarray]:
    """The indices that `select` leaves of each dimension that it narrows."""
    known = {name: beside for name, beside in beside_variable(dataset, variable).items() if beside.ndim < 2}
    known |= {str(dim): dataset[dim].variable for dim in dataset[variable].dims}
    synonyms = {
        word: name
        for word, matches in (("lead", is_lead), ("start", is_start))
        for name, coordinate in known.items()
        if matches(name, coordinate)
    }
    masks: dict[str, np.ndarray] = {}
    for key, wanted in select.items():
        if (name := key if key in known else synonyms.get(key)) is None:
            raise StudyError(f"select names '{key}', not a coordinate of '{variable}'; {suggest(key, known)}")
        chosen = _chosen(name, known[name], wanted)
        for dim in map(str, known[name].dims):
            masks[dim] = chosen & masks.get(dim, True)
    if not all(mask.any() for mask in masks.values()):
        raise NotInFile(f"no value of '{variable}' has all of {select}")
    return {dim: np.flatnonzero(mask) for dim, mask in masks.items()}


def _dated(dataset: xr.Dataset, variable: str) -> dict[str, np.ndarray]:
    """The steps that are left without those that have neither a time nor a value."""
    for name, time in beside_variable(dataset, variable).items():
        if time.dims == (name,) and time.dtype.kind == "f" and " since " in str(time.attrs.get("units")):
            is_undated = np.isnan(time.values)
            if is_undated.any() and dataset.variables[variable].isel({name: is_undated}).isnull().all():
                note(f"{is_undated.sum()} steps have neither a time nor a value, and are left out")
                return {name: np.flatnonzero(~is_undated)}
    return {}


def is_member(name: str, variable: xr.Variable) -> bool:
    return name in _MEMBER_NAMES or variable.attrs.get("standard_name") == "realization"


def layout_in(
    dataset: xr.Dataset, number: int, variable: str, level: float | None, select: Select, use_bounds: bool
) -> Layout:
    kept, levels = _dated(dataset, variable) | selected(dataset, variable, select), find_levels(dataset, variable)
    fixed = {dim: int(indices[0]) for dim, indices in kept.items() if len(indices) == 1}
    level_index = _level_index(levels, variable, level, select)
    if levels and levels.name in dataset[variable].dims:
        level_index = fixed.setdefault(levels.name, level_index)
    dataset = dataset.isel(kept | fixed)
    array = dataset.variables[variable]
    use_bounds = use_bounds and "time: point" not in str(array.attrs.get("cell_methods"))
    axis = find_time_axis(dataset, beside_variable(dataset, variable), array.attrs, use_bounds)
    space_dims, lat, lon, names = find_sites(dataset, variable, axis.dim)
    member_dim = None
    for dim, size in array.sizes.items():
        if dim != axis.dim and dim in kept:
            raise StudyError(f"select leaves {size} values of '{dim}'; pick one")
        if dim in (axis.dim, "expver", *space_dims):
            continue
        if size == 1:
            fixed[str(dim)] = 0
        elif is_member(str(dim), dataset[dim].variable):
            member_dim = str(dim)
        else:
            raise StudyError(f"'{variable}' also runs over '{dim}'; pick a value with select: {{{dim}: …}}")
    preliminary = np.zeros(len(axis.times), bool)
    if "expver" in dataset.variables and "expver" not in array.dims:
        preliminary |= dataset["expver"].values.astype(int) == 5
    bucket = (
        dataset.attrs.get("BUCKET_MM" if "RAIN" in variable else "BUCKET_J", 0) if f"I_{variable}" in dataset else 0
    )
    return Layout(
        variable=variable,
        fixed=fixed,
        time_dim=axis.dim,
        space_dims=space_dims,
        member_dim=member_dim,
        members=dataset[member_dim].values.astype(str).tolist() if member_dim else [],
        times=axis.times,
        rows=kept.get(axis.dim, np.arange(len(axis.times))),
        stamps=axis.stamps,
        forecast_starts=axis.forecast_starts,
        preliminary=preliminary,
        lat=lat,
        lon=lon,
        names=names,
        attrs=dict(array.attrs),
        encoding=dict(array.encoding),
        dataset=number,
        height=float(levels.values[level_index]) if levels and levels.are_heights else None,
        level=float(levels.values[level_index]) if levels and not (levels.are_heights or levels.are_numbered) else None,
        bucket=max(0.0, float(bucket)),
        is_from_ecmwf="grib_to_netcdf" in str(dataset.attrs.get("history")),
    )


def only_one[T](datasets: list[xr.Dataset], wanted: str | None, describe: Callable[[int, str], T]) -> T:
    """A GRIB file can hold one variable several times, as at the surface and aloft. Just one must be described."""
    found, failures = {}, []
    for number, variable in _matches(datasets, wanted):
        try:
            found[number, variable] = describe(number, variable)
        except StudyError as error:
            failures.append(error)
    if not found:
        raise max(failures, key=lambda error: not isinstance(error, NotInFile))
    if len(found) > 1:
        keys = ("typeOfLevel", "stepType", "dataType")
        kinds = [{key: datasets[number][key].item() for key in keys if key in datasets[number]} for number, _ in found]
        raise StudyError(f"it holds '{wanted}' {len(found)} times, as {kinds}; pick one with level or select")
    return found.popitem()[1]


def find_layout(
    datasets: list[xr.Dataset], wanted: str | None, level: float | None, select: Select, use_bounds: bool = True
) -> Layout:
    return only_one(
        datasets, wanted, lambda number, name: layout_in(datasets[number], number, name, level, select, use_bounds)
    )


def years_in(datasets: list[xr.Dataset]) -> set[int]:
    """The years that a file is about, whatever its variables. A stray step at its end makes none."""
    for dataset in datasets:
        for name in data_variables(dataset):
            with suppress(StudyError):
                stamps = find_time_axis(dataset, beside_variable(dataset, name), {}).times
                years, counts = np.unique(stamps.year, return_counts=True)
                return set(years[counts >= counts.max() / 12].tolist())
    return set()


def read_box(dataset: xr.Dataset, layout: Layout, steps: slice, box: tuple[slice, ...]) -> np.ndarray:
    """Values as time × start × member × space. Final ERA5 values win over preliminary ones."""
    index = {**layout.fixed, layout.time_dim: steps, **dict(zip(layout.space_dims, box, strict=True))}
    if layout.start_dim:
        index[layout.start_dim] = as_slice(np.asarray(layout.start_indices))
    variable = dataset.variables[layout.variable]
    array = read_deflated(layout.variable, variable, index)
    if array is None:
        array = variable.isel(index, missing_dims="ignore").compute()
    if layout.bucket:
        emptied = dataset.variables[f"I_{layout.variable}"].isel(index, missing_dims="ignore").compute()
        array = array + layout.bucket * emptied
    if "expver" in array.dims:
        versions = [array.isel(expver=i) for i in np.argsort(dataset["expver"].values.astype(int))]
        array = versions[0]
        for later in versions[1:]:
            array = array.fillna(later)
    starts, members = layout.start_dim or "single_start", layout.member_dim or "single_member"
    return array.set_dims((layout.time_dim, starts, members, *layout.space_dims)).values
