"""Each failure ends in the unbroken run's results, or in a clear error. benchmarks/failures.py does it at length."""

import os
import resource
import subprocess
import sys
import tarfile
from pathlib import Path

import numba
import numpy as np
import psutil
import pytest
import xarray as xr

import etesian
from etesian.config.loading import load_study
from etesian.errors import StudyError
from etesian.methods.numerics.compiling import compiled
from etesian.planning.plan import Plan
from etesian.runtime import execution as jobs
from etesian.sources import convert
from etesian.storage import field_store as store
from support.helpers import ROOT, error_lines, grid, load, run, saved, small_study, snakemake_command, synthetic, tables
from support.killing import kill_after

ZARR = {"source": "files", "path": "x.zarr", "variable": "x"}


def launch(job, **options):
    command = [sys.executable, "-m", "etesian.runtime.launch", job.label, job.log, job.spec]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options)


@pytest.mark.slow
def test_runs_that_are_killed_need_no_unlock_and_end_in_the_unbroken_results(tmp_path):
    run(small_study())
    command = snakemake_command(
        small_study(), "results/test/leaderboard.csv", "results/test/fields.csv", "--directory", "killed"
    )
    for jobs_done, everything in ((1, True), (3, False)):
        kill_after(command, jobs_done, 0.03, everything)
    subprocess.run(command, check=True, capture_output=True)
    assert tables("killed") == tables()
    assert not list(Path("killed").rglob("*.partial")) and not list(Path("killed/resources").rglob("*.lock"))
    here = [own for own in psutil.process_iter(["cwd", "cmdline"]) if own.info["cwd"] == str(tmp_path / "killed")]
    assert not psutil.wait_procs(here, 10)[1]


@pytest.mark.parametrize("node", [("fields", "mslp"), ("features", "pcs"), ("events", "gales")])
@pytest.mark.slow
def test_a_full_disk_is_one_line_and_the_next_run_succeeds(node):
    plan, job = run(small_study()), Plan(load_study(small_study())).nodes[node]
    expected = tables()
    for path in [Path(job.stamp), *Path().glob("resources/fields/*/2002-*/.zattrs" if job.is_shared else "none")]:
        path.unlink()
    process = launch(job, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)))
    output = process.communicate()[1]
    (line,) = error_lines(output)
    assert process.returncode == 1 and "free some space" in line and "Traceback" not in output
    assert not Path(job.stamp).exists() and not list(Path().rglob("*.partial"))
    jobs.run(plan.nodes[node])
    assert tables() == expected


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize("in_place", [False, True])
def test_a_users_zarr_must_have_every_chunk_that_is_read(monkeypatch, zarr_format, in_place):
    monkeypatch.setattr("etesian.sources.gridded.files.CHUNK_VALUES", 1000 if in_place else 10**7)
    dataset = grid(times=100)
    # Older releases of xarray would give format 3 a fill value of 0.
    encoding = {"x": {"fill_value": np.nan}} if zarr_format == 3 else {}
    dataset.chunk(time=50).to_zarr("x.zarr", zarr_format=zarr_format, consolidated=False, encoding=encoding)
    assert isinstance(load(ZARR)[0], store.InPlaceField) == in_place
    chunk = Path("x.zarr/x", "1.0.0" if zarr_format == 2 else "c/1/0/0")
    chunk.write_bytes(chunk.read_bytes()[:100])
    with pytest.raises(StudyError, match=r"x\.zarr (has a damaged chunk|cannot be read)"):
        load(ZARR)
    chunk.unlink()
    with pytest.raises(StudyError, match=r"x\.zarr lacks the chunk x/.*sparse: true"):
        load(ZARR)
    assert np.array_equal(load(ZARR | {"end": "2001-01"})[1], dataset.x[:31].values.reshape(31, -1))
    assert np.isnan(load(ZARR | {"sparse": True})[1][50:]).all()


def test_a_replaced_file_is_noticed_even_with_its_old_size_and_time():
    Path(".snakemake").mkdir()
    for value in (1.0, 2.0):
        field = saved(grid(value, times=30_000))
        os.utime("x.nc", (1e9, 1e9))
        assert load(field)[1].max() == value
    stamps = [job.stamp for job in run({"fields": {"it": field}}).jobs()]
    os.chmod("x.nc", 0o600)
    assert [job.stamp for job in run({"fields": {"it": field}}).jobs()] == stamps


