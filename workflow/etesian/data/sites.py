"""Where a field's values lie: the points of a grid, stations, or nowhere for a single series."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from etesian.config.base import Area
from etesian.config.features import Focus
from etesian.errors import StudyError

EARTH_RADIUS_KM = 6371
DECIMALS = 4
"""Coordinates are rounded to about 10 m, so that float32 and float64 copies of a grid are one grid."""
_EDGE = 10.0**-DECIMALS


@dataclass(frozen=True, eq=False)
class Sites:
    lat: np.ndarray
    lon: np.ndarray
    names: np.ndarray | None = None
    """Stations only."""
    grid_lat: np.ndarray | None = None
    grid_lon: np.ndarray | None = None
    cells: np.ndarray | None = None
    """Grids only: each site's flat index in `grid_lat`. An area can cut corners off a rotated grid."""

    @classmethod
    def series(cls, name: str = "series") -> Sites:
        return cls(np.array([np.nan]), np.array([np.nan]), np.array([name]))

    @classmethod
    def grid(cls, lat: np.ndarray, lon: np.ndarray, inside: np.ndarray | None = None) -> Sites:
        if lat.ndim == 1:
            lat, lon = np.meshgrid(lat, lon, indexing="ij")
        lat, lon = lat.round(DECIMALS), lon.round(DECIMALS)
        cells = np.arange(lat.size) if inside is None else np.flatnonzero(inside)
        return cls(lat.ravel()[cells], lon.ravel()[cells], None, lat, lon, cells)

    def __len__(self) -> int:
        return len(self.lat)

    @cached_property
    def axes(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Latitudes and longitudes of a regular grid."""
        if self.grid_lat is None or self.grid_lon is None:
            return None
        lat, lon = self.grid_lat[:, 0], self.grid_lon[0]
        return (lat, lon) if (self.grid_lat == lat[:, None]).all() and (self.grid_lon == lon).all() else None

    @cached_property
    def area(self) -> np.ndarray:
        """Cell areas relative to their mean; 1 for stations."""
        if self.grid_lat is None or self.grid_lon is None:
            return np.ones(len(self))
        if self.axes or min(self.grid_lat.shape) < 2:
            area = np.cos(np.radians(self.grid_lat))
            for axis, values in enumerate(self.axes or ()):
                spacing = np.gradient(values) if len(values) > 1 else np.ones(1)
                # Rounded coordinates must not make an even grid look uneven.
                if np.ptp(spacing) > 3 * _EDGE:
                    area = area * np.expand_dims(spacing, 1 - axis)
        else:
            points = unit_vectors(self.grid_lat, self.grid_lon)
            area = np.linalg.norm(np.cross(*np.gradient(points, axis=(0, 1))), axis=-1)
        area = np.abs(area).ravel()[self.cells]
        return area / area.mean()

    @property
    def labels(self) -> np.ndarray:
        return np.arange(len(self)) if self.names is None else self.names

    @property
    def in_map(self) -> np.ndarray:
        """Where each site lies in a stored map."""
        return np.arange(len(self)) if self.cells is None else self.cells

    def on_grid(self, values: np.ndarray) -> np.ndarray:
        """Unfold the last axis from sites to rows and columns."""
        assert self.grid_lat is not None
        if len(self) < self.grid_lat.size:
            full = np.full((*values.shape[:-1], self.grid_lat.size), np.nan, np.result_type(values, np.float32))
            full[..., self.cells] = values
            values = full
        return values.reshape(*values.shape[:-1], *self.grid_lat.shape)

    def arrays(self) -> dict[str, np.ndarray]:
        return {key.name: value for key in fields(self) if (value := getattr(self, key.name)) is not None}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Sites:
        return cls(**{key.name: arrays[key.name] for key in fields(cls) if key.name in arrays})

    @cached_property
    def digest(self) -> str:
        names = "" if self.names is None else "\n".join(self.names)
        return hashlib.sha256((self.lat + 0.0).tobytes() + (self.lon + 0.0).tobytes() + names.encode()).hexdigest()

    def describe(self) -> str:
        if self.grid_lat is not None:
            kind = f"{'regular' if self.axes else 'curvilinear'} grid of {' × '.join(map(str, self.grid_lat.shape))}"
        else:
            kind = "one series" if len(self) == 1 else f"{len(self)} stations"
        return kind if np.isnan(self.lat).all() else f"{kind}, {_extent(self.lat, self.lon)}"


def unit_vectors(lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    lat, lon = np.radians(lat), np.radians(lon)
    return np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], axis=-1)


def east_of(lon: np.ndarray, west: float) -> np.ndarray:
    """The same longitudes, written between `west` and 360° east of it."""
    return (west + (lon - west + _EDGE) % 360 - _EDGE).round(DECIMALS)


def _western_edge(lon: np.ndarray, area: Area | None) -> float:
    """Where longitudes start so that they run unbroken: at the area's edge, or after the widest gap."""
    if area:
        return (area.west + 180) % 360 - 180
    around = np.unique(east_of(lon[np.isfinite(lon)], -180))
    if len(around) < 2:
        return -180
    gaps = np.diff(around, prepend=around[-1] - 360)
    return float(around[gaps.argmax()]) if gaps.max() > 1.5 * gaps[0] else -180


def _extent(lat: np.ndarray, lon: np.ndarray) -> str:
    lon = east_of(lon, _western_edge(lon, None))
    return f"latitude {np.nanmin(lat):g} to {np.nanmax(lat):g}, longitude {np.nanmin(lon):g} to {np.nanmax(lon):g}"


@dataclass(frozen=True, eq=False)
class Selection:
    """Canonical sites, and where they lie in the source."""

    sites: Sites
    indices: tuple[np.ndarray, ...]
    """One index array for each of the source's spatial axes."""


def select_sites(
    lat: np.ndarray, lon: np.ndarray, names: np.ndarray | None, area: Area | None, stride: int = 1
) -> Selection:
    """Order, cut and thin stations (with names), a regular grid (1-D axes) or a curvilinear one (2-D)."""
    lat, raw_lon = np.asarray(lat, np.float64), np.asarray(lon, np.float64)
    if area and np.isnan(lat).all():
        raise StudyError("area needs coordinates, and the source has none; give sites, or remove area")
    west = _western_edge(raw_lon, area)
    lon = east_of(raw_lon, west)
    in_lat, in_lon = np.ones(lat.shape, bool), np.ones(lon.shape, bool)
    if area:
        in_lat = (lat >= area.south - _EDGE) & (lat <= area.north + _EDGE)
        in_lon = lon <= west + area.unbroken_east - area.west + _EDGE
    regular = names is None and lat.ndim == 1
    if not (in_lat.any() and in_lon.any() if regular else (in_lat & in_lon).any()):
        raise StudyError(f"area ({area}) holds none of the data, which cover {_extent(lat, raw_lon)}; move it")
    if names is not None:
        kept = np.flatnonzero(in_lat & in_lon)
        kept = kept[np.argsort(names[kept], kind="stable")][::stride]
        return Selection(Sites(lat[kept], lon[kept], names[kept].astype(str)), (kept,))
    if regular:
        rows, columns = (
            np.flatnonzero(inside)[np.unique(values[inside], return_index=True)[1]][::stride]
            for values, inside in ((lat, in_lat), (lon, in_lon))
        )
        return Selection(Sites.grid(lat[rows], lon[columns]), (rows, columns))
    inside = in_lat & in_lon
    rows, columns = (np.arange(index.min(), index.max() + 1) for index in np.nonzero(inside))
    rows = (rows[::-1] if lat[rows[0]].mean() > lat[rows[-1]].mean() else rows)[::stride]
    box = np.ix_(rows, columns[::stride])
    if not inside[box].any():
        raise StudyError(f"stride {stride} leaves no point inside the area; lower it")
    # Corners of the box may lie west of the area, and must not wrap around to its east.
    centre = (lon[inside].min() + lon[inside].max()) / 2
    return Selection(Sites.grid(lat[box], east_of(lon[box], centre - 180), inside[box]), (rows, columns[::stride]))


def surrounding(whole: Selection, targets: Sites) -> Selection:
    """Of a regular grid, the rows and columns from which the targets are interpolated. Other sites all stay."""
    if (axes := whole.sites.axes) is None or np.isnan(targets.lat).any():
        return whole
    kept = []
    for axis, wanted in zip(axes, (targets.lat, east_of(targets.lon, axes[1][0])), strict=True):
        if wanted.min() < axis[0] - _EDGE or wanted.max() > axis[-1] + _EDGE:
            return whole
        position = np.interp(np.unique(wanted), axis, np.arange(len(axis)))
        kept.append(np.union1d(np.floor(position), np.ceil(position)).astype(int))
    (lat, lon), (rows, columns) = axes, kept
    return Selection(Sites.grid(lat[rows], lon[columns]), (whole.indices[0][rows], whole.indices[1][columns]))


def block_centres(sites: Sites, size: int) -> tuple[Sites, np.ndarray]:
    """The middles of a grid's blocks of size × size points, and each site's block."""
    assert sites.grid_lat is not None and sites.grid_lon is not None
    row, column = np.indices(sites.grid_lat.shape) // size
    block = (row * (column.max() + 1) + column).ravel()
    lat, lon = (np.bincount(block, grid.ravel()) / np.bincount(block) for grid in (sites.grid_lat, sites.grid_lon))
    return Sites(lat, lon), block[sites.cells]


def gaussian_weight(lat: np.ndarray, lon: np.ndarray, focus: Focus) -> np.ndarray:
    cosine = unit_vectors(lat, lon) @ unit_vectors(np.array(focus.lat), np.array(focus.lon))
    weight = np.exp(-0.5 * (EARTH_RADIUS_KM * np.arccos(cosine.clip(-1, 1)) / focus.width) ** 2)
    if not (weight > 0.01).any():
        raise StudyError(
            f"no site lies within three widths of the focus at {focus.lat:g}, {focus.lon:g}; move or widen it"
        )
    return np.maximum(weight, 1e-12)
