"""How work spreads: one and two dask workers, and the graphs of studies with many jobs."""

import contextlib
import os
import shutil
import sys

from distributed import Client

from bench_conversion import write_months
from bench_study import snakemake, with_snakemake
from harness import Row
from one_node_slurm import daemon
from support.climates import climate, scenario_study, write_run
from support.helpers import tables

LEVELS = [*range(1000, 749, -25), *range(700, 249, -50), 225, 200, 175, 150, 125, 100, 70, 50]


def on_workers(folder, count):
    """Seconds, and the tables."""
    address, dask = folder / f"scheduler-{count}.json", [sys.executable, "-m", "dask"]
    shared = ["--scheduler-file", address, "--host=127.0.0.1", "--dashboard-address=127.0.0.1:0"]
    config = {
        "name": "spread",
        "cluster": {"scheduler": str(address)},
        "fields": {"msl": {"source": "files", "path": str(folder / "files/*.nc"), "variable": "msl"}},
        "events": {"lows": {"field": "msl", "below": "p0.5"}},
    }
    with contextlib.ExitStack() as stack:
        stack.enter_context(daemon(*dask, "scheduler", *shared, "--port", "0"))
        for _ in range(count):
            stack.enter_context(daemon(*dask, "worker", *shared, "--nthreads=1", "--no-nanny"))
        stack.enter_context(Client(scheduler_file=address)).wait_for_workers(count, 60)
        seconds, _ = with_snakemake(folder / "run", config, "results/spread/events/lows/episodes.csv")
    return seconds, tables(folder / "run")


def workers(folder):
    write_months(folder / "files", 180)
    os.sync()
    (one, expected), (two, found) = (on_workers(folder, count) for count in (1, 2))
    for name in ("files", "run"):
        shutil.rmtree(folder / name)
    same = f"{sum(found.get(path) == own for path, own in expected.items())} of {len(expected)} tables equal"
    return Row("conversion and events of 4.3 GB, on two workers", "one worker", two, one, same)


def graph(name, folder, config):
    """Snakemake's own start is included, and so is its rehearsal of each job."""
    seconds, _ = min(snakemake(folder, config, "--dry-run") for _ in range(3))
    return Row(f"a dry run of {name}", "none", seconds, None, "")


def downloads(folder):
    era5 = {"source": "era5", "variable": "geopotential", "start": 1950, "end": 2018, "daily": "mean"}
    area = {"north": 60, "south": 30, "west": -10, "east": 30}
    fields = {f"z{level}": era5 | {"level": level, "area": area} for level in LEVELS}
    features = {"pcs": {"method": "eof", "fields": list(fields), "modes": 5}}
    return graph(f"{69 * len(LEVELS):,} downloads", folder, {"name": "many", "fields": fields, "features": features})


def model_runs(folder):
    folder.mkdir()
    with contextlib.chdir(folder):
        for model in range(30):
            write_run(climate(model, years=1, model=model), f"M-{model}", "historical")
            write_run(climate(100 + model, 2071, 1, warming=3, model=model), f"M-{model}", "warmed")
        return graph("60 model runs", folder, scenario_study() | {"name": "many"})


def run(folder):
    yield workers(folder)
    yield downloads(folder / "downloads")
    yield model_runs(folder / "runs")
