"""The extreme-winds study as a script with xarray, dask, scikit-learn and MiniSom.

`python plain_study.py STORES OUT` goes from the Zarr stores to the link table. It reads the winds once, in bands of
whole series. It computes no intervals, p-values or skill.
"""

import json
import sys
import time
from pathlib import Path

import dask
import numpy as np
import pandas as pd
import xarray as xr
from minisom import MiniSom
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.preprocessing import minmax_scale

VARIANCE = {"mslp": 0.90, "z500": 0.90, "t850": 0.85}


def principal_components(field, fraction):
    solver = PCA(30, svd_solver="randomized", random_state=0)
    scores = solver.fit_transform(minmax_scale(field.values.reshape(len(field), -1)))
    return scores[:, : np.searchsorted(solver.explained_variance_ratio_.cumsum(), fraction) + 1]


def classify(features):
    som = MiniSom(3, 3, features.shape[1], sigma=0.5, learning_rate=0.5, random_seed=0)
    som.random_weights_init(features)
    som.train(features, 100_000, random_order=True)
    return np.array([np.ravel_multi_index(som.winner(day), (3, 3)) for day in features])


def extremes(band, days):
    """Each site's threshold, its sorted top 2%, and whether each of the days reaches beyond the threshold."""
    band = band.reshape(len(band), -1)
    position = 0.98 * (len(band) - 1)
    top = np.ascontiguousarray(band.T)
    top.partition(int(position), axis=1)
    top = np.sort(top[:, int(position) :], axis=1)
    threshold = top[:, 0] + position % 1 * (top[:, 1].astype(float) - top[:, 0])
    return threshold, top[:, 1:], (band.reshape(-1, 48, band.shape[1]).max(axis=1)[days] > threshold).T


def link_table(labels, events, regions, area):
    rows = []
    for region in [*range(1, regions.max() + 1), "all"]:
        inside = np.ones(len(area), bool) if region == "all" else regions == region
        fraction = np.average(events[inside], axis=0, weights=area[inside])
        for pattern in range(9):
            days = labels == pattern
            rate, total = fraction[days].mean(), fraction[days].sum()
            correlation = np.corrcoef(days, fraction)[0, 1]
            rows.append([pattern + 1, region, total, rate, total / fraction.sum(), rate / fraction.mean(), correlation])
    return pd.DataFrame(rows, columns=["pattern", "region", "events", "rate", "share", "lift", "correlation"])


def main(stores, out):
    seconds, start = {}, time.perf_counter()

    def done(step):
        seconds[step] = time.perf_counter() - start - sum(seconds.values())

    fields = {name: xr.open_zarr(stores / f"{name}.zarr", consolidated=False)[name] for name in [*VARIANCE, "wind"]}
    features = minmax_scale(np.hstack([principal_components(fields[name], own) for name, own in VARIANCE.items()]))
    done("features")
    labels = classify(features)
    done("patterns")

    wind = fields["wind"]
    days = np.isin(wind.time[::48], fields["mslp"].time)
    bands = [dask.delayed(extremes)(band, days) for band in wind.chunk(time=-1).data.to_delayed().ravel()]
    threshold, tails, events = map(np.concatenate, zip(*dask.compute(*bands), strict=True))
    done("events")

    area, scaled = np.cos(np.radians(wind.lat.values)).repeat(len(wind.lon)), minmax_scale(tails)
    fits = {k: KMeans(k, n_init=10 if k == 6 else 1, random_state=0).fit(scaled) for k in range(1, 11)}
    level = np.bincount(fits[6].labels_, area * tails.mean(axis=1)) / np.bincount(fits[6].labels_, area)
    regions = np.argsort(np.argsort(-level))[fits[6].labels_] + 1
    done("regions")

    out.mkdir(exist_ok=True)
    link_table(labels[: events.shape[1]], events, regions, area).to_csv(out / "table.csv", index=False)
    inertia = [fit.inertia_ for fit in fits.values()]
    np.savez(out / "found.npz", labels=labels + 1, threshold=threshold, regions=regions, inertia=inertia)
    done("links")
    print(json.dumps(seconds))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
