"""k-means++ with elbow curves. Wide data are clustered on their leading EOFs and polished in full."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from etesian.methods import UnfitInput
from etesian.methods.numerics.nearest import (
    distances_to,
    group_means,
    in_registers,
    kernel,
    squared_distance,
    two_nearest,
)
from etesian.methods.numerics.parallel import ordered_map, slices
from etesian.methods.reduction.eof import array_loaders, blocks_of, leading_modes

MAX_ITERATIONS = 300
SETTLED = 2000
"""Iteration ends when fewer than one in this many labels change."""
_WIDE = 512


@dataclass(frozen=True)
class Clustering:
    labels: np.ndarray
    centres: np.ndarray
    inertia: float

    def ordered_by(self, key: np.ndarray) -> Clustering:
        """Renumbered so that `key` falls."""
        order = np.argsort(-key, kind="stable")
        return Clustering(np.argsort(order)[self.labels], self.centres[order], self.inertia)

    def by_frequency(self) -> Clustering:
        return self.ordered_by(np.bincount(self.labels, minlength=len(self.centres)))


# These kernels spell out their loops: NumPy's functions would take numba four seconds to compile.
@kernel
def _seed(samples: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Greedy k-means++: of several draws for each centre, the sample that lowers the inertia most."""
    count = len(samples)
    chosen, least = np.empty(len(draws), np.int64), np.empty(count)
    trial, best_trial, total = np.empty(count), np.empty(count), float(count)
    for centre in range(len(draws)):
        best_total = np.inf
        for attempt in range(draws.shape[1] if centre else 1):
            pick, passed, trial_total = -1, 0.0, 0.0
            while pick < count - 1 and passed <= draws[centre, attempt] * total:
                pick += 1
                passed += least[pick] if centre else 1.0
            for i in range(count):
                distance = squared_distance(samples, i, samples, pick)
                trial[i] = least[i] if centre and least[i] < distance else distance
                trial_total += trial[i]
            if trial_total < best_total:
                best_total, chosen[centre] = trial_total, pick
                trial, best_trial = best_trial, trial
        least, best_trial, total = best_trial, least, best_total
    return chosen


@kernel
def _move(samples: np.ndarray, i: int, to: int, labels: np.ndarray, sums: np.ndarray, sizes: np.ndarray) -> None:
    for cluster, sign in ((labels[i], -1), (to, 1)):
        if cluster >= 0:
            sizes[cluster] += sign
            for feature in range(samples.shape[1]):
                sums[cluster, feature] += sign * samples[i, feature]
    labels[i] = to


@kernel
def lloyd(samples: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, float]:
    """Moves `centres` until the labels settle. Hamerly's bounds skip samples that cannot change."""
    count, k = len(samples), len(centres)
    labels, sums, sizes = np.empty(count, np.int64), np.zeros(centres.shape), np.zeros(k)
    upper, lower, shift, largest_shift = np.empty(count), np.empty(count), np.empty(k), 0.0
    for i in range(count):
        labels[i], upper[i], lower[i] = -1, np.inf, 0
    for _ in range(MAX_ITERATIONS):
        changed = 0
        for i in range(count):
            if labels[i] >= 0:
                upper[i] += shift[labels[i]]
                lower[i] -= largest_shift
                if upper[i] > lower[i]:
                    upper[i] = np.sqrt(squared_distance(samples, i, centres, labels[i]))
            if upper[i] > lower[i]:
                best, _, least, next_least = two_nearest(samples, i, centres)
                upper[i], lower[i] = np.sqrt(least), np.sqrt(next_least)
                if best != labels[i]:
                    _move(samples, i, best, labels, sums, sizes)
                    changed += 1
        for cluster in range(k):
            farthest, reach = -1, 0.0
            for i in range(0 if sizes[cluster] else count):
                if upper[i] > reach and sizes[labels[i]] > 1:
                    farthest, reach = i, upper[i]
            if reach:
                _move(samples, farthest, cluster, labels, sums, sizes)
                upper[farthest], lower[farthest], changed = 0, 0, changed + 1
        if changed * SETTLED < count:
            break
        largest_shift = 0.0
        for cluster in range(k):
            squares = 0.0
            for feature in range(samples.shape[1] if sizes[cluster] else 0):
                before = centres[cluster, feature]
                centres[cluster, feature] = sums[cluster, feature] / sizes[cluster]
                squares += (centres[cluster, feature] - before) * (centres[cluster, feature] - before)
            shift[cluster] = np.sqrt(squares)
            largest_shift = shift[cluster] if shift[cluster] > largest_shift else largest_shift
    inertia = 0.0
    for i in range(count):
        inertia += squared_distance(samples, i, centres, labels[i])
    return labels, inertia


