"""What all panels of a figure share: ground, coasts, graticule and frame."""

from typing import Any

import numpy as np
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Affine2D

from etesian.report.look import lines_of_type, type_size
from etesian.report.maps.frame import Frame, is_mesh
from etesian.report.maps.sheet import Panel

_TICK, _PAD = 2 / 72, 1.5 / 72  # inches
_FINENESS = 600
"""Lines are cut and thinned as for so many dots per inch, which is the most that figures have."""
_SIDES = "EW", "NS"

type Lines = dict[float, np.ndarray]
"""For each longitude, or each latitude, its points × (x, y)."""


def degrees(value: float, positive: str, negative: str) -> str:
    value = (value + 180) % 360 - 180
    return f"{abs(value):g}°" + ("" if value in (0, -180) else positive if value > 0 else negative)


def _graticule(frame: Frame, along: int, is_small: bool) -> Lines:
    """Meridians if `along` is 0, and parallels if it is 1."""
    spans = frame.extent[:2], frame.extent[2:]
    first, last = spans[1 - along]
    reach = min(0.8 * (last - first), 180)
    across = (first + last) / 2 + np.linspace(-reach, reach, 90)
    is_wide = bool(np.ptp(spans[along]) > 140)
    locator = MaxNLocator((3 if is_small else 5) + is_wide, steps=[1, 3, 6, 9, 10] if is_wide else [1, 2, 3, 5, 10])
    return {
        value: np.column_stack(frame.project(*(np.full(90, value), across)[:: 1 - 2 * along]))
        for value in locator.tick_values(*spans[along])
    }


def _ticks(panel: Panel, lines: Lines, along: int) -> dict[float, str]:
    """Each line is labelled where it meets the frame, if the label has room there. Places are in inches."""
    side, half = panel.size[along], lines_of_type(0.5 if along else 1.25)
    ticks: dict[float, str] = {}
    met: dict[float, str] = {}
    for value, line in lines.items():
        points = panel.to_inches.transform(line).T
        place = float(np.interp(0, points[1 - along], points[along], np.nan, np.nan))
        if 0 < place < side and 2 * half < side:
            met[place] = degrees(round(value, 6), *_SIDES[along])
            if half < place < side - half and all(abs(place - other) > 2 * half for other in ticks):
                ticks[place] = met[place]
    if met and not ticks:
        place = min(met, key=lambda place: abs(2 * place - side))
        ticks[place] = met[place]
    return ticks


def _label_edge(panels: list[Panel], lines: Lines, along: int) -> None:
    sheet, ticks = panels[0].sheet, _ticks(panels[0], lines, along)
    ahead, outward = np.eye(2)[along], -np.eye(2)[1 - along]
    style: dict[str, Any] = {"ha": "right", "va": "center_baseline"} if along else {"ha": "center", "va": "top"}
    segments = []
    for panel in panels:
        for place, label in ticks.items():
            foot = panel.corner + place * ahead
            segments.append([foot, foot + _TICK * outward])
            x, y = foot + (_TICK + _PAD) * outward
            sheet.text(x, y, label, size=type_size(0.8), **style)
    sheet.strokes(np.array(segments), 0.5)


def _label_parallels(panel: Panel, parallels: Lines) -> None:
    """Around a pole they meet no edge."""
    frame = panel.frame
    for value in parallels:
        point = panel.to_inches.transform(np.ravel(frame.project(*np.array([frame.project.lon, value]))))
        if frame.extent[2] < value < frame.extent[3] and ((point > 0) & (point < panel.size)).all():
            x, y = panel.corner + point
            panel.sheet.text(x, y, degrees(value, *_SIDES[1]), ha="center", size=type_size(0.75), zorder=6)


def _inside(panel: Panel, line: np.ndarray) -> Path:
    """The part of it that the panel shows, in inches from its corner. NaN lifts the pen."""
    if not len(line):
        return Path(line)
    fine = panel.to_inches + Affine2D().scale(_FINENESS)
    across, up = _FINENESS * panel.size
    cut = Path(line).cleaned(fine, remove_nans=True, clip=(0, 0, across, up), simplify=True)
    return Path(np.asarray(cut.vertices)[:-1] / _FINENESS, np.asarray(cut.codes)[:-1])


def _trace(panels: list[Panel], path: Path, colour: str, width: float, zorder: float) -> None:
    if len(path):
        sheet, corners = panels[0].sheet, [panel.corner for panel in panels]
        # With a face, if only a clear one, Matplotlib renders the line once and copies it to each corner.
        style = {"facecolors": [(0, 0, 0, 0)], "edgecolors": colour, "linewidths": width, "zorder": zorder}
        sheet.paths([path], offsets=corners, offset_transform=sheet.inches, snap=False, **style)


def draw_background(panels: list[Panel], columns: int, is_small: bool) -> None:
    first = panels[0]
    sheet, frame, width = first.sheet, first.frame, first.size[0]
    boxes = [Path.unit_rectangle().transformed(Affine2D().scale(*own.size).translate(*own.corner)) for own in panels]
    sheet.paths(boxes, facecolors="#f2f2f2", linewidths=0, zorder=0)
    if is_mesh(frame.sites):  # pale colours would merge with the grey around the grid
        _trace(panels, _inside(first, frame.outline), "#999999", 0.3, 1.5)
    coast = _inside(first, frame.fine_coast if width > 3.5 else frame.coast)
    thin = 0.6 if width < 0.9 else 0.85 if is_small else 1
    _trace(panels, coast, "#ffffffa0", 0.95 * thin, 2)
    _trace(panels, coast, "#333333", 0.4 * thin, 2)
    meridians, parallels = (_graticule(frame, along, is_small) for along in (0, 1))
    lines = [part for line in (*meridians.values(), *parallels.values()) for part in (line, np.full((1, 2), np.nan))]
    _trace(panels, _inside(first, np.vstack(lines)), "#00000030", 0.3, 2)
    sheet.paths(boxes, facecolors="none", edgecolors="black", linewidths=0.6, joinstyle="miter", zorder=2.6)
    if frame.project.is_polar:
        _label_parallels(panels[::columns][-1], parallels)
    else:
        _label_edge(panels[-columns:], meridians, 0)
        _label_edge(panels[::columns], parallels, 1)
