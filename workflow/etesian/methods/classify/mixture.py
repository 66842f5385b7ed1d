"""Gaussian mixtures, fitted by scikit-learn."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from etesian.methods.classify.kmeans import check_size
from etesian.methods.classify.models import Model, softmax
from etesian.methods.numerics.parallel import one_blas_thread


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


def fit_mixture(samples: np.ndarray, k: int, covariance: str, starts: int, seed: int) -> Mixture:
    from sklearn.mixture import GaussianMixture

    check_size(samples, k)
    floor = 1e-6 * samples.var(axis=0).mean()
    with one_blas_thread():
        options = {"n_init": starts, "init_params": "k-means++", "reg_covar": floor, "max_iter": 300}
        fitted = GaussianMixture(k, covariance_type=covariance, random_state=seed, **options).fit(samples)
    factor, size = fitted.precisions_cholesky_, samples.shape[1]
    whitening = factor[:, None] * np.eye(size) if covariance == "diag" else np.broadcast_to(factor, (k, size, size))
    return Mixture(fitted.means_, whitening, fitted.weights_).by_frequency(samples)
