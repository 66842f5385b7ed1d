"""Figures of a classification: its composites, and its behaviour in time."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.colors import PowerNorm
from matplotlib.ticker import MaxNLocator

from etesian.data.labelled import SiteValues, off_sites
from etesian.data.times import in_season_order
from etesian.report.figures.composites import composite_maps
from etesian.report.figures.elbows import classifiability, elbow
from etesian.report.figures.planes import classes_on_plane
from etesian.report.maps.frame import is_mappable
from etesian.report.maps.panels import Panels
from etesian.report.style import (
    Drawing,
    Scale,
    charts,
    label_patterns,
    month_labels,
)
from etesian.storage.result_files import read_csv, read_netcdf


def _behaviour(folder: Path, names: list[str]) -> Iterator[Drawing]:
    figure, axes = charts(3, height=min(5, max(2.7, 0.13 * len(names) + 0.6)))
    panels = (("monthly", "month"), ("yearly", "year"), ("transitions", "to"))
    for ax, (file, key) in zip(axes, panels, strict=True):
        table = read_csv(folder / f"{file}.csv").rename(columns={"from": "pattern", "probability": "frequency"})
        grid = 100 * table.pivot(index="pattern", columns=key, values="frequency")
        if key == "month":
            grid = grid[months := in_season_order(grid.columns)]
        if key == "year":
            grid = grid.reindex(columns=range(grid.columns[0], grid.columns[-1] + 1))
        start = 0 if key == "month" else grid.columns[0]
        extent = (start - 0.5, start + grid.shape[1] - 0.5, len(names) + 0.5, 0.5)
        # Colours follow the square root where one frequent pattern would leave all others white.
        top = np.nanmax(grid.to_numpy(), initial=0)
        is_skewed = top > 4 * 100 / len(names)
        norm = PowerNorm(0.5 if is_skewed else 1, vmin=0)
        ticks = [0, *(tick for tick in (0.2, 0.5, 1, 2, 5, 10, 20, 50, 100) if top / 15 < tick <= top)]
        image = ax.imshow(grid, "Blues", norm, aspect="auto", extent=extent, interpolation="nearest")
        label = "chance of following (%)" if key == "to" else f"share of the {key} (%)"
        figure.colorbar(
            image, ax=ax, location="bottom", label=label, ticks=ticks if is_skewed else None, format="{x:g}"
        )
        label_patterns(ax.yaxis, names)
        if key == "month":
            ax.set_xticks(range(grid.shape[1]), month_labels(grid.columns))
    axes[0].set(ylabel="pattern")
    axes[1].xaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))
    label_patterns(axes[2].xaxis, names)
    caption = "How often each pattern (row) occurs in each month (a) and year (b), and which (column) follows it (c)."
    if months[0] > months[-1] or len(months) == 12:
        caption += " A year keeps its season whole, and is named by its end."
    yield Drawing("behaviour", caption, figure)


def _importance(path: Path) -> Iterator[Drawing]:
    """Fields on one grid share a figure."""
    by_grid: dict[str, list[tuple[str, SiteValues]]] = {}
    for key, array in read_netcdf(path).items() if path.exists() else ():
        if is_mappable((found := off_sites(array)).sites) and np.nansum(found.values) > 0:
            by_grid.setdefault(found.sites.digest, []).append((str(key).removeprefix("importance_"), found))
    for maps in by_grid.values():
        values = np.array([found.values for _, found in maps])
        titles = [f"{name} ({np.nansum(found.values):.0%})" for name, found in maps]
        values = np.sqrt(values.clip(0) / np.nanmax(values))
        panels = Panels(maps[0][1].sites, titles, Scale.of(values, "Purples"), "effect, relative to the largest")
        caption = (
            "The places that matter: how far a usual departure at each moves the odds of an event, on steps when one "
            "is likely. Titles give each field's share of the squared effects."
        )
        yield Drawing(f"importance-{maps[0][0]}", caption, panels.shade(values).figure)


def patterns(folder: Path) -> Iterator[Drawing]:
    legend = read_netcdf(folder / "patterns.nc")
    yield from composite_maps(read_netcdf(folder / "composites.nc"), legend)
    yield from classes_on_plane(folder, legend)
    yield from _behaviour(folder, legend["name"].values.tolist())
    yield from classifiability(folder)
    yield from elbow(folder)
    yield from _importance(folder / "importance.nc")
