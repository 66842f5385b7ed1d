"""EOFs, the elbow curve and SOMs against the libraries that users would take."""

import contextlib
import io

import numpy as np
from eofs.standard import Eof
from minisom import MiniSom
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA

import etesian
from harness import Row, best_time
from inputs import pressure, scores, tails


def eof_rows(steps=2707, sites=24_321, modes=20, slope=1.5):
    field, job = pressure(steps, sites, slope=slope), f"{modes} EOFs of {steps:,} × {sites:,}"
    centred = field - field.mean(axis=0, dtype=float)
    gram = centred @ centred.T if steps < sites else centred.T @ centred
    exact = np.linalg.eigvalsh(gram)[::-1][:modes] / (steps - 1)
    del centred

    def error(variance):
        return f"{np.abs(variance / exact - 1).max():.0e}"

    seconds, fitted = best_time(lambda: etesian.EOF(modes).fit(field), 5)
    peers = {
        "eofs": best_time(lambda: Eof(field).eigenvalues(modes), 1),
        "scikit-learn, randomized": best_time(
            lambda: PCA(modes, svd_solver="randomized", random_state=0).fit(field).explained_variance_
        ),
    }
    for peer, (theirs, variance) in peers.items():
        quality = f"variance error {error(fitted.explained_variance_)} against {error(variance)}"
        yield Row(job, peer, seconds, theirs, quality)


def elbow_row(samples):
    ks = range(1, 11)
    seconds, curve = best_time(lambda: etesian.elbow(samples, ks, n_init=3))
    theirs, inertia = best_time(lambda: [KMeans(k, n_init=3, random_state=0).fit(samples).inertia_ for k in ks], 1)
    gap = curve.values / inertia - 1
    job = f"elbow, k = 1…10, {samples.shape[0]:,} × {samples.shape[1]:,}"
    return Row(job, "scikit-learn", seconds, theirs, f"inertia {gap.min():+.2%} to {gap.max():+.2%}")


def quantization_error(samples, weights):
    return cdist(samples, weights.reshape(-1, samples.shape[1])).min(axis=1).mean()


def online_row(seeds=20):
    samples = scores(2707, 25)
    samples = (samples - samples.min(axis=0)) / np.ptp(samples, axis=0)

    def ours(seed):
        som = etesian.SOM((3, 3), "online", 100_000, seed, sigma=0.5, learning_rate=0.5, decay="asymptotic")
        return som.fit(samples).cluster_centers_

    def theirs(seed):
        som = MiniSom(3, 3, 25, sigma=0.5, learning_rate=0.5, random_seed=seed)
        som.random_weights_init(samples)
        som.train(samples, 100_000, random_order=True)
        return som.get_weights()

    results = []
    for train in (ours, theirs):
        runs = [best_time(lambda train=train, seed=seed: train(seed), 1) for seed in range(seeds)]
        results.append((np.median([t for t, _ in runs]), np.mean([quantization_error(samples, w) for _, w in runs])))
    (seconds, error), (peer, peer_error) = results
    quality = f"quantization error {error:.4f} against {peer_error:.4f}, over {seeds} seeds"
    return Row("online SOM 3 × 3, 25 features, 1e5 steps", "MiniSom", seconds, peer, quality)


def batch_row(steps=5899, features=64, shape=(10, 12)):
    with contextlib.redirect_stdout(io.StringIO()):
        from xpysom import XPySom
    samples = scores(steps, features).astype(np.float32)

    def theirs():
        som = XPySom(*shape, features, random_seed=0, xp=np)
        som.train(samples, 100)
        return som.get_weights()

    seconds, fitted = best_time(lambda: etesian.SOM(shape, "batch", 100).fit(samples), 5)
    peer, weights = best_time(theirs, 5)
    quality = f"quantization error {fitted.quantization_error_:.4f} against {quantization_error(samples, weights):.4f}"
    job = f"batch SOM {shape[0]} × {shape[1]}, {steps:,} × {features}, 100 passes"
    return Row(job, "XPySom", seconds, peer, quality)


def run(folder):
    yield from eof_rows()
    yield from eof_rows(20_000, 2_000, 10, slope=1.0)
    yield elbow_row(tails(6732, 10_531))
    yield elbow_row(scores(30_000, 40))
    yield online_row()
    yield batch_row()
    yield batch_row(40_000, 20, (4, 5))
