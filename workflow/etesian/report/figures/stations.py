"""Figures of consensus regions."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from etesian.report.look import PALETTE, width
from etesian.report.style import Drawing, category_colours, charts, legend_below, plain_logarithms
from etesian.storage.result_files import read_csv, read_netcdf


def _first_map(dataset: xr.Dataset) -> Drawing:
    figure, (ax,) = charts(height=3.2)
    ax.plot(*dataset["pair"].values.T, ".", color="#777777", markersize=4, label="stations")
    ax.plot(*dataset["neurons_before"].values.T, "o", color=PALETTE[0], fillstyle="none", label="neurons at the start")
    ax.plot(*dataset["neurons_after"].values.T, "+", color=PALETTE[5], markersize=8, label="after training")
    units = dataset["pair"].units
    ax.set(xlabel=f"first day ({units})", ylabel=f"second day ({units})", aspect="equal")
    legend_below(figure)
    return Drawing("first-map", "The stations on one random pair of days, and the SOM that is trained on it.", figure)


def consensus(folder: Path, count: int) -> Iterator[Drawing]:
    if not (folder / "matrix.nc").exists():
        return
    dataset, colours = read_netcdf(folder / "matrix.nc"), category_colours(count)
    matrix, order = dataset[dataset.attrs["matrix"]].values, dataset["order"].values
    is_share = dataset.attrs["matrix"] == "together"
    low, high = np.percentile(matrix[~np.eye(len(matrix), dtype=bool)], [1, 99])
    figure, axes = charts(2, 3.3)
    for ax, title, ordering in zip(axes, ("as given", "in order"), (np.arange(len(order)), order), strict=True):
        image = ax.imshow(matrix[np.ix_(ordering, ordering)], "Greys" if is_share else "Greys_r", vmin=low, vmax=high)
        marks = [(["white", *colours])[group] for group in dataset["group"].values[ordering]]
        ax.scatter(
            np.arange(len(ordering)), np.full(len(ordering), -0.03 * len(ordering)), 9, marks, marker="s", linewidths=0
        )
        ax.set(title=title, xlabel="station", xlim=(-0.5, len(ordering) - 0.5))
    figure.colorbar(
        image, ax=axes, shrink=0.8, label="share of repeats together" if is_share else "distance between neurons"
    )
    yield Drawing("matrix", "How alike each two stations are (dark), with their groups along the top.", figure)

    if "pair" in dataset:
        yield _first_map(dataset)

    curve, (figure, (difference, agreement)) = read_csv(folder / "convergence.csv"), charts(2)
    difference.loglog(curve.repeats, curve.matrix_difference, "o-", markersize=3)
    agreement.semilogx(curve.repeats, curve.agreement, "o-", markersize=3)
    difference.set(xlabel="repeats", ylabel="RMS difference of the matrix")
    agreement.set(xlabel="repeats", ylabel="adjusted Rand index", ylim=(0, 1.03))
    plain_logarithms(difference.xaxis, difference.yaxis, agreement.xaxis)
    yield Drawing("convergence", "The first repeats against all of them.", figure)

    if (folder / "roses.csv").exists():
        roses, columns = read_csv(folder / "roses.csv"), min(count, max(2, int(width() / 1.4)))
        figure = Figure(figsize=(width(), 1.7 * math.ceil(count / columns)), layout="constrained")
        for place, (name, rose) in enumerate(roses.groupby("region", sort=False)):
            polar = {"projection": "polar", "theta_offset": np.pi / 2, "theta_direction": -1}
            ax = figure.add_subplot(math.ceil(count / columns), columns, place + 1, **polar)
            ax.bar(
                np.radians(rose.direction),
                100 * rose.share,
                0.9 * 2 * np.pi / len(rose),
                color=colours[place],
                zorder=2,
            )
            ax.set(title=f"region {name}", xticks=np.radians([0, 90, 180, 270]), xticklabels=list("NESW"))
            ax.set(yticks=np.arange(10, 100 * roses.share.max(), 10), yticklabels=[], ylim=(0, 100 * roses.share.max()))
            ax.tick_params(pad=-2)
        yield Drawing("roses", "Where each group's wind comes from. Rings are 10% apart.", figure)
