"""Groups of stations that many small SOMs, each on two random days, keep putting together."""

from dataclasses import dataclass

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from etesian.methods import UnfitInput
from etesian.methods.classify.kmeans import cluster
from etesian.methods.classify.models import squared_distances
from etesian.methods.classify.small_maps import SIDE_BY_SIDE, train_maps, winners
from etesian.methods.classify.som import Lattice, OnlineTrainer, Training
from etesian.methods.numerics.nearest import group_sums, kernel
from etesian.methods.numerics.parallel import one_blas_thread, ordered_map, slices

EPOCHS, MOST_PRESENTED = 20, 200
"""A map takes so many steps for each station, but for no more stations than that."""
MOST_GROUPS = 12
LEAST_FIT = 0.3
"""A station fits no group if it is nearer to its own than to all stations by under this share of the median."""


def as_points(values: np.ndarray, circular: bool) -> np.ndarray:
    """Days × stations × coordinates. Directions lie on a circle whose distances are about degrees."""
    if not circular:
        return (((values - np.nanmean(values, axis=0)) / (np.nanstd(values, axis=0) + 1e-30))[..., None] * 57.3).astype(
            np.float32
        )
    # Measured from the first direction, so that turning them all changes not even the rounding.
    angle = np.radians(((values.astype(float) - values.flat[np.isfinite(values).argmax()]).round(2) % 360).round(2))
    return np.degrees(np.stack([np.cos(angle), np.sin(angle)], axis=-1)).astype(np.float32)


def day_pairs(points: np.ndarray, repeats: int, nodes: int, seed: int) -> np.ndarray:
    seen = np.isfinite(points[..., 0]).sum(axis=1)
    days = np.flatnonzero(seen >= max(nodes, seen.max() / 2))
    if len(days) < 2:
        raise UnfitInput(f"fewer than two days have {nodes} stations with a value; shrink shape, or add stations")
    first, gap = np.random.default_rng(seed).integers([0, 1], len(days), (repeats, 2)).T
    return days[np.column_stack([first, (first + gap) % len(days)])]


def _trainer(shape: tuple[int, int], samples: int) -> OnlineTrainer:
    lattice = Lattice(shape, "hexagonal")
    return OnlineTrainer(lattice, Training("online", EPOCHS * samples, learning_rate_end=0.02).resolved(lattice))


