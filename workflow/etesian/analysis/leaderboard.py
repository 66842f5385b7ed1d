"""Rank classifications for each event, by their skill on held-out years."""

from collections.abc import Callable, Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from etesian.analysis.links.result import Link
from etesian.analysis.result import Result
from etesian.methods.statistics.skill import CLIMATOLOGY, skill_of

ERRORS = ["squared_error", "climatology_squared_error"]
PLANES = ["link", "pattern", "x", "y", "frequency", "mean", "units"]
PAIRS = ["events", "link", "rival", "difference", "low", "high", "years", "same_steps"]


def _entry(name: str, link: Link) -> dict[str, Any]:
    quality, overall = link.patterns.tables["quality"].iloc[0], link.tables["skill"].set_index("region").loc["all"]
    return {
        "events": link.settings.events,
        "link": name,
        "patterns": link.chosen,
        "classes": int(quality["classes"]),
        **overall.drop(["soft_low", "soft_high", "direct_low", "direct_high", "date_credit"], errors="ignore"),
        "years": int(overall["years"]),
        "steps": int(overall["steps"]),
        "stability": quality.get("stability", np.nan),
        **quality.filter(["outer_error"]),
    }


def _difference(one: Link, other: Link) -> dict[str, Any]:
    """Paired by year. Scores are strictly comparable only where climatology met the same steps."""
    by_year = [link.tables["folds"].query("region == 'all'").set_index("year")[ERRORS] for link in (one, other)]
    mine, theirs = (errors.to_numpy()[..., None] for errors in pd.DataFrame.align(*by_year, join="inner", axis=0))
    have_same_years = all(len(errors) == len(mine) for errors in by_year)
    lead = skill_of(mine, theirs)
    return {
        "difference": lead.value.item(),
        "low": lead.low.item(),
        "high": lead.high.item(),
        "years": len(mine),
        "same_steps": have_same_years and np.allclose(mine[:, CLIMATOLOGY], theirs[:, CLIMATOLOGY], rtol=1e-6),
    }


def _on_plane(name: str, link: Link) -> pd.DataFrame | None:
    """Where the classes lie on a map of the steps, and for a single series its mean in each."""
    patterns = link.patterns.datasets["patterns"]
    if "places" not in patterns:
        return None
    x, y = patterns["places"].values.T
    table = pd.DataFrame(
        {"link": name, "pattern": patterns["pattern"], "x": x, "y": y, "frequency": patterns["frequency"]}
    )
    if "values" in link.tables and (values := link.tables["values"]).series.nunique() == 1:
        return table.merge(values[["pattern", "mean"]], how="left").assign(units=values.units.iloc[0])
    return table


def leaderboard(links: Mapping[str, Link], explained: Callable[[str], pd.DataFrame]) -> Result:
    """`explained` gives that table of the composites, for a link's name."""
    board = pd.DataFrame([_entry(name, links[name]) for name in sorted(links)])
    board = board.sort_values(["events", "brier_skill"], ascending=[True, False], kind="stable", ignore_index=True)
    pairs, variation = [], {}
    for events, rivals in board.groupby("events").link:
        # Measured on the same fields for all rivals: those that any of them classifies.
        fields = sorted({field for name in rivals for field in links[name].patterns.fields})
        for name in rivals:
            variation[name] = explained(name).set_index("field").explained_variation.reindex(fields).mean()
        for name, rival in combinations(rivals, 2):
            pairs.append({"events": events, "link": name, "rival": rival, **_difference(links[name], links[rival])})
    board.insert(1, "rank", board.groupby("events").cumcount() + 1)
    board["explained_variation"] = board.link.map(variation)
    if "brier_skill_direct" in board:
        best = board.brier_skill_direct.astype(float).groupby(board.events).transform("max")
        board["share_of_direct"] = board.brier_skill / best.where(best > 0)
    if "outer_error" in board:
        board["outer_error_percent"] = 100 * board.outer_error / board.sort_values("link").outer_error.dropna().iloc[0]
    separation = pd.concat({name: links[name].tables["separation"] for name in board.link}, names=["link"])
    planes = [table for name in sorted(links) if (table := _on_plane(name, links[name])) is not None]
    tables = {
        "leaderboard": board,
        "differences": pd.DataFrame(pairs, columns=PAIRS),
        "separation": separation.reset_index(level="link").reset_index(drop=True),
        "planes": pd.concat(planes, ignore_index=True).reindex(columns=PLANES)
        if planes
        else pd.DataFrame(columns=PLANES),
    }
    return Result(None, tables, {})
