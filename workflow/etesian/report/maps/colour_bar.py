"""The colour bar of a set of maps, with equal room for each step."""

import math
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.path import Path
from matplotlib.textpath import text_to_path

from etesian.report.look import lines_of_type, type_size
from etesian.report.maps.sheet import Sheet
from etesian.report.style import Scale, plain_number, shortened

_TICK, _PAD, _LABEL_PAD = 3.5 / 72, 3.5 / 72, 4 / 72  # inches
_TIP = 0.05
"""Of the steps' length."""


def _ticks(scale: Scale, most: int) -> dict[float, str]:
    """By their share of the way along the steps."""
    if names := scale.ticks:
        shown = range(0, len(names), math.ceil(len(names) / most))
        return {(number + 0.5) / len(names): shortened(names[number], 9) for number in shown}
    labels = [plain_number(level) for level in scale.norm.boundaries]
    every = math.ceil(len(labels) / most)
    choices = (
        {number / (len(labels) - 1): labels[number] for number in range(start, len(labels), every)}
        for start in range(every)
    )
    # Zero if it is there, and else the roundest numbers.
    return min(choices, key=lambda ticks: ("0" not in ticks.values(), max(map(len, ticks.values()))))


def draw_colour_bar(
    sheet: Sheet, scale: Scale, label: str, corner: tuple[float, float], length: float, is_upright: bool
) -> None:
    """Its labels stand to its right, or below it."""
    thickness = 0.12 if is_upright else 0.09
    low, high = (scale.norm.extend in (side, "both") for side in ("min", "max"))
    steps = length / (1 + _TIP * (low + high))
    start = _TIP * steps * low

    def placed(*points: tuple[float, float]) -> np.ndarray:
        """From inches along the bar, and across it towards the labels."""
        along, across = np.array(points).T
        return corner + np.column_stack([across, along] if is_upright else [along, thickness - across])

    def polygon(*points: tuple[float, float]) -> Path:
        return Path(placed(*points, points[0]), closed=True)

    edges = [[(at, 0.0), (at, thickness)] for at in start + np.linspace(0, steps, len(scale.norm.boundaries))]
    edges = [[(0.0, thickness / 2)] * 2] * low + edges + [[(length, thickness / 2)] * 2] * high
    cells = [polygon(*first, *second[::-1]) for first, second in pairwise(edges)]
    sheet.paths(cells, facecolors=scale.bands()[1], edgecolors="face", linewidths=0.3)
    corners = edges[: 1 + low] + edges[-1 - high :]
    outline = polygon(*(near for near, _ in corners), *(far for _, far in corners[::-1]))
    sheet.paths([outline], facecolors="none", edgecolors="black", linewidths=0.6, joinstyle="miter")

    shares = _ticks(scale, max(2, int(length * (1 if is_upright else 0.44) / lines_of_type(1.5))))
    ticks = {start + share * steps: text for share, text in shares.items()}
    sheet.strokes(np.array([placed((at, thickness), (at, thickness + _TICK)) for at in ticks]), 0.8)
    size = type_size(0.75 if len(scale.ticks or ()) >= 16 else 1)
    style: dict[str, Any] = {"va": "center_baseline"} if is_upright else {"ha": "center", "va": "top"}
    places = placed(*((at, thickness + _TICK + _PAD) for at in ticks))
    texts = [sheet.text(x, y, text, size=size, **style) for (x, y), text in zip(places, ticks.values(), strict=True)]
    longest = max(texts, key=lambda text: len(text.get_text()))
    widest = text_to_path.get_text_width_height_descent(longest.get_text(), longest.get_fontproperties(), False)[0]
    if not is_upright and scale.ticks and len(ticks) * (widest + 0.7 * size) / 72 > steps:
        for text in texts:
            text.set(rotation=90)
    depth = (widest if is_upright or longest.get_rotation() else size) / 72
    x, y = placed((length / 2, thickness + _TICK + _PAD + depth + _LABEL_PAD))[0]
    sheet.text(x, y, label, ha="center", va="top", rotation=90 * is_upright, rotation_mode="anchor")
