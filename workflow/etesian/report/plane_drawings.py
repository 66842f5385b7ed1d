"""Figures on the plane of a Sammon map, of comparisons, and of the study as a whole."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from etesian.report.style import PALETTE, Drawing, Scale, category_colours, charts, label_patterns, labelled, shown
from etesian.results import read_csv, read_netcdf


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
    caption = "The patterns' centres among all steps, on the map."
    if errors is not None:
        axes[1].plot(errors.decile, errors.quantization_error, "o-", markersize=3)
        axes[1].set(
            xlabel="tenth of the steps, from the map's centre outward", ylabel="quantization error", ylim=(0, None)
        )
        caption += " Beside it, the mean distance to the nearest centre, by distance from the map's centre."
    yield Drawing("plane", caption, figure)


def _bias(ax: Axes, rows: pd.DataFrame, quantity: str, label: str, legend: xr.Dataset, factor: float) -> None:
    bias, low, high = (factor * rows[f"{quantity}_{key}"].to_numpy() for key in ("bias", "low", "high"))
    sure = (low > 0) | (high < 0)
    if "places" in legend:
        known = np.isfinite(bias + legend["places"].values[:, 0])
        bias, sure, (x, y) = bias[known], sure[known], legend["places"].values[known].T
        scale = Scale.of(bias, "RdBu_r", centred=True)
        dots = ax.scatter(
            x, y, 26, bias, cmap=scale.colours, norm=scale.norm, edgecolors="black", linewidths=0.15 + 0.8 * sure
        )
        ax.figure.colorbar(dots, location="top", label=label)
        ax.set(aspect="equal", xlabel="first axis", ylabel="second axis")
    else:
        ax.axhline(0, color="#888888", linewidth=0.7)
        ax.vlines(rows.pattern, low, high, linewidth=0.9)
        ax.scatter(rows.pattern, bias, 14, np.where(sure, PALETTE[0], "white"), edgecolors=PALETTE[0], zorder=3)
        label_patterns(ax.xaxis, legend["name"].values.tolist(), most=12)
        ax.set(xlabel="pattern", ylabel=label)


def comparisons(folder: Path) -> Iterator[Drawing]:
    table, legend = read_csv(folder / "classes.csv"), read_netcdf(folder / "legend.nc")
    factor, units = shown(np.ones(1), legend.attrs["units"], difference=True)
    panels = [
        ("frequency", "bias in frequency (points of %)", 100.0),
        ("mean", labelled("bias in the target", units), factor[0]),
    ]
    panels = [panel for panel in panels if f"{panel[0]}_bias" in table]
    for name, rows in table.groupby("model", sort=False):
        figure, axes = charts(len(panels), 3)
        for ax, (quantity, label, scale) in zip(axes, panels, strict=True):
            _bias(ax, rows, quantity, label, legend, scale)
        marks = "Heavy rings" if "places" in legend else "Filled points"
        yield Drawing(
            f"bias-{name}",
            f"{name} minus the reference, in each pattern. {marks}: the 95% interval excludes zero.",
            figure,
        )


def leaderboard(folder: Path) -> Iterator[Drawing]:
    curves = read_csv(folder / "separation.csv")
    for events, rivals in read_csv(folder / "leaderboard.csv").groupby("events"):
        figure, (scores, separation) = charts(2, max(2.8, 0.2 * len(rivals)))
        colours, rows = category_colours(len(rivals)), -np.arange(len(rivals))
        scores.axvline(0, color="#888888", linewidth=0.7)
        scores.hlines(rows, rivals.skill_low, rivals.skill_high, colours)
        scores.scatter(rivals.brier_skill, rows, 20, colours, zorder=3)
        scores.set(yticks=rows, yticklabels=rivals.link, xlabel="held-out Brier skill", ylim=(rows[-1] - 0.6, 0.6))
        scores.locator_params("x", nbins=5)
        separation.plot([0, 100], [0, 100], color="#888888", linewidth=0.7)
        for link, colour in zip(rivals.link, colours, strict=True):
            own = curves[curves.link == link]
            separation.plot([0, *100 * own.step_share], [0, *100 * own.event_share], color=colour, linewidth=1)
        separation.set(xlabel="share of all steps (%)", ylabel="share of the events (%)")
        caption = (
            f"Skill for {events} on held-out years, with 95% intervals. Beside it, in the same colours, the events "
            "that the patterns hold, taken by falling rate. These curves are not held out, and flatter many classes."
        )
        yield Drawing(f"skill-{events}", caption, figure)
