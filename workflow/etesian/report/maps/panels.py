"""Panels of maps with one colour scale, for grids and for stations."""

import math
from string import ascii_lowercase
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from matplotlib.ticker import FuncFormatter, MaxNLocator

from etesian.data.sites import Sites
from etesian.report.look import lines_of_type, type_size, width
from etesian.report.maps.frame import Frame, is_mesh
from etesian.report.style import Scale, label_patterns

_GAP, _TALLEST, _WIDE = 0.05, 3.6, 5  # inches
_HALO = [withStroke(linewidth=1.6, foreground="white")]


def pattern_panels(dataset: xr.Dataset) -> tuple[list[str], int | None]:
    """A title for each pattern, and the columns of its map if it has one."""
    shares = dataset.frequency.values
    titles = [f"{name} ({share:.1%})" for name, share in zip(dataset["name"].values, shares, strict=True)]
    return titles, int(dataset.attrs["layout"][1]) if "layout" in dataset.attrs else None


def contour_levels(maps: np.ndarray, most: int = 14) -> np.ndarray:
    return np.asarray(MaxNLocator(most, steps=[1, 2, 4, 5, 10]).tick_values(np.nanmin(maps), np.nanmax(maps)))


def _short(value: float, _: object) -> str:
    return f"{round(value, 10):g}"


def _columns(count: int, aspect: float) -> int:
    """Wide maps get fewer columns, so that they stay tall enough to read."""
    columns = count if count <= 3 else math.ceil(math.sqrt(count))
    if width() < _WIDE and count <= 3:
        return 1 if aspect < 1 else min(count, 2)
    return max(1, min(columns, round(math.sqrt(3.5 * count * aspect))))


def degrees(value: float, positive: str, negative: str) -> str:
    value = (value + 180) % 360 - 180
    return f"{abs(value):g}°" + ("" if value in (0, -180) else positive if value > 0 else negative)


def _fitted(title: str, room: float) -> tuple[str, float]:
    """A title and its size, for so many inches. It shrinks first, then loses its bracket, and then its end."""
    for text in (title, title.rpartition(" (")[0] or title):
        size = min(type_size(1), 72 * room / (0.62 * max(len(text), 1)))
        if size >= type_size(0.62):
            return text, size
    letters = max(3, int(72 * room / (0.62 * type_size(0.62))))
    return (text if len(text) <= letters else f"{text[: letters - 1]}…"), max(size, type_size(0.5))


