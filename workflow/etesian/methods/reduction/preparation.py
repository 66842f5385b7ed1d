"""What is removed from a field and how it is scaled: fitted once, and replayed on new data."""

from dataclasses import dataclass

import numpy as np

from etesian.methods.numerics.parallel import slices
from etesian.methods.reduction.eof import column_moments

ANNUAL_HARMONICS, DAILY_HARMONICS = 3, 3
WEAKEST = 1e-2


def _waves(phase: np.ndarray, harmonics: int) -> np.ndarray:
    angle = 2 * np.pi * phase[:, None] * np.arange(1, harmonics + 1)
    return np.hstack([np.ones((len(phase), 1)), np.cos(angle), np.sin(angle)])


def regressors(count: int, season: np.ndarray | None, clock: np.ndarray | None, trend: np.ndarray | None) -> np.ndarray:
    """Columns whose fit is removed: the mean, harmonics of the year and day (phases 0 to 1), a trend."""
    columns = np.ones((count, 1)) if season is None else _waves(season, ANNUAL_HARMONICS)
    if clock is not None:
        columns = (columns[:, :, None] * _waves(clock, DAILY_HARMONICS)[:, None, :]).reshape(count, -1)
    return columns if trend is None else np.column_stack([columns, trend])


def solver(columns: np.ndarray) -> np.ndarray:
    """Maps values to coefficients. Within one season harmonics are nearly alike, so weak blends are cut."""
    centred = columns[:, 1:] - columns[:, 1:].mean(axis=0)
    slopes = np.linalg.pinv(centred, rtol=WEAKEST) if centred.size else centred.T
    return np.vstack([1 / len(columns) - columns[:, 1:].mean(axis=0) @ slopes, slopes])


def spread(values: np.ndarray, scaling: str) -> np.ndarray:
    """What to divide each column by; 1 for a constant column."""
    if scaling == "none":
        return np.ones(values.shape[1])
    size = np.ptp(values, axis=0) if scaling == "minmax" else np.sqrt(column_moments(values)[1] / len(values))
    return np.where(size > 0, size, 1).astype(np.float64)


def fill_gaps(block: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Fill each site's gaps with its own fitted cycle, in place."""
    gaps, waves = np.isnan(block), columns[:, 1:] - columns[:, 1:].mean(axis=0)
    holed = np.flatnonzero(gaps.any(axis=0) & ~gaps.all(axis=0))
    for sites in (holed[part] for part in slices(len(holed), 2**21 // len(block))):
        values, seen = block[:, sites], 1.0 * ~gaps[:, sites].T
        count = seen.sum(axis=1)
        mean, centre = np.nansum(values, axis=0, dtype=float) / count, seen @ waves / count[:, None]
        # As `solver` would on each site's own steps, through their normal equations.
        gram = np.array([seen @ (waves * wave[:, None]) for wave in waves.T]).reshape(len(waves.T), *centre.shape)
        gram = gram.swapaxes(0, 1) - count[:, None, None] * centre[:, None] * centre[..., None]
        moments = np.where(seen.T, values - mean, 0).T @ waves
        slopes = (np.linalg.pinv(gram, rtol=WEAKEST**2, hermitian=True) @ moments[..., None])[..., 0]
        block[:, sites] = np.where(seen.T, values, mean + waves @ slopes.T - (centre * slopes).sum(axis=1))
    return block


@dataclass(frozen=True)
class Preparation:
    coefficients: np.ndarray
    """Regressors × sites."""
    factor: np.ndarray

    @classmethod
    def fit(
        cls, block: np.ndarray, columns: np.ndarray, solve: np.ndarray, scaling: str, weight: np.ndarray
    ) -> Preparation:
        """Fit to a block of sites, and prepare it in place."""
        coefficients = sum(solve[:, rows] @ block[rows] for rows in _pieces(block))
        size = np.abs(block[0])
        _subtract(block, columns, np.asarray(coefficients))
        # What rounding leaves of a constant site must not be scaled up to a signal.
        varies = np.ptp(block, axis=0) > 4e-7 * size
        factor = varies * weight / spread(block, scaling)
        block *= factor.astype(np.float32)
        return cls(np.asarray(coefficients), factor)

    def apply(self, block: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """In place, and rounded as in `fit`."""
        _subtract(block, columns, self.coefficients)
        block *= self.factor.astype(block.dtype)
        return block


def _subtract(block: np.ndarray, columns: np.ndarray, coefficients: np.ndarray) -> None:
    for rows in _pieces(block):
        block[rows] -= coefficients[0] if columns.shape[1] == 1 else columns[rows] @ coefficients


def _pieces(block: np.ndarray) -> list[slice]:
    return slices(len(block), 2**16 // max(1, block.shape[1]))
