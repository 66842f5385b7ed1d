"""Kernel ridge regression beside a linear part for the date, with any groups of steps left out at little cost."""

from collections.abc import Collection
from functools import reduce
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from scipy import linalg

BANDWIDTH = 0.3
MOST_EXACT, LANDMARKS = 2500, 1000
"""With more steps than the first, the kernel is taken at so many of them."""
JITTER = 1e-4


def gaussian_kernel(points: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    exponent = points @ (2 * BANDWIDTH * landmarks.T)
    exponent -= BANDWIDTH * (points**2).sum(axis=1, keepdims=True)
    exponent -= BANDWIDTH * (landmarks**2).sum(axis=1)
    return np.exp(exponent, out=exponent)


def _solve(matrix: np.ndarray, right: np.ndarray) -> np.ndarray:
    # Transposed, it lies as LAPACK wants it.
    return linalg.cho_solve(
        linalg.cho_factor(matrix.T, overwrite_a=True, check_finite=False), right, check_finite=False
    )


class Problem(NamedTuple):
    """Each has a row for every step."""

    points: np.ndarray
    dates: np.ndarray
    """The first column is constant."""
    target: np.ndarray
    groups: np.ndarray


class Weights(NamedTuple):
    on_landmarks: np.ndarray
    on_dates: np.ndarray

    def predict(self, kernel: np.ndarray, dates: np.ndarray) -> np.ndarray:
        return kernel @ self.on_landmarks.astype(np.float32) + dates @ self.on_dates.astype(np.float32)


class Exact:
    """One inverse gives the fit without any set of steps."""

    def __init__(self, problem: Problem, penalty: float, dtype: type = np.float64) -> None:
        self.problem, self.landmarks = problem, problem.points
        system = (gaussian_kernel(problem.points, problem.points) + problem.dates @ problem.dates.T).astype(dtype)
        system[np.diag_indices(len(system))] += penalty
        self.inverse = linalg.inv(system, overwrite_a=True, check_finite=False, assume_a="pos")
        self.weights = self.inverse @ problem.target

    def _residuals(self, rows: np.ndarray) -> np.ndarray:
        """Of the fit without these rows, at them."""
        return _solve(self.inverse[rows][:, rows], self.weights[rows]) if len(rows) else self.weights[:0]

    def without(self, groups: Collection[int]) -> Weights:
        rows = np.flatnonzero(np.isin(self.problem.groups, list(groups)))
        weights = self.weights - self.inverse[rows].T @ self._residuals(rows)
        return Weights(weights, self.problem.dates.T @ weights)

    def nested_errors(self, count: int) -> np.ndarray:
        """Group left out × group scored, which is left out too."""
        errors, groups = np.zeros((count, count)), self.problem.groups
        for one, other in combinations_with_replacement(range(count), 2):
            rows = np.flatnonzero((groups == one) | (groups == other))
            by_group = np.bincount(groups[rows], (self._residuals(rows) ** 2).sum(axis=1), count)
            errors[one, other], errors[other, one] = by_group[other], by_group[one]
        return errors


class Reduced:
    """Nyström's approximation. Its normal equations add up over the groups."""

    def __init__(self, problem: Problem, penalty: float) -> None:
        self.landmarks = problem.points[np.linspace(0, len(problem.points) - 1, LANDMARKS).astype(int)]
        among = gaussian_kernel(*[self.landmarks.astype(float)] * 2) + JITTER * np.eye(LANDMARKS)
        self.prior = penalty * linalg.block_diag(among, np.eye(problem.dates.shape[1]))
        self.grams, self.moments = {}, {}
        for group in np.unique(problem.groups).tolist():
            rows = problem.groups == group
            design = np.hstack(
                [gaussian_kernel(problem.points[rows], self.landmarks), problem.dates[rows]], dtype=float
            )
            self.grams[group], self.moments[group] = design.T @ design, design.T @ problem.target[rows]
        self.gram, self.moment = reduce(np.add, self.grams.values()), reduce(np.add, self.moments.values())

    def without(self, groups: Collection[int]) -> Weights:
        system, moment = self.gram + self.prior, self.moment
        for group in set(groups) & set(self.grams):
            system -= self.grams[group]
            moment = moment - self.moments[group]
        return Weights(*np.split(_solve(system, moment), [LANDMARKS]))


type Ridge = Exact | Reduced


def ridge(problem: Problem, penalty: float) -> Ridge:
    return Exact(problem, penalty) if len(problem.points) <= MOST_EXACT else Reduced(problem, penalty)
