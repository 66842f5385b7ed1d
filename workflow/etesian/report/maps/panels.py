"""Panels of maps with one colour scale, for grids and for stations."""

import math
from itertools import compress, islice
from string import ascii_lowercase
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from matplotlib.path import Path
from matplotlib.quiver import Quiver
from matplotlib.ticker import MaxNLocator

from etesian.data.sites import Sites
from etesian.report.look import lines_of_type, type_size, width
from etesian.report.maps.background import draw_background
from etesian.report.maps.colour_bar import draw_colour_bar
from etesian.report.maps.contour_labels import Room
from etesian.report.maps.contours import bands, isolines
from etesian.report.maps.frame import Frame, is_mesh
from etesian.report.maps.sheet import CROSS, Panel, Sheet
from etesian.report.style import Scale, plain_number, shortened

_GAP, _TALLEST, _WIDE = 0.05, 3.6, 5  # inches
_MOST_TILES = 10_000
"""A figure with more cells shows them as images."""
_LUMINANCE = [0.3, 0.59, 0.11, 0]


def pattern_panels(dataset: xr.Dataset) -> tuple[list[str], int | None]:
    """A title for each pattern, and the columns of its map if it has one."""
    shares = dataset.frequency.values
    titles = [f"{name} ({share:.1%})" for name, share in zip(dataset["name"].values, shares, strict=True)]
    return titles, int(dataset.attrs["layout"][1]) if "layout" in dataset.attrs else None


def contour_levels(maps: np.ndarray, most: int = 14) -> np.ndarray:
    return np.asarray(MaxNLocator(most, steps=[1, 2, 4, 5, 10]).tick_values(np.nanmin(maps), np.nanmax(maps)))


def _columns(count: int, aspect: float) -> int:
    """Wide maps get fewer columns, so that they stay tall enough to read."""
    columns = count if count <= 3 else math.ceil(math.sqrt(count))
    if width() < _WIDE and count <= 3:
        return 1 if aspect < 1 else min(count, 2)
    return max(1, min(columns, round(math.sqrt(3.5 * count * aspect))))


def _fitted(titles: list[str], room: float) -> tuple[list[str], float]:
    """Titles and their one size, for so many inches. They shrink, then lose their brackets, and then their ends."""
    for texts in (titles, [title.rpartition(" (")[0] or title for title in titles]):
        size = min(type_size(1), 72 * room / (0.6 * max(1, *map(len, texts))))
        if size >= type_size(0.62):
            return texts, size
    letters = max(3, int(72 * room / (0.6 * type_size(0.62))))
    return [shortened(text, letters) for text in texts], type_size(0.62)


