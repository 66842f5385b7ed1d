"""Figures of models against a reference."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from etesian.methods.statistics.verdicts import Verdict
from etesian.report.look import PALETTE, type_size
from etesian.report.style import Drawing, Scale, charts, label_patterns, labelled, shown
from etesian.storage.result_files import read_csv, read_netcdf

FEWEST_ON_PLANE, MOST_NUMBERED = 13, 40


def _has_plane(legend: xr.Dataset) -> bool:
    """A few patterns are read more easily with their intervals."""
    return "places" in legend and legend.sizes["pattern"] >= FEWEST_ON_PLANE


def _bias(ax: Axes, rows: pd.DataFrame, quantity: str, label: str, legend: xr.Dataset, factor: float) -> None:
    bias, low, high = (factor * rows[f"{quantity}_{key}"].to_numpy() for key in ("bias", "low", "high"))
    sure = rows[f"{quantity}_verdict"].isin([Verdict.MORE, Verdict.FEWER]).to_numpy()
    if _has_plane(legend):
        known = np.isfinite(bias + legend["places"].values[:, 0])
        bias, sure, (x, y) = bias[known], sure[known], legend["places"].values[known].T
        scale = Scale.of(bias, "anomaly", centred=True)
        dots = ax.scatter(
            x, y, 26, bias, cmap=scale.colours, norm=scale.norm, edgecolors="black", linewidths=0.15 + 0.8 * sure
        )
        ax.figure.colorbar(dots, ax=ax, location="bottom", label=label)
        if legend.sizes["pattern"] <= MOST_NUMBERED:
            for name, across, up in zip(legend["name"].values[known], x, y, strict=True):
                ax.annotate(name, (across, up), (0, 4), textcoords="offset points", ha="center", size=type_size(0.65))
        ax.set(aspect="equal", xlabel="first axis", ylabel="second axis")
    else:
        ax.axhline(0, color="#888888", linewidth=0.7)
        ax.vlines(rows.pattern, low, high, linewidth=0.9)
        ax.scatter(rows.pattern, bias, 14, np.where(sure, PALETTE[0], "white"), edgecolors=PALETTE[0], zorder=3)
        label_patterns(ax.xaxis, legend["name"].values.tolist())
        ax.set(xlabel="pattern", ylabel=label)


def comparisons(folder: Path) -> Iterator[Drawing]:
    table, legend = read_csv(folder / "classes.csv"), read_netcdf(folder / "legend.nc")
    factor, units = shown(np.ones(1), legend.attrs["units"], difference=True)
    panels = [
        ("frequency", "bias in frequency (% of time)", 100.0),
        ("mean", labelled("bias in the target", units), factor[0]),
    ]
    panels = [panel for panel in panels if f"{panel[0]}_bias" in table]
    for name, rows in table.groupby("model", sort=False):
        figure, axes = charts(len(panels), 3)
        for ax, (quantity, label, scale) in zip(axes, panels, strict=True):
            _bias(ax, rows, quantity, label, legend, scale)
        marks = "Heavy rings" if _has_plane(legend) else "Filled points"
        yield Drawing(
            f"bias-{name}",
            f"{name} minus the reference, in each pattern. {marks}: the 95% interval excludes zero.",
            figure,
        )
