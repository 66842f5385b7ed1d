"""One field from another, through a SOM of both; and the rivals that it must beat."""

from dataclasses import dataclass

import numpy as np

from etesian.methods.classify.models import softmax
from etesian.methods.classify.som import Lattice, Training, fit_som
from etesian.methods.numerics.filters import window_means
from etesian.methods.numerics.nearest import group_sums, masked_distances
from etesian.methods.reduction.eof import array_loaders, blocks_of, leading_modes
from etesian.methods.statistics.contingency import ratio

RIDGE_MODES = 40


def rms(errors: np.ndarray, axis: int | None = None) -> np.ndarray:
    return np.sqrt(ratio(np.nansum(errors**2, axis=axis), np.isfinite(errors).sum(axis=axis)))


def masked_map(samples: np.ndarray, shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Nodes and labels of a batch SOM with an Epanechnikov neighbourhood, started from the leading EOFs."""
    training = Training("batch", 60, max(shape) / 2 + 1, 1, neighbourhood="epanechnikov")
    found = fit_som(samples, Lattice(shape), [training], 1, 0, masked=True)
    return found.centres, found.labels


@dataclass(frozen=True)
class JointMap:
    """Each node's predictors and targets, both scaled, and the variance of the targets around it."""

    predictors: np.ndarray
    targets: np.ndarray
    variance: np.ndarray
    temperature: float

    @classmethod
    def fit(cls, x: np.ndarray, y: np.ndarray, shape: tuple[int, int]) -> JointMap:
        predictors, targets = np.split(masked_map(np.hstack([x, y]), shape)[0], [x.shape[1]], axis=1)
        distances = masked_distances(x, predictors)
        labels, typical = distances.argmin(axis=1), distances.min(axis=1).mean() + 1e-12
        squares = (y - targets[labels]) ** 2
        sums, counts = (
            group_sums(part, labels, len(targets)) for part in (np.nan_to_num(squares), np.isfinite(squares))
        )
        variance = (sums + rms(y - targets[labels], 0) ** 2) / (counts + 1)
        temperature = min(
            typical * 2.0 ** np.arange(-5, 4),
            key=lambda candidate: float(rms(softmax(-distances / candidate) @ targets - y)),
        )
        return cls(predictors, targets, variance, temperature)

    def units(self, x: np.ndarray) -> np.ndarray:
        return masked_distances(x, self.predictors).argmin(axis=1)

    def soft(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean over nodes, weighted by their nearness in the predictors, and the spread around it."""
        weights = softmax(-masked_distances(x, self.predictors) / self.temperature)
        return weights @ self.targets, np.sqrt(weights @ self.variance)

    def quantized(self, y: np.ndarray, scale: np.ndarray) -> np.ndarray:
        """What the best node would give if the targets were known. `scale` gives the units in which errors count."""
        return self.targets[masked_distances(y * scale, self.targets * scale).argmin(axis=1)]


def ridge(x: np.ndarray, y: np.ndarray, new: np.ndarray) -> np.ndarray:
    """On the predictors' leading EOFs, each target from its own observed steps; the last fifth picks the penalty."""
    x, new = np.nan_to_num(x), np.nan_to_num(new)
    modes = leading_modes(blocks_of(array_loaders(x), len(x))[0], min(RIDGE_MODES, *x.shape), max_passes=4).components.T
    x, new = (np.column_stack([rows @ modes, np.ones(len(rows))]).astype(float) for rows in (x, new))
    penalised = np.diag([*np.ones(modes.shape[1]), 1e-9])

    def normal(rows: slice) -> tuple[np.ndarray, np.ndarray]:
        seen = np.isfinite(y[rows]).T.astype(float)
        return np.stack([seen @ (x[rows] * x[rows, [k]]) for k in range(x.shape[1])], axis=1), np.nan_to_num(
            y[rows]
        ).T @ x[rows]

    def slopes(equations: tuple[np.ndarray, np.ndarray], penalty: float) -> np.ndarray:
        return np.linalg.solve(equations[0] + penalty * penalised, equations[1][..., None])[..., 0].T

    split = len(x) * 4 // 5
    early, late = normal(slice(split)), normal(slice(split, None))
    penalties = (x[:, :-1] ** 2).sum() * 10.0 ** np.arange(-6, 1) + 1e-9
    best = min(penalties, key=lambda penalty: float(rms(x[split:] @ slopes(early, penalty) - y[split:])))
    return new @ slopes((early[0] + late[0], early[1] + late[1]), best)


def persistence(values: np.ndarray, seconds: np.ndarray, lead: int, window: int) -> np.ndarray:
    """The mean of the unfiltered values in the `window` that ended `lead` seconds before each step."""
    first, last = (np.searchsorted(seconds, seconds - back, side="right") for back in (lead + window, lead))
    return window_means(values, first, last)


def complex_correlation(one: np.ndarray, other: np.ndarray) -> tuple[float, float]:
    """Of vectors as u + iv: the size, and the degrees by which the second is turned clockwise from the first."""
    both = np.isfinite(one + other)
    one, other = one[both], other[both]
    product = np.vdot(one, other) / max(float(np.linalg.norm(one) * np.linalg.norm(other)), 1e-300)
    return float(abs(product)), float(-np.degrees(np.angle(product)))


def greedy_pairs(similarity: np.ndarray) -> np.ndarray:
    """Each row's column: the most alike pair first, then the most alike of the rest."""
    partner, left = np.empty(len(similarity), int), similarity.astype(float)
    for _ in range(len(left)):
        row, column = np.unravel_index(left.argmax(), left.shape)
        partner[row], left[row], left[:, column] = column, -np.inf, -np.inf
    return partner
