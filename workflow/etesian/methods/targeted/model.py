"""A fitted targeted classification."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.spatial import KDTree

from etesian.methods.classify.models import Model, softmax, squared_distances
from etesian.methods.numerics.parallel import ordered_map, slices
from etesian.methods.targeted.ridge import gaussian_kernel
from etesian.methods.targeted.sites import chance_from
from etesian.methods.targeted.views import NEIGHBOUR_WEIGHT, with_neighbours

SAME_WEATHER = 1e-3
"""The most by which two signatures of one step differ."""


def _signature(points: np.ndarray) -> np.ndarray:
    """Eight fixed blends of a point's coordinates."""
    return points @ np.sin(np.outer(np.arange(points.shape[1]) + 1, 1.3 + 0.77 * np.arange(8))).astype(np.float32)


def _none() -> np.ndarray:
    return np.zeros((0, 0))


@dataclass(frozen=True)
class Targeted(Model):
    """Its centres are maps of probability to the `power`. The defaults are those of a model in format 1."""

    mean: np.ndarray
    scale: np.ndarray
    landmarks: np.ndarray
    slopes: np.ndarray
    """Landmarks × scores."""
    intercepts: np.ndarray
    temperature: float
    projection: np.ndarray = field(default_factory=_none)
    loadings: np.ndarray = field(default_factory=_none)
    """Scores × sites, for the log odds."""
    reach: int = 0
    """How many steps away the neighbours are that it also sees."""
    power: float = 0.5
    signatures: np.ndarray = field(default_factory=_none)
    remembered: np.ndarray = field(default_factory=_none)
    """The training steps, and their scores from fits without their year."""

    def remembering(self, points: np.ndarray, scores: np.ndarray) -> Targeted:
        """Else it would know a training step by that step's own events, far better than it can any new one."""
        return replace(self, signatures=_signature(points), remembered=scores)

    def points(self, samples: np.ndarray, joined: np.ndarray | None, blind: int = 0) -> np.ndarray:
        scaled = (samples - self.mean) / self.scale
        return (
            with_neighbours(scaled @ self.projection, joined, int(self.reach), blind)
            if self.projection.size
            else scaled
        )

    def scores(self, points: np.ndarray) -> np.ndarray:
        """What the circulation adds to those of the margins."""
        parts = ordered_map(
            lambda rows: gaussian_kernel(points[rows], self.landmarks) @ self.slopes, slices(len(points), 2048)
        )
        scores = np.vstack(list(parts))
        if self.signatures.size:
            distance, known = KDTree(self.signatures).query(_signature(points), distance_upper_bound=SAME_WEATHER)
            scores[np.isfinite(distance)] = self.remembered[known[np.isfinite(distance)]]
        return scores

    def maps(self, scores: np.ndarray) -> np.ndarray:
        chances = chance_from((scores @ self.loadings if self.loadings.size else scores) + self.intercepts)
        return np.exp(np.float32(self.power) * np.log(chances))

    def distances(self, scores: np.ndarray) -> np.ndarray:
        return np.vstack(
            [squared_distances(self.maps(scores[rows]), self.centres) for rows in slices(len(scores), 4096)]
        )

    def soften(self, distances: np.ndarray) -> np.ndarray:
        return softmax(-distances / self.temperature)

    def assign(self, samples: np.ndarray, joined: np.ndarray | None = None, blind: int = 0) -> np.ndarray:
        return self.distances(self.scores(self.points(samples, joined, blind))).argmin(axis=1)

    def sensitivity(self, points: np.ndarray) -> np.ndarray:
        """Features × features: the mean product of the mean log odds' derivatives, where events are likely."""
        kernel = gaussian_kernel(points, self.landmarks)
        weight = self.maps(kernel @ self.slopes).mean(axis=1) ** (1 / self.power)
        pulls = kernel * (self.slopes @ self.loadings.mean(axis=1))
        gradient = (pulls @ self.landmarks - pulls.sum(axis=1, keepdims=True) * points) * np.sqrt(weight)[:, None]
        parts = np.split(gradient, 3 if self.reach else 1, axis=1)
        shares = (1, NEIGHBOUR_WEIGHT, NEIGHBOUR_WEIGHT)
        by_feature = np.vstack([share * part @ self.projection.T for share, part in zip(shares, parts, strict=False)])
        return by_feature.T @ by_feature
