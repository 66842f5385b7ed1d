"""Figures of a classification: its composites, and its behaviour in time."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.ticker import MaxNLocator

from etesian.data.labelled import off_sites
from etesian.data.times import in_season_order
from etesian.report.figures.elbows import elbow
from etesian.report.figures.planes import classes_on_plane
from etesian.report.maps.panels import Panels, is_mappable, pattern_panels
from etesian.report.style import (
    Drawing,
    Scale,
    charts,
    label_patterns,
    labelled,
    month_labels,
    shown,
    shown_units,
)
from etesian.storage.result_files import read_csv, read_netcdf


def _behaviour(folder: Path, names: list[str]) -> Iterator[Drawing]:
    figure, axes = charts(3, height=min(5, max(2.4, 0.13 * len(names))))
    panels = (("monthly", "month"), ("yearly", "year"), ("transitions", "to"))
    for ax, (file, key) in zip(axes, panels, strict=True):
        table = read_csv(folder / f"{file}.csv").rename(columns={"from": "pattern", "probability": "frequency"})
        grid = 100 * table.pivot(index="pattern", columns=key, values="frequency")
        if key == "month":
            grid = grid[in_season_order(grid.columns)]
        if key == "year":
            grid = grid.reindex(columns=range(grid.columns[0], grid.columns[-1] + 1))
        start = 0 if key == "month" else grid.columns[0]
        extent = (start - 0.5, start + grid.shape[1] - 0.5, len(names) + 0.5, 0.5)
        image = ax.imshow(grid, "Blues", aspect="auto", vmin=0, extent=extent, interpolation="nearest")
        figure.colorbar(image, location="top", label="next step (%)" if key == "to" else f"share of the {key} (%)")
        label_patterns(ax.yaxis, names)
        if key == "month":
            ax.set_xticks(range(grid.shape[1]), month_labels(grid.columns))
    axes[0].set(ylabel="pattern")
    axes[1].xaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))
    label_patterns(axes[2].xaxis, names, most=10)
    yield Drawing("behaviour", "When each pattern occurs, and which pattern follows it.", figure)


def patterns(folder: Path) -> Iterator[Drawing]:
    composites = read_netcdf(folder / "composites.nc")
    legend = read_netcdf(folder / "patterns.nc")
    titles, columns = pattern_panels(legend)
    names = composites.attrs["fields"].split()
    pressures = [name for name in names if shown_units(composites[name].units) == "hPa"]
    for name in names:
        anomaly, sites = off_sites(composites[f"{name}_anomaly"])
        if not is_mappable(sites) or np.isnan(anomaly).all():
            continue
        anomaly, units = shown(anomaly, composites[name].units, difference=True)
        panels = Panels(
            sites, titles, Scale.of(anomaly, "RdBu_r", centred=True), labelled(f"{name} anomaly", units), columns
        )
        lines = composites[name if name in pressures else [*pressures, name][0]]
        values, line_sites = off_sites(lines)
        values, line_units = shown(values, lines.units)
        panels.shade(anomaly).contour(values, line_sites)
        caption = f"Each pattern's departure of {name} from the monthly mean (colours)"
        if panels.interval:
            caption += f", and its mean {lines.name} as contours every {panels.interval:.3g} {line_units}".rstrip()
        yield Drawing(f"composite-{name}", caption + ". Titles give the share of time.", panels.figure, True)
    yield from classes_on_plane(folder, legend)
    yield from _behaviour(folder, legend["name"].values.tolist())
    yield from elbow(folder)
