"""Panels of maps with one colour scale, for grids and for stations."""

import math
from itertools import islice
from string import ascii_lowercase
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from matplotlib.quiver import Quiver
from matplotlib.ticker import FuncFormatter, MaxNLocator
from matplotlib.transforms import Affine2D

from etesian.data.sites import Sites
from etesian.report.look import lines_of_type, type_size, width
from etesian.report.maps.contour_labels import Room
from etesian.report.maps.frame import Frame, is_mesh
from etesian.report.style import Scale, label_patterns, plain_number, shortened

_GAP, _TALLEST, _WIDE = 0.05, 3.6, 5  # inches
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


def degrees(value: float, positive: str, negative: str) -> str:
    value = (value + 180) % 360 - 180
    return f"{abs(value):g}°" + ("" if value in (0, -180) else positive if value > 0 else negative)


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
        self._rooms: dict[Axes, Room] = {}
        self._shades: dict[Axes, np.ndarray] = {}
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

        def axes(x: float, y: float, across: float, up: float) -> Axes:
            return self.figure.add_axes((x / width(), y / total, across / width(), up / total))

        self.axes = []
        for number in range(len(titles)):
            row, column = divmod(number, columns)
            ax = axes(
                left + column * (self.width + _GAP),
                total - (row + 1) * (self.height + title_room),
                self.width,
                self.height,
            )
            ax.set(xlim=self.frame.xlim, ylim=self.frame.ylim, facecolor="#f2f2f2")
            self._background(ax, left=column == 0, bottom=number + columns >= len(titles))
            self.axes.append(ax)
        self.has_whole_titles = self._head(titles)
        length = min(total - bottom - title_room, _TALLEST)
        if is_wide:
            bar = axes(
                left + columns * (self.width + _GAP) + 0.04, (total - length + bottom - title_room) / 2, 0.12, length
            )
        else:
            bar = axes(0.1 * width(), lines_of_type(4.1), 0.8 * width(), 0.09)
        self._colour_bar(bar, label, "vertical" if is_wide else "horizontal", length if is_wide else 0.35 * width())

    def _head(self, titles: list[str]) -> bool:
        """Letters stand above the maps, where they hide no data. Those of many panels give way to the titles."""
        texts, size = _fitted(titles, self.width - lines_of_type(2))
        has_letters = 1 < len(titles) <= (len(ascii_lowercase) if texts == titles and size >= type_size(0.75) else 3)
        if not has_letters:
            texts, size = _fitted(titles, self.width)
        for number, (ax, text) in enumerate(zip(self.axes, texts, strict=True)):
            ax.set_title(text, y=1, fontsize=size)
            if has_letters:
                ax.set_title(ascii_lowercase[number], loc="left", y=1, fontsize=size, weight="bold")
        return texts == titles

    def _colour_bar(self, ax: Axes, label: str, orientation: str, room: float) -> None:
        colours = ScalarMappable(self.scale.norm, self.scale.colours)
        numbers = FuncFormatter(lambda value, _: plain_number(value))
        bar = self.figure.colorbar(colours, ax, label=label, orientation=orientation, format=numbers)
        bar.minorticks_off()
        most = max(2, int(room / lines_of_type(1.5)))
        if self.scale.ticks:
            label_patterns(bar.long_axis, self.scale.ticks, most)
        else:
            levels = self.scale.norm.boundaries
            every = math.ceil(len(levels) / most)
            # Zero if it is there, and else the roundest numbers.
            choices = (levels[start::every].tolist() for start in range(every))
            bar.set_ticks(min(choices, key=lambda ticks: (0 not in ticks, max(map(len, map(plain_number, ticks))))))

    def _background(self, ax: Axes, left: bool, bottom: bool) -> None:
        frame, thin = self.frame, 0.6 if self.width < 0.9 else 0.85 if self.small else 1
        halo = [withStroke(linewidth=0.95 * thin, foreground="#ffffffa0")]
        ax.plot(
            *(frame.fine_coast if self.width > 3.5 else frame.coast).T,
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
            met: dict[float, str] = {}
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
                if shows and low < place < high and 2 * half < high - low:
                    met[place] = degrees(round(value, 6), *sides)
                    if low + half < place < high - half and all(abs(place - other) > 2 * half for other in ticks):
                        ticks[place] = met[place]
            if met and not ticks:
                place = min(met, key=lambda place: abs(2 * place - low - high))
                ticks[place] = met[place]
            axis.set_ticks(list(ticks), list(ticks.values()), fontsize=type_size(0.8))
        ax.plot(*np.vstack(graticule).T, color="#00000030", linewidth=0.3, zorder=2, scalex=False, scaley=False)
        if is_mesh(self.sites):  # pale colours would merge with the grey around the grid
            ax.plot(*frame.outline.T, color="#999999", linewidth=0.3, zorder=1.5, scalex=False, scaley=False)
        ax.tick_params(length=2, pad=1.5, width=0.5)

    @property
    def _points(self) -> int:
        return int(np.clip(40 * max(self.width, self.height), 24, 110))

    @property
    def _station_area(self) -> float:
        """In square points."""
        return min(36, 560 * self.width * self.height / len(self.sites) + 3)

    def shade(self, maps: np.ndarray, smooth: bool = True) -> Panels:
        """One row of site values for each panel. A grid with gaps, or one that is not `smooth`, keeps its cells."""
        sites, frame, norm = self.sites, self.frame, self.scale.norm
        colours: dict[str, Any] = {"cmap": self.scale.colours, "norm": norm}
        is_shown = np.isfinite(maps).any(axis=1)
        smooth = smooth and not self.scale.ticks and bool(np.isfinite(maps[is_shown]).all())
        cells = frame.cells(int(np.clip(250 * self.width, 100, 900))) if is_mesh(sites) and not smooth else None
        for ax, values in zip(self.axes, maps, strict=True):
            self._shades[ax] = values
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
                self._stations(ax, values, colours)
        return self

    def _stations(self, ax: Axes, values: np.ndarray, colours: dict[str, Any]) -> None:
        """Where stations overlap, the unusual one lies on top."""
        x, y, area, known = self.frame.x, self.frame.y, self._station_area, np.flatnonzero(np.isfinite(values))
        if len(known):
            known = known[np.argsort(np.abs(values[known] - np.median(values[known])), kind="stable")]
        ax.scatter(x[known], y[known], area, values[known], edgecolors="#444444", linewidths=0.3, zorder=3, **colours)
        empty = np.isnan(values)
        ax.scatter(x[empty], y[empty], area / 2, "none", edgecolors="#888888", linewidths=0.4, zorder=2.8)

    def _label(self, ax: Axes, lines: ContourSet, colour: str, most: int) -> None:
        frame, size = self.frame, 0.62 if self.small else 0.7
        to_inches = Affine2D().translate(-frame.xlim[0], -frame.ylim[0]).scale(self.width / np.ptp(frame.xlim))
        stations = np.empty((0, 2)) if is_mesh(self.sites) else to_inches.transform(np.c_[frame.x, frame.y])
        room = self._rooms.setdefault(ax, Room((self.width, self.height), stations))
        paths = dict(zip(lines.levels, map(to_inches.transform_path, lines.get_paths()), strict=True))
        length = lines_of_type(0.64 * size * max(3, *(len(plain_number(level)) for level in paths)))
        box = {"boxstyle": "round,pad=0.08", "facecolor": "white", "alpha": 0.9, "linewidth": 0}
        style: dict[str, Any] = {"size": type_size(size), "color": colour, "bbox": box, "zorder": 7}
        for level, point, angle in islice(room.places(paths, length), most):
            (x, y), text = to_inches.inverted().transform(point), plain_number(level)
            if len(text) < 3:  # on its side a digit is misread, and a dash beside it looks like a minus
                text, angle = f" {text} ", 0
            ax.text(x, y, text, ha="center", va="center_baseline", rotation=angle, rotation_mode="anchor", **style)

    def contour(self, maps: np.ndarray, sites: Sites, colour: str = "black", dashed: bool = False) -> Panels:
        self.interval = None
        if not is_mesh(sites) or not np.nanmax(maps) > np.nanmin(maps):
            return self
        levels = contour_levels(maps, 8 if dashed else 14)
        self.interval = levels[1] - levels[0]
        style: dict[str, Any] = {"linewidths": 0.35 if self.small else 0.55, "linestyles": "--" if dashed else "-"}
        # Two numbers tell which way the values rise. More would hide a small map.
        most = 0 if self.width < 0.6 else (2 if self.small else round(2.2 * self.width)) // (1 + dashed)
        for ax, values in zip(self.axes, maps, strict=True):
            if np.isfinite(values).any():
                mesh = self.frame.smooth(values, sites, self._points)
                self._label(ax, ax.contour(*mesh, levels, colors=colour, zorder=2.5, **style), colour, most)
        return self

    def doubt(self, flags: np.ndarray) -> Panels:
        """Hatch the flagged parts of a grid, or cross the flagged stations."""
        for ax, is_flagged in zip(self.axes, flags, strict=True):
            if not is_mesh(self.sites):
                x, y = self.frame.x[is_flagged], self.frame.y[is_flagged]
                ax.scatter(x, y, self._station_area / 2, "#444444", marker="x", linewidths=0.3, zorder=4)
            elif is_flagged.any():
                mesh = self.frame.smooth(1.0 * is_flagged, self.sites, self._points, order=1)
                ax.contourf(*mesh, [0.5, 2], colors="none", hatches=["/////"]).set_hatchcolor("#00000060")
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
        for ax, arrows in zip(self.axes, turned, strict=True):
            self._arrows = ax.quiver(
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

    def arrow_key(self, speed: float, units: str) -> Panels:
        """For maps whose colours do not give the arrows' speed."""
        if self._arrows is not None and (speed := float(f"{speed:.1g}")) > 0:
            ax, text = self.axes[-1], f"{plain_number(speed)} {units}".strip()
            style: dict[str, Any] = {"color": "black", "fontproperties": {"size": type_size(0.8)}, "labelsep": 0.04}
            ax.quiverkey(
                self._arrows, 0.6, lines_of_type(0.6), speed, text, coordinates="inches", labelpos="E", **style
            )
        return self

    def mark(self, flags: np.ndarray) -> Panels:
        """Dots, white on dark colours, and small enough to leave a station's colour to see."""
        shown, frame = self._thinned(int(np.clip(18 * self.width, 8, 30))), self.frame
        area = 2 if is_mesh(self.sites) else self._station_area / 6
        for ax, is_marked in zip(self.axes, flags & shown, strict=True):
            under = np.ma.masked_invalid(self._shades.get(ax, np.full(len(shown), np.nan))[is_marked])
            shades = self.scale.colours(self.scale.norm(under))
            is_dark = (shades @ _LUMINANCE < 0.42) & ~np.ma.getmaskarray(under)
            colours = np.where(is_dark, "white", "black").tolist()
            ax.scatter(frame.x[is_marked], frame.y[is_marked], area, colours, linewidths=0, zorder=5)
        return self
