"""The figures of each kind of node, drawn from its folder of results."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from matplotlib.ticker import MaxNLocator

from etesian.data.times import in_season_order
from etesian.report.figures.comparisons import comparisons
from etesian.report.figures.forecasts import forecasts
from etesian.report.figures.leaderboard import leaderboard
from etesian.report.figures.levels import levels
from etesian.report.figures.links import links
from etesian.report.figures.networks import network
from etesian.report.figures.planes import classes_on_plane, sammon
from etesian.report.figures.spells import spells
from etesian.report.figures.stations import consensus
from etesian.report.maps.panels import Panels, is_mappable, pattern_panels
from etesian.report.style import (
    MONTHS,
    Drawing,
    Scale,
    category_colours,
    charts,
    label_patterns,
    labelled,
    month_labels,
    shown,
    whole_ticks,
)
from etesian.storage.result_files import off_sites, read_csv, read_netcdf

LEADING_MODES = 3


def features(folder: Path) -> Iterator[Drawing]:
    variance, model = read_csv(folder / "variance.csv"), read_netcdf(folder / "features.nc")
    yield from sammon(folder, model)
    yield from network(folder, model)
    if "feature_lat" in model:
        return
    figure, (each, cumulative) = charts(2)
    for name, own in variance.groupby("field", sort=False):
        each.plot(own["mode"], 100 * own.explained, "o-", markersize=3)
        cumulative.plot(own["mode"], 100 * own.cumulative, "o-", markersize=3, label=f" {name}")
    each.set(xlabel="mode", ylabel="explained variance (%)", ylim=(0, None))
    cumulative.set(xlabel="mode", ylabel="cumulative variance (%)", ylim=(None, 100))
    cumulative.legend()
    whole_ticks(each)
    whole_ticks(cumulative)
    yield Drawing("variance", "Variance that each kept mode explains, alone and with those before it.", figure)
    for name, own in variance.groupby("field", sort=False):
        values, sites = off_sites(model[f"eof_{name}"][:LEADING_MODES])
        if is_mappable(sites):
            titles = [f"EOF {mode} ({share:.1%})" for mode, share in zip(own["mode"], own.explained, strict=True)]
            panels = Panels(sites, titles[:LEADING_MODES], Scale.of(values, "RdBu_r", centred=True), "loading")
            yield Drawing(f"eofs-{name}", f"Leading EOFs of {name}.", panels.shade(values).figure)


def _elbow(folder: Path) -> Iterator[Drawing]:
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
        whole_ticks(ax, 6)
    yield Drawing("elbow", "The elbow curve. The ring marks the number of clusters used.", figure)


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
    pressures = [name for name in names if shown(np.zeros(1), composites[name].units)[1] == "hPa"]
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
    yield from _elbow(folder)


def events(folder: Path) -> Iterator[Drawing]:
    maps, monthly = read_netcdf(folder / "threshold.nc"), read_csv(folder / "monthly.csv")
    (threshold, sites), (mean, _) = off_sites(maps.threshold), off_sites(maps["mean"])
    if is_mappable(sites):
        values, units = shown(np.array([threshold, mean]), maps.threshold.units)
        panels = Panels(sites, ["threshold", "mean beyond it"], Scale.of(values), units).shade(values)
        yield Drawing(
            "threshold", f"Threshold ({maps.definition}), and the mean of the values beyond it.", panels.figure
        )
    figure, (ax,) = charts()
    months = in_season_order(monthly.month[monthly.rate.notna()]) - 1
    ax.bar(np.array(MONTHS)[months], 100 * monthly.share[months].fillna(0))
    ax.set(ylabel="share of events (%)")
    yield Drawing("months", "How the events spread over the months.", figure)
    yield from spells(folder)


def regions(folder: Path) -> Iterator[Drawing]:
    dataset = read_netcdf(folder / "regions.nc")
    (number, sites), names = off_sites(dataset.region), dataset.name.values.tolist()
    if is_mappable(sites):
        panels = Panels(sites, [""], Scale.categories(names), "region").shade(number[None])
        yield Drawing(
            "regions",
            "The regions." + " Sites without a colour belong to none." * int(np.isnan(number).any()),
            panels.figure,
        )
    yield from consensus(folder, len(names))
    if "mean" in dataset:
        figure, (ax,) = charts(height=1.9)
        values, units = shown(dataset["mean"].values, dataset["mean"].units)
        ax.scatter(names, values, 50, category_colours(len(names)))
        ax.set(xlabel="region", ylabel=labelled("mean extreme", units))
        yield Drawing("means", "Mean of the values beyond the threshold in each region.", figure)
    yield from _elbow(folder)


DRAWINGS: dict[str, Callable[[Path], Iterator[Drawing]]] = {
    draw.__name__: draw
    for draw in (features, patterns, events, regions, links, levels, comparisons, forecasts, leaderboard)
}
