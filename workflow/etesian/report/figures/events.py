"""Figures of events: their thresholds and their months."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from etesian.data.labelled import off_sites
from etesian.data.times import in_season_order
from etesian.report.figures.episodes import episode_figures
from etesian.report.figures.spells import spells
from etesian.report.maps.frame import is_mappable
from etesian.report.maps.panels import Panels
from etesian.report.style import (
    Drawing,
    Scale,
    charts,
    labelled,
    month_labels,
    shown,
)
from etesian.storage.result_files import read_csv, read_netcdf


def _by_day(folder: Path, units: str) -> Iterator[Drawing]:
    if not (folder / "threshold_by_day.csv").exists():
        return
    table, (figure, (ax,)) = read_csv(folder / "threshold_by_day.csv"), charts()
    table["threshold"], units = shown(table.threshold.to_numpy(), units)
    months = in_season_order(table.month)
    place = pd.Series(range(len(months)), months)[table.month].to_numpy() + (table.day - 0.5) / table.groupby(
        "month"
    ).day.transform("max").clip(28)
    days = table.threshold.groupby(place).agg(["min", "mean", "max"])
    ax.fill_between(days.index, days["min"], days["max"], alpha=0.25, linewidth=0)
    ax.plot(days["mean"])
    ax.set_xticks(np.arange(len(months)) + 0.5, month_labels(months))
    ax.set(ylabel=labelled("threshold", units))
    band = " The band spans the hours of the day." * ("hour" in table)
    yield Drawing("threshold-by-day", f"The threshold through the year, as a mean over all sites.{band}", figure)


def events(folder: Path) -> Iterator[Drawing]:
    maps, monthly = read_netcdf(folder / "threshold.nc"), read_csv(folder / "monthly.csv")
    (threshold, sites), (mean, _) = off_sites(maps.threshold), off_sites(maps["mean"])
    if is_mappable(sites):
        values, units = shown(np.array([threshold, mean]), maps.threshold.units)
        panels = Panels(sites, ["threshold", "mean beyond it"], Scale.of(values), units).shade(values)
        caption = (
            f"Each site's {'mean ' * (folder / 'threshold_by_day.csv').exists()}threshold (a), and the mean of "
            f"its values beyond it (b). The events are {maps.definition}."
        )
        yield Drawing("threshold", caption, panels.figure)
        if "overall_mean" in maps and np.isfinite(usual := off_sites(maps.overall_mean).values[None]).any():
            usual, units = shown(usual, maps.overall_mean.units)
            panels = Panels(sites, [""], Scale.of(usual), labelled("mean", units)).shade(usual)
            yield Drawing("mean", "Each site's mean of all values, extreme or not.", panels.figure)
    has_seasons = (folder / "seasonal.csv").exists() and len(read_csv(folder / "seasonal.csv")) > 1
    figure, axes = charts(1 + has_seasons)
    months = in_season_order(monthly.month[monthly.rate.notna()])
    axes[0].bar(range(len(months)), 100 * monthly.share[months - 1].fillna(0), tick_label=month_labels(months))
    axes[0].set(ylabel="share of events (%)")
    if has_seasons:
        seasons = read_csv(folder / "seasonal.csv")
        axes[1].bar_label(axes[1].bar(seasons.season, 100 * seasons.share.fillna(0)), fmt="%.1f")
        axes[1].set(ylabel="share of events (%)", ymargin=0.12)
    yield Drawing("months", f"How the events spread over the months{' and the seasons' * has_seasons}.", figure)
    yield from _by_day(folder, maps.threshold.units)
    yield from episode_figures(folder, maps.attrs.get("sign", 1) > 0)
    yield from spells(folder)
