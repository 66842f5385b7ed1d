"""Figures of the study's ranking."""

import textwrap
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter

from etesian.report.style import Drawing, Scale, category_colours, charts, labelled, legend_below, plain_number, shown
from etesian.storage.result_files import read_csv


def _curves(ax: Axes, curves: pd.DataFrame, links: pd.Series) -> None:
    ax.plot([0, 100], [0, 100], ":", color="#888888", linewidth=0.7)
    for link, colour in zip(links, category_colours(len(links)), strict=True):
        if len(curve := curves[curves.link == link]):
            ax.plot(
                [0, *100 * curve.step_share], [0, *100 * curve.event_share], color=colour, linewidth=1, label=f" {link}"
            )
    ax.set(xlabel="share of all steps (%)", ylabel="share of the events (%)")


def _years(period: object) -> str:
    return "–".join(date[:4] for date in str(period).split(" to "))


def _skill(events: str, rivals: pd.DataFrame, curves: pd.DataFrame) -> Iterator[Drawing]:
    names = [textwrap.fill(link, 18, max_lines=2, placeholder="…") for link in rivals.link]
    figure, (scores, separation) = charts(2, max(2.8, (0.3 if "\n" in "".join(names) else 0.2) * len(rivals)))
    colours, rows = category_colours(len(rivals)), -np.arange(len(rivals))
    scores.axvline(0, color="#888888", linewidth=0.7)
    scores.hlines(rows, rivals.skill_low, rivals.skill_high, colours)
    scores.scatter(rivals.brier_skill, rows, 20, colours, zorder=3)
    scores.set(yticks=rows, yticklabels=names, xlabel="held-out Brier skill", ylim=(rows[-1] - 0.6, 0.6))
    scores.locator_params("x", nbins=4)
    period = curves.get("period", pd.Series("", curves.index))
    is_first = period == period.groupby(curves.link).transform("first")
    _curves(separation, curves[is_first], rivals.link)
    caption = (
        f"Skill for ‘{events}’ on held-out years, with 95% intervals (a). In the same colours, the events that the "
        "patterns hold, taken by falling rate (b). These curves are not held out, and flatter many classes."
    )
    if len(firsts := period[is_first].dropna().unique()) == 1 and not is_first.all():
        separation.set_title(_years(firsts[0]))
    caption += " They are those of each link's first period." * (not is_first.all())
    yield Drawing(f"skill-{events}", caption, figure)
    if not is_first.all():
        figure, axes = charts(period.nunique(), 2.6)
        for ax, (span, its_curves) in zip(axes, curves.groupby(period, sort=False), strict=True):
            _curves(ax, its_curves, rivals.link)
            ax.set_title(_years(span))
        legend_below(figure)
        yield Drawing(
            f"periods-{events}",
            f"The events ‘{events}’ that the patterns hold in each period, by falling rate.",
            figure,
        )


def _shares_scale(shares: np.ndarray) -> Scale:
    """In growing steps where sizes differ widely, or all classes of a fine classification would have one colour."""
    steps, positive = np.outer([0.01, 0.1, 1, 10], [1, 2, 3, 5]).ravel(), shares[shares > 0]
    levels = steps[(steps > np.percentile(positive, 2)) & (steps < positive.max())]
    return Scale.stepped(levels.tolist(), "value", "both") if len(levels) > 4 else Scale.of(shares)


def _planes(events: str, classes: pd.DataFrame) -> Iterator[Drawing]:
    """All classifications that have a map of the steps, at one scale."""
    if classes.empty:
        return
    means, units = shown(classes["mean"].to_numpy(float), classes.units.fillna("").iloc[0])
    shades = {
        "frequency": (100 * classes.frequency.to_numpy(), "share of the time (%)"),
        "mean": (means, labelled("mean", units)),
    }
    for key, (values, label) in shades.items():
        if np.isfinite(values).any():
            figure, axes = charts(classes.link.nunique(), 2.3)
            scale = _shares_scale(values) if key == "frequency" else Scale.of(values)
            for ax, (link, rows) in zip(axes, classes.assign(shade=values).groupby("link"), strict=True):
                ax.update_datalim(classes[["x", "y"]].dropna())
                dots = ax.scatter(rows.x, rows.y, 14, rows.shade, cmap=scale.colours, norm=scale.norm, linewidths=0)
                ax.set(title=link, aspect="equal")
                if (place := ax.get_subplotspec()) and place.is_first_col():
                    ax.set(ylabel="second axis")
                if place and place.num1 + place.get_gridspec().ncols >= len(axes):
                    ax.set(xlabel="first axis")
            numbers = FuncFormatter(lambda value, _: plain_number(value))
            figure.colorbar(dots, ax=axes, label=label, location="bottom", shrink=0.7, aspect=35, format=numbers)
            what = "how often it occurs" if key == "frequency" else f"the mean of the series behind ‘{events}’"
            yield Drawing(f"plane-{key}-{events}", f"Each pattern on the map of all steps, coloured by {what}.", figure)


def leaderboard(folder: Path) -> Iterator[Drawing]:
    curves = read_csv(folder / "separation.csv")
    classes = read_csv(folder / "planes.csv") if (folder / "planes.csv").exists() else pd.DataFrame(columns=["link"])
    for events, rivals in read_csv(folder / "leaderboard.csv").groupby("events"):
        yield from _skill(str(events), rivals, curves[curves.link.isin(rivals.link)])
        yield from _planes(str(events), classes[classes.link.isin(rivals.link)])
