"""Panels of maps with one colour scale, for grids and for stations."""

import math
import warnings
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from etesian.data.sites import Sites
from etesian.report.maps.coastlines import Extent, coastlines
from etesian.report.maps.projection import Projection
from etesian.report.style import WIDTH, Scale, label_patterns

_LEFT, _BOTTOM, _BAR, _GAP, _TITLE = 0.42, 0.25, 0.85, 0.05, 0.2  # inches


def is_mappable(sites: Sites) -> bool:
    return len(sites) > 1 and bool(np.isfinite(sites.lat).any())


def pattern_panels(dataset: xr.Dataset) -> tuple[list[str], int | None]:
    """A title for each pattern, and the columns of its map if it has one."""
    titles = [
        f"{name} ({share:.1%})" for name, share in zip(dataset["name"].values, dataset.frequency.values, strict=True)
    ]
    return titles, int(dataset.attrs["layout"][1]) if "layout" in dataset.attrs else None


def _is_mesh(sites: Sites) -> bool:
    return sites.grid_lat is not None and min(sites.grid_lat.shape) > 1


def _margin(sites: Sites, x: np.ndarray, y: np.ndarray) -> float:
    """Room around points. A mesh fills its frame."""
    return 0 if _is_mesh(sites) else 0.06 * max(*(float(np.nanmax(axis) - np.nanmin(axis)) for axis in (x, y)), 0.5)


def _extent(sites: Sites) -> Extent:
    west, east, south, north = (float(f(v)) for v in (sites.lon, sites.lat) for f in (np.nanmin, np.nanmax))
    margin = _margin(sites, sites.lon, sites.lat)
    return west - margin, east + margin, max(south - margin, -90), min(north + margin, 90)


def _short(value: float, _: object) -> str:
    return f"{round(value, 10):g}"


def _columns(count: int, aspect: float) -> int:
    """Wide maps get fewer columns, so that they stay tall enough to read."""
    columns = count if count <= 3 else math.ceil(math.sqrt(count))
    return max(1, min(columns, round(math.sqrt(3.5 * count * aspect))))


def _degrees(value: float, positive: str, negative: str) -> str:
    value = (value + 180) % 360 - 180
    return f"{abs(value):g}°" + ("" if value in (0, -180) else positive if value > 0 else negative)