def centred_single(samples: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(samples - samples.mean(axis=0, dtype=np.float64).astype(samples.dtype), np.float32)


def _best_labels(samples: np.ndarray, ks: Sequence[int], starts: int, seed: int) -> list[tuple[np.ndarray, float]]:
    samples = in_registers(samples)

    def run(task: tuple[int, int]) -> tuple[np.ndarray, float]:
        draws = np.random.default_rng([seed, *task]).random((task[0], 2 + int(np.log(task[0]))))
        return lloyd(samples, samples[_seed(samples, draws)])

    best: dict[int, tuple[np.ndarray, float]] = {}
    tasks = [(k, start) for k in ks for start in range(starts if k > 1 else 1)]
    for (k, _), result in zip(tasks, ordered_map(run, tasks), strict=True):
        if k not in best or result[1] < best[k][1]:
            best[k] = result
    return [best[k] for k in ks]


def _polish(
    samples: np.ndarray, mean: np.ndarray, squares: float, found: list[Clustering], tolerance: float
) -> list[Clustering]:
    """Lloyd's steps in the full space, for all clusterings in each pass over the data."""
    mean = mean.astype(samples.dtype)
    active = list(range(len(found)))
    for iteration in range(MAX_ITERATIONS):
        current = [found[i] for i in active]
        edges = np.cumsum([0] + [len(run.centres) for run in current])
        centres = np.vstack([run.centres for run in current]).astype(samples.dtype)
        halves = 0.5 * np.einsum("ij,ij->i", centres, centres)

        def step(
            rows: slice, current: list = current, edges: np.ndarray = edges, centres: np.ndarray = centres,
            halves: np.ndarray = halves, reassign: bool = iteration > 0,
        ) -> tuple[np.ndarray, np.ndarray]:  # fmt: skip
            block = samples[rows] - mean
            if reassign:
                parts = np.split(block @ centres.T - halves, edges[1:-1], axis=1)
                labels = np.array([part.argmax(axis=1) for part in parts])
            else:
                labels = np.array([run.labels[rows] for run in current])
            members = np.zeros((edges[-1], len(block)), block.dtype)
            members[labels + edges[:-1, None], np.arange(len(block))] = 1
            return labels, members @ block

        sums, pieces = np.zeros(centres.shape), []
        for labels, run_sums in ordered_map(step, slices(len(samples), max(256, 2**21 // samples.shape[1]))):
            sums += run_sums
            pieces.append(labels)
        for i, labels, run_sums in zip(active.copy(), np.hstack(pieces), np.split(sums, edges[1:-1]), strict=True):
            sizes = np.bincount(labels, minlength=len(run_sums))[:, None]
            means = np.where(sizes, run_sums / np.maximum(sizes, 1), found[i].centres)
            inertia = max(0.0, squares - float((sizes * means**2).sum()))
            if iteration and found[i].inertia - inertia <= tolerance * inertia:
                active.remove(i)
            found[i] = Clustering(labels, means, inertia)
        if not active:
            break
    return [Clustering(run.labels, run.centres + mean, run.inertia) for run in found]


def check_size(samples: np.ndarray, k: int) -> None:
    if k > len(samples):
        raise UnfitInput(f"k = {k} is more than the {len(samples)} samples; lower k")


def cluster(samples: np.ndarray, ks: Sequence[int], starts: int, seed: int) -> list[Clustering]:
    """The best of `starts` clusterings for each k."""
    check_size(samples, max(ks))
    if samples.shape[1] >= _WIDE and len(samples) >= _WIDE and max(ks) <= 32:
        blocks, mean = blocks_of(array_loaders(samples), len(samples))
        if np.isnan(mean).any():
            raise UnfitInput("the samples hold missing values; fill or drop them")
        if blocks.squares > 0:
            scores = leading_modes(blocks, 32 if max(ks) > 16 else 16, max_passes=2).scores
            rough = _best_labels(centred_single(scores), ks, starts, seed)
            found = [
                Clustering(labels, np.zeros((k, samples.shape[1])), np.inf)
                for k, (labels, _) in zip(ks, rough, strict=True)
            ]
            return _polish(samples, mean, blocks.squares, found, 2e-4 if len(ks) > 1 else 0)
    if not np.isfinite(samples).all():
        raise UnfitInput("the samples hold missing values; fill or drop them")
    return [
        Clustering(labels, group_means(samples, labels, k), inertia)
        for k, (labels, inertia) in zip(ks, _best_labels(centred_single(samples), ks, starts, seed), strict=True)
    ]


def kmeans(samples: np.ndarray, k: int, starts: int, seed: int) -> Clustering:
    return filled(cluster(samples, [k], starts, seed)[0])


def filled(clustering: Clustering) -> Clustering:
    distinct = len(np.unique(clustering.centres[np.unique(clustering.labels)], axis=0))
    if distinct < len(clustering.centres):
        raise UnfitInput(f"k = {len(clustering.centres)} is more than the {distinct} distinct samples; lower k")
    return clustering


def knee(ks: Sequence[int], inertia: Sequence[float]) -> int:
    """The k whose inertia lies farthest below the straight line from the curve's start to its end."""
    line = np.interp(ks, [ks[0], ks[-1]], [inertia[0], inertia[-1]])
    return ks[int(np.argmax(line - np.asarray(inertia)))]


def davies_bouldin(samples: np.ndarray, clustering: Clustering) -> float:
    """Each cluster's worst ratio of scatter to separation, averaged. Lower is better."""
    used, labels = np.unique(clustering.labels, return_inverse=True)
    if len(used) < 2:
        return np.nan
    centres = clustering.centres[used]
    scatter = np.bincount(labels, distances_to(samples, centres, labels)) / np.bincount(labels)
    apart = np.sqrt(((centres[:, None] - centres) ** 2).sum(axis=-1))
    return float(((scatter[:, None] + scatter) / np.where(apart, apart, np.inf)).max(axis=1).mean())


def elbow_and_choice(
    samples: np.ndarray, k: int | None, k_max: int, starts: int, seed: int
) -> tuple[Clustering, dict[str, np.ndarray]]:
    """The clustering for k, or for the knee, with the elbow curve from 1 to `k_max`."""
    ks = sorted({*range(1, min(k_max, len(samples)) + 1), k or 1})
    found = cluster(samples, ks, starts, seed)
    inertia = np.array([clustering.inertia for clustering in found])
    k = k or knee(ks, inertia.tolist())
    explained = 1 - inertia / inertia[0] if inertia[0] else np.zeros(len(ks))
    curve = {"k": np.array(ks), "inertia": inertia, "explained": explained, "chosen": np.array(ks) == k}
    curve["davies_bouldin"] = np.array(list(ordered_map(partial(davies_bouldin, samples), found)))
    return filled(found[ks.index(k)]), curve
