"""Annealing, mixtures, Ward and consensus beside an earlier commit: whole jobs, with their refits for stability.

The studies are those of `sweep.py`, on generated data.
"""

import contextlib
import json
import sys
from pathlib import Path

import pandas as pd

import earlier
import sweep
from harness import Row, watched

SHAPES = {"long": "43,824 steps", "gaps": "5,478 steps with gaps", "stations": "10,958 days at stations"}
NODES = {
    "patterns.sandra": "annealing",
    "patterns.gmm": "a mixture",
    "patterns.ward": "Ward",
    "regions.consensus": "consensus",
}
QUALITY = {"patterns": ["explained_variation", "stability"], "regions": ["silhouette", "across_seeds"]}
TIMER = """
import json, sys, time
try:
    from etesian.config.loading import load_study
    from etesian.planning.plan import Plan
    from etesian.runtime.execution import run
except ModuleNotFoundError:
    from etesian.job import run
    from etesian.study.loading import load_study
    from etesian.study.plan import Plan
seconds = {}
for study in json.loads(sys.argv[1]):
    for job in Plan(load_study(study)).jobs():
        if job.stage not in ("composites", "figures", "report", "agreement", "model"):
            start = time.perf_counter()
            run(job)
            seconds[job.rule] = time.perf_counter() - start
print(json.dumps(seconds))
"""


def study(shape, patterns=(), regions=()):
    """Further settings go to every node of their kind."""
    whole = sweep.study(shape)
    return {
        "name": shape,
        "fields": {name: whole["fields"][name] for name in ("mslp", "wind", "thin")},
        "features": {"eof": whole["features"]["eof"]},
        "patterns": {name: whole["patterns"][name] | dict(patterns) for name in ("sandra", "gmm", "ward")},
        "regions": {"consensus": whole["regions"]["consensus"] | dict(regions)},
    }


def measured(shape, folder, env):
    """Each node's seconds and quality. A small study first loads the libraries and compiles the kernels."""
    folder.mkdir(exist_ok=True)
    with contextlib.chdir(folder):
        studies = [study("small", {"stability": 0}, {"repeats": 100, "generations": 1}), study(shape)]
    *_, output = watched([sys.executable, "-W", "ignore", "-c", TIMER, json.dumps(studies)], folder, env)
    seconds = json.loads(output.splitlines()[-1])
    return {
        node: (seconds[node], pd.read_csv(Path(folder, "results", shape, *node.split("."), "quality.csv")).iloc[0])
        for node in NODES
    }


def run(folder):
    before = earlier.environment(earlier.unpacked(folder))
    for shape, size in SHAPES.items():
        ours, theirs = measured(shape, folder / "now", None), measured(shape, folder / "before", before)
        for node, method in NODES.items():
            (seconds, found), (their_seconds, their_found) = ours[node], theirs[node]
            quality = "; ".join(
                f"{key.replace('_', ' ')} {found[key]:.4f} against {their_found[key]:.4f}"
                for key in QUALITY[node.split(".")[0]]
            )
            yield Row(f"{method}, {size}", earlier.COMMIT, seconds, their_seconds, quality)
