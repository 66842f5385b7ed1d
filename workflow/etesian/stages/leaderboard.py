"""Rank a study's classifications for each event, by their skill on held-out years."""

import json
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from etesian.methods.skill import skill_of
from etesian.results import read_csv, read_netcdf, write_csv
from etesian.study.jobs import Job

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
        "fields": read_netcdf(patterns / "patterns.nc").attrs.get("fields", "").split(),
        "explained": read_csv(patterns / "explained.csv").set_index("field").explained_variation,
        "errors": read_csv(folder / "folds.csv").query("region == 'all'").set_index("year")[ERRORS],
    }


def _difference(one: pd.Series, other: pd.Series) -> list:
    """Paired by year. Scores are strictly comparable only where climatology met the same steps."""
    mine, theirs = (own.to_numpy()[..., None] for own in one["errors"].align(other["errors"], join="inner", axis=0))
    same = len(mine) == len(one["errors"]) == len(other["errors"]) and np.allclose(mine[:, 1], theirs[:, 1], rtol=1e-6)
    return [one["events"], one["link"], other["link"], *(own[0] for own in skill_of(mine, theirs)), len(mine), same]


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
    write_csv(board.drop(columns=["fields", "explained", "errors"]), out / "leaderboard.csv")
    write_csv(pd.DataFrame(pairs, columns=PAIRS), out / "differences.csv")
