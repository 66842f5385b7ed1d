"""Surrogates for k, every day's analogues, and the memory of many model runs. All data are synthetic."""

import contextlib
import shutil

import faiss
import numpy as np
from sklearn.cluster import KMeans
from sklearn.neighbors import NearestNeighbors

from etesian.methods.classify import classifiability as ours
from etesian.methods.numerics.neighbours import Eligible, nearest_steps
from harness import Row, best_time, watched
from support.climates import climate, scenario_study, write_run
from support.helpers import snakemake_command
from support.samples import red_series

PEER_SURROGATES = 5


def surrogates():
    rng, ks, joined = np.random.default_rng(0), range(2, 11), np.arange(3600) % 90 > 0
    scores = red_series(3600, 14, 0.8, rng) * 0.87 ** np.arange(14)
    seconds, found = best_time(lambda: ours.classifiability(scores, joined, 10, 100, 0), 2)

    def plain():
        noises = (ours.red_noise(scores - scores.mean(axis=0), joined, rng) for _ in range(PEER_SURROGATES))
        starts = range(ours.PARTITIONS)
        return [
            [ours.index_of(np.array([KMeans(k, tol=0).fit(noise).cluster_centers_ for _ in starts])) for k in ks]
            for noise in noises
        ]

    theirs, indices = best_time(plain, 1)
    inside = np.mean((indices >= found.null_low) & (indices <= found.null_high))
    quality = f"{inside:.0%} of its indices lie in our 90% band"
    peer = f"scikit-learn, scaled from {PEER_SURROGATES} surrogates"
    return Row("100 surrogates, k = 2…10, 3,600 × 14", peer, seconds, theirs * 101 / PEER_SURROGATES, quality)


def analogues(slope, days=27_000, points=10_000, count=20):
    """The variance of the nth mode falls as n to the power of minus `slope`."""
    rng, moment = np.random.default_rng(0), np.arange(days, dtype=float)
    modes = red_series(days, 1000, 0.7, rng) * np.arange(1, 1001) ** (-slope / 2)
    samples = modes.astype(np.float32) @ rng.standard_normal((1000, points), np.float32)
    eligible = Eligible(np.floor(moment % 365.25), moment, 30, 180)
    seconds, found = best_time(lambda: nearest_steps(samples, count, eligible), 2)

    def by_day(search):
        """Neither peer knows of seasons. So each day of the year searches its own, and drops its own year."""
        steps, tried = {}, range(0, 366, 61)
        for day in tried:
            rows, gap = np.flatnonzero(eligible.day == day), np.abs(eligible.day - day)
            columns = np.flatnonzero(np.minimum(gap, 366 - gap) <= 30)
            for row, near in zip(rows, columns[search(samples[rows], samples[columns], count + 61)], strict=True):
                steps[row] = near[np.abs(near - row) >= 180][:count]
        return steps

    def whole(search, rows=np.arange(0, days, 27)):  # noqa: B008
        return dict(zip(rows, search(samples[rows], samples, count), strict=True))

    searches = {
        "faiss": lambda asked, among, k: faiss.knn(asked, among, k)[1],
        "scikit-learn": lambda asked, among, k: NearestNeighbors(algorithm="brute").fit(among).kneighbors(asked, k)[1],
    }
    timed = {}
    for name, search in searches.items():
        for way, words in ((whole, "of all days at once"), (by_day, "for each day of the year")):
            theirs, steps = best_time(lambda way=way, search=search: way(search), 1)
            timed[f"{name}, {words}"] = theirs * days / len(steps)
    same = np.mean([len(set(near) & set(found.step[row])) / count for row, near in steps.items()])
    peer = min(timed, key=timed.get)
    quality = f"{same:.2%} the same; " + "; ".join(f"{name} {timed[name]:.0f} s" for name in timed if name != peer)
    return Row(f"20 analogues of 27,000 × 10,000, spectrum n^-{slope:g}", peer, seconds, timed[peer], quality)


def many_runs():
    found = {}
    for models in (1, 30):
        for folder in ("results", "resources", ".snakemake"):
            shutil.rmtree(folder, ignore_errors=True)
        for model in range(models):
            write_run(climate(model, years=30, model=model), f"M-{model}", "historical")
            write_run(climate(100 + model, 2071, 30, warming=3, model=model), f"M-{model}", "warmed")
        command = snakemake_command(scenario_study() | {"name": "many"})
        found[models] = watched([*command, "--", "results/many/comparisons/future/agreement.csv"])[:2]
    quality = f"{found[30][1]:.2f} GB against {found[1][1]:.2f} GB for one model, which takes {found[1][0]:.0f} s"
    return Row("60 runs of 30 years on coarse grids, through Snakemake", "none", found[30][0], None, quality)


def run(folder):
    yield surrogates()
    yield analogues(2)
    yield analogues(1)
    with contextlib.chdir(folder):
        yield many_runs()
