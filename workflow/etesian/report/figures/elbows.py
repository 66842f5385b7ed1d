"""The elbow curve of k-means, for patterns and for regions."""

from collections.abc import Iterator
from pathlib import Path

from etesian.report.style import (
    Drawing,
    charts,
    whole_ticks,
)
from etesian.storage.result_files import read_csv


def elbow(folder: Path) -> Iterator[Drawing]:
    if not (folder / "elbow.csv").exists():
        return
    curve = read_csv(folder / "elbow.csv")
    figure, axes = charts(3)
    series = {"sum of squares within": curve.inertia, "explained variance (%)": 100 * curve.explained}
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
