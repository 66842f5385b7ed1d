"""Figures of how well an outlook's chances come true."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from etesian.report.look import PALETTE
from etesian.report.study import Node
from etesian.report.style import Drawing, charts, legend_below

THINNEST_BIN = 0.002


def _skill(node: Node) -> Drawing:
    scores, (figure, (left, right)) = node.table("scores").query("region == 'all'"), charts(2, 2.7)
    days, name = scores.lead / 24, node.table("reliability").source.iloc[0]
    lines = [(name, "brier_skill", "skill", "roc_area", PALETTE[0])]
    if "brier_skill_target" in scores:
        lines.append(("target", "brier_skill_target", "target", "roc_area_target", PALETTE[1]))
    for label, skill, ends, area, colour in lines:
        left.fill_between(days, scores[f"{ends}_low"], scores[f"{ends}_high"], color=colour, alpha=0.2, linewidth=0)
        left.plot(days, scores[skill], ".-", color=colour, label=label, markersize=3)
        right.plot(days, scores[area], ".-", color=colour, markersize=3)
    left.plot(days, 1 - scores.brier_persistence / scores.brier_climatology, "--", color="#555555", label="persistence")
    left.axhline(0, color="#888888", linewidth=0.7)
    right.axhline(0.5, color="#888888", linewidth=0.7)
    reach = node.table("horizon").query("region == 'all' and against == 'climatology'").iloc[0]
    if np.isfinite(reach.ends):
        left.axvline(reach.ends / 24, color="black", linestyle=":", linewidth=0.9, label="skill ends")
    left.set(xlabel="lead (days)", ylabel="Brier skill against climatology")
    right.set(xlabel="lead (days)", ylabel="ROC area")
    legend_below(figure)
    return Drawing(
        "skill", "Skill by lead over all sites: (a) with its 95% interval, and (b) the area under the ROC.", figure
    )


def _span(leads: np.ndarray) -> str:
    return "–".join(dict.fromkeys(f"{lead / 24:.3g}" for lead in leads[[0, -1]])) + " days"


def _reliability(node: Node) -> Drawing:
    table, roc = (
        own[own.source == own.source.iloc[0]] if len(own) else own for own in map(node.table, ("reliability", "roc"))
    )
    figure, (left, right) = charts(2, 3.1)
    leads, top = np.unique(table.lead), 0.05
    groups = [own for own in np.split(leads, np.ceil(len(leads) * np.array([0.15, 0.45])).astype(int)) if len(own)]
    for own, colour in zip(groups, PALETTE, strict=False):
        rows = table[table.lead.isin(own)]
        sums = pd.DataFrame({key: rows[key] * rows.share for key in ("forecast", "occurred")} | {"share": rows.share})
        sums = sums.groupby(rows["from"]).sum().query(f"share >= {THINNEST_BIN * len(own)}")
        forecast, occurred = 100 * sums.forecast / sums.share, 100 * sums.occurred / sums.share
        left.plot(forecast, occurred, color=colour, linewidth=0.9, label=f"leads of {_span(own)}")
        left.scatter(forecast, occurred, 4 + 60 * sums.share / len(own), color=colour, zorder=3, clip_on=False)
        curve = roc[roc.lead.isin(own)].groupby("chance")[["false_alarm_rate", "hit_rate"]].mean()
        right.plot(*np.vstack([100 * curve.to_numpy(), [0, 0]]).T, color=colour)
        top = max(top, *forecast, *occurred)
    for ax, end in ((left, min(100, 1.05 * top)), (right, 100)):
        ax.plot([0, end], [0, end], color="#888888", linewidth=0.7, zorder=0)
        ax.set(xlim=(0, end), ylim=(0, end), aspect="equal")
    left.set(xlabel="forecast chance (%)", ylabel="came true (%)")
    right.set(xlabel="false alarms (%)", ylabel="events that were warned of (%)")
    legend_below(figure)
    caption = (
        "(a) Reliable chances lie on the diagonal. A dot's size is its share of the forecasts, and those under "
        f"{THINNEST_BIN:.1%} are not drawn. (b) The ROC, as the chance from which a warning goes out is lowered."
    )
    return Drawing("reliability", caption, figure)


def verification(node: Node) -> Iterator[Drawing]:
    yield _skill(node)
    yield _reliability(node)
