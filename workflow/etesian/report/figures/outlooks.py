"""Figures of an outlook's latest start."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from etesian.data.labelled import off_sites
from etesian.report.figures.verification import verification
from etesian.report.look import PALETTE, lines_of_type, width
from etesian.report.maps.frame import is_mappable
from etesian.report.maps.panels import Panels
from etesian.report.outlook_words import Latest
from etesian.report.style import Drawing, Scale, category_colours, charts, legend_below, shortened

MOST_STACKED, MOST_REGIONS, MAPS = 9, 6, 4


def _date_axis(ax: Axes, latest: Latest, times: list[str], places: np.ndarray) -> None:
    """`places` are in days from the start."""
    _, firsts = np.unique([time[:10] for time in times], return_index=True)
    shown = firsts[:: int(np.ceil(len(firsts) * lines_of_type(5.2) / width()))]
    labels = [latest.day(times[step]).partition(",")[0].replace(" ", "\n", 1) for step in shown]
    ax.set_xticks(places[shown], labels)
    half = latest.legend.attrs["step"] / 86400 / 2
    ax.set_xlim(places[0] - half, places[-1] + half)


def _legend(figure: Figure) -> None:
    """Beside a wide chart, which leaves it the height."""
    if width() < 5:
        legend_below(figure)
        return
    handles, labels = figure.axes[0].get_legend_handles_labels()
    names = [shortened(label, 22) for label in labels]
    figure.legend(
        handles[::-1], names[::-1], loc="outside right upper", handlelength=1.4, labelspacing=0.25, borderpad=0
    )


def _name_regions(panels: Panels, latest: Latest) -> None:
    """On the last map, each at its site that lies nearest its middle."""
    assert latest.events is not None
    region, places = off_sites(latest.node.maps("sites")["region"]).values, panels.frame.x + 1j * panels.frame.y
    box = {"boxstyle": "round,pad=0.15", "facecolor": "white", "alpha": 0.85, "linewidth": 0}
    last = panels.panels[-1]
    for number, name in enumerate(latest.events.region.unique()[:-1][: 2 * MOST_REGIONS]):
        if len(own := places[(region == number) & np.isfinite(places)]):
            middle = own[np.abs(own - own.mean()).argmin()]
            x, y = last.corner + last.to_inches.transform((middle.real, middle.imag))
            panels.sheet.text(x, y, shortened(name, 10), ha="center", va="center", bbox=box, zorder=8)


def shown_patterns(latest: Latest) -> list[int]:
    """The numbers of those that get a colour of their own."""
    assert latest.shares is not None
    means = latest.shares.mean()
    return sorted(means.index if len(means) <= MOST_STACKED else means[means > 0].nlargest(MOST_STACKED - 1).index)


def _stacked(ax: Axes, latest: Latest) -> None:
    table, shares, numbers = latest.table("patterns"), latest.shares, shown_patterns(latest)
    assert table is not None and shares is not None
    days, below = table.lead.unique() / 24, np.zeros(len(shares))
    parts = {latest.names[number - 1]: shares[number] for number in numbers}
    if (others := 1 - shares[numbers].sum(axis=1)).max() > 1e-6:
        parts["other patterns"] = others
    colours = [*category_colours(len(numbers)), PALETTE[-1]]
    for (name, share), colour in zip(parts.items(), colours, strict=False):
        ax.bar(days, 100 * share, 0.92 * latest.legend.attrs["step"] / 86400, bottom=below, color=colour, label=name)
        below = below + 100 * share.to_numpy()
    ax.set(ylim=(0, 100), ylabel="members (%)")
    _date_axis(ax, latest, shares.index.tolist(), days)


def patterns_chart(latest: Latest, height: float = 2.4) -> Iterator[Drawing]:
    if latest.shares is not None:
        figure, (ax,) = charts(1, height)
        _stacked(ax, latest)
        _legend(figure)
        yield Drawing(
            "patterns", f"The share of the members in each pattern, from the start of {latest.start}.", figure
        )


def chances_chart(latest: Latest, height: float = 2.4) -> Iterator[Drawing]:
    if (events := latest.events) is None:
        return
    figure, (ax,) = charts(1, height)
    overall, regions = events[events.region == "all"], events[events.region != "all"]
    riskiest = regions.groupby("region", sort=False).probability.max().nlargest(MOST_REGIONS).index
    for (name, rows), colour in zip(
        regions[regions.region.isin(riskiest)].groupby("region", sort=False), PALETTE, strict=False
    ):
        ax.plot(
            rows.lead / 24,
            100 * rows.probability,
            color=colour,
            linewidth=0.8,
            label=f"region {shortened(str(name), 18)}",
        )
    days = overall.lead.to_numpy() / 24
    ax.fill_between(days, 100 * overall.climatology, color="#dddddd", linewidth=0, label="usual")
    if latest.node.has("changes.csv") and len(before := latest.node.table("changes").query("region == 'all'")):
        ax.plot(before.lead / 24, 100 * before.before, "--", color="#555555", linewidth=1, label="start before")
    label = "all sites" if latest.has_sites else "this start"
    ax.plot(
        days,
        100 * overall.probability,
        "o-",
        color="black",
        linewidth=1.6,
        markersize=3 * (len(days) < 50),
        label=label,
    )
    ax.set(ylim=(0, None), ylabel="chance (%)")
    _date_axis(ax, latest, overall.time.tolist(), days)
    _legend(figure)
    where = " at a typical site" * latest.has_sites
    yield Drawing(
        "chances", f"The chance of an event{where}, from the start of {latest.start}, against the usual one.", figure
    )


def chance_maps(latest: Latest, tallest: float = 2.4) -> Iterator[Drawing]:
    """The days are cut into spans that lengthen with the lead."""
    if latest.events is None:
        return
    rows = latest.events[latest.events.region == "all"].dropna(subset="probability")
    values, sites = off_sites(latest.node.maps("sites")["probability"].isel(start=-1).sel(lead=rows.lead.to_numpy()))
    if not is_mappable(sites):
        return
    day = pd.factorize(rows.time.str[:10])[0]
    edges = np.unique(np.ceil((day[-1] + 1) * np.linspace(0, 1, MAPS + 1) ** 1.6))
    spans = [np.flatnonzero((day >= first) & (day < last)) for first, last in pairwise(edges)]
    maps = 100 * np.array([np.fmax.reduce(values[steps]) for steps in spans])
    ends = ([latest.day(rows.time.iloc[step]).partition(",")[0] for step in steps[[0, -1]]] for steps in spans)
    titles = [" – ".join(dict.fromkeys(" ".join(end.split()[-2:]) for end in pair)) for pair in ends]
    top = max(5, float(np.nanmax(maps)))
    levels = next(own for own in (np.arange(11) * size for size in (0.5, 1, 2, 4, 5, 8, 10)) if own[-1] >= top)
    panels = Panels(
        sites,
        titles,
        Scale.stepped(levels.tolist(), "rate", "neither"),
        "chance (%)",
        len(titles) if width() > 5 else 2,
        tallest,
    )
    _name_regions(panels, latest)
    yield Drawing(
        "maps", "The chance of an event at each site, on its riskiest step within each span.", panels.shade(maps).figure
    )


def outlooks(folder: Path) -> Iterator[Drawing]:
    latest = Latest(folder)
    for draw in (chances_chart, patterns_chart, chance_maps):
        yield from draw(latest)
    if latest.node.has("scores.csv"):
        yield from verification(latest.node)
