"""Held-out skill on real events: `python benchmarks/held_out.py DATA`, where DATA is the folder of real test data.

The earlier `targeted` is taken from this repository's history.
"""

import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import lightgbm
import numpy as np
from sklearn.neighbors import NearestNeighbors

import etesian
from etesian.data.meeting import Alignment
from support.in_python import features_and_events
from support.real_studies import FURTHER_CASES, HELD_OUT_CASES, held_out

BEFORE, ANALOGUES, FOLDS, BOOSTED_ROWS = "e2e26d0", 50, 12, 100_000
HERE = Path(__file__).resolve().parent
EARLIER = """
import json, sys, etesian
from support.in_python import features_and_events
features, events = features_and_events(json.loads(sys.argv[1]))
patterns = etesian.classify(features, method="targeted", events=events, k=9, stability=0)
print(etesian.link(patterns, events).skill.brier_skill.iloc[-1])
"""


def unpack_earlier(folder):
    archive = subprocess.check_output(["git", "archive", BEFORE, "workflow/etesian"], cwd=HERE.parent)
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(folder, filter="data")


def before(config, folder):
    paths = {"PYTHONPATH": f"{folder}/workflow{os.pathsep}{HERE}"}
    command = [sys.executable, "-P", "-c", EARLIER, json.dumps(config)]
    return float(subprocess.check_output(command, env=os.environ | paths, text=True).split()[-1])


def analogues(features, is_event, observed, training, places):
    nearest = (
        NearestNeighbors(n_neighbors=ANALOGUES).fit(features[training]).kneighbors(features[~training], None, False)
    )
    return is_event[training][nearest].sum(axis=1) / np.maximum(observed[training][nearest].sum(axis=1), 1)


def boosted(features, is_event, observed, training, places):
    """One model for all sites, with its defaults."""
    cells = np.argwhere(observed & training[:, None])
    steps, sites = cells[np.random.default_rng(0).permutation(len(cells))[:BOOSTED_ROWS]].T
    model = lightgbm.LGBMClassifier(verbose=-1).fit(np.hstack([features[steps], places[sites]]), is_event[steps, sites])
    steps, sites = np.nonzero(np.ones_like(observed[~training]))
    chances = model.booster_.predict(np.hstack([features[~training][steps], places[sites]]))
    return chances.reshape(-1, len(places))


def peers(features, events, link):
    """On the link's own steps and baseline, and with the folds of `targeted`."""
    record, times = events.content.record, features.content.times
    meeting = Alignment.of(times, record.times)
    met = record.dense(np.flatnonzero(has := np.isfinite(events.content.threshold)), meeting.target, meeting.length)
    observed, is_event = met.observed[meeting.rows], met.events[meeting.rows] > 0
    groups = (np.unique(link.patterns.content.classification.years, return_inverse=True)[1] % FOLDS)[meeting.steps]
    scores, sites = features.content.scores[meeting.steps], record.sites
    places = np.nan_to_num(np.column_stack([sites.lat, sites.lon])[has])
    for forecast in (analogues, boosted):
        error = 0
        for own in (groups == group for group in np.unique(groups)):
            misses = (forecast(scores, is_event, observed, ~own, places) - is_event[own]) ** 2
            error += (misses * observed[own]).sum(axis=0) @ sites.area[has]
        yield 1 - error / link.folds.climatology_squared_error.sum()


def row(config, earlier):
    features, events = features_and_events(config)
    shared = {"k": 9, "stability": 0}
    kmeans = etesian.link(etesian.classify(features, method="kmeans", **shared), events)
    cells = [kmeans.skill.brier_skill.item(), *peers(features, events, kmeans), before(config, earlier)]
    kept = []
    for context in (None, "1d"):
        patterns = etesian.classify(features, method="targeted", events=events, context=context, **shared)
        cells += etesian.link(patterns, events).skill[["brier_skill", "brier_skill_direct"]].iloc[-1].tolist()
        kept.append(f"{patterns.quality.kept_labels.item():.0%}")
    return [*(f"{cell:.3f}" for cell in cells), ", ".join(kept)]


if __name__ == "__main__":
    data = Path(sys.argv[1]).resolve()
    names = "k-means, analogues, LightGBM, earlier `targeted`, `targeted`, without classes, with `context`"
    print(f"| events | {names.replace(', ', ' | ')} | and without classes | labels kept |\n|---|{'--:|' * 9}")
    with tempfile.TemporaryDirectory() as folder:
        unpack_earlier(folder)
        for case in [*HELD_OUT_CASES, *FURTHER_CASES]:
            print(f"| {case} | {' | '.join(row(held_out(data, case), folder))} |", flush=True)
