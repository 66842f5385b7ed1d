"""Gaussian mixtures, fitted by expectation and maximisation."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Self

import numpy as np

from etesian.methods.classify.kmeans import check_size
from etesian.methods.classify.models import Model, softmax
from etesian.methods.numerics.nearest import kernel, nearest
from etesian.methods.numerics.parallel import one_blas_thread, ordered_map, slices

MOST_ITERATIONS, TOLERANCE = 300, 1e-3
PIECE = 2**17


@dataclass(frozen=True)
class Mixture(Model):
    whitening: np.ndarray
    """Each class's Cholesky factor of the precision."""
    weights: np.ndarray

    def membership(self, samples: np.ndarray) -> np.ndarray:
        distances = [(((samples - c) @ w) ** 2).sum(axis=1) for c, w in zip(self.centres, self.whitening, strict=True)]
        volume = np.log(np.diagonal(self.whitening, axis1=1, axis2=2)).sum(axis=1)
        return softmax(np.log(self.weights) + volume - 0.5 * np.column_stack(distances))

    def assign(self, samples: np.ndarray, joined: np.ndarray | None = None) -> np.ndarray:
        return self.membership(samples).argmax(axis=1)

    def reordered(self, order: np.ndarray) -> Self:
        return type(self)(self.centres[order], self.whitening[order], self.weights[order])


@kernel
def _products(columns: np.ndarray, first: int, pairs: np.ndarray, out: np.ndarray) -> None:
    for term in range(pairs.shape[1]):
        one, other, row = columns[pairs[0, term], first:], columns[pairs[1, term], first:], out[term]
        for step in range(len(row)):
            row[step] = one[step] * other[step]


class _Moments:
    """A Gaussian's logarithm is linear in the products of the features and a 1, and so are the sums that fit it.

    So a step of EM is two matrix products on each piece of them, while that is in the cache.
    """

    def __init__(self, samples: np.ndarray, covariance: str) -> None:
        self.covariance, self.size = covariance, (size := samples.shape[1])
        self.columns = np.ascontiguousarray(np.vstack([samples.T, np.ones(len(samples))]), float)
        self.floor, every = 1e-6 * samples.var(axis=0, dtype=float).mean(), np.arange(size)
        self.squares = np.array([every, every] if covariance == "diag" else np.triu_indices(size))
        self.pairs = np.hstack([self.squares, [[*every, size], [size] * (size + 1)]])

    def pieces(self) -> Iterator[tuple[slice, np.ndarray]]:
        for steps in slices(self.columns.shape[1], max(64, PIECE // self.pairs.shape[1])):
            _products(
                self.columns, steps.start, self.pairs, out := np.empty((self.pairs.shape[1], steps.stop - steps.start))
            )
            yield steps, out

    def fitted(self, sums: np.ndarray) -> Mixture:
        """From classes × products. With diagonal covariances, `whitening` has only the diagonals."""
        sizes = sums[:, -1] + 1e-14
        second, centres = np.split(sums[:, :-1] / sizes[:, None], [-self.size], axis=1)
        weights = sizes / sizes.sum()
        if self.covariance == "diag":
            return Mixture(centres, ((second - centres**2).clip(0) + self.floor) ** -0.5, weights)
        spread, (row, column) = np.empty((len(sums), self.size, self.size)), self.squares
        spread[:, row, column] = spread[:, column, row] = second - centres[:, row] * centres[:, column]
        spread = np.tensordot(weights, spread, 1)[None] if self.covariance == "tied" else spread
        whitening = np.triu(np.linalg.inv(np.linalg.cholesky(spread + self.floor * np.eye(self.size))).mT)
        return Mixture(centres, np.broadcast_to(whitening, (len(sums), self.size, self.size)), weights)

    def _coefficients(self, model: Mixture) -> np.ndarray:
        if self.covariance == "diag":
            scales, squares = model.whitening, model.whitening**2
            linear = squares * model.centres
        else:
            precision, (row, column) = model.whitening @ model.whitening.mT, self.squares
            scales, linear = np.diagonal(model.whitening, axis1=1, axis2=2), np.matvec(precision, model.centres)
            squares = precision[:, row, column] * np.where(row == column, 1, 2)
        constant = np.log(model.weights) + np.log(scales).sum(axis=1) - np.vecdot(linear, model.centres) / 2
        return np.column_stack([-squares / 2, linear, constant])

    def improved(self, model: Mixture) -> tuple[Mixture, float]:
        """One step of EM, and the mean log-likelihood before it, but for a constant."""
        coefficients = self._coefficients(model)
        sums, likelihood = np.zeros_like(coefficients), 0.0
        for _, products in self.pieces():
            logits = coefficients @ products
            shares = np.exp((logits - (most := logits.max(axis=0))).clip(-60).astype(np.float32))
            total = shares.sum(axis=0)
            sums += (shares / total).astype(float) @ products.T
            likelihood += most.sum() + np.log(total).sum(dtype=float)
        return self.fitted(sums), likelihood / self.columns.shape[1]


def fit_mixture(samples: np.ndarray, k: int, covariance: str, starts: int, seed: int) -> Mixture:
    """With the seeds and the end of scikit-learn's `GaussianMixture`. Its own start collapses a tied mixture."""
    from sklearn.cluster import kmeans_plusplus

    check_size(samples, k)
    mean, rng = samples.mean(axis=0, dtype=float), np.random.RandomState(seed)
    moments = _Moments(samples - mean, covariance)

    def run(seeds: np.ndarray) -> tuple[float, Mixture]:
        is_member, before = nearest(samples, seeds)[0] == np.arange(k)[:, None], -np.inf
        model = moments.fitted(reduce(add, (is_member[:, steps] @ own.T for steps, own in moments.pieces())))
        for _ in range(MOST_ITERATIONS):
            model, likelihood = moments.improved(model)
            if abs(likelihood - before) < TOLERANCE:
                break
            before = likelihood
        return likelihood, model

    with one_blas_thread():
        seeds = [kmeans_plusplus(samples, k, random_state=rng)[0] for _ in range(starts)]
    _, best = max(ordered_map(run, seeds), key=lambda found: found[0])
    whitening = best.whitening[:, None] * np.eye(len(mean)) if covariance == "diag" else best.whitening
    return Mixture(best.centres + mean, whitening, best.weights).by_frequency(samples)
