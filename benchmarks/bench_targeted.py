"""The whole fit of `targeted`, with its folds and its refits for stability, against the earlier one."""

import json
import os
import subprocess
import sys

from harness import Row
from held_out import HERE, unpack_earlier
from sweep import SHAPES

FIT = """
import json, sys, time, etesian
shape = {"source": "synthetic", **json.loads(sys.argv[1])}
def fit(shape):
    pressure, wind = (etesian.field(variable=name, **shape) for name in ("pressure", "wind_speed"))
    features = etesian.extract_features(pressure, modes=15, anomaly=True, gaps="mean")
    events, start = etesian.find_events(wind, above="p98"), time.perf_counter()
    patterns = etesian.classify(features, method="targeted", events=events, k=9)
    return time.perf_counter() - start, etesian.link(patterns, events).skill.brier_skill.item()
fit(shape | {"start": 2001, "end": 2003, "step": "1d", "months": [1]})  # loads the kernels
print(*fit(shape))
"""


def timed(shape, package):
    command, paths = [sys.executable, "-P", "-c", FIT, json.dumps(shape)], {"PYTHONPATH": f"{package}/workflow"}
    return map(float, subprocess.check_output(command, env=os.environ | paths, text=True).split())


def run(folder):
    unpack_earlier(folder)
    for name in ("long", "stations"):
        (ours, skill), (theirs, earlier_skill) = (timed(SHAPES[name], package) for package in (HERE.parent, folder))
        yield Row(
            f"the size of `{name}`",
            "earlier `targeted`",
            ours,
            theirs,
            f"skill {skill:.3f} against {earlier_skill:.3f}",
        )
