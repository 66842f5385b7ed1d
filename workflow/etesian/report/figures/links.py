"""Figures of links."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from etesian.data.labelled import off_sites
from etesian.data.times import in_season_order, season_years
from etesian.methods.statistics.verdicts import CODES, LEVEL, Verdict
from etesian.report.figures.composites import shares_in
from etesian.report.figures.episodes import impacts, onset_maps
from etesian.report.figures.spells import spell_patterns
from etesian.report.look import PALETTE, width
from etesian.report.maps.frame import is_mappable
from etesian.report.maps.panels import Panels, pattern_panels
from etesian.report.style import (
    Drawing,
    Scale,
    category_colours,
    charts,
    label_patterns,
    legend_below,
    month_labels,
    whole_ticks,
)
from etesian.storage.result_files import read_csv, read_netcdf

LIFTS = [0.1, 0.2, 0.33, 0.5, 0.8, 1.25, 2, 3, 5, 10]
SURE = (Verdict.MORE, Verdict.FEWER)
FILLED = f"Filled points are significant (q < {LEVEL}); crosses have too few episodes to judge."
RAREST_BIN = 0.005
"""A reliability diagram leaves out chances that are given on a smaller share of a season's steps."""
MOST_COLOURS = 6
MOST_SERIES = 8
"""Regions or patterns that one chart can tell apart."""


def _intervals(ax: Axes, x: np.ndarray, table: pd.DataFrame, colour: Any, label: str) -> None:
    ax.vlines(x, table.lift_low, table.lift_high, color=colour, linewidth=0.9)
    is_judged = (table.verdict != Verdict.TOO_FEW).to_numpy()
    faces = [colour if verdict in SURE else "white" for verdict in table.verdict[is_judged]]
    ax.scatter(
        x[is_judged],
        table.lift_adjusted[is_judged],
        14,
        facecolors=faces,
        edgecolors=colour,
        zorder=3,
        linewidths=0.9,
        clip_on=False,
    )
    ax.plot(
        x[~is_judged],
        table.lift_adjusted[~is_judged],
        "x",
        color=colour,
        markersize=3.5,
        clip_on=False,
        in_layout=False,
    )
    ax.plot([], [], "o", color=colour, markersize=3.5, label=label)


def _lift_axes() -> tuple[Figure, Axes]:
    figure, (ax,) = charts(height=2.8)
    ax.axhline(1, color="#888888", linewidth=0.7)
    ax.set(ylabel="times the usual events")
    return figure, ax


def _calendar(steps: pd.DataFrame, names: list[str], event_shares: pd.Series) -> Drawing:
    """Of several steps in a day, the most frequent pattern is shown: one hour would miss those of the night."""
    days = steps.groupby(dates := steps.time.str[:10]).agg(event=("event_share", "mean"))
    pattern = pd.crosstab(dates, steps.pattern).idxmax(axis=1).to_numpy()
    year, month, day = np.array([date.split("-") for date in days.index], int).T
    months = in_season_order(month)
    # A full record is drawn from January, which is where a southern year begins.
    year = season_years(year, month, southern=True)
    row, column = year - year.min(), 31 * (month[:, None] == months).argmax(axis=1) + day - 1
    grid = np.full((row.max() + 1, 31 * len(months)), np.nan)
    # More colours could not be told apart, so only the patterns with the most events get one.
    coloured = sorted(event_shares.fillna(0).nlargest(len(names) if len(names) <= len(PALETTE) else MOST_COLOURS).index)
    grid[row, column] = pd.Series(np.arange(len(coloured)) + 1, coloured).reindex(pattern, fill_value=len(coloured) + 1)
    # Dates that a month lacks would look like gaps.
    shortest = np.where(
        months == 2, 28, np.where(np.isin(months, (4, 6, 9, 11)) | ((month == 2) & (day == 30)).any(), 30, 31)
    )
    for place, length in enumerate(shortest):
        for absent in range(31 * place + length, 31 * place + 31):
            grid[:, absent] = np.where(np.isnan(grid[:, absent]), grid[:, absent - 1], grid[:, absent])
    labels = [names[number - 1] for number in coloured] + ["others"] * (len(coloured) < len(names))
    colours = [*PALETTE[: len(coloured)], "#e8e8e8"][: len(labels)]
    figure, (ax,) = charts(height=min(8, max(2.4, 0.17 * len(grid) + 1)))
    extent = (-0.5, grid.shape[1] - 0.5, year.max() + 0.5, year.min() - 0.5)
    ax.imshow(
        grid,
        ListedColormap(colours),
        vmin=0.5,
        vmax=len(labels) + 0.5,
        aspect="auto",
        interpolation="nearest",
        extent=extent,
    )
    for label, colour in zip(labels, colours, strict=True):
        ax.plot([], [], "s", color=colour, label=f" {label}")
    legend_below(figure, "pattern")
    share = days.event.fillna(0).to_numpy()
    ax.vlines(
        column[share > 0],
        year[share > 0] + 0.45,
        (year + 0.45 - 0.9 * share)[share > 0],
        "black",
        linewidth=min(0.9, 40 * width() / grid.shape[1]),
    )
    ax.set(
        xticks=31 * np.arange(len(months)) + 15,
        xticklabels=month_labels(months),
        xlim=extent[:2],
        ylim=extent[2:],
    )
    ax.locator_params("y", integer=True, min_n_ticks=1)
    caption = f"Each day's {'most frequent ' * (len(days) < len(steps))}pattern."
    caption += " Black bars give the share of sites and steps with an event; a row's height is all of them."
    if len(coloured) < len(names):
        caption += f" The {len(coloured)} patterns with the most events have colours."
    if months[0] > months[-1]:
        caption += " Seasons carry the year in which they end."
    return Drawing("calendar", caption, figure)


