"""Ward's hierarchical clustering."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from etesian.methods.classify.kmeans import check_size
from etesian.methods.classify.models import Model
from etesian.methods.numerics.nearest import group_means, kernel, nearest

MAX_SAMPLES = 12_000
"""The time grows with their square. Longer records are thinned evenly for the tree."""


@dataclass(frozen=True)
class Tree(Model):
    """A sample takes the class of the nearest one in the tree, so that these keep their own."""

    leaves: np.ndarray
    leaf_classes: np.ndarray

    def assign(self, samples: np.ndarray, joined: np.ndarray | None = None) -> np.ndarray:
        return self.leaf_classes[nearest(samples, self.leaves)[0]]

    def reordered(self, order: np.ndarray) -> Self:
        return replace(self, centres=self.centres[order], leaf_classes=np.argsort(order)[self.leaf_classes])


@kernel
def _merges(centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each merge's two samples and its cost, by a chain of nearest neighbours. `centres` is features × samples.

    Ward's costs follow from the clusters' means and sizes, so no matrix of distances is held.
    """
    active = centres.shape[1]
    pairs, costs = np.empty((active - 1, 2), np.int64), np.empty(active - 1)
    names, sizes, cost = np.arange(active), np.ones(active), np.empty(active)
    chain, length = np.empty(active, np.int64), 0
    while active > 1:
        if not length:
            chain[0], length = 0, 1
        top, to_top = chain[length - 1], cost[:active]
        to_top[:] = 0
        for feature in range(len(centres)):
            row, value = centres[feature], centres[feature, top]
            for other in range(active):
                to_top[other] += (row[other] - value) * (row[other] - value)
        size, least = sizes[top], np.inf
        for other in range(active):
            to_top[other] *= size * sizes[other] / (size + sizes[other])
        to_top[top] = np.inf
        nearest = 0
        for other in range(active):
            if to_top[other] < least:
                nearest, least = other, to_top[other]
        # The margin keeps rounding from sending the chain round in a circle among ties.
        if length < 2 or to_top[chain[length - 2]] > least * (1 + 1e-12):
            chain[length], length = nearest, length + 1
            continue
        kept, gone = min(top, chain[length - 2]), max(top, chain[length - 2])
        active, length = active - 1, length - 2
        pairs[active - 1, 0], pairs[active - 1, 1], costs[active - 1] = names[kept], names[gone], least
        for row in centres:
            row[kept] += (row[gone] - row[kept]) * sizes[gone] / (sizes[kept] + sizes[gone])
            row[gone] = row[active]
        sizes[kept] += sizes[gone]
        names[gone], sizes[gone] = names[active], sizes[active]
        for link in range(length):
            chain[link] = gone if chain[link] == active else chain[link]
    return pairs, costs


def fit_ward(samples: np.ndarray, k: int) -> Tree:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    check_size(samples, k)
    leaves = samples[np.linspace(0, len(samples) - 1, min(len(samples), MAX_SAMPLES)).astype(int)]
    pairs, costs = _merges(np.array(leaves.T, np.float64, order="C"))
    # Samples that are the same stay together, even if that leaves fewer classes.
    made = pairs[np.argsort(costs, kind="stable")[: max(len(leaves) - k, np.count_nonzero(costs == 0))]]
    count, classes = connected_components(coo_array((np.ones(len(made)), made.T), (len(leaves),) * 2), directed=False)
    return Tree(group_means(leaves, classes, count), leaves, classes.astype(np.int64)).by_frequency(samples)
