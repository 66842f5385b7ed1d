"""The page's coordinates of a set of sites, and of values between them."""

from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from matplotlib.path import Path
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage
from scipy.spatial import KDTree

from etesian.data.sites import Sites
from etesian.report.look import look
from etesian.report.maps.coastlines import Extent, coastlines
from etesian.report.maps.projection import Projection


class Mesh(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    values: np.ndarray


def is_mappable(sites: Sites) -> bool:
    return len(sites) > 1 and bool(np.isfinite(sites.lat).any())


def is_mesh(sites: Sites) -> bool:
    return sites.grid_lat is not None and min(sites.grid_lat.shape) > 1


def _margin(sites: Sites, x: np.ndarray, y: np.ndarray) -> float:
    """Room around points. A mesh fills its frame."""
    return 0 if is_mesh(sites) else 0.06 * max(*(float(np.nanmax(axis) - np.nanmin(axis)) for axis in (x, y)), 0.5)


def _extent(sites: Sites) -> Extent:
    west, east, south, north = (float(f(v)) for v in (sites.lon, sites.lat) for f in (np.nanmin, np.nanmax))
    margin = _margin(sites, sites.lon, sites.lat)
    return west - margin, east + margin, max(south - margin, -90), min(north + margin, 90)


@cache
def _spline(given: int, wanted: int, order: int) -> np.ndarray:
    """The matrix that takes a row of values to more of them."""
    # Mirrored about its edges, a straight line stays straight up to them.
    units = np.pad(np.eye(given), ((0, 0), (2, 2)), "reflect", reflect_type="odd")
    places = np.linspace(2, given + 1, wanted)[None]
    return np.array([ndimage.map_coordinates(unit, places, order=order, mode="nearest") for unit in units]).T


class Frame:
    def __init__(self, sites: Sites) -> None:
        self.sites, self.extent = sites, _extent(sites)
        self.project = Projection.around(self.extent, look().projection)
        self.x, self.y = self.project(sites.lon, sites.lat)
        margin = _margin(sites, self.x, self.y)
        self.xlim, self.ylim = ((np.nanmin(axis) - margin, np.nanmax(axis) + margin) for axis in (self.x, self.y))
        self.aspect = float(np.ptp(self.ylim) / np.ptp(self.xlim))
        self._corners: dict[Sites, tuple[np.ndarray, np.ndarray]] = {}

    @cached_property
    def coast(self) -> np.ndarray:
        """Points × (x, y), with NaN between the lines."""
        return self._projected(coastlines(self.extent))

    @cached_property
    def fine_coast(self) -> np.ndarray:
        """For a large map, on which the usual one looks angular."""
        return self._projected(coastlines(self.extent, is_large=True))

    def _projected(self, lines: list[np.ndarray]) -> np.ndarray:
        points = np.vstack([np.empty((0, 2)), *lines])
        ends = np.cumsum([len(line) for line in lines], dtype=int)
        return np.insert(np.column_stack(self.project(*points.T)), ends, np.nan, axis=0)

    def corners(self, sites: Sites) -> tuple[np.ndarray, np.ndarray]:
        """Of a grid's points, as rows × columns."""
        assert sites.grid_lon is not None and sites.grid_lat is not None
        if sites not in self._corners:
            # Another field's longitudes may be counted from the other side of the date line.
            turns = np.round((self.project.lon - sites.grid_lon.mean()) / 360)
            self._corners[sites] = self.project(sites.grid_lon + 360 * turns, sites.grid_lat)
        return self._corners[sites]

    @cached_property
    def outline(self) -> np.ndarray:
        """Points × (x, y) around the grid."""
        points = np.dstack(self.corners(self.sites))
        return np.vstack([points[0], points[:, -1], points[-1, ::-1], points[::-1, 0]])

    def smooth(self, values: np.ndarray, sites: Sites, points: int, order: int = 3) -> Mesh:
        """On about so many points a side: a fine grid is thinned, and a coarse one filled in if it has no gaps."""
        parts = [*self.corners(sites), sites.on_grid(values).astype(float)]
        factor = points / max(parts[0].shape)
        if factor < 0.5:
            kept = np.ix_(
                *(
                    np.unique(np.linspace(0, size - 1, max(2, round(2 * factor * size))).round().astype(int))
                    for size in parts[0].shape
                )
            )
            parts = [part[kept] for part in parts]
        elif factor > 1.2 and np.isfinite(parts[2]).all():
            rows, columns = ((size, round(factor * size)) for size in parts[0].shape)
            parts = [
                _spline(*rows, own) @ part @ _spline(*columns, own).T
                for part, own in zip(parts, (3, 3, order), strict=True)
            ]
        return Mesh(*parts)

    @cached_property
    def tiles(self) -> np.ndarray:
        """For each point of the grid, 8 points × (x, y) around its cell. Those on the rim end at the outline."""
        lattice = np.dstack(self.corners(self.sites))
        for axis in (0, 1):
            twice = np.repeat(np.moveaxis(lattice, axis, 0), 2, axis=0)
            lattice = np.moveaxis(np.concatenate([twice[:1], (twice[1:] + twice[:-1]) / 2, twice[-1:]]), 0, axis)
        around = sliding_window_view(lattice, (3, 3), axis=(0, 1))[::2, ::2].reshape(-1, 2, 9)
        return around[:, :, [0, 1, 2, 5, 8, 7, 6, 3]].swapaxes(1, 2)

    def pixels(self, columns: int) -> np.ndarray:
        """Rows × columns × (x, y) of an image's centres, from the top left."""
        rows = max(2, round(columns * self.aspect))
        across, down = ((np.arange(count) + 0.5) / count for count in (columns, rows))
        return np.dstack(
            np.meshgrid(self.xlim[0] + across * np.ptp(self.xlim), self.ylim[1] - down * np.ptp(self.ylim))
        )

    def cells(self, columns: int) -> np.ndarray:
        """For each pixel of an image, the flat index of the grid's nearest point; -1 outside the grid."""
        pixels, points = self.pixels(columns), np.dstack(self.corners(self.sites)).reshape(-1, 2)
        is_inside = Path(self.outline).contains_points(pixels.reshape(-1, 2)).reshape(pixels.shape[:2])
        return np.where(is_inside, KDTree(points).query(pixels)[1], -1)
