"""How surely k-means finds the same centres again, beside red noise (Michelangeli, Vautard and Legras 1995)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from etesian.methods import UnfitInput
from etesian.methods.numerics.nearest import kernel
from etesian.methods.numerics.parallel import ordered_map
from etesian.methods.reduction.eof import array_loaders, blocks_of, leading_modes

PARTITIONS = 20
MOST_MODES = 60
MOST_ITERATIONS = 300
SAME_CENTRES = 1e-3
"""An index closer than this to 1 tells only how the last few steps fell."""
LEAST_SPREAD = 0.1
NEARLY = 0.05
_LANES = 256


# With the steps along the last axis these kernels fill SIMD registers, which `kmeans.lloyd` cannot for few features.
@kernel
def _closeness(columns: np.ndarray, first: int, centre: np.ndarray, out: np.ndarray) -> None:
    """Half of a step's squared length minus its squared distance, for the steps from `first` on."""
    half, last = np.float32(0), first + len(out)
    for value in centre:
        half += value * value / np.float32(2)
    for step in range(len(out)):
        out[step] = -half
    for feature in range(0, len(centre), 4):
        a, b, c, d = centre[feature], centre[feature + 1], centre[feature + 2], centre[feature + 3]
        w, x = columns[feature, first:last], columns[feature + 1, first:last]
        y, z = columns[feature + 2, first:last], columns[feature + 3, first:last]
        for step in range(len(out)):
            out[step] += a * w[step] + b * x[step] + c * y[step] + d * z[step]


@kernel
def _seeded(rows: np.ndarray, columns: np.ndarray, halves: np.ndarray, draws: np.ndarray, centres: np.ndarray) -> None:
    """Greedy k-means++."""
    count = len(rows)
    least, trial, best = np.full(count, np.float32(1e30)), np.empty(count, np.float32), np.empty(count, np.float32)
    total = 1e30 * count
    for centre in range(len(centres)):
        best_total = np.inf
        for attempt in range(draws.shape[1] if centre else 1):
            pick, passed, wanted = 0, np.float64(least[0]), draws[centre, attempt] * total
            while pick < count - 1 and passed <= wanted:
                pick += 1
                passed += least[pick]
            _closeness(columns, 0, rows[pick], trial)
            trial_total = np.float32(0)
            for step in range(count):
                trial[step] = min(least[step], max(halves[step] - trial[step], np.float32(0)))
                trial_total += trial[step]
            if trial_total < best_total:
                best_total, trial, best = np.float64(trial_total), best, trial
                for feature in range(rows.shape[1]):
                    centres[centre, feature] = rows[pick, feature]
        least, best, total = best, least, best_total


@kernel
def _settled(rows: np.ndarray, columns: np.ndarray, centres: np.ndarray) -> float:
    """Lloyd's steps, until no label changes. Returns the sum of squares between the clusters."""
    labels, sums, sizes = np.full(len(rows), np.int32(-1)), np.zeros(centres.shape), np.zeros(len(centres))
    near, best, nearest = np.empty(_LANES, np.float32), np.empty(_LANES, np.float32), np.empty(_LANES, np.int32)
    for _ in range(MOST_ITERATIONS):
        changed = 0
        for first in range(0, len(rows), _LANES):
            count = min(_LANES, len(rows) - first)
            for step in range(count):
                best[step] = -np.inf
            for centre in range(len(centres)):
                _closeness(columns, first, centres[centre], near[:count])
                number = np.int32(centre)
                for step in range(count):
                    value, before = near[step], best[step]
                    nearest[step] += np.int32(value > before) * (number - nearest[step])
                    best[step] = value if value > before else before
            own = labels[first : first + count]
            for step in range(count):
                if nearest[step] != own[step]:
                    for cluster, sign in ((own[step], -1.0), (nearest[step], 1.0)):
                        if cluster >= 0:
                            sizes[cluster] += sign
                            for feature in range(rows.shape[1]):
                                sums[cluster, feature] += sign * rows[first + step, feature]
                    own[step] = nearest[step]
                    changed += 1
        if not changed:
            break
        for cluster in range(len(centres)):
            for feature in range(rows.shape[1] if sizes[cluster] else 0):
                centres[cluster, feature] = sums[cluster, feature] / sizes[cluster]
    return (sums * centres).sum()


@kernel
def _partitions(
    rows: np.ndarray, columns: np.ndarray, halves: np.ndarray, draws: np.ndarray, centres: np.ndarray
) -> float:
    most = 0.0
    for partition in range(len(centres)):
        _seeded(rows, columns, halves, draws[partition], centres[partition])
        most = max(most, _settled(rows, columns, centres[partition]))
    return most


