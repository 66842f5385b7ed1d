"""For each cluster, the one among many that is cheapest to merge it with, by Ward's cost.

Two bounds spare nearly all pairs from being measured: their gap along one axis, and then a float32 matrix product.
"""

from typing import NamedTuple

import numpy as np

from etesian.methods.numerics.nearest import kernel, squared_distance
from etesian.methods.numerics.parallel import ordered_map, slices

ROWS, COLUMNS = 1024, 256
"""Of one product, which stays in the cache."""
_GLANCE = 64


class Clusters(NamedTuple):
    means: np.ndarray
    sizes: np.ndarray

    @classmethod
    def of_one(cls, samples: np.ndarray) -> Clusters:
        return cls(np.ascontiguousarray(samples, float), np.ones(len(samples)))

    def at(self, rows: np.ndarray | slice) -> Clusters:
        return Clusters(self.means[rows], self.sizes[rows])


class Partners(NamedTuple):
    number: np.ndarray
    cost: np.ndarray


@kernel
def _improve(
    found: Partners,
    own: Clusters,
    barred: np.ndarray,
    others: Clusters,
    rows: np.ndarray,
    columns: np.ndarray,
    bounds: np.ndarray,
) -> None:
    """`bounds` is no more than the squared distance between these `rows` of its own and `columns` of the others."""
    (partner, cost), (means, sizes), (other_means, other_sizes) = found, own, others
    shares = (1 / other_sizes[columns]).astype(np.float32)
    for row, one in enumerate(rows):
        size, share, least = sizes[one], np.float32(1 / sizes[one]), np.float32(cost[one])
        # Equals are ranked alike from both sides, so that they pair off and do not all want the first.
        rank = max(barred[one], 0)
        for start in range(0, len(columns), _GLANCE):
            stop, is_hopeful = np.uint64(min(start + _GLANCE, len(columns))), False
            for column in range(np.uint64(start), stop):
                is_hopeful |= bounds[row, column] <= least * (share + shares[column])
            if not is_hopeful:
                continue
            for column in range(np.uint64(start), stop):
                if bounds[row, column] <= least * (share + shares[column]) and columns[column] != barred[one]:
                    other = columns[column]
                    weight = size * other_sizes[other] / (size + other_sizes[other])
                    exact = squared_distance(means, one, other_means, other) * weight
                    if exact < cost[one] or (exact == cost[one] and other ^ rank < partner[one] ^ rank):
                        partner[one], cost[one], least = other, exact, np.float32(exact)


def _with_lengths(means: np.ndarray, is_left: bool) -> np.ndarray:
    """A left row times a right one is their squared distance, less all that rounding could add to it."""
    rows = np.ones((len(means), means.shape[1] + 2), np.float32)
    rows[:, :-2] = -2 * means if is_left else means
    rows[:, -1 - is_left] = np.einsum("ij,ij->i", means, means) * (1 - (means.shape[1] + 16) * 2.0**-22)
    return rows


def cheapest_partners(own: Clusters, others: Clusters, barred: np.ndarray | None = None) -> Partners:
    """The means must be `standardised`. Each may not take its `barred`; without that, the first of equals wins."""
    count, axis = len(own.sizes), others.means[:: 1 + len(others.sizes) // 100].var(axis=0).argmax()
    found = Partners(np.zeros(count, np.int64), np.full(count, np.inf))
    not_taken = np.full(count, -1) if barred is None else barred
    left, right = _with_lengths(own.means, is_left=True), _with_lengths(others.means, is_left=False)
    own_order, order = own.means[:, axis].argsort(), others.means[:, axis].argsort()
    slabs = [(order[part], right[order[part]].T) for part in slices(len(order), COLUMNS)]
    low, high = others.means[[columns[[0, -1]] for columns, _ in slabs], axis].T

    def improve(rows: np.ndarray, slab: int) -> None:
        if len(rows):
            _improve(found, own, not_taken, others, rows, slabs[slab][0], left[rows] @ slabs[slab][1])

    def search(part: slice) -> None:
        rows = own_order[part]
        place, size = own.means[rows, axis], own.sizes[rows]
        # Slabs × rows: what a single sample at the slab's edge would cost, less a margin for rounding.
        floor = (place - place.clip(low[:, None], high[:, None])) ** 2 * (0.999 * size / (size + 1))
        home = floor.argmin(axis=0)
        for slab in np.unique(home):
            improve(rows[home == slab], slab)
        is_open = (floor <= found.cost[rows]) & (home != np.arange(len(slabs))[:, None])
        for slab in sorted(np.flatnonzero(is_open.any(axis=1)).tolist(), key=floor.sum(axis=1).__getitem__):
            improve(rows[is_open[slab] & (floor[slab] <= found.cost[rows])], slab)

    list(ordered_map(search, slices(count, ROWS)))
    return found


def standardised(samples: np.ndarray, like: np.ndarray) -> np.ndarray:
    """Moved and scaled so that `like` lies around zero and near one, where float32 loses least."""
    origin = np.median(like[:: 1 + len(like) // 100], axis=0).astype(float)
    # A power of two changes no digit.
    return np.ldexp(samples - origin, -np.frexp(np.ptp(like, axis=0).max())[1])
