"""Figures on the plane of a Sammon map."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from etesian.report.look import PALETTE, type_size
from etesian.report.style import Drawing, charts
from etesian.storage.result_files import read_csv

MOST_NUMBERED = 40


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
    yield Drawing("sammon", f"The Sammon map (stress {model.attrs['stress']:.4f}), and its Shepard diagram.", figure)


def classes_on_plane(folder: Path, patterns: xr.Dataset) -> Iterator[Drawing]:
    if "plane" not in patterns:
        return
    errors = read_csv(folder / "by_distance.csv") if (folder / "by_distance.csv").exists() else None
    figure, axes = charts(1 if errors is None else 2, 3.4)
    places, is_som = patterns["places"].values, "topology" in patterns.attrs
    _days(
        axes[0],
        patterns["plane"].values,
        "#b5b5b5" if is_som else np.array(PALETTE[:7])[(patterns["label"].values + patterns["label"].values // 7) % 7],
    )
    if is_som:
        net = places.reshape(*patterns.attrs["layout"], 2)
        for lines in (net, net.swapaxes(0, 1)):
            axes[0].plot(lines[..., 0], lines[..., 1], color=PALETTE[0], linewidth=0.8)
    axes[0].plot(*places.T, "o", color="black", markersize=2.2)
    if len(places) <= MOST_NUMBERED:
        for name, place in zip(patterns["name"].values, places, strict=True):
            axes[0].annotate(name, place, (2, 2), textcoords="offset points", size=type_size(0.75))
    caption = "The patterns' centres among all steps, on the map."
    if errors is not None:
        axes[1].plot(errors.decile, errors.quantization_error, "o-", markersize=3)
        axes[1].set(xlabel="tenth of the steps, from the centre", ylabel="quantization error", ylim=(0, None))
        caption += " Beside it, the mean distance to the nearest centre, by distance from the map's centre."
    yield Drawing("plane", caption, figure)
