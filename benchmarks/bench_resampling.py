"""What the uncertainty costs, beside the rest of a study with the extreme-winds paper's sites and days."""

import os
import time

from etesian.config.loading import load_study
from etesian.planning.plan import Plan
from etesian.runtime import execution as jobs
from etesian.stages.stored import opened
from harness import Row, best_time

WEATHER = {"source": "synthetic", "start": 1989, "end": 2018}
FIELDS = {
    name: WEATHER | {"variable": name, "shape": [121, 201], "months": [12, 1, 2]}
    for name in ("pressure", "height", "temperature")
}
STUDY = {
    "name": "bench",
    "fields": FIELDS | {"wind": WEATHER | {"variable": "wind_speed", "shape": [66, 102]}},
    "features": {"pcs": {"method": "eof", "fields": list(FIELDS), "scale": "minmax", "modes": 8}},
    "patterns": {"som": {"method": "som", "features": "pcs", "shape": [3, 3]}},
    "events": {"gales": {"field": "wind", "above": "p98"}},
    "regions": {"zones": {"method": "kmeans", "events": "gales", "k": 6}},
    "links": {"link": {"patterns": "som", "events": "gales", "regions": "zones"}},
}


def run(folder):
    os.chdir(folder)
    plan, rest = Plan(load_study(STUDY)), 0
    analysis = [job for job in plan.jobs() if job.stage in ("features", "patterns", "composites", "events", "regions")]
    for job in plan.jobs("fields") + analysis:
        jobs.run(job)
    start = time.perf_counter()
    for job in analysis:
        jobs.run(job)
    rest = time.perf_counter() - start
    (link,) = plan.jobs("links")
    inputs = opened(link.inputs)
    patterns, record = inputs["patterns"]["som"].classification, inputs["events"]["gales"].record

    seconds, _ = best_time(lambda: jobs.run(link))
    job = f"a whole link, {len(record.sites):,} sites × {len(patterns.times):,} days × {patterns.count} patterns"
    yield Row(job, "the rest of the analysis, with daily winds", seconds, rest, "with p at each site, and skill")
    os.chdir(folder.parent)
