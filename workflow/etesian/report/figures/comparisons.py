"""Figures of models against a reference."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from etesian.methods.statistics.verdicts import Verdict
from etesian.report.style import PALETTE, Drawing, Scale, charts, label_patterns, labelled, shown
from etesian.storage.result_files import read_csv, read_netcdf


def _bias(ax: Axes, rows: pd.DataFrame, quantity: str, label: str, legend: xr.Dataset, factor: float) -> None:
    bias, low, high = (factor * rows[f"{quantity}_{key}"].to_numpy() for key in ("bias", "low", "high"))
    sure = rows[f"{quantity}_verdict"].isin([Verdict.MORE, Verdict.FEWER]).to_numpy()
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
