"""Return levels from declustered peaks, by the generalised Pareto distribution and its profile likelihood."""

from dataclasses import dataclass

import numpy as np
from scipy import special

FEWEST_PEAKS = 15
SHAPES = (-0.9, 1.5)
"""Below -1 the likelihood has no maximum, and far above 1 no weather lies."""
_DROP = special.chdtri(1, 0.05) / 2


def peaks_of(seconds: np.ndarray, excess: np.ndarray, separation: int) -> np.ndarray:
    """The position of the largest excess in each cluster. Clusters lie more than `separation` apart."""
    starts = np.flatnonzero(np.diff(seconds, prepend=-np.inf) > separation)
    cluster = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(seconds)))
    tops = np.flatnonzero(excess == np.maximum.reduceat(excess, starts)[cluster])
    return tops[np.diff(cluster[tops], prepend=-1) > 0]


def _level(shape: np.ndarray, scale: np.ndarray, peaks: np.ndarray) -> np.ndarray:
    """The excess that one in so many peaks passes."""
    return scale * special.boxcox(peaks, shape)


@dataclass(frozen=True)
class Pareto:
    shape: float
    scale: float
    edge: np.ndarray
    """Shapes and scales around the 95% region of the likelihood."""

    @classmethod
    def fit(cls, excess: np.ndarray) -> "Pareto | None":
        """Maximum likelihood. For each ratio of shape to scale the best scale is known, so one grid suffices."""
        if len(excess) < FEWEST_PEAKS or np.ptp(excess) == 0:
            return None
        count, grid = len(excess), np.linspace(-12.01, 12, 49)
        for points in (65, 0):
            ratio = np.expm1(grid) / excess.max()
            shape = np.log1p(np.outer(ratio, excess)).mean(axis=1)
            allowed = (shape >= SHAPES[0]) & (shape <= SHAPES[1])
            likelihood = np.where(allowed, -count * (np.log(shape / ratio) + shape + 1), -np.inf)
            best = int(likelihood.argmax())
            spare = (likelihood - likelihood[best] + _DROP) / count
            inside = np.flatnonzero(spare >= 0)
            if points:
                grid = np.linspace(grid[max(inside[0] - 1, 0)], grid[min(inside[-1] + 1, len(grid) - 1)], points)
        top = grid[best]
        if 0 < best < len(grid) - 1 and np.isfinite(around := likelihood[best - 1 : best + 2]).all():
            top += (grid[1] - grid[0]) * (around[0] - around[2]) / (2 * (around[0] - 2 * around[1] + around[2]))
        best_shape = float(np.log1p(np.expm1(top) / excess.max() * excess).mean())
        # At a fixed ratio, scaling by r costs log r + 1/r - 1 for each peak; Lambert's W inverts that.
        factors = np.array(
            [-1 / special.lambertw(-np.exp(-1 - spare[inside] - 1e-12), branch).real for branch in (0, -1)]
        )
        edge = np.array([shape[inside] * factors, shape[inside] / ratio[inside] * factors]).reshape(2, -1)
        return cls(best_shape, best_shape * excess.max() / np.expm1(top), edge)

    def levels(self, peaks: np.ndarray) -> np.ndarray:
        """The level that one in so many peaks passes, and its interval: 3 × len(peaks)."""
        around = _level(self.edge[0][:, None], self.edge[1][:, None], peaks)
        found = np.array(
            [_level(np.array(self.shape), np.array(self.scale), peaks), around.min(axis=0), around.max(axis=0)]
        )
        return np.where(peaks > 1, found, np.nan)

    def rarity(self, excess: np.ndarray) -> np.ndarray:
        """One in how many peaks is at least this large."""
        return np.nan_to_num(special.inv_boxcox(excess / self.scale, self.shape), nan=np.inf)
