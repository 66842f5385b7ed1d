"""Fields on other sites: regridded, averaged or cut."""

import logging
from typing import Any

import numpy as np
from scipy import sparse

from etesian.config.fields import BaseField, CopyField, MeanField, RegridField
from etesian.data.field import Source, array_digest
from etesian.data.sites import Sites, select_sites
from etesian.sources.derived.interpolation import interpolation
from etesian.sources.given import Given
from etesian.sources.temporal import Wrapper

log = logging.getLogger(__name__)


class Mapped(Wrapper):
    """Each new site is a weighted mean of old ones, and missing where under `coverage` of the weight is seen."""

    def __init__(self, inner: Source, sites: Sites, matrix: sparse.csr_array, coverage: float = 0.5) -> None:
        super().__init__(inner)
        self.sites, self.matrix, self.coverage = sites, matrix, coverage
        self._used = np.unique(matrix.indices)
        self._weights = matrix[:, self._used]

    def origin(self, steps: np.ndarray) -> Any:
        entries = self.matrix.tocoo()
        return [super().origin(steps), array_digest(np.array(entries.coords, np.int64), entries.data)]

    def _mean(self, values: np.ndarray) -> np.ndarray:
        seen = ~np.isnan(values)
        if seen.all():
            weight = self._weights @ np.ones((len(seen), 1))
            return self._weights @ values / np.where(weight > 0, weight, np.nan)
        weight = self._weights @ seen.astype(np.float64)
        enough = (weight > 0) & (weight >= (self.coverage - 1e-9) * self.matrix.sum(axis=1)[:, None])
        return self._weights @ np.where(seen, values, 0) / np.where(enough, weight, np.nan)

    def read(self, steps: np.ndarray) -> np.ndarray:
        out = np.empty((len(steps), self.width), np.float32)
        larger = self if self.width > self.inner.width else self.inner
        for rows in larger.batches(len(steps)):
            values = self.inner.read(steps[rows]).reshape(-1, len(self.inner.sites)).T[self._used]
            if self.meta.circular:
                mean = np.degrees(np.angle(self._mean(np.exp(1j * np.radians(values))))) % 360
            else:
                mean = self._mean(values)
            out[rows] = mean.T.reshape(-1, self.width)
        return out


def regridded(source: Source, onto: Sites, method: str = "linear") -> Source:
    if source.sites.digest == onto.digest:
        return source
    names = source.sites.names
    if names is not None and onto.names is not None and np.isin(onto.names, names).all():
        columns = np.searchsorted(names, onto.names, sorter=np.argsort(names))
        rows, columns = np.arange(len(onto)), np.argsort(names)[columns]
        apart = np.hypot(source.sites.lat[columns] - onto.lat, source.sites.lon[columns] - onto.lon)
        # The same stations, unless their positions say otherwise.
        if not (apart > 0.1).any():
            return Mapped(
                source, onto, sparse.csr_array((np.ones(len(onto)), (rows, columns)), (len(onto), len(names)))
            )
    matrix = interpolation(source.sites, onto, method)
    if outside := int((matrix.sum(axis=1) == 0).sum()):
        log.warning(f"{outside} of {len(onto)} sites lie outside the regridded field and are missing")
    return Mapped(source, onto, matrix)


def within_area(source: Source, field: BaseField) -> Source:
    if not field.area and field.stride == 1:
        return source
    old = source.sites
    if old.grid_lat is None or old.grid_lon is None:
        selection = select_sites(old.lat, old.lon, old.names, field.area, field.stride)
        columns = selection.indices[0].astype(float)
    else:
        selection = select_sites(*(old.axes or (old.grid_lat, old.grid_lon)), None, field.area, field.stride)
        columns = old.on_grid(np.arange(len(old), dtype=float))[np.ix_(*selection.indices)].ravel()
        columns = columns[selection.sites.cells]
    rows = np.flatnonzero(~np.isnan(columns))
    matrix = sparse.csr_array((np.ones(len(rows)), (rows, columns[rows].astype(int))), (len(columns), len(old)))
    return Mapped(source, selection.sites, matrix)


def to_average(field: MeanField | RegridField, given: Given) -> Source:
    """Whether these are directions must be known before any mean is taken."""
    source = given.fields[field.field]
    return source if field.circular is None else Wrapper(source, circular=field.circular)


def open_regridded(field: RegridField, given: Given) -> Source:
    return regridded(to_average(field, given), given.fields[field.onto].sites, field.method)


def open_copy(field: CopyField, given: Given) -> Source:
    return given.fields[field.field]
