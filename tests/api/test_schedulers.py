"""Work on blocks goes to the dask scheduler that the user has set, and gives the same numbers there."""

import dask
import numpy as np
import pytest
import xarray as xr
from distributed import Client

import etesian
from etesian.api import room
from etesian.storage import field_store
from support.helpers import grid, run, small_study


class Counting:
    def __init__(self):
        self.tasks = 0

    def __call__(self, graph, keys, **options):
        self.tasks += sum(str(key).startswith("('block-") for key in keys)
        return dask.get(graph, keys, **options)


def heavy_steps(array):
    """Each gives an array."""
    field = etesian.field(array)
    features = etesian.extract_features(field, modes=3)
    return {
        "percentile": lambda: etesian.percentile(array, 98),
        "EOF": lambda: etesian.EOF(3).fit_transform(array),
        "events": lambda: etesian.find_events(field, above="p98").maps.threshold,
        "features": lambda: etesian.extract_features(field, modes=3).scores,
        "composites": lambda: etesian.classify(features, method="ward", k=2, stability=0).composites.x,
    }


@pytest.fixture
def lazy(monkeypatch):
    monkeypatch.setattr(field_store, "CHUNK_VALUES", 2000)
    return grid(times=500).x.chunk(time=100, lat=2)


def test_a_scheduler_in_dasks_configuration_gets_the_tasks(lazy):
    for step in heavy_steps(lazy).values():
        expected = step()
        with dask.config.set(scheduler=(scheduler := Counting())):
            xr.testing.assert_identical(step(), expected)
        assert scheduler.tasks


def test_the_workflows_jobs_follow_it_too():
    with dask.config.set(scheduler=(scheduler := Counting())):
        run(small_study())
    assert scheduler.tasks >= 4


def test_a_client_gets_them_whether_or_not_the_data_are_persisted(lazy, monkeypatch):
    expected = {name: step() for name, step in heavy_steps(lazy).items()}
    monkeypatch.setattr(room, "SENT_BYTES", 0)
    local = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with Client(processes=False, n_workers=1, threads_per_worker=2, **local) as client:
        state = client.cluster.scheduler
        for array in (lazy, lazy.persist()):
            for name, step in heavy_steps(array).items():
                before = state.n_tasks
                np.testing.assert_array_equal(step(), expected[name])
                assert state.n_tasks > before
        assert "block" in state.task_prefixes
