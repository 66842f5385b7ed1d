"""Synthetic records without regimes or change, for the false alarms of the tests that look for them."""

import numpy as np
import pandas as pd
import xarray as xr

import etesian
from etesian.methods.classify.classifiability import classifiability
from support.samples import red_series

PERIODS = [{"start": 1971, "end": 1990}, {"start": 1991, "end": 2010}]


def flow(seed, drift=0.0):
    """Pressure from three red modes. The first brings 2 K for each unit, and drifts by so much in a decade."""
    rng, time = np.random.default_rng(seed), pd.date_range("1971-01-01", "2010-12-31")
    modes = red_series(len(time), 3, 0.75, rng)
    modes = modes / modes.std(axis=0) + np.outer(np.arange(len(time)) / 3652.5, [drift, 0, 0])
    maps = np.array([[[1, 0, -1], [1, 0, -1]], [[1, 1, 1], [-1, -1, -1]], [[1, 0, -1], [-1, 0, 1]]])
    pressure = 101300 + 500 * np.tensordot(modes, maps, 1) + rng.normal(0, 20, (len(time), 2, 3))
    slow = red_series(len(time), 1, 0.97, rng)
    heat = 283 + (2 * modes[:, :1] + 0.7 * slow / slow.std())[..., None] + rng.normal(0, 0.5, pressure.shape)
    dims = ("time", "lat", "lon")
    return xr.Dataset(
        {"mslp": (dims, pressure, {"units": "Pa"}), "tas": (dims, heat, {"units": "K"})},
        {"time": time, "lat": [45.0, 55.0], "lon": [0.0, 10.0, 20.0]},
    )


def case_verdicts(seed, cases):
    """Cases × the p of temperature, frequency and distance, where nothing changes."""
    weather = flow(seed)
    features = etesian.extract_features({"mslp": weather.mslp}, method="raw")
    days = np.random.default_rng(seed).choice(weather.indexes["time"].astype(str), cases)
    found = (etesian.analogues(features, str(day), periods=PERIODS, fields={"tas": weather.tas}) for day in days)
    return np.array([case.change.p[case.change.field != "mslp"] for case in found])


def evidence_for_k(seed, regimes=0, winters=10, most=6, surrogates=40):
    """In eight red modes, alone or with regimes that last five days."""
    rng, steps = np.random.default_rng(seed), 90 * winters
    samples = red_series(steps, 8, 0.75, rng)
    samples = samples / samples.std(axis=0) * 0.85 ** np.arange(8)
    if regimes:
        centres = 3 * np.linalg.qr(rng.normal(size=(8, 8)))[0][:regimes]
        samples += centres[rng.integers(regimes, size=steps // 5).repeat(5)]
    return classifiability(samples, np.arange(steps) % 90 > 0, most, surrogates, seed)
