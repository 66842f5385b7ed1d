"""From arrays over sites and steps to the labelled maps and tables of results, and back."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from etesian.data.sites import Sites
from etesian.data.times import Times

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


def grid_suffixes(sites: Mapping[str, Sites]) -> dict[str, str]:
    """No suffix for the first field's sites, and for other sites the name of the first field on them."""
    suffixes: dict[str, str] = {}
    for name, field_sites in sites.items():
        suffixes.setdefault(field_sites.digest, f"_{name}" if suffixes else "")
    return {name: suffixes[field_sites.digest] for name, field_sites in sites.items()}


class SiteValues(NamedTuple):
    values: np.ndarray
    sites: Sites


def off_sites(array: xr.DataArray) -> SiteValues:
    """Undo `on_sites`. Cells that an area cut from a curvilinear grid come back as missing sites."""
    lat, lon = (
        next(c for c in array.coords.values() if c.attrs.get("standard_name") == name and array.dims[-1] in c.dims)
        if array.dims[-1].startswith(("site", "x"))  # type: ignore[attr-defined]
        else array.coords[array.dims[axis]]
        for name, axis in (("latitude", -2), ("longitude", -1))
    )
    if str(array.dims[-1]).startswith("site"):
        return SiteValues(array.values, Sites(lat.values, lon.values, array[array.dims[-1]].values.astype(str)))
    return SiteValues(array.values.reshape(*array.shape[:-2], -1), Sites.grid(lat.values, lon.values))


def site_values(array: xr.DataArray, sites: Sites) -> np.ndarray:
    """The values at the sites that the array was written for."""
    return off_sites(array).values[..., slice(None) if sites.cells is None else sites.cells]


def long_table(axes: dict[str, Any], **columns: Any) -> pd.DataFrame:
    """A row for each combination of the axes' labels, from arrays over those axes."""
    grids = np.meshgrid(*map(np.asarray, axes.values()), indexing="ij")
    table = dict(zip(axes, grids, strict=True)) | columns
    return pd.DataFrame({key: np.broadcast_to(values, grids[0].shape).ravel() for key, values in table.items()})


def times_of(dataset: xr.Dataset) -> Times:
    return Times.from_cf(dataset.time.values, dataset.time.units, dataset.time.calendar)


def one_row(values: Mapping[str, Any]) -> pd.DataFrame:
    return pd.DataFrame({key: [value] for key, value in values.items()})
