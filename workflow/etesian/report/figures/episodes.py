"""Figures of episodes: the worst ones, what each pattern brings of them, and the weather around their start."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from etesian.data.labelled import off_sites
from etesian.methods.statistics.verdicts import LEVEL
from etesian.report.look import PALETTE
from etesian.report.maps.frame import is_mappable, is_mesh
from etesian.report.maps.panels import Panels
from etesian.report.style import Drawing, Scale, charts, label_patterns, labelled, shown
from etesian.report.wording import lag_text
from etesian.storage.result_files import read_csv, read_netcdf

MOST_DRAWN, MOST_DATED = 300, 3


def _in_years(dates: pd.Series) -> pd.Series:
    year, month, day = (dates.str[start : start + size].astype(int) for start, size in ((0, 4), (5, 2), (8, 2)))
    return year + (month - 1 + (day - 1) / 31) / 12


def _through_the_years(episodes: pd.DataFrame, yearly: pd.DataFrame, units: str) -> Drawing:
    figure, (rates, sizes) = charts(2, 3.6, stacked=True)
    most = yearly.observed_days.max()
    yearly = yearly[yearly.observed_days >= most / 20]
    colours = np.where(yearly.observed_days >= 0.7 * most, PALETTE[0], PALETTE[-1])
    rates.bar(yearly.year + 0.5, 100 * yearly.rate, color=colours)
    rates.set(ylabel="event rate (%)")
    worst = episodes.head(MOST_DRAWN)
    when = _in_years(worst.worst_time)
    sizes.vlines(when, 0, worst.severity, color=PALETTE[0], linewidth=0.8)
    sizes.plot(when[:MOST_DATED], worst.severity[:MOST_DATED], "k.", markersize=3)
    sizes.set(ylabel=labelled("severity", units), xlabel="year", ylim=(0, None))
    sizes.locator_params("x", integer=True, min_n_ticks=1)
    dates = ", ".join(worst.worst_time[:MOST_DATED].str[:10])
    caption = (
        "The share of steps with an event in each year (a; grey if partly observed), and the severity of the worst "
        f"episodes (b). Dots mark those that were at their worst on {dates}."
    )
    return Drawing("episodes", caption, figure)


def episode_figures(folder: Path, is_upper: bool) -> Iterator[Drawing]:
    if not (folder / "episodes.csv").exists() or (episodes := read_csv(folder / "episodes.csv")).empty:
        return
    footprints = read_netcdf(folder / "footprints.nc")
    yield _through_the_years(episodes, read_csv(folder / "yearly.csv"), footprints["severity"].units)
    values, sites = off_sites(footprints["footprint"])
    if is_mappable(sites):
        values, units = shown(values, footprints["footprint"].units)
        titles = [f"{number}: {time[:10]}" for number, time in enumerate(footprints["worst_time"].values, 1)]
        scale = Scale.of(values, "YlOrRd" if is_upper else "GnBu_r")
        caption = (
            "The worst episodes, by their rank and their worst day: each site's most extreme value within it. "
            "Sites without colour had no event."
        )
        panels = Panels(sites, titles, scale, labelled("peak", units)).shade(values, smooth=False)
        yield Drawing("footprints", caption, panels.figure)


def impacts(folder: Path, names: list[str]) -> Iterator[Drawing]:
    if not (folder / "impacts.csv").exists():
        return
    if not (table := read_csv(folder / "impacts.csv").query("region == 'all'")).total.any():
        return
    figure, (ax,) = charts(height=2.4)
    ax.bar(table.pattern, table.severity, color=np.where(table.low.notna(), PALETTE[0], PALETTE[-1]))
    ax.vlines(table.pattern, table.low, table.high, color="black", linewidth=0.8)
    ax.axhline(table.total.sum() / table.steps.sum(), color="#888888", linewidth=0.7)
    label_patterns(ax.xaxis, names)
    ax.set(xlabel="pattern", ylabel=labelled("severity per step", table.units.fillna("").iloc[0]))
    caption = (
        "The mean severity of a time step in each pattern, with 95% intervals. The line is that of all steps. "
        "Grey bars have too few episodes for an interval."
    )
    yield Drawing("impacts", caption, figure)


def onset_maps(folder: Path) -> Iterator[Drawing]:
    if not (folder / "onset.nc").exists():
        return
    maps = read_netcdf(folder / "onset.nc")
    for name in maps.attrs["fields"].split():
        anomaly, sites = off_sites(maps[f"{name}_anomaly"])
        if not is_mappable(sites) or np.isnan(anomaly).all():
            continue
        anomaly, units = shown(anomaly, maps[name].units, difference=True)
        scale, titles = Scale.of(anomaly, "anomaly", centred=True), list(map(lag_text, maps["lag"].values))
        panels = Panels(sites, titles, scale, labelled(f"{name} anomaly", units)).shade(anomaly)
        panels.contour(shown(off_sites(maps[name]).values, maps[name].units)[0], sites)
        panels.doubt(np.isfinite(anomaly) & ~(off_sites(maps[f"{name}_anomaly_q"]).values < LEVEL))
        lines = f" Contours show its mean, every {f'{panels.interval:.3g} {units}'.strip()}." if panels.interval else ""
        caption = (
            f"The departure of {name} from its seasonal cycle around the start of {maps[name].episodes} of the worst "
            f"episodes.{lines} {'Hatched' if is_mesh(sites) else 'Crossed'} parts are not significant at q < {LEVEL}."
        )
        yield Drawing(f"onset-{name}", caption, panels.figure)
