"""Return levels from declustered peaks, by the generalised Pareto distribution and its profile likelihood."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

FEWEST_PEAKS = 15
SHAPES = (-0.9, 1.5)
"""Below -1 the likelihood has no maximum, and far above 1 no weather lies."""
ENOUGH_PEAKS, PRIOR_SPREADS = 60, (0.25, 0.16)
"""A normal prior steadies the shape. It has these spreads below and above 0 at the fewest peaks, and fades out."""
_SHAPES, _CRITICAL = (-0.5, -0.3, -0.1, 0, 0.2, 0.5, 0.9), (0.338, 0.276, 0.236, 0.224, 0.2, 0.179, 0.165)
"""1% points of W². Choulakian and Stephens, Goodness-of-fit tests for the generalized Pareto distribution."""
_DROP = special.chdtri(1, 0.05) / 2


def peaks_of(seconds: np.ndarray, excess: np.ndarray, separation: int) -> np.ndarray:
    """The position of the largest excess in each cluster. Clusters lie more than `separation` apart."""
    starts = np.flatnonzero(np.diff(seconds, prepend=-np.inf) > separation)
    cluster = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(seconds)))
    tops = np.flatnonzero(excess == np.maximum.reduceat(excess, starts)[cluster])
    return tops[np.diff(cluster[tops], prepend=-1) > 0]


def can_fit(excess: np.ndarray) -> np.ndarray:
    """For each row of peaks, in which NaN pads the shorter ones."""
    return (np.isfinite(excess).sum(axis=1) >= FEWEST_PEAKS) & (np.fmax.reduce(excess, 1) > np.fmin.reduce(excess, 1))


class _Ray(NamedTuple):
    """Shape and scale, both times a factor, which keeps their ratio. Each array is sites × ratios."""

    pull: np.ndarray
    """The prior's cost for each peak, at a factor of 1."""

    def cost(self, logarithm: np.ndarray) -> np.ndarray:
        """In log-likelihood for each peak, at the factor's logarithm."""
        return logarithm + np.expm1(-logarithm) + self.pull * np.exp(2 * logarithm)

    def _slope(self, logarithm: np.ndarray) -> np.ndarray:
        return 2 * self.pull * np.exp(2 * logarithm) - np.expm1(-logarithm)

    def _bend(self, logarithm: np.ndarray) -> np.ndarray:
        return np.exp(-logarithm) + 4 * self.pull * np.exp(2 * logarithm)

    def best(self) -> np.ndarray:
        logarithm = np.zeros(self.pull.shape)
        for _ in range(8 * bool(self.pull.any())):
            logarithm -= self._slope(logarithm) / self._bend(logarithm)
        return logarithm

    def ends(self, spare: np.ndarray) -> np.ndarray:
        """Both factors that cost `spare` more than the best."""
        best = self.best()
        logarithm = best + np.sqrt((2 * spare + 1e-12) / self._bend(best)) * np.array([-1, 1])[:, None, None]
        for _ in range(5):
            logarithm -= (self.cost(logarithm) - self.cost(best) - spare - 5e-13) / self._slope(logarithm)
        return np.exp(logarithm)


@dataclass(frozen=True)
class Pareto:
    """A fit for each site."""

    shape: np.ndarray
    scale: np.ndarray
    edge: np.ndarray
    """Shapes and scales around the 95% region of the likelihood: 2 × sites × points, padded with NaN."""

    @classmethod
    def fit(cls, excess: np.ndarray) -> Pareto:
        """Penalised maximum likelihood. For each ratio of shape to scale the best scale is known: one grid suffices."""
        count, largest = np.isfinite(excess).sum(axis=1)[:, None], np.nanmax(excess, axis=1)[:, None]
        shares, sites = np.nan_to_num(excess / largest), np.arange(len(excess))

        strength = ((ENOUGH_PEAKS - count) / (ENOUGH_PEAKS - FEWEST_PEAKS)).clip(0) / (2 * count)

        def ray_at(shape: np.ndarray) -> _Ray:
            return _Ray(strength * (shape / np.where(shape < 0, *PRIOR_SPREADS)) ** 2)

        def shape_at(grid: np.ndarray) -> np.ndarray:
            return np.log1p(np.expm1(grid)[..., None] * shares[:, None]).sum(axis=-1) / count

        grid = np.tile(np.linspace(-12.01, 12, 49), (len(excess), 1))
        for points in (65, 0):
            shape = shape_at(grid)
            scale, allowed = shape * largest / np.expm1(grid), (shape >= SHAPES[0]) & (shape <= SHAPES[1])
            ray = ray_at(shape)
            likelihood = np.where(allowed, -count * (np.log(scale) + shape + 1 + ray.cost(ray.best())), -np.inf)
            best, last = likelihood.argmax(axis=1), grid.shape[1] - 1
            spare = (likelihood - likelihood.max(axis=1, keepdims=True) + _DROP) / count
            if points:
                ends = (spare >= 0).argmax(axis=1) - 1, last + 1 - (spare >= 0)[:, ::-1].argmax(axis=1)
                grid = np.linspace(*(grid[sites, end.clip(0, last)] for end in ends), points, axis=1)  # type: ignore[call-overload]
        before, at, after = (likelihood[sites, (best + side).clip(0, last)] for side in (-1, 0, 1))
        with np.errstate(invalid="ignore", divide="ignore"):
            shift = (before - after) / (2 * (before - 2 * at + after))
        shift = np.where((best > 0) & (best < last) & np.isfinite(shift), shift, 0)
        top = (grid[sites, best] + (grid[:, 1] - grid[:, 0]) * shift)[:, None]
        best_shape, factors = shape_at(top), ray.ends(np.where(spare >= 0, spare, np.nan))
        best_shape = best_shape * np.exp(ray_at(best_shape).best())
        edge = np.array([np.hstack(parameter * factors) for parameter in (shape, scale)])
        return cls(best_shape[:, 0], (best_shape * largest / np.expm1(top))[:, 0], edge)

    def levels(self, peaks: np.ndarray) -> np.ndarray:
        """The excess that one in so many peaks passes, and its interval: 3 × periods × sites."""
        around = self.edge[1] * special.boxcox(peaks[..., None], self.edge[0])
        found = [self.scale * special.boxcox(peaks, self.shape), np.fmin.reduce(around, -1), np.fmax.reduce(around, -1)]
        return np.where(peaks > 1, found, np.nan)

    def rarity(self, excess: np.ndarray) -> np.ndarray:
        """Sites × peaks: one in how many peaks is at least this large."""
        return np.nan_to_num(special.inv_boxcox(excess / self.scale[:, None], self.shape[:, None]), nan=np.inf)

    def misfit(self, excess: np.ndarray) -> np.ndarray:
        """Cramér and von Mises' W², over the value that a true fit passes once in a hundred times."""
        count, ordered = np.isfinite(excess).sum(axis=1), np.sort(excess, axis=1)
        gaps = 1 - 1 / self.rarity(ordered) - (np.arange(excess.shape[1]) + 0.5) / count[:, None]
        squares = np.sum(gaps**2, axis=1, where=np.isfinite(ordered)) + 1 / (12 * count)
        return squares / np.interp(self.shape, _SHAPES, _CRITICAL)