class Panels:
    """Of the study's width. The colour bar stands beside the maps, or below them in a narrow figure."""

    def __init__(
        self,
        sites: Sites,
        titles: list[str],
        scale: Scale,
        label: str,
        columns: int | None = None,
        tallest: float = _TALLEST,
    ) -> None:
        self.sites, self.scale, self.frame = sites, scale, Frame(sites)
        self.interval: float | None = None
        """Between the contours that were drawn last."""
        self._rooms: dict[Panel, Room] = {}
        self._shades: dict[Panel, np.ndarray] = {}
        self._arrows: Quiver | None = None
        columns, is_wide = columns or _columns(len(titles), self.frame.aspect), width() >= _WIDE
        rows, title_room = math.ceil(len(titles) / columns), lines_of_type(1.7)
        digits = max(map(len, scale.ticks or map(plain_number, scale.norm.boundaries)))
        beside = 4.8 + 0.62 * min(max(digits, 4), 9)
        left, right, bottom = (lines_of_type(lines) for lines in ((3.6, beside, 2.4) if is_wide else (3.6, 0.6, 7)))
        self.width = min((width() - left - right) / columns - _GAP, tallest / self.frame.aspect)
        self.height, self.small = self.width * self.frame.aspect, self.width < 1.5
        left += (width() - left - right - columns * (self.width + _GAP)) / 2
        total = max(bottom + rows * (self.height + title_room), is_wide * lines_of_type(0.62 * len(label) + 4))
        self.figure = Figure(figsize=(width(), total))
        self.sheet = Sheet(self.figure)
        places = (divmod(number, columns) for number in range(len(titles)))
        corners = [
            (left + column * (self.width + _GAP), total - (row + 1) * (self.height + title_room))
            for row, column in places
        ]
        self.panels = [Panel(self.sheet, self.frame, corner, self.width) for corner in corners]
        draw_background(self.panels, columns, self.small)
        self.has_whole_titles = self._head(titles)
        if is_wide:
            length = min(total - bottom - title_room, _TALLEST)
            corner = left + columns * (self.width + _GAP) + 0.04, (total - length + bottom - title_room) / 2
        else:
            length, corner = 0.8 * width(), (0.1 * width(), lines_of_type(4.1))
        draw_colour_bar(self.sheet, scale, label, corner, length, is_upright=is_wide)

    def _head(self, titles: list[str]) -> bool:
        """Letters stand above the maps, where they hide no data. Those of many panels give way to the titles."""
        texts, size = _fitted(titles, self.width - lines_of_type(2))
        has_letters = 1 < len(titles) <= (len(ascii_lowercase) if texts == titles and size >= type_size(0.75) else 3)
        if not has_letters:
            texts, size = _fitted(titles, self.width)
        for number, (panel, text) in enumerate(zip(self.panels, texts, strict=True)):
            x, y = panel.corner + np.array([0, self.height + 3 / 72])
            self.sheet.text(x + self.width / 2, y, text, ha="center", size=size)
            if has_letters:
                self.sheet.text(x, y, ascii_lowercase[number], size=size, weight="bold")
        return texts == titles

    @property
    def _points(self) -> int:
        return int(np.clip(40 * max(self.width, self.height), 24, 110))

    @property
    def _station_area(self) -> float:
        """In square points."""
        return min(36, 560 * self.width * self.height / len(self.sites) + 3)

    def shade(self, maps: np.ndarray, smooth: bool = True) -> Panels:
        """One row of site values for each panel. A grid with gaps, or one that is not `smooth`, keeps its cells."""
        self._shades = dict(zip(self.panels, maps, strict=True))
        is_shown = np.isfinite(maps).any(axis=1)
        if not is_mesh(self.sites):
            for panel, values in self._shades.items():
                self._stations(panel, values)
        elif smooth and not self.scale.ticks and np.isfinite(maps[is_shown]).all():
            for panel, values in compress(self._shades.items(), is_shown):
                self._bands(panel, values)
        elif (grids := self.sites.on_grid(maps)).size <= _MOST_TILES:
            for panel, grid in zip(self.panels, grids, strict=True):
                self._tiles(panel, grid.ravel())
        else:
            cells = self.frame.cells(int(np.clip(250 * self.width, 100, 900)))
            for panel, grid in zip(self.panels, grids, strict=True):
                panel.image((255 * self.scale.shades(np.append(grid, np.nan))).astype(np.uint8)[cells])
        return self

    def _bands(self, panel: Panel, values: np.ndarray) -> None:
        levels, colours = self.scale.bands()
        filled = bands(self.frame.smooth(values, self.sites, self._points), levels)
        panel.areas(list(filled.values()), colours[list(filled)])

    def _tiles(self, panel: Panel, values: np.ndarray) -> None:
        """One path for each colour."""
        tiles, values = self.frame.tiles[np.isfinite(values)], values[np.isfinite(values)]
        _, firsts, steps = np.unique(np.asarray(self.scale.norm(values)), return_index=True, return_inverse=True)
        paths = [Path.make_compound_path_from_polys(tiles[steps == step]) for step in range(len(firsts))]
        panel.areas(paths, self.scale.shades(values[firsts]))

    def _stations(self, panel: Panel, values: np.ndarray) -> None:
        """Where stations overlap, the unusual one lies on top."""
        area, known = self._station_area, np.flatnonzero(np.isfinite(values))
        if len(known):
            known = known[np.argsort(np.abs(values[known] - np.median(values[known])), kind="stable")]
        shades = self.scale.shades(values[known])
        panel.marks(known, area, facecolors=shades, edgecolors="#444444", linewidths=0.3, zorder=3)
        panel.marks(np.isnan(values), area / 2, facecolors="none", edgecolors="#888888", linewidths=0.4, zorder=2.8)

    def _label(self, panel: Panel, lines: dict[float, Path], length: float, colour: str, most: int) -> None:
        if panel not in self._rooms:
            points = np.empty((0, 2)) if is_mesh(self.sites) else np.c_[self.frame.x, self.frame.y]
            self._rooms[panel] = Room((self.width, self.height), panel.to_inches.transform(points))
        paths = {level: panel.to_inches.transform_path(path) for level, path in lines.items()}
        for level, point, angle in islice(self._rooms[panel].places(paths, length), most):
            text = plain_number(level)
            if len(text) < 3:  # on its side a digit is misread, and a dash beside it looks like a minus
                text, angle = f" {text} ", 0
            panel.number(point, text, type_size(self._label_size), colour, angle)

    @property
    def _label_size(self) -> float:
        return 0.62 if self.small else 0.7

    def contour(self, maps: np.ndarray, sites: Sites, colour: str = "black", dashed: bool = False) -> Panels:
        self.interval = None
        if not is_mesh(sites) or not np.nanmax(maps) > np.nanmin(maps):
            return self
        levels = contour_levels(maps, 8 if dashed else 14)
        self.interval = levels[1] - levels[0]
        style: dict[str, Any] = {"linewidths": 0.35 if self.small else 0.55, "linestyles": "--" if dashed else "-"}
        # Two numbers tell which way the values rise. More would hide a small map.
        most = 0 if self.width < 0.6 else (2 if self.small else round(2.2 * self.width)) // (1 + dashed)
        length = lines_of_type(0.64 * self._label_size * max(3, *(len(plain_number(level)) for level in levels)))
        for panel, values in zip(self.panels, maps, strict=True):
            if np.isfinite(values).any():
                lines = isolines(self.frame.smooth(values, sites, self._points), levels)
                panel.paths(list(lines.values()), facecolors="none", edgecolors=colour, zorder=2.5, **style)
                self._label(panel, lines, length, colour, most)
        return self

    def doubt(self, flags: np.ndarray) -> Panels:
        """Hatch the flagged parts of a grid, or cross the flagged stations."""
        for panel, is_flagged in zip(self.panels, flags, strict=True):
            if not is_mesh(self.sites):
                style: dict[str, Any] = {"facecolors": "none", "edgecolors": "#444444", "linewidths": 0.3}
                panel.marks(is_flagged, self._station_area / 2, CROSS, zorder=4, **style)
            elif is_flagged.any():
                mesh = self.frame.smooth(1.0 * is_flagged, self.sites, self._points, order=1)
                parts = list(bands(mesh, [0.5, 2]).values())
                panel.paths(parts, facecolors="none", edgecolors="none", hatch="/////", hatchcolors="#808080")
        return self

    def _thinned(self, most: int, rim: bool = True) -> np.ndarray:
        """All stations, or at most so many grid points along each side."""
        sites = self.sites
        if sites.grid_lat is None or sites.cells is None:
            return np.ones(len(sites), bool)
        shape = sites.grid_lat.shape
        every, places = math.ceil(max(shape) / most), np.column_stack(np.unravel_index(sites.cells, shape))
        if rim or min(shape) < 4 * every + 1:
            return (places % every == 0).all(axis=1)
        return ((places % every == every // 2) & (places > 0) & (places + 1 < shape)).all(axis=1)

    def arrows(self, u: np.ndarray, v: np.ndarray, colour: str = "black", fastest: float | None = None) -> Panels:
        """Eastward and northward components, at one scale in all panels."""
        shown, frame = self._thinned(9, rim=False), self.frame  # the frame would cut those on the rim
        scale = 8 * (fastest or np.nanpercentile(np.hypot(u, v), 98)) + 1e-30
        turned = ((u + 1j * v) * np.exp(1j * frame.project.turn(self.sites.lon)))[:, shown]
        for panel, arrows in zip(self.panels, turned, strict=True):
            self._arrows = panel.axes.quiver(
                frame.x[shown],
                frame.y[shown],
                arrows.real,
                arrows.imag,
                scale=scale,
                width=0.007,
                color=colour,
            )
        return self

    def arrow_key(self, speed: float, units: str) -> Panels:
        """For maps whose colours do not give the arrows' speed."""
        if self._arrows is not None and (speed := float(f"{speed:.1g}")) > 0:
            ax, text = self.panels[-1].axes, f"{plain_number(speed)} {units}".strip()
            style: dict[str, Any] = {"color": "black", "fontproperties": {"size": type_size(0.8)}, "labelsep": 0.04}
            ax.quiverkey(
                self._arrows, 0.6, lines_of_type(0.6), speed, text, coordinates="inches", labelpos="E", **style
            )
        return self

    def mark(self, flags: np.ndarray) -> Panels:
        """Dots, white on dark colours, and small enough to leave a station's colour to see."""
        shown = self._thinned(int(np.clip(18 * self.width, 8, 30)))
        area = 2 if is_mesh(self.sites) else self._station_area / 6
        for panel, is_marked in zip(self.panels, flags & shown, strict=True):
            under = self._shades.get(panel, np.full(len(shown), np.nan))[is_marked]
            is_dark = (self.scale.shades(under) @ _LUMINANCE < 0.42) & np.isfinite(under)
            panel.marks(is_marked, area, facecolors=np.outer(is_dark, np.ones(3)), linewidths=0, zorder=5)
        return self
