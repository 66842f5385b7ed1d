"""The whole extreme-winds study, from Zarr stores to the link table, at a tenth to all of the paper's size."""

import json
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
import zarr

import etesian
from etesian.study.config_files import read_config
from etesian.study.shipped import WORKFLOW, study_file
from harness import Row, isolated, watched
from inputs import weather_store
from support.helpers import tables

LAST_YEARS = (1991, 2018)
CIRCULATION = {"mslp": "pressure", "z500": "height", "t850": "temperature"}


def write_stores(folder, last_year):
    weather = {"start": 1989, "end": last_year, "noise": 1}
    wide, turkey = (
        {"north": n, "south": s, "west": w, "east": e} for n, s, w, e in ((55, 25, 5, 55), (43, 35, 25, 45))
    )
    for name, variable in CIRCULATION.items():
        settings = {"variable": variable, "shape": (121, 201), "area": wide, "months": [12, 1, 2]}
        weather_store(folder / f"{name}.zarr", (512, 31, 201), **weather, **settings)
    settings = {"variable": "wind_speed", "shape": (66, 102), "area": turkey, "step": "30min"}
    # The paper's 525,888 half-hours are one day short of 30 years.
    weather_store(folder / "wind.zarr", (17_520, 3, 102), **weather | {"end": f"{last_year}-12-30"}, **settings)


def study(stores, **som):
    config = read_config(study_file("turkey-extreme-winds"))
    config["fields"] = {
        name: {"source": "files", "path": str(stores / f"{name}.zarr"), "variable": name} for name in config["fields"]
    }
    config["patterns"]["som"] |= som
    return config


def snakemake(folder, config, *targets):
    """Its seconds and GB."""
    folder.mkdir(exist_ok=True)
    (folder / "study.yaml").write_text(yaml.safe_dump(config))
    command = [sys.executable, "-m", "snakemake", *targets, "-s", WORKFLOW / "Snakefile", "--configfile", "study.yaml"]
    return watched([*command, "--cores", "all"], folder)[:2]


def with_snakemake(folder, config, *targets):
    shutil.rmtree(folder, ignore_errors=True)
    return snakemake(folder, config, *targets)


def agreement(ours, theirs):
    results, found = etesian.open_results(ours), np.load(theirs / "found.npz")
    labels = (results.patterns.som.labels.pattern == found["labels"]).mean()
    regions = (results.regions.zones.regions.region.astype(int) == found["regions"]).mean()
    threshold = np.abs(results.events.gales.threshold.threshold.values.ravel() - found["threshold"]).max()
    inertia = results.regions.zones.elbow.inertia[5] / found["inertia"][5] - 1
    table = pd.read_csv(theirs / "table.csv").set_index(["pattern", "region"])
    own = results.links["gales-by-pattern"].table.set_index(["pattern", "region"])
    gap = (own.rate - table.rate).abs()
    return (
        f"same labels {labels:.2%}; thresholds within {threshold:.0e}; same regions {regions:.1%}, inertia "
        f"{inertia:+.2%}; rates within {gap.xs('all', level='region').max():.0e}, and {gap.max():.0e} by region"
    )


def only_reading(store):
    """Each chunk through Zarr, on all cores."""
    array = zarr.open_array(store, path=Path(store).stem, mode="r")
    with ThreadPoolExecutor(os.process_cpu_count()) as pool:
        return sum(pool.map(lambda place: array.blocks[place].size, np.ndindex(array.cdata_shape)))


def compare(folder, stores, years):
    """With MiniSom on both sides, since only the same random draws give the same labels."""
    table, here = "results/turkey-extreme-winds/links/gales-by-pattern/table.csv", folder / "run"
    paired = study(stores, engine="minisom", stability=0)
    seconds, memory = min(with_snakemake(here, paired, table) for _ in range(2))
    script = [sys.executable, Path(__file__).with_name("plain_study.py"), stores, folder / "plain"]
    theirs, their_memory, output = watched(script)
    steps = ", ".join(f"{step} {own:.0f}" for step, own in json.loads(output.splitlines()[-1]).items())
    same = agreement(here / "results/turkey-extreme-winds", folder / "plain")
    quality = f"{memory:.1f} GB against {their_memory:.1f} GB; {same}"
    yield Row(f"{years} years, to the link table", f"script ({steps} s)", seconds, theirs, quality)
    reading, _, _ = isolated(only_reading, str(stores / "wind.zarr"), repeats=2)
    yield Row(f"{years} years, to the link table", "only reading the winds", seconds, reading, "")
    stricter = paired | {"events": {"gales": {"field": "wind", "above": "p99"}}}
    edited, found = snakemake(here, stricter, table)[0], tables(here)
    with_snakemake(here, stricter, table)
    same = f"{sum(found[path] == own for path, own in tables(here).items())} of {len(found)} tables equal a fresh run's"
    yield Row(f"{years} years, p98 changed to p99", "the first run", edited, seconds, same)
    seconds, memory = with_snakemake(here, study(stores))
    yield Row(f"{years} years as shipped, to the report", "none", seconds, None, f"{memory:.1f} GB")


def run(folder):
    for last_year in LAST_YEARS:
        if not (stores := folder / str(last_year)).exists():
            write_stores(stores, last_year)
        yield from compare(folder, stores, last_year - 1988)
