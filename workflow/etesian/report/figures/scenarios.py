"""Figures of the change in many models' scenarios."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from etesian.methods.statistics.verdicts import Verdict
from etesian.report.look import PALETTE, lines_of_type
from etesian.report.style import (
    Drawing,
    category_colours,
    charts,
    label_patterns,
    labelled,
    legend_below,
    shortened,
    shown,
)
from etesian.storage.result_files import read_csv

PARTS = {
    "total": ("total", PALETTE[7]),
    "circulation": ("from circulation", PALETTE[0]),
    "within": ("within patterns", PALETTE[1]),
}
MOST_SCENARIOS = 8
_KEYS = ["experiment", "period"]


def _left_out(agreement: pd.DataFrame) -> str:
    """A caption's words."""
    count = agreement.groupby(_KEYS).ngroups
    return f" These are the first {MOST_SCENARIOS} of {count} scenarios; agreement.csv has all." * (
        count > MOST_SCENARIOS
    )


def _votes(
    ax: Axes, place: float, room: float, together: pd.Series, rows: pd.DataFrame, factor: float, colour: str, label: str
) -> None:
    """A bar for the models' mean, and a dot for each."""
    is_shown = together.verdict in (Verdict.MORE, Verdict.FEWER)
    ax.bar(place, factor * together.value, room, color=colour if is_shown else "white", edgecolor=colour, linewidth=0.9)
    ax.fill([], [], color=colour, label=label)
    ax.vlines(place + 0.3 * room, factor * together.low, factor * together.high, color="black", linewidth=0.9)
    if len(votes := rows.groupby("model").value.mean()) > 1:
        ax.scatter(
            place + room * np.linspace(-0.35, 0.1, len(votes)), factor * votes, 5, "black", linewidths=0, zorder=3
        )


def _change(agreement: pd.DataFrame, table: pd.DataFrame, legend: xr.Dataset) -> Drawing:
    factor, units = shown(np.ones(1), legend.attrs["units"], difference=True)
    panels = {
        "event_rate": ("change in event rate (points of %)", 100),
        "mean": (labelled(f"change in {legend.attrs['variable']}", units), factor[0]),
    }
    panels = {quantity: panel for quantity, panel in panels.items() if quantity in set(table.quantity)}
    groups = list(dict.fromkeys(agreement[_KEYS].itertuples(index=False, name=None)))[:MOST_SCENARIOS]
    is_stacked = len(groups) > 3
    figure, axes = charts(len(panels), 2.2 * len(panels) + 0.6 if is_stacked else 3, is_stacked)
    together, each = agreement.groupby([*_KEYS, "quantity", "part"]), table.groupby([*_KEYS, "quantity", "part"])
    for ax, (quantity, (label, scale)) in zip(axes, panels.items(), strict=True):
        for place, group in enumerate(groups):
            for number, (part, (name, colour)) in enumerate(PARTS.items()):
                key = (*group, quantity, part)
                _votes(
                    ax,
                    place + 0.28 * (number - 1),
                    0.25,
                    together.get_group(key).iloc[0],
                    each.get_group(key),
                    scale,
                    colour,
                    name,
                )
        ax.axhline(0, color="#555555", linewidth=0.7)
        ax.set_xticks(range(len(groups)), ["\n".join(shortened(word, 14) for word in group) for group in groups])
        ax.set(ylabel=label, xlim=(-0.6, len(groups) - 0.4))
        ax.use_sticky_edges = False
    legend_below(figure)
    caption = (
        "The change from the baseline and its two parts: the mean over the models, with its 95% interval."
        + " Each dot is a model." * (table.model.nunique() > 1)
        + " A hollow bar is not shown to differ from zero."
    )
    return Drawing("change", caption + _left_out(agreement), figure)


def _frequencies(agreement: pd.DataFrame, table: pd.DataFrame, names: list[str]) -> Drawing:
    groups = list(agreement[agreement.quantity == "frequency"].groupby(_KEYS, sort=False))[:MOST_SCENARIOS]
    (figure, (ax,)), room, each = charts(1, 2.8), 0.8 / len(groups), table.groupby([*_KEYS, "pattern"])
    for place, ((group, rows), colour) in enumerate(zip(groups, category_colours(len(groups)), strict=True)):
        for _, row in rows.iterrows():
            x = row.pattern + room * (place + 0.5) - 0.4
            _votes(
                ax,
                x,
                0.9 * room,
                row,
                each.get_group((*group, int(row.pattern))),
                100,
                colour,
                ", ".join(map(str, group)),
            )
    ax.axhline(0, color="#555555", linewidth=0.7)
    label_patterns(ax.xaxis, names)
    ax.set(xlabel="pattern", ylabel="change in frequency (points of %)")
    legend_below(figure)
    caption = (
        "The change in each pattern's frequency, with its 95% interval. Filled bars differ from zero, each "
        "tested alone."
    )
    return Drawing("frequencies", caption + _left_out(agreement), figure)


def _models(ranking: pd.DataFrame) -> Drawing:
    panels = {
        "frequency_error": ("time in other patterns (%)", 100, 0),
        "persistence": ("spell length, over the reference's", 1, 1),
        "correlation": ("pattern correlation", 1, 1),
    }
    panels = {key: panel for key, panel in panels.items() if ranking[key].notna().any()}
    figure, axes = charts(len(panels), lines_of_type(1.3 * len(ranking) + 7))
    places = np.arange(len(ranking))
    for ax, (key, (label, factor, ideal)) in zip(axes, panels.items(), strict=True):
        if key == "frequency_error":
            ax.barh(places, 100 * ranking.noise_high, 0.7, color="#dddddd")
        ax.axvline(ideal, color="#888888", linewidth=0.7)
        ax.plot(factor * ranking[key], places, "o", markersize=4)
        ax.set_yticks(
            places,
            [shortened(model, 18) for model in ranking.model] if ax is axes[0] else [""] * len(places),
        )
        ax.set(xlabel=label, ylim=(len(ranking) - 0.5, -0.5))
        ax.locator_params("x", nbins=4)
    caption = (
        "Each model's baseline against the reference, after its mean bias is removed. Chance alone stays within "
        "the grey bars 19 times in 20."
    )
    return Drawing("models", caption, figure)


def scenarios(folder: Path, legend: xr.Dataset) -> Iterator[Drawing]:
    if (folder / "agreement.csv").exists():
        agreement = read_csv(folder / "agreement.csv")
        if (folder / "scenarios.csv").exists():
            yield _change(agreement, read_csv(folder / "scenarios.csv"), legend)
        yield _frequencies(agreement, read_csv(folder / "frequencies.csv"), legend["name"].values.tolist())
    yield _models(read_csv(folder / "ranking.csv"))
