"""A dask.distributed scheduler with workers in processes of their own, and what jobs ask of Slurm."""

import re
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dask
import numpy as np
import pytest
import xarray as xr
from distributed import Client, LocalCluster
from threadpoolctl import OpenBLASController, threadpool_info, threadpool_limits

import etesian
from etesian.config.loading import load_study
from etesian.data.blocks import Parcel
from etesian.errors import StudyError
from etesian.methods.numerics.parallel import one_blas_thread
from etesian.planning import resources
from etesian.planning.plan import Plan
from etesian.runtime import scheduler as cluster
from support.helpers import ROOT, grid, run, saved, small_study, snakemake, synthetic, tables, threads


@pytest.fixture
def scheduler():
    options = {
        "n_workers": 0,
        "processes": False,
        "protocol": "tcp",
        "host": "127.0.0.1",
    }
    with LocalCluster(dashboard_address="127.0.0.1:0", **options) as local:
        yield local


@pytest.fixture
def workers(scheduler):
    Path("elsewhere").mkdir()
    command = [sys.executable, "-m", "dask", "worker", scheduler.scheduler_address, "--no-nanny", "--no-dashboard"]
    command += ["--host", "127.0.0.1", "--nthreads", "2", "--local-directory", "."]
    started = [subprocess.Popen(command, cwd="elsewhere", stderr=subprocess.DEVNULL) for _ in range(2)]
    scheduler.wait_for_workers(2, 120)
    yield started
    for worker in started:
        worker.kill()
        worker.wait()


def wide_study():
    """Large enough for the iterative EOFs, in several blocks."""
    config = small_study()
    config["fields"] = {"mslp": synthetic(shape=[100, 130], end=2002), "wind": saved(grid(times=730))}
    grid(times=730, lat=range(20), lon=range(20)).chunk().to_zarr("own.zarr", consolidated=False)
    config["fields"]["own"] = {"source": "files", "path": "own.zarr", "variable": "x"}
    config["fields"]["derived"] = {"source": "sum", "terms": {"own": 2}}
    config["features"]["pcs"] |= {"scale": "standard", "anomaly": True}
    return config


@pytest.mark.slow
def test_results_are_the_same_on_a_scheduler_that_loses_a_worker(scheduler, workers, tmp_path, monkeypatch):
    found, state, lost = {}, scheduler.scheduler, []

    def kill_a_busy_worker():
        while not lost and not found.get("done"):
            if len(state.workers) == 2 and all(worker.processing for worker in list(state.workers.values())):
                workers[0].kill()
                lost.append(workers[0].wait())
            time.sleep(0.005)

    for name, cores in (("one", 1), ("two", 2), ("dask", 1)):
        (tmp_path / name).mkdir()
        monkeypatch.chdir(tmp_path / name)
        if name == "dask":
            threading.Thread(target=kill_a_busy_worker, daemon=True).start()
        with threads(cores):
            run(wide_study() | ({"cluster": {"scheduler": scheduler.scheduler_address}} if name == "dask" else {}))
        found[name] = tables(), {str(path): xr.load_dataset(path) for path in Path("results").rglob("*.nc")}
    found["done"] = True
    assert any("in_place" in path.read_text() for path in Path("resources/fields").glob("*.json"))
    assert lost == [-9] and {"slab", "finish", "block"} <= {name.strip("_") for name in state.task_prefixes}
    for name in ("two", "dask"):
        assert found[name][0] == found["one"][0] and len(found[name][0]) > 15
        for path, dataset in found["one"][1].items():
            xr.testing.assert_equal(found[name][1][path], dataset)

    parcel = Parcel(abs)
    parcel.sealed["code"] = "another"
    with cluster.on_scheduler(scheduler.scheduler_address), pytest.raises(StudyError, match="another version"):
        dask.delayed(Parcel.open)(parcel).compute()


def test_a_scheduler_that_cannot_serve_is_named(scheduler, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 1)
    monkeypatch.setattr(cluster, "WORKER_SECONDS", 0.2)
    for address, message in (("absent.json", "neither a file"), (scheduler.scheduler_address, "or all workers")):
        with pytest.raises(StudyError, match=message):
            run(small_study(cluster={"scheduler": address}))
    scheduler.close()
    with pytest.raises(StudyError, match=r"cluster.scheduler: tcp://127.0.0.1:.* does not answer"):
        run(small_study(cluster={"scheduler": address}))


@pytest.mark.slow
def test_arrays_that_live_on_a_cluster_work_from_python():
    values = grid(times=300).x
    with Client(processes=False, n_workers=1, protocol="tcp", host="127.0.0.1", dashboard_address="127.0.0.1:0"):
        held = values.chunk(time=100, lat=2).persist()
        np.testing.assert_allclose(etesian.percentile(held, 98), values.quantile(0.98, "time"), rtol=1e-6)
        np.testing.assert_allclose(etesian.EOF(2).fit_transform(held), etesian.EOF(2).fit_transform(values), atol=1e-4)


def test_naming_a_scheduler_reruns_nothing():
    here, there = (
        Plan(load_study(small_study(**own))) for own in ({}, {"cluster": {"scheduler": "tcp://127.0.0.1:1"}})
    )
    assert [job.stamp for job in here.jobs()] == [job.stamp for job in there.jobs()]


def test_requests_grow_with_the_data_and_on_retry():
    def requests(shape, attempt=1):
        config = small_study()
        config["fields"]["wind"] = synthetic("wind_speed", shape=shape, step="1h")
        job = Plan(load_study(config)).nodes["events", "gales"]
        return np.array([resources.threads(job), resources.memory_mb(job, 2, attempt), resources.minutes(job, attempt)])

    assert (requests([300, 300]) > requests([4, 5])).all()
    assert (requests([4, 5], attempt=3) == requests([4, 5]) * [1, 4, 4]).all()


def test_every_rule_asks_for_resources_and_downloads_stay_local():
    config = small_study()
    config["fields"]["t"] = {"source": "era5", "variable": "2m_temperature", "start": 2001, "end": 2001}
    listing = "print('local:', *workflow._localrules)"
    Path("Listing").write_text(f"include: '{ROOT}/Snakefile'\n{listing}\n")
    output = snakemake(config, "all", "--dry-run", "--snakefile", "Listing", "--profile", ROOT / "profiles/slurm")
    jobs = re.findall(r"(?ms)^rule (\S+):\n.*?resources: ([^\n]*)", output)
    assert len(jobs) > 15 and all("mem_mb=" in own and "runtime=" in own for name, own in jobs if name != "all")
    local = re.search(r"(?m)^local: (.*)", output)[1].split()
    assert {name.split(".")[0] for name in local} == {"download", "optional"}


def test_any_thread_can_hold_blas_to_one_core():
    def inside():
        with one_blas_thread():
            return {library["num_threads"] for library in threadpool_info() if "numpy" in library["filepath"]}

    with threadpool_limits(2):
        OpenBLASController.clear_controlling_thread()
        with ThreadPoolExecutor(1) as other:
            assert [inside(), other.submit(inside).result(), inside()] == [{1}] * 3
