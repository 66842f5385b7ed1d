"""Figures of models against a reference."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from etesian.methods.statistics.verdicts import Verdict
from etesian.report.figures.planes import name_points, plane_height
from etesian.report.figures.scenarios import scenarios
from etesian.report.look import PALETTE, width
from etesian.report.style import Drawing, Scale, charts, label_patterns, labelled, shown
from etesian.storage.result_files import read_csv, read_netcdf

FEWEST_ON_PLANE, MOST_SIDE_BY_SIDE = 13, 40
type Panel = tuple[str, str, float]
"""A quantity, its label, and the factor to the label's units."""


def _has_plane(legend: xr.Dataset) -> bool:
    """A few patterns are read more easily with their intervals."""
    return "places" in legend and legend.sizes["pattern"] >= FEWEST_ON_PLANE


def _is_sure(rows: pd.DataFrame, quantity: str) -> np.ndarray:
    return rows[f"{quantity}_verdict"].isin([Verdict.MORE, Verdict.FEWER]).to_numpy()


def _with_intervals(rows: pd.DataFrame, panels: list[Panel], names: list[str]) -> tuple[Figure, str]:
    figure, axes = charts(len(panels), 3)
    for ax, (quantity, label, factor) in zip(axes, panels, strict=True):
        bias, low, high = (factor * rows[f"{quantity}_{key}"].to_numpy() for key in ("bias", "low", "high"))
        ax.axhline(0, color="#888888", linewidth=0.7)
        ax.vlines(rows.pattern, low, high, linewidth=0.9)
        faces = np.where(_is_sure(rows, quantity), PALETTE[0], "white")
        ax.scatter(rows.pattern, bias, 14, faces, edgecolors=PALETTE[0], zorder=3)
        label_patterns(ax.xaxis, names)
        ax.set(xlabel="pattern", ylabel=label)
    return figure, ". Filled points: the 95% interval excludes zero."


def _on_plane(rows: pd.DataFrame, panels: list[Panel], legend: xr.Dataset) -> tuple[Figure, str]:
    """Many patterns get the whole width, so that their numbers have room."""
    places, names = legend["places"].values, legend["name"].values
    is_stacked, is_wide = len(places) > MOST_SIDE_BY_SIDE or width() < 5, width() >= 5
    has_bar_beside = is_stacked and is_wide
    height = 1.15 * plane_height(places, 0.87 if is_stacked else 1 / len(panels)) + (0.6 if has_bar_beside else 1.35)
    figure, axes = charts(len(panels), height * (len(panels) if is_stacked else 1), is_stacked)
    orders = []
    for ax, (quantity, label, factor) in zip(axes, panels, strict=True):
        bias, sure = factor * rows[f"{quantity}_bias"].to_numpy(), _is_sure(rows, quantity)
        # The biases that matter lie on top, and are the first to get their numbers.
        order = np.lexsort((np.abs(bias), sure))
        orders.append(order := order[np.isfinite(bias + places[:, 0])[order]])
        scale = Scale.of(bias, "anomaly", centred=True)
        style: dict[str, Any] = {"cmap": scale.colours, "norm": scale.norm, "edgecolors": "black"}
        dots = ax.scatter(
            places[order, 0], places[order, 1], 26, bias[order], linewidths=0.15 + 0.8 * sure[order], **style
        )
        figure.colorbar(
            dots,
            ax=ax,
            location="right" if has_bar_beside else "bottom",
            label=label,
            pad=0.02 if has_bar_beside else 0.06,
        )
        ax.update_datalim(places[np.isfinite(places[:, 0])])
        ax.set(aspect="equal", xlabel="first axis", ylabel="second axis", xmargin=0.06, ymargin=0.13)
        ax.tick_params(labelbottom=True)
    missing = [
        name_points(ax, places[order[::-1]], names[order[::-1]].tolist(), 3)
        for ax, order in zip(axes, orders, strict=True)
    ]
    words = ", on the map of all steps. Heavy rings: the 95% interval excludes zero, each tested alone."
    return figure, words + " Crowded dots have no number." * any(missing)


def comparisons(folder: Path) -> Iterator[Drawing]:
    table, legend = read_csv(folder / "classes.csv"), read_netcdf(folder / "legend.nc")
    factor, units = shown(np.ones(1), legend.attrs["units"], difference=True)
    panels = [
        ("frequency", "bias in frequency (% of time)", 100.0),
        ("mean", labelled("bias in the target", units), factor[0]),
    ]
    panels = [panel for panel in panels if f"{panel[0]}_bias" in table]
    if (folder / "runs.csv").exists():
        yield from scenarios(folder, legend)
        return
    for name, rows in table.groupby("model", sort=False):
        if _has_plane(legend):
            figure, words = _on_plane(rows, panels, legend)
        else:
            figure, words = _with_intervals(rows, panels, legend["name"].values.tolist())
        yield Drawing(f"bias-{name}", f"‘{name}’ minus the reference in each pattern{words}", figure)
