"""Simulated annealing and diversified randomisation (SANDRA): k-means that can leave local minima."""

import numpy as np
import scipy.linalg  # noqa: F401  (numba's products use this BLAS, whose threads are limited only once it is loaded)

from etesian.methods.classify.kmeans import centred_single, check_size, kmeans, lloyd
from etesian.methods.classify.models import Model
from etesian.methods.numerics.nearest import group_means, group_sums, in_registers, kernel
from etesian.methods.numerics.parallel import ordered_map, slices

MOST_ANNEALED, STEPS_EACH, BRISKER = 6000, 200, 8
"""A longer record is annealed on so many steps, or on so many for each class; then on all, so much more briskly."""
BATCH = 2048
"""So many samples choose their clusters before the centres follow."""
DRAWS = 2**16
"""Random numbers cost more than the rest of a sweep, so each batch takes a random stretch of so many."""


@kernel
def _choose(
    products: np.ndarray,
    lengths: np.ndarray,
    labels: np.ndarray,
    centres: np.ndarray,
    sizes: np.ndarray,
    noise: np.ndarray,
    temperature: np.float32,
) -> np.ndarray:
    """For each sample the cluster where it adds least to the inertia, less Gumbel noise: a draw by Boltzmann's law.

    `products` is centres × samples, and `lengths` has the samples' squared lengths.
    """
    count = len(labels)
    choice, least = np.zeros(count, np.int32), np.full(count, np.inf, np.float32)
    for cluster in range(len(centres)):
        size, length = sizes[cluster], np.float32(0)
        for feature in range(centres.shape[1]):
            length += centres[cluster, feature] * centres[cluster, feature]
        to_stay, to_join = np.float32(size / max(size - 1, 1)), np.float32(size / (size + 1))
        own_products, own_noise, label = products[cluster], noise[cluster * count :], np.int32(cluster)
        for i in range(count):
            distance = lengths[i] + length - np.float32(2) * own_products[i]
            cost = distance * (to_stay if labels[i] == label else to_join) - temperature * own_noise[i]
            is_less = cost < least[i]
            choice[i], least[i] = max(choice[i], np.int32(label * is_less)), cost if is_less else least[i]
    return choice


@kernel
def _move(
    samples: np.ndarray,
    choice: np.ndarray,
    labels: np.ndarray,
    sums: np.ndarray,
    sizes: np.ndarray,
    centres: np.ndarray,
) -> None:
    """A cluster's last sample stays."""
    for i in range(len(samples)):
        old, new = np.uint64(labels[i]), np.uint64(choice[i])
        if old != new and sizes[old] > 1:
            sizes[old], sizes[new], labels[i] = sizes[old] - 1, sizes[new] + 1, new
            for feature in range(samples.shape[1]):
                sums[old, feature] -= samples[i, feature]
            for feature in range(samples.shape[1]):
                sums[new, feature] += samples[i, feature]
    for cluster in range(len(sums)):
        for feature in range(sums.shape[1]):
            centres[cluster, feature] = sums[cluster, feature] / sizes[cluster]


@kernel
def _sweep(
    samples: np.ndarray, lengths: np.ndarray, labels: np.ndarray, sums: np.ndarray, sizes: np.ndarray,
    centres: np.ndarray, edges: np.ndarray, noise: np.ndarray, offsets: np.ndarray, temperatures: np.ndarray,
) -> None:  # fmt: skip
    """At each temperature in turn. In one kernel, since threads would else spend their time waiting for Python."""
    for sweep, temperature in enumerate(temperatures):
        for batch, offset in enumerate(offsets[sweep]):
            first, last = edges[batch], edges[batch + 1]
            own, own_labels = samples[first:last], labels[first:last]
            products = np.dot(centres, own.T)
            choice = _choose(products, lengths[first:last], own_labels, centres, sizes, noise[offset:], temperature)
            _move(own, choice, own_labels, sums, sizes, centres)


def _annealed(
    samples: np.ndarray, labels: np.ndarray, temperatures: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The centres, after a sweep at each temperature. The samples must be in random order."""
    labels, k = labels.astype(np.int32), len(sizes := np.bincount(labels))
    sums, centres = group_sums(samples, labels, k), group_means(samples, labels, k).astype(np.float32)
    noise, lengths = rng.gumbel(size=DRAWS + k * BATCH).astype(np.float32), np.vecdot(samples, samples)
    edges = np.array([0, *(rows.stop for rows in slices(len(samples), BATCH))])
    offsets = rng.integers(DRAWS, size=(len(temperatures), len(edges) - 1))
    _sweep(samples, lengths, labels, sums, sizes, centres, edges, noise, offsets, temperatures.astype(np.float32))
    return centres


def fit_sandra(samples: np.ndarray, k: int, starts: int, sweeps: int, seed: int) -> Model:
    check_size(samples, k)
    centred, count = in_registers(centred_single(samples)), len(samples)
    # Clusters first part at twice the leading variance, so hotter sweeps would only shuffle.
    hottest = 2.2 * np.linalg.norm(centred, 2) ** 2 / count or 1.0

    def run(start: int) -> tuple[np.ndarray, float]:
        rng = np.random.default_rng([seed, start])
        temperatures, order = hottest * np.geomspace(1, 0.005, sweeps), rng.permutation(count)
        some = min(count, max(MOST_ANNEALED, STEPS_EACH * k))
        found = lloyd(centred, _annealed(centred[order[:some]], np.arange(some) % k, temperatures, rng))
        if some == count:
            return found
        return lloyd(centred, _annealed(centred[order], found[0][order], temperatures[sweeps // 3 :: BRISKER], rng))

    # Where most samples are equal, as dry days are, annealing can end worse than k-means does.
    plain = lloyd(centred, group_means(centred, kmeans(samples, k, starts, seed).labels, k).astype(np.float32))
    labels, _ = min([*ordered_map(run, range(starts)), plain], key=lambda found: found[1])
    return Model(group_means(samples, labels, k)).by_frequency(samples)
