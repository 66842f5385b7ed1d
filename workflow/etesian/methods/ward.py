"""Ward's hierarchical clustering, by SciPy."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from etesian.methods.kmeans import check_size
from etesian.methods.models import Model
from etesian.methods.nearest import group_means, nearest

MAX_SAMPLES = 12_000
"""All their distances take 1.2 GB. Longer records are thinned evenly for the tree."""


@dataclass(frozen=True)
class Tree(Model):
    """A sample takes the class of the nearest one in the tree, so that these keep their own."""

    leaves: np.ndarray
    leaf_classes: np.ndarray

    def assign(self, samples: np.ndarray, joined: np.ndarray | None = None) -> np.ndarray:
        return self.leaf_classes[nearest(samples, self.leaves)[0]]

    def reordered(self, order: np.ndarray) -> Self:
        return replace(self, centres=self.centres[order], leaf_classes=np.argsort(order)[self.leaf_classes])


def fit_ward(samples: np.ndarray, k: int) -> Tree:
    from scipy.cluster.hierarchy import fcluster, ward

    check_size(samples, k)
    leaves = samples[np.linspace(0, len(samples) - 1, min(len(samples), MAX_SAMPLES)).astype(int)]
    classes = fcluster(ward(leaves), k, "maxclust").astype(np.int64) - 1
    return Tree(group_means(leaves, classes, classes.max() + 1), leaves, classes).by_frequency(samples)
