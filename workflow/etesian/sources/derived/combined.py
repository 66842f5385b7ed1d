"""Fields computed from other fields."""

import logging
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from etesian.errors import StudyError
from etesian.field import Source, array_digest
from etesian.sites import Sites, select_sites, unit_vectors
from etesian.sources.derived.interpolation import interpolation
from etesian.sources.temporal import Wrapper
from etesian.study.fields import BaseField, ComponentField, RatioField, WindField
from etesian.times import Times, common_steps
from etesian.units import conversion

log = logging.getLogger(__name__)


class Mapped(Wrapper):
    """Each new site is a weighted mean of old ones, and missing where under `coverage` of the weight is seen."""

    def __init__(self, inner: Source, sites: Sites, matrix: sparse.csr_array, coverage: float = 0.5) -> None:
        super().__init__(inner)
        self.sites, self.matrix, self.coverage = sites, matrix, coverage

    def origin(self, steps: np.ndarray) -> Any:
        entries = self.matrix.tocoo()
        return [super().origin(steps), array_digest(np.array(entries.coords, np.int64), entries.data)]

    def _mean(self, values: np.ndarray) -> np.ndarray:
        seen = ~np.isnan(values)
        weight = self.matrix @ seen.astype(np.float64)
        enough = (weight > 0) & (weight >= (self.coverage - 1e-9) * self.matrix.sum(axis=1)[:, None])
        return self.matrix @ np.where(seen, values, 0) / np.where(enough, weight, np.nan)

    def read(self, steps: np.ndarray) -> np.ndarray:
        out = np.empty((len(steps), self.width), np.float32)
        larger = self if self.width > self.inner.width else self.inner
        for rows in larger.batches(len(steps)):
            values = self.inner.read(steps[rows]).reshape(-1, len(self.inner.sites)).T
            if self.meta.circular:
                mean = np.degrees(np.angle(self._mean(np.exp(1j * np.radians(values))))) % 360
            else:
                mean = self._mean(values)
            out[rows] = mean.T.reshape(-1, self.width)
        return out


def regridded(source: Source, onto: Sites, method: str = "linear") -> Source:
    if source.sites.digest == onto.digest:
        return source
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


def _grid_rotation(sites: Sites) -> np.ndarray:
    """The angle from east to the grid's x axis, anticlockwise."""
    assert sites.grid_lat is not None and sites.grid_lon is not None
    points = unit_vectors(sites.grid_lat, sites.grid_lon)
    along_x = np.gradient(points, axis=1, edge_order=min(2, points.shape[1] - 1)).reshape(-1, 3)[sites.cells]
    east, north = unit_vectors(0 * sites.lat, sites.lon + 90), unit_vectors(sites.lat + 90, sites.lon)
    return np.arctan2((along_x * north).sum(axis=1), (along_x * east).sum(axis=1))


class Combined(Source):
    """A function of the times and of fields on the same sites, at the steps that they share."""

    def __init__(
        self, sources: dict[str, Source], function: Callable[..., np.ndarray], units: str, **meta: Any
    ) -> None:
        first = next(iter(sources.values()))
        for name, other in sources.items():
            if other.width != first.width or (other.sites.digest != first.sites.digest and len(first.sites) > 1):
                raise StudyError(
                    f"'{name}' lies on other sites than '{next(iter(sources))}'; regrid one onto the other"
                )
        self.sources, self.function, self.sites = sources, function, first.sites
        self.times, self.steps = common_steps({name: source.times for name, source in sources.items()})
        synthetic = any(source.meta.synthetic for source in sources.values())
        self.meta = replace(first.meta, units=units, components=None, synthetic=synthetic, **meta)

    def origin(self, steps: np.ndarray) -> Any:
        return [source.traced(self.steps[name][steps]) for name, source in self.sources.items()]

    def read(self, steps: np.ndarray) -> np.ndarray:
        values = [source.read(self.steps[name][steps]) for name, source in self.sources.items()]
        for rows in self.batches(len(steps), 8):
            values[0][rows] = self.function(self.times[steps[rows]], *(own[rows] for own in values))
        return values[0]


class Held(Wrapper):
    """A record of rare changes, such as installed capacity, at other times: each value holds until the next."""

    def __init__(self, inner: Source, times: Times) -> None:
        super().__init__(inner)
        latest = np.searchsorted(inner.times.seconds, times.seconds, side="right") - 1
        self.times, self.latest = times[latest >= 0], latest[latest >= 0]

    def behind(self, steps: np.ndarray) -> np.ndarray:
        return np.unique(self.latest[steps])

    def read(self, steps: np.ndarray) -> np.ndarray:
        needed = self.behind(steps)
        return self.inner.read(needed)[np.searchsorted(needed, self.latest[steps])]


def weighted_sum(sources: dict[str, Source], factors: list[float], units: str | None) -> Source:
    """Terms of one kind are brought to the first's units; of mixed kinds, the factors must do that."""
    first = next(iter(sources.values())).meta.units
    try:
        factors = [f * conversion(own.meta.units, first)[0] for f, own in zip(factors, sources.values(), strict=True)]
    except StudyError:
        first = units or ""
    return Combined(sources, lambda _, *terms: np.tensordot(factors, terms, 1), "" if first == "1" else first)


def quotient(top: Source, bottom: Source, field: RatioField) -> Source:
    if bottom.times.step > top.times.step:
        bottom = Held(bottom, top.times)
    factor = conversion(top.meta.units, bottom.meta.units)[0]
    return Combined({field.field: top, field.over: bottom}, lambda _, a, b: factor * a / np.where(b, b, np.nan), "1")


def wind(u: Source, v: Source, field: WindField) -> Source:
    """Speed, or the direction that the wind blows from, clockwise from north."""
    sources, factor, rotation = {field.u: u, field.v: v}, conversion(v.meta.units, u.meta.units)[0], np.zeros(1)
    if len(sources) < 2:
        raise StudyError(f"u and v both name '{field.u}'; give the two components")
    if field.source == "speed":
        return Combined(sources, lambda _, east, north: np.hypot(east, factor * north), u.meta.units)
    if u.sites.names is None and not u.sites.axes:
        if (components := field.components or u.meta.components) is None:
            raise StudyError("on this grid, u may follow the grid or point east; set components to grid or earth")
        if components == "grid":
            rotation = np.resize(_grid_rotation(u.sites), u.width)

    def direction(_: Times, east: np.ndarray, north: np.ndarray) -> np.ndarray:
        degrees = (270 - np.degrees(np.arctan2(factor * north, east) + rotation)) % 360
        return np.where((east == 0) & (north == 0), np.nan, degrees)  # a calm has no direction

    return Combined(sources, direction, "degree", circular=True)


def component(inputs: dict[str, Source], field: ComponentField) -> Source:
    along = np.sin if field.source == "eastward" else np.cos

    def part(_: Times, direction: np.ndarray, speed: np.ndarray | float = 1) -> np.ndarray:
        return np.where(np.equal(speed, 0), 0, -speed * along(np.radians(direction)))

    return Combined(inputs, part, inputs["speed"].meta.units if field.speed else "1", circular=False)