def _samples(points: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Pairs × stations × the coordinates on both days."""
    return np.stack([points[days, :, axis] for days in pairs.T for axis in range(points.shape[2])], axis=2)


def neurons(points: np.ndarray, pairs: np.ndarray, shape: tuple[int, int], refit: bool, seed: int) -> np.ndarray:
    """Repeats × stations: each station's neuron, or -1 if it lacks one of the two days."""
    trainer, fixed = _trainer(shape, min(points.shape[1], MOST_PRESENTED)), first_map(points, pairs[0], shape, seed)[1]
    refit = refit or bool(np.isnan(fixed).any())

    def batch(first: int) -> np.ndarray:
        samples = _samples(points, pairs[first : first + SIDE_BY_SIDE])
        if refit:
            return winners(samples, train_maps(trainer, samples, np.random.default_rng([seed, first]))[1])
        return winners(samples, np.tile(fixed.reshape(len(fixed), -1), (len(samples), 1, 1)))

    return np.concatenate(list(ordered_map(batch, range(0, len(pairs), SIDE_BY_SIDE))))


def first_map(points: np.ndarray, pair: np.ndarray, shape: tuple[int, int], seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The SOM of the first pair of days, before and after its training: each nodes × days × coordinates."""
    trainer = _trainer(shape, min(points.shape[1], MOST_PRESENTED))
    start, end = train_maps(trainer, _samples(points, pair[None]), np.random.default_rng([seed, 0]))
    return start.reshape(-1, 2, points.shape[2]), end.reshape(-1, 2, points.shape[2])


@kernel
def _count_meetings(labels: np.ndarray, first: int, last: int, counts: np.ndarray) -> None:
    """Of these stations with all up to them. `labels` is stations × repeats, so few that int16 counts them in SIMD."""
    for other in range(last):
        for one in range(max(first, other), last):
            shared, seen = np.int16(0), np.int16(0)
            for repeat in range(labels.shape[1]):
                a, b = labels[one, repeat], labels[other, repeat]
                are_seen = np.int8(a | b) >= 0
                shared, seen = np.int16(shared + (are_seen & (a == b))), np.int16(seen + are_seen)
            counts[0, one, other] += shared
            counts[1, one, other] += seen


def together(labels: np.ndarray) -> np.ndarray:
    """2 × stations × stations: how often two share a neuron, and how often both have one."""
    size = labels.shape[1]
    counts = np.zeros((2, size, size), np.float32)
    batches = [np.ascontiguousarray(labels[rows].T) for rows in slices(len(labels), 2**14)]

    def count(stations: slice) -> None:
        for batch in batches:
            _count_meetings(batch, stations.start, stations.stop, counts)

    list(ordered_map(count, slices(size, 16)))
    counts += np.tril(counts, -1).mT
    return counts


def apart(counts: np.ndarray) -> np.ndarray:
    """The percentage of repeats in which two stations part. Pairs that rarely meet lean toward the average."""
    distance = 100 - 100 * (counts[0] + counts[0].sum() / counts[1].sum()) / (counts[1] + 1.0)
    np.fill_diagonal(distance, 0)
    return distance.astype(float)


def neuron_distance(points: np.ndarray, pairs: np.ndarray, shape: tuple[int, int], seed: int) -> np.ndarray:
    """The paper's DS: a SOM for each station, and the mean distance from its neurons to the nearest of another's."""
    trainer, nodes = _trainer(shape, min(len(pairs), 500)), shape[0] * shape[1]

    def station(number: int) -> np.ndarray:
        samples = points[pairs, number].reshape(len(pairs), -1)
        samples = samples[np.isfinite(samples).all(axis=1)]
        if not len(samples):
            return np.zeros((nodes, samples.shape[1]))
        rng = np.random.default_rng(seed)
        return trainer.train(samples, samples[rng.integers(len(samples), size=nodes)], rng)

    maps = np.array(list(ordered_map(station, range(points.shape[1]))), float)
    every = maps.reshape(-1, maps.shape[-1])
    distance = np.array(
        [
            np.sqrt(squared_distances(weights, every).reshape(nodes, -1, nodes).min(axis=2)).mean(axis=0)
            for weights in maps
        ]
    )
    np.fill_diagonal(distance, 0)
    return (distance + distance.T) / 2


def preference(distance: np.ndarray, groups: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each station's mean distance to the others of its group, and to the nearest other group."""
    sizes = np.bincount(groups[groups >= 0], minlength=count) - (groups[:, None] == np.arange(count))
    means = np.where(sizes > 0, group_sums(distance, groups, count).T / np.maximum(sizes, 1), np.inf)
    is_member = np.where(groups >= 0, groups, means.argmin(axis=1))[:, None] == np.arange(count)
    return means[is_member], np.where(is_member, np.inf, means).min(axis=1)


@dataclass(frozen=True)
class Blocks:
    groups: np.ndarray
    """From 0, by falling size; -1 for a station that fits none."""
    nearest: np.ndarray
    silhouette: float

    @property
    def count(self) -> int:
        return int(self.nearest.max()) + 1


def find_blocks(distance: np.ndarray, k: int | None, seed: int) -> Blocks:
    """k-means on the matrix's k - 1 leading axes. Without a k, the axes end at the widest gap in their sizes."""
    if len(distance) < 2 * (k or 2):
        raise UnfitInput(f"{len(distance)} stations are too few for {k or 2} groups; lower k")
    # A station's zero distance to itself says nothing, and would add an axis for each station.
    filled = distance + np.diag(np.partition(distance, 1, axis=1)[:, 1])
    with one_blas_thread():
        size, axes = np.linalg.eigh(filled.mean(axis=0) + filled.mean(axis=1, keepdims=True) - filled - filled.mean())
    # The floor keeps a gap between two negligible axes from winning.
    size, axes = size[::-1].clip(0.05 * size[-1] + 1e-30), axes[:, ::-1]
    k = k or int((size[:-1] / size[1:])[: min(MOST_GROUPS, len(distance) // 2) - 1].argmax()) + 2
    labels = cluster((axes * np.sqrt(size))[:, : k - 1], [k], 100, seed)[0].by_frequency().labels
    to_its_group, other = preference(distance, labels, k)
    known = np.isfinite(to_its_group + other)
    closeness = np.where(known, distance.sum(axis=1) / (len(distance) - 1) - to_its_group, 0)
    silhouette = np.sum(
        (other - to_its_group)[known] / np.maximum(np.maximum(to_its_group, other)[known], 1e-30)
    ) / len(labels)
    return Blocks(np.where(closeness > LEAST_FIT * np.median(closeness), labels, -1), labels, float(silhouette))


def leaf_order(distance: np.ndarray) -> np.ndarray:
    return hierarchy.leaves_list(
        hierarchy.linkage(squareform(distance, checks=False), "average", optimal_ordering=True)
    )
