"""Training the autoencoder, and k-means on its codes, at the drought paper's sizes. Needs PyTorch."""

import shutil
import sys
import time

import numpy as np
import pandas as pd
import torch
from sklearn.cluster import KMeans

import etesian
from etesian.config.loading import load_study
from etesian.methods.numerics.parallel import cores
from etesian.methods.reduction import autoencoder
from etesian.planning.plan import Plan
from etesian.sources.synthetic import SyntheticSource
from harness import Row, best_time, watched
from inputs import scores
from support.plain_network import plain_network, plain_step

WIND = {
    "source": "synthetic",
    "variable": "wind_speed",
    "shape": [64, 128],
    "start": 2009,
    "end": "2018-11-30",
    "step": "1h",
}
STUDY = {
    "name": "bench",
    "fields": {"wind": WIND},
    "features": {"codes": {"method": "autoencoder", "fields": "wind", "epochs": 1}},
}
BATCHES = 200


def training_row():
    rng, source = np.random.default_rng(0), SyntheticSource(load_study(STUDY).fields["wind"])
    wind = source.read(np.arange(0, len(source.times), 24)).reshape(-1, 64, 128)
    images, train, held_out = (wind - wind.mean()) / wind.std(), len(wind) - 360, np.arange(-360, 0)
    batches = [rng.choice(train, 128, replace=False) for _ in range(BATCHES)]
    ours = autoencoder.Training((64, 128), 1e-3, 128, 0)
    plain = plain_network(ours.network).to(memory_format=torch.contiguous_format)
    optimizer = torch.optim.Adam(plain.parameters(), 1e-3)

    def plain_error():
        with torch.no_grad():
            return float((plain(torch.from_numpy(images[held_out])).numpy() - images[held_out]).std())

    def timed(step, error, threads):
        """The validation error is a mean over the last steps, since it jumps from one to the next."""
        seconds, errors = 0, []
        for number, batch in enumerate(batches):
            torch.set_num_threads(threads)
            start = time.perf_counter()
            step(batch)
            seconds += time.perf_counter() - start
            if number >= BATCHES - 30 and number % 3 == 0:
                errors.append(error())
        return seconds, np.mean(errors) * wind.std()

    theirs, their_error = timed(
        lambda b: plain_step(plain, optimizer, torch.from_numpy(images[b])), plain_error, cores()
    )
    seconds, error = timed(
        lambda b: ours.step(images.__getitem__, b),
        lambda: autoencoder.rms_error(ours.network, images.__getitem__, held_out),
        1,
    )
    job = f"{BATCHES} batches of 128 at 64 × 128, {'with' if ours.reduced else 'without'} bfloat16"
    quality = f"validation error {error:.3f} against {their_error:.3f} m/s"
    return Row(job, "plain torch", seconds, theirs, quality)


def kmeans_row():
    codes = scores(86_904, 256).astype(np.float32)
    seconds, ours = best_time(lambda: etesian.KMeans(25, 3).fit(codes), 2)
    peer, theirs = best_time(lambda: KMeans(25, n_init=3, random_state=0).fit(codes), 2)
    quality = f"inertia {ours.inertia_ / theirs.inertia_ - 1:+.2%}"
    return Row("k-means, k = 25, 86,904 × 256, 3 starts", "scikit-learn", seconds, peer, quality)


def memory_row(folder):
    for job in Plan(load_study(STUDY)).jobs()[:2]:
        seconds, memory, _ = watched(
            [sys.executable, "-m", "etesian.runtime.launch", job.label, job.log, job.spec], folder
        )
    steps = pd.read_csv(folder / job.target / "errors.csv").steps.sum()
    shutil.rmtree(folder / "resources")
    return Row(f"a whole job of one epoch, {steps:,} hours", "none", seconds, None, f"{memory:.2f} GB")


def run(folder):
    yield kmeans_row()
    yield training_row()
    yield memory_row(folder)
