"""Self-organising maps, trained online or in batch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from etesian.methods import UnfitInput
from etesian.methods.classify.kmeans import centred_single
from etesian.methods.numerics.nearest import group_sums, in_registers, kernel, nearest, nearest_two, squared_distance
from etesian.methods.numerics.parallel import one_blas_thread, ordered_map, slices
from etesian.methods.reduction.eof import array_loaders, blocks_of, leading_modes

STAGES = 1000
"""Online training holds its rate and radius through each of this many stages."""
LAST_SIGMA, LAST_RATE = 0.35, 0.002
WIDE, KEPT_VARIANCE = 256, 0.999
"""Samples with more features are trained on the EOFs that hold this much of their variance."""
_NEIGHBOURHOODS = {
    "gaussian": lambda reach: np.exp(-0.5 * reach**2),
    "bubble": lambda reach: 1.0 * (reach <= 1),
    "epanechnikov": lambda reach: np.maximum(0, 1 - reach**2),
}


def _one_of(key: str, value: str, *choices: str) -> None:
    if value not in choices:
        raise UnfitInput(f"{key} is {value!r}; choose {' or '.join(choices)}")


@dataclass(frozen=True)
class Lattice:
    shape: tuple[int, int]
    topology: str = "rectangular"

    def __post_init__(self) -> None:
        _one_of("topology", self.topology, "rectangular", "hexagonal")

    @cached_property
    def positions(self) -> np.ndarray:
        """Row and column of each node, row by row, with neighbours one apart."""
        row, column = np.indices(self.shape).reshape(2, -1).astype(float)
        if self.topology == "hexagonal":
            row, column = row * np.sqrt(0.75), column + row % 2 / 2
        return np.column_stack([row, column])

    @cached_property
    def distances(self) -> np.ndarray:
        return np.linalg.norm(self.positions[:, None] - self.positions, axis=-1).round(9)


@dataclass(frozen=True)
class Training:
    """One phase of training."""

    mode: str = "batch"
    steps: int | None = None
    """Passes in batch training, samples in online training."""
    sigma: float | None = None
    sigma_end: float | None = None
    learning_rate: float = 0.5
    decay: str = "geometric"
    learning_rate_end: float | None = None
    neighbourhood: str = "gaussian"

    def __post_init__(self) -> None:
        _one_of("training", self.mode, "batch", "online")
        _one_of("decay", self.decay, "geometric", "asymptotic", "linear", "kohonen")
        _one_of("neighbourhood", self.neighbourhood, *_NEIGHBOURHOODS)
        if not 0 < self.learning_rate <= 1 or any(s is not None and s <= 0 for s in (self.sigma, self.sigma_end)):
            raise UnfitInput("sigma must be above 0, and learning_rate between 0 and 1")

    def resolved(self, lattice: Lattice) -> Training:
        sigma = self.sigma or (1.0 if self.decay == "asymptotic" else max(lattice.shape) / 2)
        steps = self.steps or (100 if self.mode == "batch" else 100_000)
        return replace(self, steps=steps, sigma=sigma, sigma_end=self.sigma_end or min(LAST_SIGMA, sigma))

    def schedule(self, stages: int) -> tuple[np.ndarray, np.ndarray]:
        """The learning rate and the radius in each stage."""
        assert self.sigma and self.sigma_end
        if self.decay == "asymptotic":
            shrink = 1 / (1 + 2 * np.arange(stages) / stages)
            return self.learning_rate * shrink, self.sigma * shrink
        rates = self.learning_rate, self.learning_rate_end or min(LAST_RATE, self.learning_rate)
        if self.decay == "geometric":
            # The last fifth settles at the final radius.
            progress = np.minimum(1, np.arange(1, stages + 1) / (0.8 * stages))
            return np.geomspace(*rates, stages), self.sigma * (self.sigma_end / self.sigma) ** progress
        sigma = np.linspace(self.sigma, self.sigma_end, stages)
        return np.linspace(*rates, stages), np.where((sigma < 1) & (self.decay == "kohonen"), 0.5, sigma)

    def neighbourhoods(self, lattice: Lattice, stages: int) -> tuple[np.ndarray, np.ndarray]:
        """Weights for each stage and distinct distance, and which distance each pair of nodes has."""
        distinct, which = np.unique(lattice.distances, return_inverse=True)
        weights = _NEIGHBOURHOODS[self.neighbourhood](distinct / self.schedule(stages)[1][:, None])
        return weights, which.reshape(lattice.distances.shape)


@dataclass(frozen=True)
class Map:
    centres: np.ndarray
    labels: np.ndarray
    distance: np.ndarray
    topographic_error: float
    """The share of samples whose two nearest nodes are not neighbours."""

    @classmethod
    def of(cls, samples: np.ndarray, centres: np.ndarray, lattice: Lattice) -> Map:
        ranks, distance = nearest_two(samples, centres)
        apart = lattice.distances[ranks[:, 0], ranks[:, 1]] > 1.42
        return cls(centres, ranks[:, 0], distance, float(apart.mean()))

    @property
    def quantization_error(self) -> float:
        return float(self.distance.mean())


@kernel
def _present(
    samples: np.ndarray,
    order: np.ndarray,
    first: int,
    steps: int,
    pull: np.ndarray,
    which: np.ndarray,
    centres: np.ndarray,
) -> None:
    for step in range(len(order)):
        i, winner, least = order[step], 0, np.float32(np.inf)
        for node in range(len(centres)):
            distance = squared_distance(samples, i, centres, node)
            winner = node if distance < least else winner
            least = min(least, distance)
        stage = (first + step) * len(pull) // steps
        for node in range(len(centres)):
            rate = pull[stage, which[winner, node]]
            if rate > 1e-7:
                for feature in range(samples.shape[1]):
                    centres[node, feature] += rate * (samples[i, feature] - centres[node, feature])


def presentation_order(count: int, steps: int, rng: np.random.Generator) -> np.ndarray:
    """Shuffled passes over the samples, so that each is used equally often."""
    return rng.permuted(np.tile(np.arange(count), (-(-steps // count), 1)), axis=1).ravel()[:steps]


class OnlineTrainer:
    """Holds a schedule, so that many small maps need not each work it out."""

    def __init__(self, lattice: Lattice, training: Training) -> None:
        assert training.steps
        self.steps, stages = training.steps, min(STAGES, training.steps)
        weights, self.which = training.neighbourhoods(lattice, stages)
        self.pull = (weights * training.schedule(stages)[0][:, None]).astype(np.float32)

    def train(self, samples: np.ndarray, centres: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        padded, nodes = in_registers(samples), in_registers(centres)
        whole_passes = len(samples) * max(1, 2**20 // len(samples))
        for first in range(0, self.steps, whole_passes):
            order = presentation_order(len(samples), min(whole_passes, self.steps - first), rng)
            _present(padded, order, first, self.steps, self.pull, self.which, nodes)
        return nodes[:, : samples.shape[1]]


@kernel
def _move_to_winners(samples: np.ndarray, scores: np.ndarray, winners: np.ndarray, sums: np.ndarray) -> None:
    """Only a sample whose winner changes touches the sums."""
    bits = scores.view(np.int32)
    for i in range(len(samples)):
        # As integers that sort like the scores, the maximum and its place are found in SIMD.
        best = np.int64(-(2**63))
        for node in range(bits.shape[1]):
            key = np.int64(bits[i, node] ^ ((bits[i, node] >> 31) & 0x7FFFFFFF))
            best = max(best, (key << 32) - node)
        winner = -best & 0xFFFFFFFF
        if winner != winners[i]:
            old, new, winners[i] = sums[winners[i]], sums[winner], winner
            for feature in range(samples.shape[1]):
                old[feature] -= samples[i, feature]
                new[feature] += samples[i, feature]


def train_batch(
    samples: np.ndarray, centres: np.ndarray, lattice: Lattice, training: Training, seen: np.ndarray | None = None
) -> np.ndarray:
    """Values that `seen` does not mark must be zero, and count neither in distances nor in means."""
    assert training.steps
    weights, which = training.neighbourhoods(lattice, training.steps)
    # With the mask, or a column of ones, one product ranks the nodes, and one sum also counts their samples.
    size = samples.shape[1]
    extended = np.column_stack([samples, np.ones(len(samples), np.float32) if seen is None else seen])
    nodes, sums, settled = len(centres), np.zeros(0), False
    pieces = slices(len(samples), max(2048, 2**24 // (nodes * extended.shape[1])))
    # Samples start in one node more, which is never read.
    winners, running = np.full(len(samples), nodes), np.zeros((len(pieces), nodes + 1, extended.shape[1]))

    def update(piece: int) -> None:
        block, piece_winners = extended[pieces[piece]], winners[pieces[piece]]
        for part in slices(len(block), 2**16 // nodes):
            _move_to_winners(block[part], block[part] @ ranking, piece_winners[part], running[piece])

    for stage, stage_weights in enumerate(weights):
        if settled and (stage_weights == weights[stage - 1]).all():
            continue
        halves = -0.5 * centres.T**2
        ranking = np.vstack([centres.T, halves.sum(axis=0) if seen is None else halves]).astype(np.float32)
        list(ordered_map(update, range(len(pieces))))
        before, sums = sums, running[:, :-1].sum(axis=0)
        sums[:, :size] *= sums[:, size:] > 0  # rounding must leave nothing in an empty node
        settled = np.array_equal(before, sums)
        smoothed = stage_weights[which] @ sums
        weighted, counts = smoothed[:, :size], smoothed[:, size:]
        centres = np.divide(weighted, counts, out=centres.astype(float), where=counts > 0)
    return centres


def _on_leading_plane(samples: np.ndarray, lattice: Lattice) -> np.ndarray:
    """Nodes spread over the two leading EOFs, the first along the map's longer side."""
    blocks, _ = blocks_of(array_loaders(samples), len(samples))
    if not blocks.squares:
        return np.zeros((len(lattice.positions), samples.shape[1]))
    modes = leading_modes(blocks, min(2, *samples.shape), max_passes=3)
    plane = lattice.positions - lattice.positions.mean(axis=0)
    plane = (plane / np.maximum(np.abs(plane).max(axis=0), 1e-9))[
        :, :: -1 if lattice.shape[1] >= lattice.shape[0] else 1
    ]
    return plane[:, : len(modes.variance)] * np.sqrt(modes.variance) @ modes.components


