"""Simulated annealing and diversified randomisation (SANDRA): k-means that can leave local minima."""

import numpy as np

from etesian.methods.classify.kmeans import centred_single, check_size, lloyd
from etesian.methods.classify.models import Model
from etesian.methods.numerics.nearest import group_means, in_registers, kernel, squared_distance
from etesian.methods.numerics.parallel import ordered_map

MOST_ANNEALED, STEPS_EACH, BRISKER = 6000, 200, 8
"""A longer record is annealed on so many steps, or on so many for each class; then on all, so much more briskly."""


@kernel
def _sweep(
    samples: np.ndarray,
    labels: np.ndarray,
    centres: np.ndarray,
    sizes: np.ndarray,
    offers: np.ndarray,
    slack: np.ndarray,
) -> None:
    """Offer each sample one cluster. It moves if that raises the inertia by less than its slack."""
    for i in range(len(samples)):
        old, new = labels[i], offers[i]
        if old == new or sizes[old] == 1:
            continue
        gain = squared_distance(samples, i, centres, old) * sizes[old] / (sizes[old] - 1)
        cost = squared_distance(samples, i, centres, new) * sizes[new] / (sizes[new] + 1)
        if cost - gain < slack[i]:
            sizes[old], sizes[new], labels[i] = sizes[old] - 1, sizes[new] + 1, new
            for feature in range(samples.shape[1]):
                centres[old, feature] -= (samples[i, feature] - centres[old, feature]) / sizes[old]
                centres[new, feature] += (samples[i, feature] - centres[new, feature]) / sizes[new]


def _annealed(
    samples: np.ndarray, labels: np.ndarray, temperatures: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The centres, after a sweep at each temperature."""
    count, sizes = len(samples), np.bincount(labels)
    centres = group_means(samples, labels, k := len(sizes)).astype(np.float32)
    for temperature in temperatures:
        _sweep(samples, labels, centres, sizes, rng.integers(k, size=count), rng.exponential(temperature, count))
    return centres


def fit_sandra(samples: np.ndarray, k: int, starts: int, sweeps: int, seed: int) -> Model:
    check_size(samples, k)
    centred, count = in_registers(centred_single(samples)), len(samples)
    # Clusters first part at twice the leading variance, so hotter sweeps would only shuffle.
    hottest = 2.2 * np.linalg.norm(centred, 2) ** 2 / count or 1.0

    def run(start: int) -> tuple[np.ndarray, float]:
        rng = np.random.default_rng([seed, start])
        temperatures = hottest * np.geomspace(1, 0.005, sweeps)
        if count <= (some := max(MOST_ANNEALED, STEPS_EACH * k)):
            return lloyd(centred, _annealed(centred, rng.permutation(count) % k, temperatures, rng))
        part = centred[np.sort(rng.permutation(count)[:some])]
        labels, _ = lloyd(centred, _annealed(part, rng.permutation(some) % k, temperatures, rng))
        return lloyd(centred, _annealed(centred, labels, temperatures[sweeps // 3 :: BRISKER], rng))

    labels, _ = min(ordered_map(run, range(starts)), key=lambda found: found[1])
    return Model(group_means(samples, labels, k)).by_frequency(samples)