def index_of(centres: np.ndarray) -> float:
    """From partitions × k × features: the correlation of the worst-matched centre, averaged over their pairs."""
    count, k, _ = centres.shape
    unit = (centres / np.maximum(np.linalg.norm(centres, axis=-1, keepdims=True), 1e-30)).reshape(count * k, -1)
    worst = (unit @ unit.T).reshape(count, k, count, k).max(axis=3).min(axis=1)
    return float(worst[~np.eye(count, dtype=bool)].mean())


def indices(samples: np.ndarray, ks: Sequence[int], rng: np.random.Generator) -> np.ndarray:
    """For each k, the index and the least sum of squares within clusters. The samples are centred."""
    rows = np.ascontiguousarray(np.pad(samples, ((0, 0), (0, -samples.shape[1] % 4))), np.float32)
    columns, halves, found = np.ascontiguousarray(rows.T), np.vecdot(rows, rows) / 2, []
    for k in ks:
        centres = np.empty((PARTITIONS, k, rows.shape[1]), np.float32)
        between = _partitions(rows, columns, halves, rng.random((PARTITIONS, k, 2 + int(np.log(k)))), centres)
        found.append((index_of(centres), max(2 * halves.sum(dtype=float) - between, 1e-9)))
    return np.transpose(found)


@kernel
def _redden(noise: np.ndarray, joined: np.ndarray, memory: np.ndarray) -> None:
    fresh = np.sqrt(1 - memory * memory)
    for step in range(1, len(noise)):
        for mode in range(noise.shape[1] if joined[step] else 0):
            noise[step, mode] = memory[mode] * noise[step - 1, mode] + fresh[mode] * noise[step, mode]


def red_noise(scores: np.ndarray, joined: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """With the gaps, the lag-one memory and exactly the variances of these uncorrelated scores."""
    follows, spread = np.flatnonzero(joined[1:]) + 1, scores.std(axis=0)
    memory = (scores[follows] * scores[follows - 1]).sum(axis=0) / (max(len(follows), 1) * spread**2)
    _redden(noise := rng.normal(size=scores.shape), joined, memory.clip(-0.99, 0.99))
    noise -= noise.mean(axis=0)
    sizes, axes = np.linalg.eigh(noise.T @ noise / len(noise))
    return noise @ (axes / np.sqrt(sizes) @ axes.T * spread)


def principal_scores(samples: np.ndarray) -> np.ndarray:
    blocks, _ = blocks_of(array_loaders(samples), len(samples))
    scores = leading_modes(blocks, min(MOST_MODES, samples.shape[1], len(samples) // 10)).scores.astype(float)
    return scores[:, scores.std(axis=0) > 1e-4 * scores[:, 0].std()] / scores[:, 0].std()


class Classifiability(NamedTuple):
    """For each k from 2 on. A p is the chance that red noise stands out as far at any k, in the index or the gap."""

    classifiability: np.ndarray
    null_low: np.ndarray
    null_high: np.ndarray
    """The 5th and 95th percentiles of red noise."""
    p: np.ndarray
    gap: np.ndarray
    """How much tighter the clusters are than red noise's, as a logarithm (Tibshirani, Walther and Hastie 2001)."""
    gap_p: np.ndarray

    def best(self, level: float) -> int:
        """Halves of a true regime beat noise too. So of the k that do, it is the first with nearly the widest gap."""
        p = np.minimum(self.p, self.gap_p)
        gap = np.where(p <= max(level, p.min()), self.gap, -np.inf)
        return 2 + int((gap >= gap.max() - NEARLY * abs(gap.max())).argmax())


def classifiability(samples: np.ndarray, joined: np.ndarray, most: int, surrogates: int, seed: int) -> Classifiability:
    if len(samples) < 10 * most:
        raise UnfitInput(f"{len(samples)} steps are too few to test up to {most} classes against noise; lower k_max")
    scores = principal_scores(samples)

    def of(number: int) -> np.ndarray:
        rng = np.random.default_rng([seed, number])
        return indices(red_noise(scores, joined, rng) if number else scores, range(2, most + 1), rng)

    index, within = np.stack(list(ordered_map(of, range(surrogates + 1))), axis=1)
    # Near 1 the index is cramped: 0.999 is far surer than 0.99.
    sureness, tightness = -np.log(1 - index.clip(max=1) + SAME_CENTRES), -np.log(within)
    # The data count as one more surrogate in the centre and the spread, which keeps p exact.
    excess = np.array(
        [
            (own - own.mean(axis=0)) / np.maximum(own.std(axis=0), least)
            for own, least in ((sureness, LEAST_SPREAD), (tightness, 1e-6))
        ]
    )
    p, gap_p = (excess.max(axis=(0, 2))[:, None, None] >= excess[:, 0]).mean(axis=0)
    low, high = np.quantile(index[1:], [0.05, 0.95], axis=0)
    return Classifiability(index[0], low, high, p, tightness[0] - tightness[1:].mean(axis=0), gap_p)