def test_a_file_that_is_replaced_during_a_run_leaves_nothing_under_its_old_name(monkeypatch):
    field, write = saved(grid(1.0, 800)), convert.write_slab
    grid(2.0, 800).to_netcdf("new.nc")

    def swap_once(*arguments):
        if Path("new.nc").exists():
            os.rename("x.nc", "old.nc")
            os.rename("new.nc", "x.nc")
        return write(*arguments)

    monkeypatch.setattr(convert, "write_slab", swap_once)
    with pytest.raises(StudyError, match=r"x\.nc changed during the run"):
        load(field)
    os.rename("old.nc", "x.nc")
    assert (load(field)[1] == 1).all()


def test_a_store_read_in_place_must_not_change_between_jobs(monkeypatch):
    monkeypatch.setattr("etesian.sources.gridded.files.CHUNK_VALUES", 1000)
    grid(1.0, 100).to_zarr("x.zarr", consolidated=False)
    plan = Plan(load_study({"name": "t", "fields": {"x": ZARR}, "events": {"e": {"field": "x", "above": 0}}}))
    jobs.run(plan.nodes["fields", "x"])
    grid(2.0, 100).to_zarr("x.zarr", mode="w", consolidated=False)
    with pytest.raises(StudyError, match=r"x\.zarr changed during the run"):
        jobs.run(plan.nodes["events", "e"])


@pytest.mark.slow
def test_two_studies_at_once_convert_each_piece_once():
    settings = [synthetic(shape=[20, 30], end=end, step="12h") for end in (2015, 2020, 2020)]
    plans = [Plan(load_study({"name": f"s{n}", "fields": {"it": own}})) for n, own in enumerate(settings)]
    processes = [launch(plan.nodes["fields", "it"]) for plan in plans]
    outputs = [process.communicate()[1] for process in processes]
    assert [process.returncode for process in processes] == [0, 0, 0], outputs
    assert sum(int(output.split("converting ")[1].split()[0]) for output in outputs) == 20
    short, long = (load(own)[1] for own in settings[:2])
    assert np.array_equal(short, long[: len(short)])


def test_what_the_first_release_stored_still_opens():
    """Release 0.1.0 wrote the archive from generated data: see its study.yaml."""
    with tarfile.open(ROOT / "tests/support/format1.tar.gz") as archive:
        archive.extractall(filter="data")
    (manifest,) = Path("resources/fields").glob("*.json")
    field = store.open_field(manifest)
    pieces = [xr.open_zarr(path, consolidated=False)["values"] for path in sorted(Path().rglob("*.zarr"))]
    assert np.array_equal(field.read(np.arange(len(field.times))), np.vstack(pieces))
    results, patterns = etesian.open_results("results/old"), etesian.load("results/old/patterns/two")
    trained_on = {name: results.fields[name] for name in patterns.content.fields}
    assert patterns.predict(trained_on).labels.equals(patterns.labels)
    assert etesian.load("results/old/events/low").content.record.counts.tolist() == [
        results.events.low.spells.steps.sum()
    ]
    link = etesian.load("results/old/links/link")
    given = link.predict(trained_on).probabilities.query("unusual == 0")
    assert set(given.probability.round(7)) <= set(link.tables["probabilities"].probability.round(7)) and len(given) > 20
    assert {"lifts", "timeline"} <= set(results.links.link.plots())


def test_targeted_patterns_of_the_first_release_give_their_labels():
    with tarfile.open(ROOT / "tests/support/format1-targeted.tar.gz") as archive:
        archive.extractall(filter="data")
    patterns = etesian.load("results/aimed/patterns/three")
    trained_on = {"mslp": etesian.open_results("results/aimed").fields["mslp"]}
    assert patterns.predict(trained_on).labels.equals(patterns.labels)
    link = etesian.load("results/aimed/links/link")
    given = link.predict(trained_on).probabilities.query("unusual == 0")
    assert set(given.probability.round(7)) == set(link.tables["probabilities"].probability.round(7))


def test_kernels_compile_where_nothing_can_be_cached():
    """numba finds no folder to cache in for code without a file, as in a read-only installation without a home."""
    scope = {}
    exec("def double(x): return 2 * x", scope)
    with pytest.raises(RuntimeError, match="cannot cache"):
        numba.njit(cache=True)(scope["double"])
    assert compiled(scope["double"])(21) == 42
