"""Ward's hierarchical clustering."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from etesian.methods.classify.kmeans import check_size
from etesian.methods.classify.models import Model
from etesian.methods.classify.partners import Clusters, cheapest_partners, standardised
from etesian.methods.numerics.nearest import group_means, nearest

MAX_SAMPLES = 12_000
"""The time grows with their square. Longer records are thinned evenly for the tree."""


@dataclass(frozen=True)
class Tree(Model):
    """A sample takes the class of the nearest one in the tree, so that these keep their own."""

    leaves: np.ndarray
    leaf_classes: np.ndarray

    def assign(self, samples: np.ndarray, joined: np.ndarray | None = None) -> np.ndarray:
        if not np.isfinite(samples).all():
            return self.leaf_classes[nearest(samples, self.leaves)[0]]
        own, leaves = (Clusters.of_one(standardised(rows, self.leaves)) for rows in (samples, self.leaves))
        return self.leaf_classes[cheapest_partners(own, leaves).number]

    def reordered(self, order: np.ndarray) -> Self:
        return replace(self, centres=self.centres[order], leaf_classes=np.argsort(order)[self.leaf_classes])


def _merges(clusters: Clusters) -> tuple[np.ndarray, np.ndarray]:
    """Each merge's two clusters and its cost. Changes `clusters`.

    In each round, all that are each other's cheapest partner merge. That makes no cluster a cheaper partner for a
    third, so only those that lost theirs look again, and no matrix of distances is held.
    """
    names = np.arange(len(clusters.sizes))
    partner, cost, seeking = names.copy(), np.empty(len(names)), names
    pairs, costs = [np.empty((2, 0), int)], [np.empty(0)]
    while len(names) > 1:
        partner[seeking], cost[seeking] = cheapest_partners(clusters.at(seeking), clusters, seeking)
        places = np.arange(len(names))
        kept = np.flatnonzero((partner[partner] == places) & (places < partner))
        if not len(kept):
            # Among ties, partners chosen in different rounds can form a circle. The cheapest merge is always right.
            kept = cost.argmin(keepdims=True)
        gone, (means, sizes) = partner[kept], clusters
        pairs.append(names[[kept, gone]])
        costs.append(cost[kept])
        sizes[kept] += sizes[gone]
        means[kept] += (means[gone] - means[kept]) * (sizes[gone] / sizes[kept])[:, None]
        stays, has_merged = np.ones(len(names), bool), np.zeros(len(names), bool)
        stays[gone], has_merged[kept], has_merged[gone] = False, True, True
        seeking = np.flatnonzero(has_merged[partner[stays]])
        names, clusters, cost = names[stays], clusters.at(stays), cost[stays]
        partner = (np.cumsum(stays) - 1)[partner[stays]]
    return np.hstack(pairs), np.concatenate(costs)


def grow_tree(samples: np.ndarray, k: int) -> Tree:
    """With its classes in no particular order."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    check_size(samples, k)
    leaves = samples[np.linspace(0, len(samples) - 1, min(len(samples), MAX_SAMPLES)).astype(int)]
    # Samples that are the same start as one cluster, even if that leaves fewer classes.
    _, first, kind = np.unique(leaves, return_index=True, return_inverse=True, axis=0)
    distinct, cluster, sizes = np.unique(first[kind], return_inverse=True, return_counts=True)
    pairs, costs = _merges(Clusters(standardised(leaves[distinct], leaves), sizes.astype(float)))
    made = pairs[:, np.argsort(costs, kind="stable")[: max(len(distinct) - k, 0)]]
    links = coo_array((np.ones(made.shape[1]), made), (len(distinct),) * 2)
    count, classes = connected_components(links, directed=False)
    leaf_classes = classes[cluster].astype(np.int64)
    return Tree(group_means(leaves, leaf_classes, count), leaves, leaf_classes)


def fit_ward(samples: np.ndarray, k: int) -> Tree:
    return grow_tree(samples, k).by_frequency(samples)
