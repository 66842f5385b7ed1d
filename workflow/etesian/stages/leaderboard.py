"""Rank a study's classifications for each event, by their skill on held-out years."""

import json
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from etesian.methods.statistics.skill import skill_of
from etesian.planning.jobs import Job
from etesian.storage.result_files import read_csv, read_netcdf, write_csv

ERRORS = ["squared_error", "climatology_squared_error"]
PAIRS = ["events", "link", "rival", "difference", "low", "high", "years", "same_steps"]


def _entry(job: Job, name: str) -> dict:
    folder = job.input("links", name)
    attrs = read_netcdf(folder / "maps.nc").attrs
    patterns = job.input("patterns", attrs["patterns"])
    quality = read_csv(patterns / "quality.csv").iloc[0]
    return {
        "events": json.loads(attrs["settings"])["events"],
        "link": name,
        "patterns": attrs["patterns"],
        "classes": int(quality["classes"]),
        **read_csv(folder / "skill.csv").iloc[-1].drop(["region", "soft_low", "soft_high"], errors="ignore"),
        "stability": quality.get("stability", np.nan),
        **quality.filter(["outer_error"]),
        "fields": read_netcdf(patterns / "patterns.nc").attrs.get("fields", "").split(),
        "explained": read_csv(patterns / "explained.csv").set_index("field").explained_variation,
        "errors": read_csv(folder / "folds.csv").query("region == 'all'").set_index("year")[ERRORS],
    }


def _difference(one: pd.Series, other: pd.Series) -> list:
    """Paired by year. Scores are strictly comparable only where climatology met the same steps."""
    mine, theirs = (own.to_numpy()[..., None] for own in one["errors"].align(other["errors"], join="inner", axis=0))
    same = len(mine) == len(one["errors"]) == len(other["errors"]) and np.allclose(mine[:, 1], theirs[:, 1], rtol=1e-6)
    return [one["events"], one["link"], other["link"], *(own[0] for own in skill_of(mine, theirs)), len(mine), same]


def _separation(job: Job, name: str) -> pd.DataFrame:
    """The events that the patterns hold, taken by falling rate."""
    table = read_csv(job.input("links", name) / "table.csv").query("region == 'all' and steps > 0")
    table = table.sort_values("rate", ascending=False, kind="stable")
    shares = {"step_share": table.steps.cumsum() / table.steps.sum(), "event_share": table.share.cumsum()}
    return pd.DataFrame({"link": name, "pattern": table.pattern, **shares})


def run(job: Job, out: Path) -> None:
    board = pd.DataFrame([_entry(job, name) for name in job.inputs["links"]])
    board = board.sort_values(["events", "brier_skill"], ascending=[True, False], kind="stable")
    pairs = []
    explained: dict[int, float] = {}
    for _, rivals in board.groupby("events"):
        # Measured on the same fields for all rivals: those that any of them classifies.
        fields = sorted(set().union(*rivals["fields"]))
        explained |= {row: own.reindex(fields).mean() for row, own in rivals["explained"].items()}
        pairs += [_difference(one, other) for (_, one), (_, other) in combinations(rivals.iterrows(), 2)]
    board.insert(1, "rank", board.groupby("events").cumcount() + 1)
    board["explained_variation"] = pd.Series(explained)
    if "outer_error" in board:
        board["outer_error_percent"] = 100 * board.outer_error / board.sort_values("link").outer_error.dropna().iloc[0]
    write_csv(pd.concat([_separation(job, name) for name in board.link]), out / "separation.csv")
    write_csv(board.drop(columns=["fields", "explained", "errors"]), out / "leaderboard.csv")
    write_csv(pd.DataFrame(pairs, columns=PAIRS), out / "differences.csv")
