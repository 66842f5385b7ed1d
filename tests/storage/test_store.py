"""Field stores stay whole, or say that they are not."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

from etesian.config.loading import load_study
from etesian.errors import StudyError
from etesian.methods.events.tails import block_width, tail_length
from etesian.planning import resources
from etesian.planning.plan import Plan
from etesian.sources.synthetic import SyntheticSource
from etesian.storage import field_store as store
from etesian.storage import result_files as results
from etesian.support import progress
from support.helpers import grid, load, run, saved, synthetic, threads


def test_pieces_are_plain_zarr(monkeypatch):
    monkeypatch.setattr(store, "CHUNK_VALUES", 500)
    monkeypatch.setattr(store, "SLAB_VALUES", 1500)
    dataset = grid(times=500)
    field, values = load(saved(dataset))
    pieces = [xr.open_zarr(path, consolidated=False) for path in sorted(Path("resources").rglob("*.zarr"))]
    whole = xr.concat(pieces, "time")
    assert len(field.row_edges) > 4 and len(field.column_edges) > 2
    assert np.array_equal(whole["values"], dataset.x.values.reshape(500, -1)) and np.array_equal(
        values, whole["values"]
    )
    assert np.array_equal(whole.time, dataset.time) and np.array_equal(whole.lat, field.sites.lat)


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:-1] + b"?")])
def test_a_damaged_chunk_is_never_read_and_the_next_run_mends_it(damage):
    _, values = load(synthetic())
    damage(next(Path("resources").rglob("2002-*.zarr/values/0.0")))
    with pytest.raises(StudyError, match=r"2002-.* was damaged"):
        load(synthetic())
    assert np.array_equal(load(synthetic())[1], values)


def test_a_damaged_manifest_is_made_again():
    config = {"fields": {"it": synthetic()}}
    Path(run(config).nodes["fields", "it"].target).write_text("{")
    config["events"] = {"high": {"field": "it", "above": "p90"}}
    assert resources.memory_mb(Plan(load_study({"name": "test", **config})).nodes["events", "high"], 1, 1) > 0
    assert Path(run(config).nodes["events", "high"].stamp).exists()


def test_a_file_replaced_under_the_same_name_is_read_again():
    assert load(saved(grid(1.0)))[1].max() == 1
    assert load(saved(grid(2.0)))[1].max() == 2


def test_a_very_wide_field_is_not_decoded_dozens_of_times():
    settings = synthetic("wind_speed", shape=[396, 612], step="30min", end=2001)
    length, width = store.chunk_shape(
        SyntheticSource(load_study({"name": "t", "fields": {"a": settings}}).fields["a"]), 17_520
    )
    assert width <= 4 * block_width(tail_length(525_888, 98, upper=True)) and 4 * length * width > 1.9e6


def test_long_work_reports_its_progress(monkeypatch):
    said = []
    monkeypatch.setattr(progress, "PROGRESS_SECONDS", -1)
    monkeypatch.setattr(progress.log, "info", said.append)
    run({"fields": {"it": synthetic(end=2002)}, "events": {"high": {"field": "it", "above": "p90"}}})
    assert said == [*(f"converting: {share}%" for share in (25, 50, 75, 100)), "reading: 100%"]


def test_a_later_format_is_refused():
    field, _ = load(synthetic())
    field.path.write_text(json.dumps(field.manifest | {"format": store.FORMAT + 1}))
    with pytest.raises(StudyError, match="upgrade Etesian"):
        load(synthetic())
    xr.Dataset(attrs={"etesian_format": results.FORMAT + 1}).to_netcdf("later.nc")
    with pytest.raises(StudyError, match="upgrade Etesian"):
        results.read_netcdf(Path("later.nc"))


def test_synthetic_weather_does_not_depend_on_the_period():
    short, long = (load(synthetic("wind_speed", step="6h", start=start, end=2002))[1] for start in ("2002-06-15", 2001))
    np.testing.assert_allclose(short, long[-len(short) :], atol=1e-4)


def test_synthetic_wind_follows_the_isobars():
    pressure, u = (load(synthetic(name, shape=[31, 5]))[1].reshape(-1, 31, 5) for name in ("pressure", "wind_u"))
    assert np.corrcoef(pressure[:, 14, 2] - pressure[:, 16, 2], u[:, 15, 2])[0, 1] > 0.8


def test_an_error_in_a_worker_keeps_its_message():
    for year in (2001, 2002):
        grid(float(year), 400, range(40), range(40), start=str(year)).to_netcdf(f"{year}.nc")
    with threads(2), pytest.raises(StudyError, match=r"^2001.nc and 2002.nc give different values[^\n]*$"):
        load({"source": "files", "path": "*.nc", "variable": "x"})
    assert not list(Path("resources").rglob("*.partial"))


@pytest.mark.slow
def test_killing_a_conversion_costs_no_finished_piece():
    settings = synthetic(shape=[30, 40], end=2030, step="12h")
    study = load_study({"name": "test", "fields": {"it": settings}})
    (job,) = Plan(study).jobs("fields")
    process = subprocess.Popen(
        [sys.executable, "-m", "etesian.runtime.launch", job.label, job.log, job.spec], start_new_session=True
    )
    while len(list(Path().glob("resources/fields/*/*.zarr"))) < 3 and process.poll() is None:
        time.sleep(0.002)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    finished = {path: path.stat().st_mtime_ns for path in Path().glob("resources/fields/*/*.zarr")}
    assert 3 <= len(finished) < 30 and not Path(job.target).exists()
    field, values = load(settings)
    assert all(path.stat().st_mtime_ns == stamp for path, stamp in finished.items())
    np.testing.assert_allclose(values, SyntheticSource(study.fields["it"]).read(np.arange(len(field.times))), rtol=1e-6)
