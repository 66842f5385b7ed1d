"""Results on disk: CF NetCDF and plain CSV."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from etesian.data.sites import Sites
from etesian.data.times import Times
from etesian.errors import StudyError, check_format

FORMAT = 1
_FORMULA = r"(?!-\d+(?:\.\d+)?\Z)'*[=+\-@\t\r]"
_TEXT_COLUMNS = [
    "region",
    "site",
    "field",
    "name",
    "time",
    "link",
    "rival",
    "series",
    "start",
    "end",
    "model",
    "patterns",
    "units",
    "member",
]
_NORTH = {"units": "degrees_north", "standard_name": "latitude"}
_EAST = {"units": "degrees_east", "standard_name": "longitude"}


def on_sites(
    values: np.ndarray, sites: Sites, dims: Sequence[str] = (), suffix: str = "", **attrs: Any
) -> xr.DataArray:
    """Label an array whose last axis is sites. A suffix keeps several grids apart in one file."""
    lat, lon, site = f"lat{suffix}", f"lon{suffix}", f"site{suffix}"
    space: tuple[str, ...]
    coords: dict[str, Any]
    if sites.axes:
        space = (lat, lon)
        coords = {lat: (lat, sites.axes[0], _NORTH), lon: (lon, sites.axes[1], _EAST)}
    elif sites.names is None:
        space = (f"y{suffix}", f"x{suffix}")
        coords = {lat: (space, sites.grid_lat, _NORTH), lon: (space, sites.grid_lon, _EAST)}
    else:
        space = (site,)
        coords = {site: sites.names, lat: (site, sites.lat, _NORTH), lon: (site, sites.lon, _EAST)}
    values = sites.on_grid(values) if sites.names is None else values
    return xr.DataArray(values, dims=(*dims, *space), coords=coords, attrs=attrs)


def grid_suffixes(sites: dict[str, Sites]) -> dict[str, str]:
    """No suffix for the first field's sites, and for other sites the name of the first field on them."""
    suffixes: dict[str, str] = {}
    for name, own in sites.items():
        suffixes.setdefault(own.digest, f"_{name}" if suffixes else "")
    return {name: suffixes[own.digest] for name, own in sites.items()}


def off_sites(array: xr.DataArray) -> tuple[np.ndarray, Sites]:
    """Undo `on_sites`. Cells that an area cut from a curvilinear grid come back as missing sites."""
    lat, lon = (
        next(c for c in array.coords.values() if c.attrs.get("standard_name") == name and array.dims[-1] in c.dims)
        if array.dims[-1].startswith(("site", "x"))  # type: ignore[attr-defined]
        else array.coords[array.dims[axis]]
        for name, axis in (("latitude", -2), ("longitude", -1))
    )
    if str(array.dims[-1]).startswith("site"):
        return array.values, Sites(lat.values, lon.values, array[array.dims[-1]].values.astype(str))
    return array.values.reshape(*array.shape[:-2], -1), Sites.grid(lat.values, lon.values)


def site_values(array: xr.DataArray, sites: Sites) -> np.ndarray:
    """The values at the sites that the array was written for."""
    return off_sites(array)[0][..., slice(None) if sites.cells is None else sites.cells]


def long_table(axes: dict[str, Any], **columns: Any) -> dict[str, np.ndarray]:
    """A row for each combination of the axes' labels, from arrays over those axes."""
    grids = np.meshgrid(*map(np.asarray, axes.values()), indexing="ij")
    table = dict(zip(axes, grids, strict=True)) | columns
    return {key: np.broadcast_to(values, grids[0].shape).ravel() for key, values in table.items()}


@contextmanager
def writing_netcdf(path: Path) -> Iterator[None]:
    """The netCDF library reports a full disk as an HDF error, or as a lack of permission."""
    try:
        yield
    except (RuntimeError, PermissionError) as error:
        raise StudyError(
            f"{path.name} could not be written ({error}); free some space (see `etesian stores`), then run again"
        ) from None


def write_netcdf(dataset: xr.Dataset, path: Path) -> None:
    dataset = dataset.assign_attrs(Conventions="CF-1.11", etesian_format=FORMAT)
    with writing_netcdf(path):
        dataset.to_netcdf(path, engine="netcdf4", encoding={name: {"_FillValue": None} for name in dataset.coords})


def read_netcdf(path: Path) -> xr.Dataset:
    dataset = xr.load_dataset(path, engine="netcdf4", decode_times=False, decode_timedelta=False)
    check_format(path, dataset.attrs["etesian_format"], FORMAT)
    return dataset


def times_of(dataset: xr.Dataset) -> Times:
    return Times.from_cf(dataset.time.values, dataset.time.units, dataset.time.calendar)


def _as_text(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula. `read_csv` takes the apostrophe off again."""
    return f"'{value}" if isinstance(value, str) and re.match(_FORMULA, value) else value


def write_csv(table: pd.DataFrame | dict[str, Any], path: Path) -> None:
    table = pd.DataFrame(table)
    for name in table.select_dtypes(exclude=["number", "bool"]):
        table[name] = table[name].map(_as_text)
    table.to_csv(path, index=False, float_format="%.9g", lineterminator="\n")


def read_csv(path: Path) -> pd.DataFrame:
    """Names stay text, even `NA` or `0076`."""
    # In the leaderboard's tables `events` holds names, and elsewhere counts.
    text = _TEXT_COLUMNS + (["events"] if path.name in ("leaderboard.csv", "differences.csv") else [])
    table = pd.read_csv(path, dtype=dict.fromkeys(text, str), keep_default_na=False, na_values=[""])
    for name in table:
        if pd.api.types.infer_dtype(table[name]) == "string":
            table[name] = table[name].str.replace(r"^'(?='*[=+\-@\t\r])", "", regex=True)
    return table