def _check(samples: np.ndarray, lattice: Lattice, masked: bool = False) -> None:
    if len(lattice.positions) > len(samples):
        raise UnfitInput(
            f"a map of {len(lattice.positions)} nodes is larger than the {len(samples)} samples; shrink its shape"
        )
    if not masked and not np.isfinite(samples).all():
        raise UnfitInput("the samples hold missing values, which only a batch SOM can mask; fill or drop them")


def node_means(values: np.ndarray, labels: np.ndarray, lattice: Lattice, training: Training) -> np.ndarray:
    """What each node would hold of other values at the end of training: their mean over its neighbourhood."""
    weights, which = training.resolved(lattice).neighbourhoods(lattice, STAGES)
    reach, nodes = weights[-1][which] + 1e-30, len(which)
    return reach @ group_sums(values, labels, nodes) / (reach @ np.bincount(labels, minlength=nodes))[:, None]


def fit_som(
    samples: np.ndarray, lattice: Lattice, phases: Sequence[Training], starts: int, seed: int, masked: bool = False
) -> Map:
    """The start with the least quantization error. Batch training first starts from the leading EOFs.

    With `masked`, batch training leaves NaN out of distances and means.
    """
    _check(samples, lattice, masked and phases[0].mode == "batch")
    phases, seen, modes = [phase.resolved(lattice) for phase in phases], None, None
    if masked and np.isnan(samples).any():
        seen = ~np.isnan(samples)
        mean = np.nansum(samples, axis=0, dtype=float) / np.maximum(seen.sum(axis=0), 1)
        centred = np.where(seen, samples - mean.astype(samples.dtype), 0).astype(np.float32, copy=False)
    else:
        mean, centred = samples.mean(axis=0, dtype=float), centred_single(samples)
    if seen is None and samples.shape[1] > WIDE and len(samples) > WIDE and centred.any():
        modes = leading_modes(blocks_of(array_loaders(centred), len(centred))[0], fraction=KEPT_VARIANCE)
    points = centred if modes is None else centred_single(modes.scores)

    def run(start: int) -> np.ndarray:
        rng = np.random.default_rng([seed, start])
        centres = points[rng.choice(len(points), len(lattice.positions), replace=False)]
        if phases[0].mode == "batch" and not start:
            centres = _on_leading_plane(points, lattice)
        for phase in phases:
            if phase.mode == "online":
                centres = OnlineTrainer(lattice, phase).train(points, centres, rng)
            else:
                centres = train_batch(points, centres, lattice, phase, seen)
        return centres

    with one_blas_thread():
        found = list(ordered_map(run, range(starts)))
        judged = points if seen is None else samples - mean
        best = min(found, key=lambda centres: nearest(judged, centres)[1].mean()) if starts > 1 else found[0]
        if modes is not None:
            rest = node_means(centred, nearest(points, best)[0], lattice, phases[-1])
            best = rest + (best - rest @ modes.components.T) @ modes.components
    return Map.of(samples, best + mean, lattice)


def fit_by_minisom(samples: np.ndarray, lattice: Lattice, phases: Sequence[Training], starts: int, seed: int) -> Map:
    """Through MiniSom, as the extreme-winds paper does."""
    from minisom import MiniSom

    _check(samples, lattice)
    training = phases[0].resolved(lattice)

    def run(start: int) -> Map:
        som = MiniSom(
            *lattice.shape,
            samples.shape[1],
            training.sigma,
            training.learning_rate,
            random_seed=(seed + start) % 2**32,
        )
        som.random_weights_init(samples)
        som.train(samples, training.steps, random_order=True)
        return Map.of(samples, som.get_weights().reshape(-1, samples.shape[1]), lattice)

    return min(map(run, range(starts)), key=lambda found: found.quantization_error)
