"""Figures of return levels."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from etesian.data.labelled import off_sites
from etesian.methods.statistics.verdicts import CODES, Verdict
from etesian.report.look import PALETTE
from etesian.report.maps.background import degrees
from etesian.report.maps.frame import is_mappable
from etesian.report.maps.panels import Panels
from etesian.report.style import Drawing, Scale, charts, labelled, plain_logarithms, shown
from etesian.storage.result_files import read_csv, read_netcdf


def _places(folder: Path) -> dict[str, str]:
    """Of the grid points that are drawn."""
    table = read_csv(folder / "levels.csv").round(1)
    drawn = table[table.site.isin(read_csv(folder / "curves.csv").site)]
    return {row.site: f"{degrees(row.lat, 'N', 'S')} {degrees(row.lon, 'E', 'W')}" for row in drawn.itertuples()}


def _fits(folder: Path, units: str, what: str, names: dict[str, str]) -> Iterator[Drawing]:
    curves, peaks = read_csv(folder / "curves.csv"), read_csv(folder / "peaks.csv")
    for table, keys in ((curves, ["level", "low", "high"]), (peaks, ["value", "fitted"])):
        table[keys], shown_units = shown(table[keys].to_numpy(), units)
    sites = curves.site.unique()
    titles = {site: names.get(site, site) if len(sites) > 1 else "" for site in sites}
    (by_period, period_axes), (by_quantile, quantile_axes) = charts(len(sites)), charts(len(sites))
    for site, period_ax, quantile_ax in zip(sites, period_axes, quantile_axes, strict=True):
        curve, points = curves[curves.site == site], peaks[peaks.site == site]
        period_ax.fill_between(curve.years, curve.low, curve.high, color=PALETTE[0], alpha=0.2, linewidth=0)
        period_ax.plot(curve.years, curve.level)
        period_ax.plot(points.years, points.value, "k.", markersize=3)
        period_ax.set(xscale="log", xlabel="return period (years)", title=titles[site])
        plain_logarithms(period_ax.xaxis)
        if len(sites) > 2:
            period_ax.xaxis.set_ticks(
                [tick for tick in 10.0 ** np.arange(-2, 5) if curve.years.min() <= tick <= curve.years.max()]
            )
        quantile_ax.axline((points.value.iloc[0],) * 2, slope=1, linewidth=0.8)
        quantile_ax.plot(points.fitted, points.value, "k.", markersize=3)
        quantile_ax.set(xlabel=labelled("fitted", shown_units), title=titles[site])
    period_axes[0].set(ylabel=labelled(what, shown_units))
    quantile_axes[0].set(ylabel=labelled("observed", shown_units))
    which = " Of many sites: a high, a middle and a low one, and the worst fit." * (len(sites) > 2)
    yield Drawing("curves", f"Return levels with their 95% interval, and the observed peaks.{which}", by_period)
    yield Drawing("quantiles", "Observed peaks against fitted ones. A good fit follows the line.", by_quantile)


def levels(folder: Path) -> Iterator[Drawing]:
    dataset = read_netcdf(folder / "levels.nc")
    sites, what = off_sites(dataset["level"]).sites, dataset.attrs.get("of", "peak").replace("peak", "level")
    if is_mappable(sites):
        (level, units), (low, _), (high, _) = (
            shown(off_sites(dataset[key]).values, dataset[key].units) for key in ("level", "low", "high")
        )
        titles = [f"once in {years:g} years" for years in dataset["years"].values]
        panels = Panels(sites, titles, Scale.of(level), labelled(what, units)).shade(level)
        if "verdict" in dataset:
            panels.mark(np.isfinite(level) & (off_sites(dataset["verdict"]).values != CODES[Verdict.SOUND]))
        caption = "Return levels. Dots mark a poor fit, a physical bound, or a period far beyond the record."
        yield Drawing("levels", caption, panels.figure)
        panels = Panels(sites, titles, Scale.of(high - low, "Purples"), labelled("width", units))
        panels.shade(high - low, smooth=False)
        yield Drawing("widths", "Width of the return levels' 95% intervals.", panels.figure)
    if (folder / "curves.csv").exists():
        yield from _fits(folder, dataset["level"].units, what, _places(folder) if sites.names is None else {})