class Panels:
    """Of the study's width. The colour bar stands beside the maps, or below them in a narrow figure."""

    def __init__(self, sites: Sites, titles: list[str], scale: Scale, label: str, columns: int | None = None) -> None:
        self.sites, self.scale, self.frame = sites, scale, Frame(sites)
        self.interval: float | None = None
        """Between the contours that were drawn last."""
        self._labelled: dict[Axes, list[np.ndarray]] = {}
        columns, is_wide = columns or _columns(len(titles), self.frame.aspect), width() >= _WIDE
        rows, title_room = math.ceil(len(titles) / columns), lines_of_type(1.7)
        left, right, bottom = (lines_of_type(lines) for lines in ((3.6, 7.5, 2.4) if is_wide else (3.6, 0.6, 7)))
        self.width = min((width() - left - right) / columns - _GAP, _TALLEST / self.frame.aspect)
        self.height, self.small = self.width * self.frame.aspect, self.width < 1.5
        left += (width() - left - right - columns * (self.width + _GAP)) / 2
        total = max(bottom + rows * (self.height + title_room), is_wide * lines_of_type(0.62 * len(label) + 4))
        self.figure = Figure(figsize=(width(), total))

        def axes(x: float, y: float, across: float, up: float) -> Axes:
            return self.figure.add_axes((x / width(), y / total, across / width(), up / total))

        self.axes = []
        for number, title in enumerate(titles):
            row, column = divmod(number, columns)
            ax = axes(
                left + column * (self.width + _GAP),
                total - (row + 1) * (self.height + title_room),
                self.width,
                self.height,
            )
            ax.set(xlim=self.frame.xlim, ylim=self.frame.ylim, facecolor="#f2f2f2")
            text, size = _fitted(title, self.width)
            ax.set_title(text, y=1, fontsize=size)
            if 1 < len(titles) <= len(ascii_lowercase):
                self._letter(ax, ascii_lowercase[number])
            self._background(ax, left=column == 0, bottom=number + columns >= len(titles))
            self.axes.append(ax)
        length = min(total - bottom - title_room, _TALLEST)
        if is_wide:
            bar = axes(
                left + columns * (self.width + _GAP) + 0.04, (total - length + bottom - title_room) / 2, 0.12, length
            )
        else:
            bar = axes(0.1 * width(), lines_of_type(4.1), 0.8 * width(), 0.09)
        self._colour_bar(bar, label, "vertical" if is_wide else "horizontal", length if is_wide else 0.35 * width())

    def _letter(self, ax: Axes, letter: str) -> None:
        box = {"facecolor": "white", "edgecolor": "none", "pad": 0.8}
        style: dict[str, Any] = {"size": type_size(0.75 if self.small else 1), "weight": "bold", "bbox": box}
        ax.annotate(letter, (0, 1), (2, -2), "axes fraction", "offset points", va="top", zorder=8, **style)

    def _colour_bar(self, ax: Axes, label: str, orientation: str, room: float) -> None:
        colours = ScalarMappable(self.scale.norm, self.scale.colours)
        bar = self.figure.colorbar(colours, ax, label=label, orientation=orientation, format=FuncFormatter(_short))
        bar.minorticks_off()
        most = max(2, int(room / lines_of_type(1.5)))
        if self.scale.ticks:
            label_patterns(bar.long_axis, self.scale.ticks, most)
        else:
            levels = self.scale.norm.boundaries
            every, middle = math.ceil(len(levels) / most), int(np.abs(levels).argmin())
            bar.set_ticks(levels[middle % every :: every].tolist())

    def _background(self, ax: Axes, left: bool, bottom: bool) -> None:
        frame, thin = self.frame, 0.6 if self.width < 0.9 else 1
        halo = [withStroke(linewidth=0.95 * thin, foreground="#ffffffa0")]
        ax.plot(
            *frame.coast.T,
            color="#333333",
            linewidth=0.4 * thin,
            path_effects=halo,
            zorder=2,
            scalex=False,
            scaley=False,
        )
        spans, limits, graticule = (frame.extent[:2], frame.extent[2:]), (frame.xlim, frame.ylim), []
        for along, (axis, shows, sides) in enumerate(((ax.xaxis, bottom, "EW"), (ax.yaxis, left, "NS"))):
            (low, high), (first, last) = limits[along], spans[1 - along]
            ticks: dict[float, str] = {}
            reach = min(0.8 * (last - first), 180)
            across = (first + last) / 2 + np.linspace(-reach, reach, 90)
            is_wide, room = bool(np.ptp(spans[along]) > 140), (self.width, self.height)[along]
            steps = [1, 3, 6, 9, 10] if is_wide else [1, 2, 3, 5, 10]
            for value in MaxNLocator((3 if self.small else 5) + is_wide, steps=steps).tick_values(*spans[along]):
                line = frame.project(*(np.full(90, value), across)[:: 1 - 2 * along])
                graticule += [np.column_stack(line), np.full((1, 2), np.nan)]
                if frame.project.is_polar:
                    if along and left and bottom and spans[1][0] < value < spans[1][1]:
                        x, y = map(float, frame.project(*np.array([frame.project.lon, value])))
                        ax.text(x, y, degrees(value, *sides), ha="center", size=type_size(0.75), zorder=6, clip_on=True)
                    continue
                # Each line is labelled where it meets the frame, if the label has room there.
                place = np.interp(limits[1 - along][0], line[1 - along], line[along], np.nan, np.nan)
                half = lines_of_type(0.5 if along else 1.25) / room * (high - low)
                if shows and low + half < place < high - half and all(abs(place - other) > 2 * half for other in ticks):
                    ticks[place] = degrees(round(value, 6), *sides)
            axis.set_ticks(list(ticks), list(ticks.values()), fontsize=type_size(0.8))
        ax.plot(*np.vstack(graticule).T, color="#00000030", linewidth=0.3, zorder=2, scalex=False, scaley=False)
        ax.tick_params(length=2, pad=1.5, width=0.5)

    @property
    def _points(self) -> int:
        return int(np.clip(40 * max(self.width, self.height), 24, 110))

    def shade(self, maps: np.ndarray, smooth: bool = True) -> Panels:
        """One row of site values for each panel. A grid with gaps, or one that is not `smooth`, keeps its cells."""
        sites, frame, norm = self.sites, self.frame, self.scale.norm
        colours: dict[str, Any] = {"cmap": self.scale.colours, "norm": norm}
        is_shown = np.isfinite(maps).any(axis=1)
        smooth = smooth and not self.scale.ticks and bool(np.isfinite(maps[is_shown]).all())
        cells = frame.cells(int(np.clip(250 * self.width, 100, 900))) if is_mesh(sites) and not smooth else None
        for ax, values in zip(self.axes, maps, strict=True):
            if cells is not None:
                image = np.append(sites.on_grid(values), np.nan).astype(np.float32)[cells]
                ax.imshow(image, extent=(*frame.xlim, *frame.ylim), aspect="auto", interpolation="nearest", **colours)
            elif is_mesh(sites) and np.isfinite(values).any():
                mesh, (low, high) = frame.smooth(values, sites, self._points), norm.boundaries[[0, -1]]
                # A spline must not overshoot a scale that has no colour beyond its end.
                inside = mesh.values.clip(*(end + side * 1e-6 * (high - low) for end, side in ((low, 1), (high, -1))))
                beyond = (mesh.values < low) & (norm.extend in ("min", "both")) | (mesh.values > high) & (
                    norm.extend in ("max", "both")
                )
                filled = ax.contourf(
                    mesh.x,
                    mesh.y,
                    np.where(beyond, mesh.values, inside),
                    norm.boundaries,
                    extend=norm.extend,
                    **colours,
                )
                filled.set(edgecolor="face", linewidth=0.1)
            elif not is_mesh(sites):
                area, empty = min(36, 560 * self.width * self.height / len(sites) + 3), np.isnan(values)
                ax.scatter(frame.x[empty], frame.y[empty], area / 2, "none", edgecolors="#888888", linewidths=0.4)
                ax.scatter(frame.x, frame.y, area, values, edgecolors="#444444", linewidths=0.3, zorder=3, **colours)
        return self

    def _label(self, ax: Axes, lines: Any, colour: str) -> None:
        """Every other level once, where the label is furthest from the edges and from other labels."""
        frame, taken = self.frame, self._labelled.setdefault(ax, [np.array([0, self.height])])
        corner, inches = np.array([frame.xlim[0], frame.ylim[0]]), self.width / np.ptp(frame.xlim)
        for level, path in list(zip(lines.levels, lines.get_paths(), strict=True))[::2]:
            if len(path.vertices):
                points = (path.vertices - corner) * inches
                to_edge = np.minimum(points, [self.width, self.height] - points).min(axis=1)
                room = np.minimum(2 * to_edge, np.linalg.norm(points[:, None] - taken, axis=2).min(axis=1))
                if room.max() > lines_of_type(2.6):
                    taken.append(points[room.argmax()])
                    style: dict[str, Any] = {"size": type_size(0.7), "color": colour, "path_effects": _HALO}
                    ax.text(
                        *path.vertices[room.argmax()], _short(level, None), ha="center", va="center", zorder=7, **style
                    )  # type: ignore[call-arg]

    def contour(self, maps: np.ndarray, sites: Sites, colour: str = "black", dashed: bool = False) -> Panels:
        self.interval = None
        if not is_mesh(sites) or not np.nanmax(maps) > np.nanmin(maps):
            return self
        levels = contour_levels(maps, 8 if dashed else 14)
        self.interval = levels[1] - levels[0]
        style: dict[str, Any] = {"linewidths": 0.35 if self.small else 0.55, "linestyles": "--" if dashed else "-"}
        for ax, values in zip(self.axes, maps, strict=True):
            if np.isfinite(values).any():
                lines = ax.contour(
                    *self.frame.smooth(values, sites, self._points), levels, colors=colour, zorder=4, **style
                )
                if not self.small:
                    self._label(ax, lines, colour)
        return self

    def doubt(self, flags: np.ndarray) -> Panels:
        """Hatch the flagged parts of a grid, or cross the flagged stations."""
        for ax, is_flagged in zip(self.axes, flags, strict=True):
            if not is_mesh(self.sites):
                x, y = self.frame.x[is_flagged], self.frame.y[is_flagged]
                ax.scatter(x, y, 5 if self.small else 9, "#444444", marker="x", linewidths=0.4, zorder=4)
            elif is_flagged.any():
                mesh = self.frame.smooth(1.0 * is_flagged, self.sites, self._points, order=1)
                ax.contourf(*mesh, [0.5, 2], colors="none", hatches=["/////"]).set_hatchcolor("#00000060")
        return self

    def _thinned(self, most: int) -> np.ndarray:
        """All stations, or at most so many grid points along each side."""
        sites = self.sites
        if sites.grid_lat is None or sites.cells is None:
            return np.ones(len(sites), bool)
        every = math.ceil(max(sites.grid_lat.shape) / most)
        return (np.array(np.unravel_index(sites.cells, sites.grid_lat.shape)) % every == 0).all(axis=0)

    def arrows(self, u: np.ndarray, v: np.ndarray, colour: str = "black", fastest: float | None = None) -> Panels:
        """Eastward and northward components, at one scale in all panels."""
        shown, frame = self._thinned(9), self.frame
        scale = 8 * (fastest or np.nanpercentile(np.hypot(u, v), 98)) + 1e-30
        turned = ((u + 1j * v) * np.exp(1j * frame.project.turn(self.sites.lon)))[:, shown]
        for ax, arrows in zip(self.axes, turned, strict=True):
            ax.quiver(
                frame.x[shown],
                frame.y[shown],
                arrows.real,
                arrows.imag,
                scale=scale,
                width=0.007,
                color=colour,
                zorder=5,
            )
        return self

    def mark(self, flags: np.ndarray) -> Panels:
        shown, frame = self._thinned(int(np.clip(18 * self.width, 8, 30))), self.frame
        for ax, is_marked in zip(self.axes, flags & shown, strict=True):
            ax.scatter(
                frame.x[is_marked], frame.y[is_marked], 3, "black", edgecolors="white", linewidths=0.25, zorder=5
            )
        return self
