"""The user's weights, such as a mask, installed capacity or people, and what each site gets of them."""

import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from etesian.data.sites import Sites
from etesian.errors import StudyError
from etesian.sources.derived.interpolation import nearest
from etesian.sources.gridded.containers import is_gridded, opened
from etesian.sources.gridded.layout import find_sites, find_variable
from etesian.sources.tables.cells import parse_degrees, parse_numbers
from etesian.sources.tables.sheet import sheets_in
from etesian.sources.tables.stations import LAT_NAMES, LON_NAMES

log = logging.getLogger(__name__)


class Weights(NamedTuple):
    origin: str
    """Names them in messages."""
    lat: np.ndarray
    lon: np.ndarray
    values: np.ndarray
    is_map: bool
    """Rather than a list of places."""

    def on(self, sites: Sites, has_values: np.ndarray | None = None) -> np.ndarray:
        """An amount goes to the nearest site that `has_values`, as a harbour's does to the land."""
        if np.isnan(sites.lat).any():
            raise StudyError("weights need sites with coordinates; give the table its sites, or remove weights")
        _, lat, lon, weights, is_map = self
        used = np.isfinite(lat + lon + weights)
        if (weights[used] < 0).any() or not weights[used].any():
            raise StudyError(f"{self.origin}: weights must not be negative, and some must be above zero")
        fractions = is_map and weights[used].max() <= 1
        if fractions and len(lat) <= len(sites):
            # A mask no finer than the field: look it up at each site.
            return nearest(Sites(lat, lon), sites.lat, sites.lon) @ np.nan_to_num(weights) * sites.area
        if fractions:
            matrix = nearest(sites, lat[used], lon[used])
            return (matrix.T @ weights[used]) / np.maximum(matrix.sum(axis=0), 1) * sites.area
        # Amounts, such as installed capacity, go whole to the nearest site.
        taking, amounts = np.ones(len(sites), bool) if has_values is None else has_values, np.zeros(len(sites))
        amounts[taking] = nearest(Sites(sites.lat[taking], sites.lon[taking]), lat[used], lon[used]).T @ weights[used]
        if (lost := 1 - amounts.sum() / weights[used].sum()) > 1e-6:
            log.warning(f"{lost:.0%} of the weight in {self.origin} lies outside the field and is left out")
        return amounts


def weights_in(datasets: Sequence[xr.Dataset], variable: str | None, origin: str) -> Weights:
    try:
        dataset, name = find_variable(list(datasets), variable)
    except StudyError as error:
        raise StudyError(f"{origin}: {error} Set weights_variable") from None
    dims, lat, lon, names = find_sites(dataset, name, "time")
    if longer := [dim for dim, size in dataset[name].sizes.items() if dim not in dims and size > 1]:
        raise StudyError(f"{origin}: weights are one map, but '{name}' also runs along '{longer[0]}'; pick one")
    weights = dataset.variables[name].squeeze([d for d in dataset[name].dims if d not in dims]).set_dims(dims)
    if names is None and lat.ndim == 1:
        lat, lon = np.meshgrid(lat, lon, indexing="ij")
    lat, lon, values = (part.ravel().astype(float) for part in (lat, lon, weights.values))
    return Weights(origin, lat, lon, values, is_map=True)


def read_weights(path: str, variable: str | None) -> Weights:
    if is_gridded(path):
        with opened(path) as datasets:
            return weights_in(datasets, variable, path)
    sheet = sheets_in(path, LAT_NAMES)[0]
    place, weight = [sheet.column(*LAT_NAMES), sheet.column(*LON_NAMES)], sheet.column(variable or "weight")
    sheet.keep(np.any([sheet.text(column) != "" for column in (*place, weight)], axis=0))
    lat, lon = sheet.parse(place, parse_degrees).T
    values = sheet.parse([weight], lambda cells: parse_numbers(cells, None, sheet.delimiter))
    if (lacks := np.isnan(lat + lon + values[:, 0])).any():
        raise StudyError(
            f"{path}, line {sheet.lines[lacks.argmax()]}: it lacks its lat, lon or weight; "
            "fill that in, or delete the row"
        )
    return Weights(path, lat, lon, values[:, 0], is_map=False)


def read_for(path: str, settings: Any) -> Weights:
    return read_weights(path, settings.weights_variable)