def _reliability(path: Path) -> Iterator[Drawing]:
    if not path.exists() or (table := read_csv(path)).empty:
        return
    # A season without events would be an empty panel.
    has_events = table.groupby("season").occurred.transform("max") > 0
    table = table[has_events] if has_events.any() else table
    table, seasons = table[table.share >= RAREST_BIN], table.season.unique()
    (figure, axes), top = charts(len(seasons), 2.2), 105 * max(table[["forecast", "occurred"]].max().max(), 0.01)
    for ax, season in zip(axes, seasons, strict=True):
        rows = 100 * table[table.season == season][["forecast", "occurred", "low", "high", "share"]]
        ax.axline((0, 0), slope=1, color="#888888", linewidth=0.7)
        ax.vlines(rows.forecast, rows.low, rows.high, linewidth=0.9)
        ax.scatter(rows.forecast, rows.occurred, 5 + 0.4 * rows.share, zorder=3, clip_on=False)
        ax.set(title=season, xlabel="chance given (%)", xlim=(0, top), ylim=(0, top), aspect="equal")
    axes[0].set(ylabel="occurred (%)")
    caption = (
        "Chances given for held-out years against what occurred, with 95% intervals, cut at the frame. "
        "Larger points hold more steps."
    )
    yield Drawing("reliability", caption, figure)


def _side_by_side(table: pd.DataFrame, key: str, colours: list, names: list[str]) -> Figure:
    """Each pattern's lift for each value of a column."""
    (figure, ax), groups = _lift_axes(), table[key].unique()
    for place, (group, colour) in enumerate(zip(groups, colours, strict=True)):
        rows = table[table[key] == group]
        _intervals(ax, rows.pattern.to_numpy() + 0.7 * ((place + 0.5) / len(groups) - 0.5), rows, colour, f" {group}")
    label_patterns(ax.xaxis, names)
    # A rare pattern's interval would squeeze all points onto the axis.
    ax.set(xlabel="pattern", ylim=(0, np.fmin(ax.get_ylim()[1], 2 * np.fmax(table.lift_adjusted.max(), 1))))
    if len(groups) > 1 or key == "stratum":
        legend_below(figure, key if key == "region" else None)
    return figure


def _strata(path: Path, names: list[str]) -> Iterator[Drawing]:
    if path.exists():
        table = read_csv(path).query("region == 'all'")
        figure = _side_by_side(table, "stratum", category_colours(table.stratum.nunique()), names)
        yield Drawing(
            "strata", f"Each pattern's lift in parts of the record, against what is usual there. {FILLED}", figure
        )


def links(folder: Path) -> Iterator[Drawing]:
    maps, table = read_netcdf(folder / "maps.nc"), read_csv(folder / "table.csv")
    (titles, columns), names = pattern_panels(maps), maps["name"].values.tolist()
    regions = table.region.unique().tolist()
    regions = regions if len(regions) <= MOST_SERIES and len(table) <= 20 * width() else ["all"]
    figure = _side_by_side(
        table[table.region.isin(regions)], "region", [*category_colours(len(regions) - 1), "black"], names
    )
    yield Drawing(
        "lifts", f"Events in each pattern over those expected without it, with 95% intervals. {FILLED}", figure
    )

    yield from _strata(folder / "strata.csv", names)
    yield from impacts(folder, names)
    yield from onset_maps(folder)
    yield from _reliability(folder / "reliability.csv")
    yield _calendar(read_csv(folder / "steps.csv"), names, table[table.region == "all"].set_index("pattern").share)
    yield from spell_patterns(folder, names)
    rate, sites = off_sites(maps["rate"])
    if is_mappable(sites):
        panels = Panels(sites, titles, Scale.of(100 * rate, "rate"), "steps with an event (%)", columns)
        yield Drawing(
            "rates",
            "How often each pattern brings an event at each site." + shares_in(panels),
            panels.shade(100 * rate, smooth=False).figure,
        )
        panels = Panels(sites, titles, Scale.stepped(LIFTS, "lift", "both"), "events over those expected", columns)
        panels.shade(off_sites(maps["lift_adjusted"]).values, smooth=False).mark(
            np.isin(off_sites(maps["verdict"]).values, [CODES[word] for word in SURE])
        )
        caption = f"Each pattern's lift at each site. Dots are significant, with q < {LEVEL} over all panels."
        caption += " A site with too few episodes has no dot, however large its lift." + shares_in(panels)
        yield Drawing("lift-maps", caption, panels.figure)

    if (folder / "lags.csv").exists():
        lags, (figure, ax) = read_csv(folder / "lags.csv").query("region == 'all'"), _lift_axes()
        strongest = sorted(lags.groupby("pattern").lift_low.max().nlargest(4).index)
        for place, (pattern, colour) in enumerate(zip(strongest, category_colours(4), strict=False)):
            rows = lags[lags.pattern == pattern]
            ax.plot(rows.lag + 0.05 * (place - 1.5), rows.lift_adjusted, color=colour, linewidth=0.8)
            _intervals(ax, rows.lag.to_numpy() + 0.05 * (place - 1.5), rows, colour, f" {names[pattern - 1]}")
        ax.set(xlabel="steps by which the events follow the pattern", ylim=(0, None))
        legend_below(figure, "pattern")
        whole_ticks(ax)
        yield Drawing("lags", f"The strongest patterns' lift before and after they occur. {FILLED}", figure)
