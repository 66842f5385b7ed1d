"""The autoencoder on a GPU, beside itself on the CPU and the plain network on the GPU. The maps are synthetic.

Needs PyTorch with CUDA, and gives no rows without.
"""

import time
from unittest.mock import patch

import numpy as np
import torch

from etesian.methods.numerics.parallel import cores
from etesian.methods.reduction import autoencoder
from harness import Row
from support.plain_network import plain_network, plain_step

SHAPE, BATCH, BATCHES, WARM_UP = (64, 128), 128, 1000, 10
HELD_OUT = np.arange(-256, 0)


def smooth_maps(count, rng):
    waves = np.hypot(np.fft.fftfreq(SHAPE[0])[:, None], np.fft.rfftfreq(SHAPE[1]))
    maps = np.fft.irfft2(np.fft.rfft2(rng.normal(size=(count, *SHAPE))) / (0.02 + waves) ** 2)
    return (maps / maps.std()).astype(np.float16)


def timed(step, network, images, batches):
    """Seconds, and the validation error as a mean over the last steps, since it jumps from one to the next."""
    seconds, errors = 0, []
    for number, batch in enumerate(batches):
        start = time.perf_counter()
        step(batch)
        torch.cuda.synchronize()
        seconds += (time.perf_counter() - start) * (number >= WARM_UP)
        if number >= len(batches) - 50 and number % 5 == 0:
            errors.append(autoencoder.rms_error(network, images, HELD_OUT))
    return seconds, np.mean(errors)


def trained(images, batches):
    training = autoencoder.Training(SHAPE, 1e-3, BATCH, 0)
    return training, *timed(lambda batch: training.step(images, batch), training.network, images, batches)


def plainly_trained(images, batches):
    plain = plain_network(autoencoder.Training(SHAPE, 1e-3, BATCH, 0).network).cuda()
    optimizer = torch.optim.Adam(plain.parameters(), 1e-3)

    def step(batch):
        plain_step(plain, optimizer, torch.from_numpy(images(batch)).cuda().float())

    return timed(step, plain, images, batches)


def codes(weights, images):
    return autoencoder.apply(autoencoder.restored(SHAPE, weights).encode, images, HELD_OUT)


def run(folder):
    if not torch.cuda.is_available():
        return
    rng = np.random.default_rng(0)
    maps = smooth_maps(8192, rng)
    images = maps.__getitem__
    batches = [rng.choice(len(maps) - len(HELD_OUT), BATCH, replace=False) for _ in range(BATCHES + WARM_UP)]
    (ours, seconds, error), (again, _, _) = trained(images, batches), trained(images, batches)
    state = ours.state()
    weights, is_repeatable = state["tensors"][: len(ours.best)], (state["tensors"] == again.state()["tensors"]).all()
    with patch.object(autoencoder, "DEVICE", torch.device("cpu")):
        (_, cpu_seconds, cpu_error), cpu_codes = trained(images, batches), codes(weights, images)
    gap = np.abs(codes(weights, images) - cpu_codes).max() / cpu_codes.std()

    job = f"{BATCHES:,} batches of {BATCH} at 64 × 128, {torch.cuda.get_device_name()}"
    quality = f"validation error {error:.3f} against {cpu_error:.3f}; codes within {gap:.0e} of the CPU's"
    yield Row(job, f"Etesian on {min(cores(), BATCH // autoencoder.SHARD)} cores", seconds, cpu_seconds, quality)
    plain_seconds, plain_error = plainly_trained(images, batches)
    rerun = "identical" if is_repeatable else "different"
    quality = f"validation error {error:.3f} against {plain_error:.3f}; a rerun is {rerun}"
    yield Row(job, "plain torch on the GPU", seconds, plain_seconds, quality)
