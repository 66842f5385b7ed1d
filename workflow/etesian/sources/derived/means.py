"""Means over an area, a shape or a map of weights."""

import logging

import numpy as np
from scipy import sparse

from etesian.config.fields import MeanField
from etesian.data.field import MemoryField, Source
from etesian.data.sites import Sites
from etesian.errors import StudyError, suggest
from etesian.sources.derived.interpolation import nearest
from etesian.sources.derived.mapped import Mapped, to_average, within_area
from etesian.sources.derived.shapes import by_property, joined, read_shapes, share_inside
from etesian.sources.given import Given
from etesian.sources.gridded.containers import is_gridded, opened
from etesian.sources.gridded.layout import find_sites, find_variable
from etesian.sources.tables.cells import parse_degrees, parse_numbers
from etesian.sources.tables.sheet import sheets_in
from etesian.sources.tables.stations import LAT_NAMES, LON_NAMES

log = logging.getLogger(__name__)


def sites_with_data(source: Source, weights: np.ndarray) -> np.ndarray:
    """Reads only until every site with a weight has shown a value."""
    alive = np.zeros(len(source.sites), bool)
    for rows in source.batches(len(source.times)):
        values = source.read(np.arange(rows.start, rows.stop))
        alive |= ~np.isnan(values).reshape(-1, len(alive)).all(axis=0)
        if alive[weights > 0].all():
            break
    return alive


def area_mean(source: Source, weights: np.ndarray, coverage: float = 0.5) -> Source:
    # Sites that never have a value, such as the sea in a land data set, do not count against coverage.
    alive = sites_with_data(source, weights)
    if not (weights * alive).any():
        raise StudyError(f"no site with data has any weight; the field covers {source.sites.describe()}")
    return Mapped(source, Sites.series(), sparse.csr_array((weights * alive)[None]), coverage)


def mean_series(source: Source, weights: np.ndarray) -> MemoryField:
    mean = area_mean(source, weights)
    return MemoryField(mean.read(np.arange(len(mean.times))), mean.times, mean.sites, mean.meta)


def _read_weights(path: str, variable: str | None) -> tuple[np.ndarray, np.ndarray, np.ndarray, bool]:
    """Latitudes, longitudes and weights, and whether they form a map rather than a list of places."""
    if not is_gridded(path):
        sheet = sheets_in(path, LAT_NAMES)[0]
        sheet.keep(sheet.text(sheet.column(*LAT_NAMES)) != "")
        lat, lon = sheet.parse([sheet.column(*LAT_NAMES), sheet.column(*LON_NAMES)], parse_degrees).T
        column = sheet.column(variable or "weight")
        return (
            lat,
            lon,
            sheet.parse([column], lambda c: parse_numbers(c, None, sheet.delimiter))[:, 0],
            False,
        )
    with opened(path) as datasets:
        try:
            dataset, name = find_variable(datasets, variable)
        except StudyError as error:
            raise StudyError(f"{path}: {error} Set weights_variable") from None
        dims, lat, lon, names = find_sites(dataset, name, "time")
        weights = dataset.variables[name].squeeze([d for d in dataset[name].dims if d not in dims]).set_dims(dims)
        if names is None and lat.ndim == 1:
            lat, lon = np.meshgrid(lat, lon, indexing="ij")
        return (
            lat.ravel().astype(float),
            lon.ravel().astype(float),
            weights.values.ravel().astype(float),
            True,
        )


def _mask_weights(path: str, variable: str | None, sites: Sites) -> np.ndarray:
    lat, lon, weights, is_map = _read_weights(path, variable)
    used = np.isfinite(lat + lon + weights)
    if (weights[used] < 0).any() or not weights[used].any():
        raise StudyError(f"{path}: weights must not be negative, and some must be above zero")
    fractions = is_map and weights[used].max() <= 1
    if fractions and len(lat) <= len(sites):
        # A mask no finer than the field: look it up at each site.
        return nearest(Sites(lat, lon), sites.lat, sites.lon) @ np.nan_to_num(weights) * sites.area
    matrix = nearest(sites, lat[used], lon[used])
    if fractions:
        return (matrix.T @ weights[used]) / np.maximum(matrix.sum(axis=0), 1) * sites.area
    # Amounts, such as installed capacity, go whole to the nearest site.
    if (lost := 1 - (matrix.T @ weights[used]).sum() / weights[used].sum()) > 1e-6:
        log.warning(f"{lost:.0%} of the weight in {path} lies outside the field and is left out")
    return matrix.T @ weights[used]


def weighted_mean(field: MeanField, given: Given) -> Source:
    source = within_area(to_average(field, given), field)
    sites, files = source.sites, given.files
    if files and np.isnan(sites.lat).any():
        raise StudyError("a shape or weights need coordinates; give the table its sites")
    weights = _mask_weights(files["weights"][0], field.weights_variable, sites) if field.weights else sites.area
    if field.shape:
        path = files["shape"][0]
        shapes = read_shapes(path)
        for key, value in field.where.items():
            groups = by_property(path, shapes, key)
            if value not in groups:
                raise StudyError(f"{path} has no shape whose {key} is '{value}'; {suggest(value, groups)}")
            shapes = groups[value]
        weights = weights * share_inside(joined(shapes), sites)
    return area_mean(source, weights, field.coverage)
