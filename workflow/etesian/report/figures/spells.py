"""Figures of spells."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from etesian.data.times import in_season_order
from etesian.report.style import (
    PALETTE,
    Drawing,
    charts,
    label_patterns,
    labelled,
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
    yearly.bar(years.year, years.spells)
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
        "spells", "Spells by the year and month of their start, and how rare long ones are (95% band).", figure
    )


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
        held.plot(range(1, len(rows) + 1), 100 * rows.set_index("pattern").share[ranked].cumsum(), ".-", label=label)
    label_patterns(held.xaxis, [names[number - 1] for number in ranked], most=25)
    held.set(xlabel="pattern, by falling share", ylabel="cumulative share of event steps (%)", ylim=(0, 102))
    held.legend()
    for place, ((name, rows), colour) in enumerate(zip(values.groupby("series"), PALETTE, strict=False)):
        x = rows.pattern + 0.6 * ((place + 0.5) / values.series.nunique() - 0.5)
        low, lower, upper, high = shown(rows[["p5", "p25", "p75", "p95"]].to_numpy().T, units.get(name, ""))[0]
        width = min(2.2, 130 / len(values))
        spread.vlines(x, low, high, color=colour, linewidth=width / 4)
        spread.vlines(x, lower, upper, color=colour, linewidth=width, label=label_of[name])
    label_patterns(spread.xaxis, names, most=25)
    spread.set(xlabel="pattern", ylabel="value")
    spread.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4)
    caption = (
        "The patterns that hold the event steps, by length of spell; and the middle 50% and 90% of the values in each."
    )
    yield Drawing("spell-patterns", caption, figure)

    timeline, top = read_csv(folder / "timeline.csv"), ranked[:TOP].tolist()
    figure, (lines, strips) = charts(2, 3.4, stacked=True)
    day = timeline.time.str[8:10].astype(int) + timeline.time.str[11:13].replace("", "0").astype(int) / 24
    width = np.diff(np.unique(day)).min(initial=1)
    for name, label in label_of.items():
        lines.plot(
            day + width / 2, shown(timeline[f"value_{name}"], units.get(name, ""))[0], linewidth=0.8, label=label
        )
    lines.set(ylabel="value")
    runs = [(start, width) for start in day[timeline.event]]
    lines.broken_barh(
        runs, (0, 1), transform=lines.get_xaxis_transform(), color="#d9d9d9", linewidth=0, zorder=0, antialiased=False
    )
    lines.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4)
    for row, pattern in enumerate(top):
        runs = [(start, width) for start in day[timeline.pattern == pattern]]
        strips.broken_barh(runs, (row - 0.4, 0.8), color="#555555", linewidth=0, antialiased=False)
    strips.set(yticks=range(len(top)), yticklabels=[names[number - 1] for number in top], ylim=(len(top) - 0.5, -0.5))
    strips.set(xlabel=f"day of {timeline.time[0][:7]}", ylabel="pattern")
    yield Drawing(
        "timeline", "One month: the events (grey), and below them the patterns that hold the most events.", figure
    )
