"""The elbow curve of k-means, for patterns and for regions."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from etesian.methods.statistics.verdicts import LEVEL
from etesian.report.look import PALETTE
from etesian.report.style import (
    Drawing,
    charts,
    whole_ticks,
)
from etesian.storage.result_files import read_csv

_RAISED = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


def elbow(folder: Path) -> Iterator[Drawing]:
    if not (folder / "elbow.csv").exists():
        return
    curve = read_csv(folder / "elbow.csv")
    figure, axes = charts(3)
    # Matplotlib would put its own factor where the panel's letter stands.
    power = int(np.log10(curve.inertia.max())) if curve.inertia.max() >= 1e5 else 0
    within = "sum of squares within" + f" (10{str(power).translate(_RAISED)})" * bool(power)
    series = {within: curve.inertia / 10.0**power, "explained variance (%)": 100 * curve.explained}
    series["Davies–Bouldin index"] = curve.davies_bouldin
    for ax, (label, values) in zip(axes, series.items(), strict=True):
        # No line bridges the sizes that were not tried.
        ax.plot(values.set_axis(curve.k).reindex(range(1, curve.k.max() + 1)), "o-", markersize=3)
        ax.plot(curve.k[curve.chosen], values[curve.chosen], "o", markersize=8, fillstyle="none", color="black")
        ax.set(xlabel="clusters", ylabel=label)
        ax.margins(0.07)
        whole_ticks(ax, 6)
    caption = (
        "The elbow curve (a, b), and an index that is low for clusters well apart (c). Rings mark the number used."
    )
    yield Drawing("elbow", caption, figure)


def classifiability(folder: Path) -> Iterator[Drawing]:
    if not (folder / "classifiability.csv").exists():
        return
    table, (figure, axes) = read_csv(folder / "classifiability.csv"), charts(2)
    axes[0].fill_between(table.k, table.null_low, table.null_high, color="#dddddd", linewidth=0)
    axes[1].axhline(0, color="#888888", linewidth=0.7)
    panels = (("classifiability", "p", "classifiability index"), ("gap", "gap_p", "gap to red noise"))
    for ax, (key, p, label) in zip(axes, panels, strict=True):
        ax.plot(table.k, table[key], color=PALETTE[0])
        ax.scatter(
            table.k, table[key], 16, np.where(table[p] <= LEVEL, PALETTE[0], "white"), edgecolors=PALETTE[0], zorder=3
        )
        ax.plot(table.k[table.chosen], table[key][table.chosen], "o", markersize=9, fillstyle="none", color="black")
        ax.set(xlabel="clusters", ylabel=label)
        ax.margins(0.07)
        whole_ticks(ax, 9)
    caption = (
        "(a) How surely k-means finds the same centres again; 90% of red noises lie in the band. (b) How "
        "much tighter the "
        "clusters are than theirs. Filled points are significant, allowing for all that were tried. Rings "
        "mark the number used."
    )
    yield Drawing("classifiability", caption, figure)
