"""Every stage and method on five shapes of generated data: `python benchmarks/sweep.py [SHAPE ...]`.

Each cell has the seconds in one Python process, and then those that Snakemake records for the job.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from etesian.config.fields import SyntheticField
from etesian.config.loading import load_study
from etesian.planning.plan import Plan
from etesian.runtime import execution as jobs
from etesian.sources.synthetic import SyntheticSource
from etesian.study.shipped import WORKFLOW

SHAPES = {
    "small": {"shape": [9, 13], "start": 2001, "end": 2004},
    "wide": {"shape": [150, 230], "start": 2001, "end": 2006},
    "long": {"shape": [11, 17], "start": 2001, "end": 2015, "step": "3h"},
    "gaps": {"shape": [47, 61], "start": 2001, "end": 2015, "gaps": 0.15},
    "stations": {"shape": [14, 25], "start": 1991, "end": 2020, "gaps": 0.12},
}
PATTERNS = {
    "kmeans": {"k": 9},
    "som": {"shape": [4, 5]},
    "online": {"method": "som", "shape": [4, 5], "training": "online"},
    "sandra": {"k": 9},
    "gmm": {"k": 9},
    "ward": {"k": 9},
    "regimes": {"k": 5},
    "targeted": {"k": 9, "events": "gales"},
    "equal-area": {"features": "sammon", "shape": [5, 6]},
    "equal-frequency": {"features": "sammon"},
}


def as_stations(settings):
    source, name = SyntheticSource(SyntheticField(**settings)), settings["variable"]
    values = source.read(np.arange(len(source.times))).round(1)
    table = pd.DataFrame(
        values, pd.Index(source.times.text(), name="time"), pd.RangeIndex(source.width, name="station")
    )
    table.stack().dropna().rename(name).to_csv(f"{name}.csv", float_format="%.1f")
    pd.DataFrame({"lat": source.sites.lat, "lon": source.sites.lon}, table.columns).to_csv("sites.csv")
    return {"source": "table", "path": f"{name}.csv", "sites": "sites.csv", "units": source.meta.units}


def study(shape):
    generated = {"source": "synthetic", **SHAPES[shape]}
    fields = {"mslp": generated | {"variable": "pressure"}, "wind": generated | {"variable": "wind_speed"}}
    is_grid, prepared = shape != "stations", {"fields": ["mslp"], "anomaly": True, "gaps": "mean"}
    features = {"eof": {"modes": 15}, "raw": {}, "sammon": {}} | ({"blocks": {}} if is_grid else {})
    patterns = {name: {"method": name, "features": "eof", "composites": []} | own for name, own in PATTERNS.items()}
    patterns["som"]["composites"] = ["mslp", "wind"]
    patterns["assign"] = {"method": "assign", "patterns": "som", "fields": {"mslp": "mslp"}, "composites": []}
    regions = {"kmeans": {"method": "kmeans", "events": "gales", "k": 5}}
    thin = {"source": "field", "field": "wind", "stride": max(1, SHAPES[shape]["shape"][0] // 10)}
    regions["consensus"] = {"method": "consensus", "field": "thin"}
    if is_grid:
        centre = {"lat": 45, "lon": 5}
        patterns["lamb"] = {"method": "jenkinson-collison", "field": "mslp", "centre": centre, "composites": []}
    else:
        fields = {name: as_stations(own) for name, own in fields.items()}
    smooth = {"source": "field", "field": "thin", "lowpass": "10d"}
    test = {"start": SHAPES[shape]["end"]}
    return {
        "name": "sweep",
        "fields": fields | {"thin": thin, "lowpass": smooth},
        "features": {name: {"method": name, **prepared, **own} for name, own in features.items()},
        "patterns": patterns,
        "events": {
            "gales": {"field": "wind", "above": "p98"},
            "lasting": {"field": "wind", "below": 3, "lasting": "2d"},
            "mean": {"field": "wind", "above": "p95", "area_mean": True},
            "both": {"all_of": ["gales", "mean"]},
        },
        "regions": regions,
        "links": {
            "som": {"patterns": "som", "events": "gales", "regions": "kmeans", "lags": [1, 2]},
            "targeted": {"patterns": "targeted", "events": "gales"},
        },
        "levels": {"gales": {"events": "gales", "patterns": "som"}},
        "comparisons": {
            "model": {
                "patterns": "som",
                "target": "wind",
                "models": {"a": {"fields": {"mslp": "mslp"}, "target": "wind"}},
            }
        },
        "forecasts": {"som": {"method": "som", "predictors": ["mslp"], "targets": ["thin"], "test": test}},
    }


def is_shown(job):
    """One classification stands for the composites, models and figures of all. `targeted` has its own benchmark."""
    if job.label.endswith(".targeted"):
        return False
    stands_for_all = job.label.endswith((".som", ".gales", "regions.kmeans"))
    return stands_for_all or job.stage not in ("composites", "model", "figures")


def in_python(plan):
    seconds = {}
    for job in plan.jobs():
        start = time.perf_counter()
        jobs.run(job)
        seconds[job.rule] = time.perf_counter() - start
    return seconds


def in_snakemake():
    for name in ("results", "resources"):
        shutil.rmtree(name)
    command = [sys.executable, "-m", "snakemake", "-s", WORKFLOW / "Snakefile", "--configfile", "study.yaml"]
    start = time.perf_counter()
    subprocess.run([*command, "--cores", "all"], check=True, capture_output=True)
    whole = time.perf_counter() - start
    records = [json.loads(path.read_text()) for path in Path(".snakemake/metadata").rglob("*") if path.is_file()]
    return {own["rule"]: own["endtime"] - own["starttime"] for own in records} | {"the whole study": whole}


def measure(shape):
    config = study(shape)
    Path("study.yaml").write_text(yaml.safe_dump(config))
    plan = Plan(load_study(config))
    python, snakemake = in_python(plan), in_snakemake()
    python["the whole study"] = sum(python.values())
    shown = [*(job.rule for job in plan.jobs() if is_shown(job)), "the whole study"]
    return {rule: f"{python[rule]:.1f} / {snakemake[rule]:.1f}" for rule in shown}


def main(shapes):
    columns, home = {}, os.getcwd()
    # The first round only loads the libraries and compiles the kernels.
    for shape in ["small", *shapes]:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            columns[shape] = measure(shape) if columns else in_python(Plan(load_study(study(shape))))
            os.chdir(home)
    table = pd.DataFrame({shape: columns[shape] for shape in shapes}).fillna("")
    print(f"| job | {' | '.join(shapes)} |\n|---|{'--:|' * len(shapes)}")
    for rule, row in table.iterrows():
        print(f"| {rule} | {' | '.join(row)} |")


if __name__ == "__main__":
    main(sys.argv[1:] or list(SHAPES))
