"""Panels of maps with one colour scale, for grids and for stations."""

import math
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from etesian.report.coastlines import Extent, coastlines
from etesian.report.style import WIDTH, Scale
from etesian.sites import Sites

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


def _extent(sites: Sites) -> Extent:
    west, east, south, north = (float(f(v)) for v in (sites.lon, sites.lat) for f in (np.nanmin, np.nanmax))
    margin = 0 if _is_mesh(sites) else 0.06 * max(east - west, north - south, 0.5)
    return west - margin, east + margin, max(south - margin, -90), min(north + margin, 90)


def _short(value: float, _: object) -> str:
    return f"{round(value, 2) if abs(value) > 0.3 else round(value, 10):g}"


def _degrees(value: float, positive: str, negative: str) -> str:
    value = (value + 180) % 360 - 180
    return f"{abs(value):g}°" + ("" if value in (0, -180) else positive if value > 0 else negative)


class Panels:
    """Equidistant cylindrical maps, true to scale at the middle latitude."""

    def __init__(self, sites: Sites, titles: list[str], scale: Scale, label: str, columns: int | None = None) -> None:
        self.sites, self.scale, self.extent = sites, scale, _extent(sites)
        west, east, south, north = self.extent
        aspect = (north - south) / ((east - west) * max(0.3, math.cos(math.radians((north + south) / 2))))
        columns = columns or (len(titles) if len(titles) <= 3 else math.ceil(math.sqrt(len(titles))))
        rows = math.ceil(len(titles) / columns)
        total_width = max(WIDTH, 1.1 * columns)
        width = min((total_width - _LEFT - _BAR) / columns - _GAP, 3.6 / aspect)
        height, self.small = width * aspect, width < 1.5
        size = (_LEFT + columns * (width + _GAP) + _BAR, _BOTTOM + rows * (height + _TITLE))
        self.figure = Figure(figsize=size)

        def box(x: float, y: float, w: float, h: float) -> tuple[float, float, float, float]:
            return x / size[0], y / size[1], w / size[0], h / size[1]

        self.axes = []
        for number, title in enumerate(titles):
            row, column = divmod(number, columns)
            place = box(_LEFT + column * (width + _GAP), _BOTTOM + (rows - 1 - row) * (height + _TITLE), width, height)
            ax = self.figure.add_axes(place, xlim=(west, east), ylim=(south, north), facecolor="#f2f2f2")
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
            self.colourbar.set_ticks(list(range(1, len(scale.ticks) + 1)), labels=[name[:12] for name in scale.ticks])

    def _frame(self, ax: Axes, left: bool, bottom: bool) -> None:
        ax.add_collection(LineCollection(coastlines(self.extent), colors="#333333", linewidths=0.35, zorder=2), False)
        west, east, south, north = self.extent
        for axis, shows, low, high, sides in (
            (ax.xaxis, bottom, west, east, "EW"),
            (ax.yaxis, left, south, north, "NS"),
        ):
            inset = 0.06 * (high - low)
            ticks = MaxNLocator(3 if self.small else 5, steps=[1, 2, 3, 5, 10]).tick_values(low, high)
            ticks = [tick for tick in ticks if shows and low + inset < tick < high - inset]
            axis.set_ticks(ticks, [_degrees(round(tick, 6), *sides) for tick in ticks], fontsize=6.5)
        ax.tick_params(length=2, pad=1.5, width=0.5)

    def shade(self, maps: np.ndarray) -> "Panels":
        """One row of site values for each panel."""
        sites = self.sites
        colours: dict[str, Any] = {"cmap": self.scale.colours, "norm": self.scale.norm}
        for ax, values in zip(self.axes, maps, strict=True):
            if _is_mesh(sites):
                ax.pcolormesh(sites.grid_lon, sites.grid_lat, sites.on_grid(values), rasterized=True, **colours)  # type: ignore[arg-type]
            else:
                area = min(36, 12 * np.prod(ax.bbox.size) / self.figure.dpi**2 * 60 / len(sites) + 4)
                empty = np.isnan(values)
                ax.scatter(sites.lon[empty], sites.lat[empty], area / 2, "none", edgecolors="#888888", linewidths=0.4)
                ax.scatter(
                    sites.lon, sites.lat, area, values, edgecolors="#444444", linewidths=0.3, zorder=3, **colours
                )  # type: ignore[arg-type]
        return self

    def contour(self, maps: np.ndarray, sites: Sites) -> "Panels":
        if not _is_mesh(sites) or not np.nanmax(maps) > np.nanmin(maps):
            return self
        levels = MaxNLocator(8 if self.small else 12, steps=[1, 2, 4, 5, 10]).tick_values(
            np.nanmin(maps), np.nanmax(maps)
        )
        for ax, values in zip(self.axes, maps, strict=True):
            if np.isfinite(values).any():
                grid = (sites.grid_lon, sites.grid_lat, sites.on_grid(values))
                lines = ax.contour(*grid, levels, colors="black", linewidths=0.55, zorder=4)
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

    def arrows(self, u: np.ndarray, v: np.ndarray) -> "Panels":
        """Eastward and northward components, at one scale in all panels."""
        shown, scale = self._thinned(9), 8 * np.nanpercentile(np.hypot(u, v), 98) + 1e-30
        for ax, east, north in zip(self.axes, u[:, shown], v[:, shown], strict=True):
            ax.quiver(self.sites.lon[shown], self.sites.lat[shown], east, north, scale=scale, width=0.007, zorder=5)
        return self

    def mark(self, flags: np.ndarray) -> "Panels":
        sites, shown = self.sites, self._thinned(30)
        for ax, own in zip(self.axes, flags & shown, strict=True):
            ax.scatter(sites.lon[own], sites.lat[own], 3, "black", edgecolors="white", linewidths=0.25, zorder=5)
        return self
