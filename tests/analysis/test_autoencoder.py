"""The network, its training, and the drought study around it."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import etesian
from etesian.config.loading import load_study
from etesian.planning.plan import Plan
from etesian.study.shipped import trial
from support.helpers import result, run, synthetic, threads

torch = pytest.importorskip("torch")
from etesian.methods.reduction import autoencoder  # noqa: E402
from support.plain_network import plain_network, plain_step  # noqa: E402


def waves(count, shape=(16, 24)):
    y, x = np.indices(shape) / 5
    a, b, c = np.random.default_rng(0).normal(size=(3, count, 1, 1))
    return (a * np.sin(x) + b * np.cos(y) + 0.5 * c).astype(np.float32)


def test_the_rearranged_network_trains_as_the_plain_one():
    images, ours = waves(80), autoencoder.Training((16, 24), 1e-3, 80, 0)
    ours.reduced, plain = False, plain_network(ours.network)
    optimizer = torch.optim.Adam(plain.parameters(), 1e-3)
    theirs = [plain_step(plain, optimizer, torch.from_numpy(images)) for _ in range(4)]
    np.testing.assert_allclose([ours.step(images.__getitem__, np.arange(80)) for _ in range(4)], theirs, rtol=1e-3)


@pytest.mark.slow
def test_ten_seeds_give_no_dead_bottleneck():
    images, numbers = waves(256, (9, 13)), np.arange(256)
    for seed in range(10):
        training = autoencoder.Training((9, 13), 1e-3, 32, seed)
        list(training.epochs(images.__getitem__, numbers[:224], numbers[224:], 12, 12))
        assert (autoencoder.apply(training.network.encode, images.__getitem__, numbers).std(axis=0) > 0.01).all()
        assert training.history[:, 1].min() < 0.8 * images.std()


def encoded(**settings):
    features = {"codes": {"method": "autoencoder", "fields": "p", "epochs": 8, **settings}}
    return {"name": "test", "fields": {"p": synthetic(shape=[11, 18], end=2002)}, "features": features}


@pytest.mark.slow
def test_a_killed_training_resumes_to_the_same_result_on_other_cores():
    run(encoded() | {"features": {}})
    (job,) = Plan(load_study(encoded())).jobs("features")
    command = [sys.executable, "-m", "etesian.runtime.launch", job.label, job.log, job.spec]
    process = subprocess.Popen(command, env=os.environ | {"OMP_NUM_THREADS": "1"}, start_new_session=True)
    while not list(Path().glob("resources/checkpoints/*/p.npz")) and process.poll() is None:
        time.sleep(0.005)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    assert "goes on after epoch" in subprocess.run(command, capture_output=True, text=True, check=True).stderr
    with threads(3):
        run(encoded() | {"name": "unbroken"})
    xr.testing.assert_identical(
        result("features/codes/features.nc"), xr.load_dataset("results/unbroken/features/codes/features.nc")
    )
    assert not list(Path("resources/checkpoints").iterdir())


def test_training_stops_early_and_keeps_the_best_epoch():
    run(encoded(epochs=200, patience=1, learning_rate=0.01))
    loss, errors = result("features/codes/loss.csv"), result("features/codes/errors.csv").set_index("split")
    assert len(loss) == loss.validation.argmin() + 2 and errors.steps.tolist() == [584, 73, 73]
    assert errors.autoencoder["validation"] == pytest.approx(loss.validation.min(), rel=0.02)


def test_without_torch_the_message_says_what_to_install():
    run(encoded() | {"features": {}})
    (job,) = Plan(load_study(encoded())).jobs("features")
    code = "import sys; sys.modules['torch'] = None; import etesian.runtime.execution as e; exit(e.main(sys.argv[1:]))"
    done = subprocess.run([sys.executable, "-c", code, job.label, job.log, job.spec], capture_output=True, text=True)
    assert (
        done.stderr.startswith("error: features.codes: the autoencoder needs PyTorch") and "pip install" in done.stderr
    )


@pytest.mark.slow
def test_the_drought_study_recovers_planted_dark_calms():
    config = trial("dunkelflaute") | {"name": "test"}
    config["patterns"] = {
        name: config["patterns"][name] | {"stability": 0} for name in ("belgium", "blocks", "denmark")
    }
    config["patterns"]["belgium"] |= {"k_max": 3, "composites": []}
    config["patterns"]["again"] = {
        "method": "assign",
        "patterns": "belgium",
        "fields": {name: name for name in ("wind", "radiation")},
    }
    hours = xr.date_range("2001", "2007", freq="3h").to_series(name="time")
    hours.to_frame().assign(pattern=np.where(hours.dt.hour.between(8, 15), "day", "night")).to_csv(
        "night.csv", index=False
    )
    config["patterns"]["night"] = {"method": "table", "path": "night.csv", "composites": []}
    config["links"] = {name: {"patterns": name, "events": "dunkelflaute"} for name in ("belgium", "blocks", "night")}
    run(config)
    assert list(etesian.open_results("results/test").features.codes.plots())[:2] == ["loss-wind", "rebuilt-wind"]
    skill, table = result("leaderboard.csv").set_index("link").brier_skill, result("links/belgium/table.csv")
    assert skill["belgium"] > 0.3 and skill["blocks"] > 0.3 and abs(skill["night"]) < 1e-4
    assert table.rate.max() > 0.9 and table.rate.min() < 0.1 and not (result("links/night/table.csv").q < 0.05).any()
    same = result("patterns/again/labels.csv").pattern == result("patterns/belgium/labels.csv").pattern
    assert same.all() and not result("patterns/denmark/labels.csv").equals(result("patterns/belgium/labels.csv"))


@pytest.mark.slow
def test_the_network_learns_real_pressure(data):
    field = {"source": "files", "path": str(data / "ncep/slp_2001_2010.nc"), "variable": "slp", "units": "hPa"}
    run(encoded(epochs=6) | {"fields": {"p": field}})
    test = result("features/codes/errors.csv").set_index("split").loc["test"]
    slp = xr.load_dataset(data / "ncep/slp_2001_2010.nc").slp.values.reshape(3652, -1) / 100
    anomaly = slp - slp[:2921].mean(axis=0)
    modes = np.linalg.svd(anomaly[:2921], full_matrices=False)[2][:15]
    assert test["size"] == 15 and test.eofs == pytest.approx(
        (anomaly - anomaly @ modes.T @ modes)[-366:].std(), rel=0.01
    )
    assert test.autoencoder < 0.7 * anomaly[-366:].std()
