"""Many small self-organising maps, trained online side by side.

One map of few features fills no SIMD register, and each of its steps waits for the last. So each map takes a lane.
Samples are maps × samples × features, with NaN in those that a map lacks.
"""

import numpy as np

from etesian.methods.classify.som import OnlineTrainer, presentation_order
from etesian.methods.numerics.nearest import inlined_kernel, kernel

SIDE_BY_SIDE = 128
"""So many maps' nodes stay in the nearest cache."""

type Features = tuple[int, ...]
"""Their numbers. numba knows a tuple's length, and so unrolls the loops over them."""


@inlined_kernel
def _find_winners(
    shown: np.ndarray, nodes: np.ndarray, features: Features, least: np.ndarray, winner: np.ndarray
) -> None:
    """`shown` is features × maps, and `nodes` is nodes × features × maps."""
    least[:], winner[:] = np.inf, 0
    for node in range(len(nodes)):
        for lane in range(len(winner)):
            distance = np.float32(0)
            for feature in range(len(features)):
                gap = shown[feature, lane] - nodes[node, feature, lane]
                distance += gap * gap
            is_nearer = distance < least[lane]
            # As a maximum, since a plain choice becomes a masked store, which is slow.
            winner[lane] = max(winner[lane], np.int32(node * is_nearer))
            least[lane] = distance if is_nearer else least[lane]


@kernel
def _present(
    samples: np.ndarray,
    order: np.ndarray,
    counts: np.ndarray,
    turns: np.ndarray,
    pull: np.ndarray,
    features: Features,
    nodes: np.ndarray,
) -> None:
    """A step shows each map the sample that lies its turn, in 2³²ths, along the first `counts` of its `order`.

    `pull` is stages × winners × nodes.
    """
    maps = len(samples)
    shown, rates = np.empty((len(features), maps), np.float32), np.empty(maps, np.float32)
    least, winner = np.empty(maps, np.float32), np.empty(maps, np.int32)
    for step, turn in enumerate(turns):
        for lane in range(maps):
            sample = np.uint64(order[lane, np.uint64(turn * counts[lane] >> 32)])
            for feature in range(len(features)):
                shown[feature, lane] = samples[lane, sample, feature]
        _find_winners(shown, nodes, features, least, winner)
        stage = np.uint64(step * len(pull) // len(turns))
        for node in range(len(nodes)):
            for lane in range(maps):
                rates[lane] = pull[stage, node, np.uint32(winner[lane])]
            for feature in range(len(features)):
                for lane in range(maps):
                    nodes[node, feature, lane] += rates[lane] * (shown[feature, lane] - nodes[node, feature, lane])


@kernel
def _label(samples: np.ndarray, nodes: np.ndarray, features: Features, labels: np.ndarray) -> None:
    """`samples` is samples × features × maps."""
    least = np.empty(nodes.shape[2], np.float32)
    for sample in range(len(samples)):
        _find_winners(samples[sample], nodes, features, least, labels[sample])


@kernel
def _shuffled(is_seen: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Each row starts with the places of what it has seen, in random order (Fisher and Yates)."""
    order = np.zeros(is_seen.shape, np.int64)
    for lane in range(len(order)):
        count = 0
        for sample in range(order.shape[1]):
            if is_seen[lane, sample]:
                other = int(draws[lane, sample] * (count + 1))
                order[lane, count] = order[lane, other]
                order[lane, other], count = sample, count + 1
    return order


def _in_lanes(values: np.ndarray) -> np.ndarray:
    return np.array(np.moveaxis(values, 0, -1), np.float32, order="C")


def train_maps(trainer: OnlineTrainer, samples: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Maps × nodes × features, before and after. A map with fewer than two samples is NaN."""
    (maps, size, features), is_seen = samples.shape, ~np.isnan(samples[..., 0] + samples[..., -1])
    # Shuffled passes, as fractions that suit any count.
    turns = (presentation_order(size, trainer.steps, rng) << 32 | rng.integers(2**32, size=trainer.steps)) // size
    draws, picks = np.split(rng.random((maps, size + len(trainer.which))), [size], axis=1)
    order, counts = _shuffled(is_seen, draws), is_seen.sum(axis=1)
    first = np.take_along_axis(order, (picks * counts[:, None]).astype(int), axis=1)
    start = samples[np.arange(maps)[:, None], first]
    start[counts < 2] = np.nan
    # Rates near zero would move nothing, and their subnormal products are slow.
    pull, nodes = np.where(trainer.pull > 1e-7, trainer.pull, 0).take(trainer.which, axis=1), _in_lanes(start)
    _present(np.ascontiguousarray(samples), order, counts, turns, pull, tuple(range(features)), nodes)
    return start, np.moveaxis(nodes, -1, 0)


def winners(samples: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """Maps × samples: the nearest node, or -1 for NaN."""
    labels = np.empty(samples.shape[1::-1], np.int32)
    _label(_in_lanes(samples), _in_lanes(nodes), tuple(range(samples.shape[2])), labels)
    return np.where(np.isnan(samples[..., 0] + samples[..., -1] + nodes[:, :1, 0]), -1, labels.T).astype(np.int8)
