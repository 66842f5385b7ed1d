"""Figures of the study's ranking."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from etesian.report.style import Drawing, category_colours, charts
from etesian.storage.result_files import read_csv


def leaderboard(folder: Path) -> Iterator[Drawing]:
    curves = read_csv(folder / "separation.csv")
    for events, rivals in read_csv(folder / "leaderboard.csv").groupby("events"):
        figure, (scores, separation) = charts(2, max(2.8, 0.2 * len(rivals)))
        colours, rows = category_colours(len(rivals)), -np.arange(len(rivals))
        scores.axvline(0, color="#888888", linewidth=0.7)
        scores.hlines(rows, rivals.skill_low, rivals.skill_high, colours)
        scores.scatter(rivals.brier_skill, rows, 20, colours, zorder=3)
        scores.set(yticks=rows, yticklabels=rivals.link, xlabel="held-out Brier skill", ylim=(rows[-1] - 0.6, 0.6))
        scores.locator_params("x", nbins=5)
        separation.plot([0, 100], [0, 100], color="#888888", linewidth=0.7)
        for link, colour in zip(rivals.link, colours, strict=True):
            curve = curves[curves.link == link]
            separation.plot([0, *100 * curve.step_share], [0, *100 * curve.event_share], color=colour, linewidth=1)
        separation.set(xlabel="share of all steps (%)", ylabel="share of the events (%)")
        caption = (
            f"Skill for {events} on held-out years, with 95% intervals. Beside it, in the same colours, the events "
            "that the patterns hold, taken by falling rate. These curves are not held out, and flatter many classes."
        )
        yield Drawing(f"skill-{events}", caption, figure)
