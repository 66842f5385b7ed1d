"""Figures of spells."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from etesian.data.times import in_season_order
from etesian.report.look import PALETTE, lines_of_type
from etesian.report.style import (
    Drawing,
    charts,
    label_patterns,
    labelled,
    legend_below,
    month_labels,
    plain_logarithms,
    shown,
    shown_units,
    whole_ticks,
)
from etesian.storage.result_files import read_csv

TOP = 5


def spells(folder: Path) -> Iterator[Drawing]:
    if not (folder / "spells.csv").exists() or (periods := read_csv(folder / "spell_periods.csv")).empty:
        return
    years, months = (read_csv(folder / f"spells_by_{key}.csv") for key in ("year", "month"))
    figure, (yearly, monthly, rarity) = charts(3)
    observed = years.get("observed_days", pd.Series(1, years.index))
    years, observed = years[observed >= observed.max() / 20], observed[observed >= observed.max() / 20]
    yearly.bar(years.year, years.spells, color=np.where(observed >= 0.9 * observed.max(), PALETTE[0], PALETTE[-1]))
    whole_ticks(yearly, 4)
    order = in_season_order(months.month)
    monthly.bar(range(len(order)), months.set_index("month").spells[order], tick_label=month_labels(order))
    rarity.fill_between(periods.at_least_hours, periods.low, periods.high, alpha=0.25, linewidth=0)
    rarity.plot(periods.at_least_hours, periods.years, ".-", markersize=3)
    yearly.set(ylabel="spells")
    for ax in (yearly, monthly):
        ax.locator_params("y", integer=True)
    rarity.set(yscale="log", xlabel="at least this long (h)", ylabel="return period (years)")
    plain_logarithms(rarity.yaxis)
    yield Drawing(
        "spells",
        "Spells by the year (a; grey if partly observed) and month (b) of their start, and how rare long "
        "ones are (c; with a 95% band).",
        figure,
    )


def _quantity(label_of: dict[str, str]) -> str:
    return next(iter(label_of.values())).strip() if len(label_of) == 1 else "value"


def spell_patterns(folder: Path, names: list[str]) -> Iterator[Drawing]:
    if not (folder / "by_length.csv").exists():
        return
    shares, values = read_csv(folder / "by_length.csv"), read_csv(folder / "values.csv")
    figure, (held, spread) = charts(2, 2.8)
    ranked = shares[shares.at_least_hours == 0].sort_values("share", ascending=False, kind="stable").pattern
    # Format 1 allows a table without units, as release 0.1.0 stored it.
    units = values.set_index("series").get("units", pd.Series()).dropna().to_dict()
    label_of = {name: labelled(f" {name}", shown_units(units.get(name, ""))) for name in values.series}
    totals = shares.groupby("at_least_hours").steps.sum().drop_duplicates()
    for hours, rows in shares[shares.at_least_hours.isin(totals.index)].groupby("at_least_hours"):
        label = f"at least {hours:g} h" if hours else "all spells"
        held.plot(
            range(1, len(rows) + 1),
            100 * rows.set_index("pattern").share[ranked].cumsum(),
            ".-",
            label=label,
            markersize=3,
        )
    label_patterns(held.xaxis, [names[number - 1] for number in ranked], most=25)
    held.set(xlabel="pattern, by falling share", ylabel="share of event steps (%)", ylim=(0, 102))
    for place, ((name, rows), colour) in enumerate(
        zip(values.groupby("series"), PALETTE[5:2:-1] + PALETTE[6:], strict=False)
    ):
        x = rows.pattern + 0.6 * ((place + 0.5) / values.series.nunique() - 0.5)
        low, lower, upper, high = shown(rows[["p5", "p25", "p75", "p95"]].to_numpy().T, units.get(name, ""))[0]
        width = min(2.2, 130 / len(values))
        spread.vlines(x, low, high, color=colour, linewidth=width / 4)
        # With a cap, a spread of zero still shows.
        spread.vlines(x, lower, upper, color=colour, linewidth=width, label=label_of[name])
        spread.plot(x, lower, "_", color=colour, markersize=width, markeredgewidth=0.6)
    label_patterns(spread.xaxis, names, most=25)
    spread.set(xlabel="pattern", ylabel=_quantity(label_of))
    legend_below(figure)
    caption = (
        "The cumulative share of event steps in the patterns, by length of spell (a), and the middle 50% and 90% "
        "of the values in each (b)."
    )
    yield Drawing("spell-patterns", caption, figure)
    yield _timeline(read_csv(folder / "timeline.csv"), ranked.tolist(), names, label_of, units)


def _timeline(
    timeline: pd.DataFrame, ranked: list[int], names: list[str], label_of: dict[str, str], units: dict[str, str]
) -> Drawing:
    """Each pattern of the month has a strip, in the order of its events in the whole record."""
    rows = [(names[number - 1], [number]) for number in ranked if number in set(timeline.pattern)]
    rows = [(f"top {TOP}", ranked[:TOP])] * (len(names) > 2 * TOP) + rows
    heights = [1.6, 0.3 + lines_of_type(1.2) * len(rows)]
    figure, (lines, strips) = charts(2, sum(heights) + 1.1, stacked=True, ratios=heights)
    day = timeline.time.str[8:10].astype(int) + timeline.time.str[11:13].replace("", "0").astype(int) / 24
    width = np.diff(np.unique(day)).min(initial=1)
    for name, label in label_of.items():
        lines.plot(
            day + width / 2, shown(timeline[f"value_{name}"], units.get(name, ""))[0], linewidth=0.8, label=label
        )
    lines.set(ylabel=_quantity(label_of))
    runs = [(start, width) for start in day[timeline.event]]
    lines.broken_barh(
        runs, (0, 1), transform=lines.get_xaxis_transform(), color="#d9d9d9", linewidth=0, zorder=0, antialiased=False
    )
    legend_below(figure)
    for row, (_, patterns) in enumerate(rows):
        runs = [(start, width) for start in day[timeline.pattern.isin(patterns)]]
        strips.broken_barh(runs, (row - 0.4, 0.8), color="#555555", linewidth=0, antialiased=False)
    strips.set(yticks=range(len(rows)), yticklabels=[name[:12] for name, _ in rows], ylim=(len(rows) - 0.5, -0.5))
    strips.set(xlabel=f"day of {timeline.time[0][:7]}", ylabel="pattern", xlim=(day.min(), day.max() + width))
    caption = (
        "One month: the values, with the events in grey (a), and its patterns, those with the most events first (b)."
    )
    return Drawing("timeline", caption, figure)
