"""What the years have in common at stations that open and close: each value is its site's level plus its year's.

A site's own mean would take in the trend of its own years. Here the years that sites share set their levels.
"""

from dataclasses import dataclass

import numpy as np

from etesian.methods.statistics.contingency import Additive, ratio


@dataclass(frozen=True)
class Overlaps(Additive):
    """The normal equations of the years' effects, once the sites' levels are taken out."""

    information: np.ndarray
    moments: np.ndarray
    weight: np.ndarray

    @classmethod
    def of(cls, sums: np.ndarray, counts: np.ndarray, area: np.ndarray) -> Overlaps:
        """From years × sites. `sums` may have further axes in front."""
        sums, weights = sums.astype(float), counts * area.astype(float)
        shares = np.nan_to_num(ratio(counts.astype(float), counts.sum(axis=0)))
        departures = sums - shares * sums.sum(axis=-2, keepdims=True)
        return cls(np.diag(weights.sum(axis=1)) - weights @ shares.T, departures @ area, weights.sum(axis=1))

    def effects(self) -> np.ndarray:
        """Years first, and 0 on average."""
        found = np.linalg.lstsq(self.information, self.moments.T, rcond=1e-9)[0]
        return found - ratio(self.weight @ found, self.weight.sum())

    @property
    def is_joined(self) -> bool:
        """Whether overlaps lead from each year with data to each other."""
        rank = np.linalg.matrix_rank(self.information, rtol=1e-9, hermitian=True)
        return bool(rank >= np.count_nonzero(self.weight) - 1)
