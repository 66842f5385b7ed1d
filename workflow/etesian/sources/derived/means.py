"""Means over an area, a shape or a map of weights."""

import numpy as np
from scipy import sparse

from etesian.config.fields import MeanField
from etesian.data.field import MemoryField, Source
from etesian.data.sites import Sites
from etesian.errors import StudyError, suggest
from etesian.sources.derived.mapped import Mapped, to_average, within_area
from etesian.sources.derived.shapes import by_property, joined, read_shapes, share_inside
from etesian.sources.derived.weights import read_weights
from etesian.sources.given import Given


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


def weighted_mean(field: MeanField, given: Given) -> Source:
    source = within_area(to_average(field, given), field)
    sites, files = source.sites, given.files
    if files and np.isnan(sites.lat).any():
        raise StudyError("a shape or weights need coordinates; give the table its sites")
    weights = read_weights(files["weights"][0], field.weights_variable).on(sites) if field.weights else sites.area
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
