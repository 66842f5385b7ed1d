"""Figures of consensus regions."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import xarray as xr
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure

from etesian.methods.statistics.verdicts import Verdict
from etesian.report.look import PALETTE, width
from etesian.report.style import Drawing, category_colours, charts, labelled, legend_below, plain_logarithms
from etesian.storage.result_files import read_csv, read_netcdf


def is_within_noise(folder: Path) -> bool:
    path = folder / "quality.csv"
    return path.exists() and Verdict.NOISE in list(read_csv(path).get("verdict", []))


def reservation(folder: Path) -> str:
    """For the caption of each figure that shows the groups."""
    return " These groups are no clearer than those of shuffled stations." * is_within_noise(folder)


def _first_map(dataset: xr.Dataset) -> Drawing:
    figure, (ax,) = charts(height=3.2)
    ax.plot(*dataset["pair"].values.T, ".", color="#777777", markersize=4, label="stations")
    ax.plot(*dataset["neurons_before"].values.T, "o", color=PALETTE[0], fillstyle="none", label="neurons at the start")
    ax.plot(*dataset["neurons_after"].values.T, "+", color=PALETTE[5], markersize=8, label="after training")
    units = dataset["pair"].units
    ax.set(xlabel=f"first day ({units})", ylabel=f"second day ({units})", aspect="equal")
    if units == "°":
        ax.set(xticks=range(0, 361, 90), yticks=range(0, 361, 90), xlim=(-12, 372), ylim=(-12, 372))
    legend_below(figure)
    return Drawing("first-map", "The stations on one random pair of days, and the SOM that is trained on it.", figure)


def _matrix(dataset: xr.Dataset, colours: list, units: str, reserved: str) -> Drawing:
    is_share, order = dataset.attrs["matrix"] == "together", dataset["order"].values
    matrix, count = dataset[dataset.attrs["matrix"]].values * (100 if is_share else 1), len(order)
    low, high = np.percentile(matrix[~np.eye(count, dtype=bool)], [1, 99])
    figure, axes = charts(2, 3.3)
    start, end = 0.5, count + 0.5
    for ax, title, ordering in zip(axes, ("as given", "in order"), (np.arange(count), order), strict=True):
        image = ax.imshow(
            matrix[np.ix_(ordering, ordering)],
            "Greys" if is_share else "Greys_r",
            vmin=low,
            vmax=high,
            extent=(start, end, end, start),
        )
        strip = to_rgba_array(["white", *colours])[dataset["group"].values[ordering]]
        top = start - 0.04 * count
        ax.imshow(strip[None], extent=(start, end, start - 0.01 * count, top), interpolation="nearest")
        ax.set(title=title, xlabel="station", xlim=(start, end), ylim=(end, top))
        ax.locator_params(integer=True, nbins=6)
    label = "repeats together (%)" if is_share else labelled("distance between neurons", units)
    figure.colorbar(image, ax=axes, shrink=0.8, label=label, extend="both")
    caption = "How alike each two stations are (dark), with their groups along the top, in the colours of the map."
    return Drawing("matrix", caption + reserved, figure)


def _convergence(folder: Path, units: str) -> Drawing:
    curve, (figure, (difference, agreement)) = read_csv(folder / "convergence.csv"), charts(2)
    difference.loglog(curve.repeats, curve.matrix_difference, "o-", markersize=3)
    agreement.semilogx(curve.repeats, curve.agreement, "o-", markersize=3)
    difference.set(xlabel="repeats", ylabel=labelled("RMS difference", units))
    agreement.set(xlabel="repeats", ylabel="adjusted Rand index", ylim=(min(0, curve.agreement.min() - 0.03), 1.03))
    plain_logarithms(difference.xaxis, difference.yaxis, agreement.xaxis)
    caption = "The first repeats against all of them: how their matrices differ (a), and how their groups agree (b)."
    return Drawing("convergence", caption, figure)


def _roses(folder: Path, colours: list) -> Drawing:
    roses, rows = read_csv(folder / "roses.csv"), math.ceil(len(colours) / max(2, int(width() / 1.4)))
    figure = Figure(figsize=(width(), 1.7 * rows), layout="constrained")
    rings = np.arange(10, 100 * roses.share.max() + 10, 10)
    for place, (name, rose) in enumerate(roses.groupby("region", sort=False)):
        polar = {"projection": "polar", "theta_offset": np.pi / 2, "theta_direction": -1}
        ax = figure.add_subplot(rows, math.ceil(len(colours) / rows), place + 1, **polar)
        ax.bar(
            np.radians(rose.direction), 100 * rose.share, 0.9 * 2 * np.pi / len(rose), color=colours[place], zorder=2
        )
        ax.set(title=f"region {name}", xticks=np.radians([0, 90, 180, 270]), xticklabels=list("NESW"))
        ax.set(yticks=rings, yticklabels=[], ylim=(0, rings[-1]))
        ax.tick_params(pad=-2, grid_linewidth=0.4)
    return Drawing("roses", f"Where each group's wind comes from. Rings are 10% apart.{reservation(folder)}", figure)


def consensus(folder: Path, count: int) -> Iterator[Drawing]:
    if not (folder / "matrix.nc").exists():
        return
    dataset, colours = read_netcdf(folder / "matrix.nc"), category_colours(count)
    # Other values than directions are scaled, and their distances have no unit.
    units = "°" if "pair" in dataset and dataset["pair"].units == "°" else ""
    yield _matrix(dataset, colours, units, reservation(folder))
    if "pair" in dataset:
        yield _first_map(dataset)
    yield _convergence(folder, "% of repeats" if dataset.attrs["matrix"] == "together" else units)
    if (folder / "roses.csv").exists():
        yield _roses(folder, colours)
