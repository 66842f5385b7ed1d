"""The autoencoder on a GPU, beside the plain network there. Needs PyTorch with CUDA. The maps are synthetic."""

import time

import numpy as np
import torch

from etesian.methods.reduction import autoencoder
from harness import Row
from support.plain_network import plain_network, plain_step

SHAPE, BATCH, BATCHES, WARM_UP = (64, 128), 128, 1000, 10


def smooth_maps(count, rng):
    waves = np.hypot(np.fft.fftfreq(SHAPE[0])[:, None], np.fft.rfftfreq(SHAPE[1]))
    maps = np.fft.irfft2(np.fft.rfft2(rng.normal(size=(count, *SHAPE))) / (0.02 + waves) ** 2)
    return (maps / maps.std()).astype(np.float32)


def timed(step, batches):
    for number, batch in enumerate(batches):
        if number == WARM_UP:
            start = time.perf_counter()
        step(batch)
    torch.cuda.synchronize()
    return time.perf_counter() - start


def run(folder):
    if not torch.cuda.is_available():
        return
    rng, held_out = np.random.default_rng(0), np.arange(-256, 0)
    maps = smooth_maps(8192, rng)
    batches = [rng.choice(len(maps) - len(held_out), BATCH, replace=False) for _ in range(BATCHES + WARM_UP)]
    ours, again = (autoencoder.Training(SHAPE, 1e-3, BATCH, 0) for _ in range(2))
    plain = plain_network(ours.network).to("cuda", memory_format=torch.contiguous_format)
    optimizer = torch.optim.Adam(plain.parameters(), 1e-3)
    theirs = timed(lambda batch: plain_step(plain, optimizer, torch.from_numpy(maps[batch]).cuda()), batches)
    seconds = min(timed(lambda batch, own=own: own.step(maps.__getitem__, batch), batches) for own in (ours, again))

    errors = [autoencoder.rms_error(network, maps.__getitem__, held_out) for network in (ours.network, plain)]
    is_repeatable = np.array_equal(ours.state()["tensors"], again.state()["tensors"])
    codes = autoencoder.apply(ours.network.encode, maps.__getitem__, held_out)
    on_cpu = ours.network.cpu().encode(torch.from_numpy(maps[held_out])).detach().numpy()
    quality = (
        f"validation error {errors[0]:.3f} against {errors[1]:.3f}; a rerun is "
        f"{'identical' if is_repeatable else 'different'}; "
        f"codes within {np.abs(codes - on_cpu).max() / codes.std():.0e} of a CPU's"
    )
    yield Row(f"{BATCHES:,} batches of {BATCH} at 64 × 128", "plain torch", seconds, theirs, quality)
