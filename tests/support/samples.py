"""Generated samples with a known truth."""

import numpy as np
from scipy.signal import lfilter


def blobs(sizes=(300, 200, 100), features=6, spread=6, seed=0):
    rng = np.random.default_rng(seed)
    truth = np.repeat(np.arange(len(sizes)), sizes)
    return spread * rng.normal(size=(len(sizes), features))[truth] + rng.normal(size=(len(truth), features)), truth


def red_series(steps, count, memory, rng):
    noise = rng.standard_normal((steps, count), np.float32)
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise, axis=0).astype(np.float32)
