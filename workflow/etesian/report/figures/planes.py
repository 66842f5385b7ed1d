"""Figures on the plane of a Sammon map."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke

from etesian.report.look import PALETTE, type_size, width
from etesian.report.style import Drawing, charts
from etesian.storage.result_files import read_csv

_SIDES = np.array([(0, 1), (0, -1), (1, 0), (-1, 0), (0.8, 0.8), (-0.8, 0.8), (0.8, -0.8), (-0.8, -0.8)])


def name_points(
    ax: Axes, points: np.ndarray, names: Sequence[str], radius: float, others: np.ndarray | None = None
) -> int:
    """Name each dot on a side where that hides no dot or name; the first have the first choice.

    The radius is in points. Call it last, since it measures the finished figure. Returns how many found no room.
    """
    figure, size = ax.get_figure(root=True), type_size(0.65)
    assert figure is not None
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    ax.apply_aspect()
    dots = ax.transData.transform(points if others is None else np.vstack([points, others])) * 72 / figure.dpi
    centres, halves, missing = dots, np.full(dots.shape, 0.8 * radius), 0
    style: dict[str, Any] = {"size": size, "path_effects": [withStroke(linewidth=1.2, foreground="white")]}
    for number, (name, point, dot) in enumerate(zip(names, points, dots, strict=False)):
        half = np.array([0.32 * size * len(name) + 0.3, 0.42 * size])
        offsets = _SIDES * (half + radius + 0.5)
        is_free = ~(np.abs((dot + offsets)[:, None] - centres) < half + halves).all(axis=2).any(axis=1)
        # A name that is as near to another dot would be taken for that one's.
        rivals = np.delete(dots[: len(points)], number, axis=0)
        gaps = np.maximum(np.abs((dot + offsets)[:, None] - rivals) - half, 0)
        apart = np.linalg.norm(gaps, axis=2).min(axis=1, initial=2 * size)
        is_free &= apart > 1.2 * np.linalg.norm(np.maximum(np.abs(offsets) - half, 0), axis=1)
        if not is_free.any():
            missing += 1
            continue
        offset = offsets[np.argmax(is_free * apart)]
        ax.annotate(
            name, point, offset, textcoords="offset points", ha="center", va="center_baseline", in_layout=False, **style
        )
        centres, halves = np.vstack([centres, dot + offset]), np.vstack([halves, half])
    return missing


def plane_height(points: np.ndarray, share: float) -> float:
    """In inches, of a plane that takes this share of the figure's width."""
    across, up = np.ptp(points[np.isfinite(points).all(axis=1)], axis=0)
    return float(np.clip((share * width() - 0.6) * up / (across or 1), 1, 3.2))


def _days(ax: Axes, plane: np.ndarray, colours: Any = "#b5b5b5") -> None:
    ax.scatter(plane[:, 0], plane[:, 1], 2, colours, linewidths=0, rasterized=True)
    ax.set(aspect="equal", xlabel="first axis", ylabel="second axis")


def sammon(folder: Path, model: xr.Dataset) -> Iterator[Drawing]:
    if not (folder / "shepard.csv").exists():
        return
    pairs, (figure, (plane, shepard)) = read_csv(folder / "shepard.csv"), charts(2, 3)
    _days(plane, model["scores"].values, PALETTE[0])
    shepard.scatter(pairs.distance, pairs.mapped, 2, linewidths=0, rasterized=True)
    shepard.axline((0, 0), slope=1, color="black", linewidth=0.7)
    shepard.set(xlabel="RMS difference between two steps", ylabel="distance on the map", aspect="equal")
    shepard.set(xlim=(0, None), ylim=(0, None))
    caption = f"The Sammon map of all steps (a; stress {model.attrs['stress']:.4f}), and its Shepard diagram (b)."
    yield Drawing("sammon", caption, figure)


def classes_on_plane(folder: Path, patterns: xr.Dataset) -> Iterator[Drawing]:
    if "plane" not in patterns:
        return
    errors = read_csv(folder / "by_distance.csv") if (folder / "by_distance.csv").exists() else None
    figure, axes = charts(
        1 if errors is None else 2, plane_height(patterns["plane"].values, 1 if errors is None else 0.72) + 0.7
    )
    if (grid := axes[0].get_gridspec()) and grid.ncols == 2:
        grid.set_width_ratios([3, 1])
    places, is_som = patterns["places"].values, "topology" in patterns.attrs
    _days(
        axes[0],
        patterns["plane"].values,
        "#b5b5b5" if is_som else np.array(PALETTE[:7])[(patterns["label"].values + patterns["label"].values // 7) % 7],
    )
    if is_som:
        net = places.reshape(*patterns.attrs["layout"], 2)
        for lines in (net, net.swapaxes(0, 1)):
            axes[0].plot(lines[..., 0], lines[..., 1], color=PALETTE[4], linewidth=0.6)
    axes[0].plot(*places.T, "o", color="black", markersize=2.2)
    caption = "The patterns' centres (black) on the map of all steps"
    caption += ", joined as in the SOM" if is_som else ", whose colours tell neighbouring patterns apart"
    if errors is not None:
        axes[1].plot(errors.decile, errors.quantization_error, "o-", markersize=3)
        axes[1].set(xlabel="tenth, from the centre", ylabel="quantization error", ylim=(0, None), xticks=[1, 5, 10])
        caption += " (a), and the mean distance from a step to its pattern, in each tenth of the steps (b)"
    known = np.isfinite(places).all(axis=1)
    missing = name_points(axes[0], places[known], patterns["name"].values[known].tolist(), 1.3)
    yield Drawing("plane", f"{caption}.{' Crowded centres have no number.' * bool(missing)}", figure)