class Panels:
    def __init__(self, sites: Sites, titles: list[str], scale: Scale, label: str, columns: int | None = None) -> None:
        self.sites, self.scale, self.extent = sites, scale, _extent(sites)
        self.project = Projection.around(self.extent)
        self.x, self.y = self.project(sites.lon, sites.lat)
        margin = _margin(sites, self.x, self.y)
        xlim, ylim = ((np.nanmin(axis) - margin, np.nanmax(axis) + margin) for axis in (self.x, self.y))
        aspect = np.ptp(ylim) / np.ptp(xlim)
        self.coast = [np.column_stack(self.project(*line.T)) for line in coastlines(self.extent)]
        columns = columns or _columns(len(titles), aspect)
        rows = math.ceil(len(titles) / columns)
        total_width = max(WIDTH, 1.1 * columns)
        width = min((total_width - _LEFT - _BAR) / columns - _GAP, 3.6 / aspect)
        height, self.small = width * aspect, width < 1.5
        # Tall enough for the colour bar's label.
        size = (_LEFT + columns * (width + _GAP) + _BAR, max(_BOTTOM + rows * (height + _TITLE), 0.07 * len(label)))
        self.interval: float | None = None
        """Between the contours, once they are drawn."""
        self.figure = Figure(figsize=size)

        def box(x: float, y: float, w: float, h: float) -> tuple[float, float, float, float]:
            return x / size[0], y / size[1], w / size[0], h / size[1]

        self.axes = []
        for number, title in enumerate(titles):
            row, column = divmod(number, columns)
            place = box(_LEFT + column * (width + _GAP), _BOTTOM + (rows - 1 - row) * (height + _TITLE), width, height)
            ax = self.figure.add_axes(place, xlim=xlim, ylim=ylim, facecolor="#f2f2f2")
            ax.set_title(title, y=1, fontsize=6 if self.small else 8)
            self._frame(ax, left=column == 0, bottom=number + columns >= len(titles))
            self.axes.append(ax)
        length = min(size[1] - _BOTTOM - _TITLE, 3.6)
        bar = self.figure.add_axes(box(size[0] - _BAR + 0.06, (size[1] - length + 0.05) / 2, 0.12, length))
        self.colourbar = self.figure.colorbar(
            ScalarMappable(scale.norm, scale.colours), bar, label=label, format=FuncFormatter(_short)
        )
        self.colourbar.minorticks_off()
        if scale.ticks:
            label_patterns(self.colourbar.ax.yaxis, scale.ticks, most=int(7 * length))

    def _frame(self, ax: Axes, left: bool, bottom: bool) -> None:
        ax.add_collection(LineCollection(self.coast, colors="#333333", linewidths=0.35, zorder=2), False)
        spans, limits, graticule = (self.extent[:2], self.extent[2:]), (ax.get_xlim(), ax.get_ylim()), []
        for along, (axis, shows, sides) in enumerate(((ax.xaxis, bottom, "EW"), (ax.yaxis, left, "NS"))):
            (low, high), (first, last), ticks = limits[along], spans[1 - along], {}
            reach = min(0.8 * (last - first), 180)
            across = (first + last) / 2 + np.linspace(-reach, reach, 90)
            is_wide = bool(np.ptp(spans[along]) > 140)
            steps = [1, 3, 6, 9, 10] if is_wide else [1, 2, 3, 5, 10]
            for value in MaxNLocator((3 if self.small else 5) + is_wide, steps=steps).tick_values(*spans[along]):
                line = self.project(*(np.full(90, value), across)[:: 1 - 2 * along])
                graticule.append(np.column_stack(line))
                if self.project.is_polar:
                    if along and left and bottom and spans[1][0] < value < spans[1][1]:
                        x, y = map(float, self.project(*np.array([self.project.lon, value])))
                        ax.text(x, y, _degrees(value, *sides), ha="center", size=6, zorder=6)
                    continue
                # Each line is labelled where it meets the frame.
                place = np.interp(limits[1 - along][0], line[1 - along], line[along], np.nan, np.nan)
                if shows and low + 0.07 * (high - low) < place < high - 0.07 * (high - low):
                    ticks[place] = _degrees(round(value, 6), *sides)
            axis.set_ticks(list(ticks), list(ticks.values()), fontsize=6.5)
        ax.add_collection(LineCollection(graticule, colors="#00000030", linewidths=0.3, zorder=2), False)
        ax.tick_params(length=2, pad=1.5, width=0.5)

    def _mesh(self, sites: Sites) -> tuple[np.ndarray, np.ndarray]:
        assert sites.grid_lon is not None and sites.grid_lat is not None
        # Another field's longitudes may be counted from the other side of the date line.
        turns = np.round((self.project.lon - sites.grid_lon.mean()) / 360)
        return self.project(sites.grid_lon + 360 * turns, sites.grid_lat)

    def shade(self, maps: np.ndarray) -> Panels:
        """One row of site values for each panel."""
        sites = self.sites
        colours: dict[str, Any] = {"cmap": self.scale.colours, "norm": self.scale.norm}
        for ax, values in zip(self.axes, maps, strict=True):
            if _is_mesh(sites):
                with warnings.catch_warnings(action="ignore"):  # it mistrusts any mesh that curves
                    ax.pcolormesh(*self._mesh(sites), sites.on_grid(values), rasterized=True, **colours)
            else:
                area = min(36, 12 * np.prod(ax.bbox.size) / self.figure.dpi**2 * 60 / len(sites) + 4)
                empty = np.isnan(values)
                ax.scatter(self.x[empty], self.y[empty], area / 2, "none", edgecolors="#888888", linewidths=0.4)
                ax.scatter(self.x, self.y, area, values, edgecolors="#444444", linewidths=0.3, zorder=3, **colours)
        return self

    def contour(self, maps: np.ndarray, sites: Sites) -> Panels:
        if not _is_mesh(sites) or not np.nanmax(maps) > np.nanmin(maps):
            return self
        levels = MaxNLocator(14, steps=[1, 2, 4, 5, 10]).tick_values(np.nanmin(maps), np.nanmax(maps))
        self.interval = levels[1] - levels[0]
        for ax, values in zip(self.axes, maps, strict=True):
            if np.isfinite(values).any():
                grid = (*self._mesh(sites), sites.on_grid(values))
                lines = ax.contour(*grid, levels, colors="black", linewidths=0.4 if self.small else 0.55, zorder=4)
                if not self.small:
                    ax.clabel(lines, levels[::2], fmt="%g", fontsize=5.5, inline_spacing=2)
        return self

    def _thinned(self, most: int) -> np.ndarray:
        """All stations, or at most so many grid points along each side."""
        sites = self.sites
        if sites.grid_lat is None or sites.cells is None:
            return np.ones(len(sites), bool)
        every = math.ceil(max(sites.grid_lat.shape) / most)
        return (np.array(np.unravel_index(sites.cells, sites.grid_lat.shape)) % every == 0).all(axis=0)

    def arrows(self, u: np.ndarray, v: np.ndarray) -> Panels:
        """Eastward and northward components, at one scale in all panels."""
        shown, scale = self._thinned(9), 8 * np.nanpercentile(np.hypot(u, v), 98) + 1e-30
        turned = ((u + 1j * v) * np.exp(1j * self.project.turn(self.sites.lon)))[:, shown]
        for ax, arrows in zip(self.axes, turned, strict=True):
            ax.quiver(self.x[shown], self.y[shown], arrows.real, arrows.imag, scale=scale, width=0.007, zorder=5)
        return self

    def mark(self, flags: np.ndarray) -> Panels:
        shown = self._thinned(30)
        for ax, is_marked in zip(self.axes, flags & shown, strict=True):
            ax.scatter(self.x[is_marked], self.y[is_marked], 3, "black", edgecolors="white", linewidths=0.25, zorder=5)
        return self
