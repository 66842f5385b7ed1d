"""One study on 1 core, 2 cores, dask.distributed and a real Slurm: `python benchmarks/executors.py`.

One field is downloaded from a server on loopback. A dask worker is killed while it works, and a Slurm job fails once.
"""

import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import xarray as xr
import yaml
from distributed import Client

import failures
from etesian.study.shipped import WORKFLOW
from inputs import weather_store
from one_node_slurm import daemon, free_port, one_node_slurm


def study(url):
    fields = {"mslp": {"source": "files", "path": url, "variable": "mslp"}, "wind": failures.STUDY["fields"]["wind"]}
    return failures.STUDY | {"fields": fields}


def run(folder, config, *options, environment=None, meanwhile=lambda: None):
    folder.mkdir()
    (folder / "study.yaml").write_text(yaml.safe_dump(config))
    command = [sys.executable, "-m", "snakemake", "-s", WORKFLOW / "Snakefile", "--configfile", "study.yaml", *options]
    start = time.perf_counter()
    threading.Thread(target=meanwhile, daemon=True).start()
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return time.perf_counter() - start, failures.tables(folder)


def on_dask(root, config):
    address, dask = root / "scheduler.json", [sys.executable, "-m", "dask"]
    shared = ["--scheduler-file", address, "--host=127.0.0.1", "--dashboard-address=127.0.0.1:0"]
    with ExitStack() as stack:
        stack.enter_context(daemon(*dask, "scheduler", *shared, "--port", "0"))
        workers = [
            stack.enter_context(daemon(*dask, "worker", *shared, "--nthreads=1", "--no-nanny")) for _ in range(3)
        ]
        client = stack.enter_context(Client(scheduler_file=address))
        client.wait_for_workers(3, 60)

        def kill_a_busy_worker():
            while not all(client.processing().values()):
                time.sleep(0.01)
            workers[0].kill()

        config = config | {"cluster": {"scheduler": str(address)}}
        found = run(root / "dask", config, "--cores", "2", meanwhile=kill_a_busy_worker)
        return *found, f"{len(client.nthreads())} of 3 workers are left"


def on_slurm(root, config):
    with one_node_slurm(root / "slurm") as environment:

        def queue(*options):
            command = ["squeue", "--noheader", "--sort=i", "--format=%i %k %m %l %T", *options]
            return [line.split() for line in subprocess.check_output(command, env=environment, text=True).splitlines()]

        def break_a_job():
            while not (running := [job for job in queue("--states=running") if "events.gales" in job[1]]):
                time.sleep(0.2)
            subprocess.run(["scancel", "--full", "--signal=KILL", running[0][0]], env=environment, check=True)

        options = ["--profile", WORKFLOW / "workflow/profiles/slurm", "--max-threads", "2"]
        options += ["--slurm-status-command", "squeue", "--slurm-no-account", "--cache"]
        (root / "cache").mkdir()
        cache = {"SNAKEMAKE_OUTPUT_CACHE": str(root / "cache")}
        found = run(root / "batch", config, *options, environment=environment | cache, meanwhile=break_a_job)
        jobs = queue("--states=all")
    tries = ", then ".join(f"{job[2]} for {job[3]}" for job in jobs if job[1] == "rule_events.gales")
    downloads = sum("download" in job[1] for job in jobs)
    notes = f"{len(jobs)} jobs, {downloads} of them downloads; the killed one asked {tries}"
    yield "Slurm, with `--cache`", (*found, notes)
    again = run(root / "again", config, "--cores", "2", "--cache", environment=os.environ | cache)
    logs = [path.read_text() for path in (root / "again").glob("results/*/logs/*.log")]
    notes = f"{sum('from the cache' in own for own in logs)} of {len(logs)} jobs served; the report is not cached"
    yield "a second directory, with `--cache`", (*again, notes)


def main():
    port = free_port()
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        weather_store(root / "mslp.zarr", (512, 40, 60), variable="pressure", shape=(40, 60), start=2001, end=2012)
        (root / "www").mkdir()
        xr.load_dataset(root / "mslp.zarr", consolidated=False).drop_encoding().to_netcdf(root / "www/mslp.nc")
        os.environ["NO_PROXY"] = "127.0.0.1"
        with daemon(sys.executable, "-m", "http.server", str(port), "--bind", "127.0.0.1", cwd=root / "www"):
            config = study(f"http://127.0.0.1:{port}/mslp.nc")
            runs = {f"`--cores {n}`": (*run(root / f"cores{n}", config, "--cores", n), "") for n in "12"}
            runs |= {"dask.distributed": on_dask(root, config), **dict(on_slurm(root, config))}
    expected = runs["`--cores 1`"][1]
    print("| where | time | tables equal to those of 1 core, byte for byte | notes |\n|---|--:|--:|---|")
    for name, (seconds, tables, notes) in runs.items():
        same = sum(tables.get(path) == own for path, own in expected.items())
        print(f"| {name} | {seconds:.0f} s | {same} of {len(expected)} | {notes} |")
    return int(any(tables != expected for _, tables, _ in runs.values()))


if __name__ == "__main__":
    sys.exit(main())
