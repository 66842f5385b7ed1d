"""What is removed from a field and how it is scaled: fitted once, and replayed on new data."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from etesian.methods.numerics.parallel import slices
from etesian.methods.reduction.eof import column_moments

ANNUAL_HARMONICS, DAILY_HARMONICS = 3, 3
WEAKEST = 1e-2
STIFFNESS = (0.003, 0.3, 0.3)
"""Of each annual harmonic. Within one season they would follow the weather; these keep them near a whole year's fit."""


def _waves(phase: np.ndarray, harmonics: int) -> np.ndarray:
    angle = 2 * np.pi * phase[:, None] * np.arange(1, harmonics + 1)
    return np.hstack([np.ones((len(phase), 1)), np.cos(angle), np.sin(angle)])


class Regressors(NamedTuple):
    columns: np.ndarray
    """Steps × regressors; the first is constant."""
    stiffness: np.ndarray
    """Of each other column."""
    month: np.ndarray

    @classmethod
    def of(
        cls, month: np.ndarray, season: np.ndarray | None, clock: np.ndarray | None, trend: np.ndarray | None
    ) -> Regressors:
        """Whose fit is removed: the mean, harmonics of the year and day (phases 0 to 1), a trend."""
        columns = np.ones((len(month), 1)) if season is None else _waves(season, ANNUAL_HARMONICS)
        stiffness = np.array([0, *STIFFNESS, *STIFFNESS])[: columns.shape[1]]
        if clock is not None:
            daily = _waves(clock, DAILY_HARMONICS)
            columns = (columns[:, :, None] * daily[:, None, :]).reshape(len(month), -1)
            stiffness = np.repeat(stiffness, daily.shape[1])
        if trend is not None:
            columns, stiffness = np.column_stack([columns, trend]), np.append(stiffness, 0)
        return cls(columns, stiffness[1:], month)

    def ridge(self, seen: np.ndarray) -> np.ndarray:
        """Sites × columns, from sites × steps of 0 and 1. It grows with the absent months; a whole year has none."""
        absent = (seen @ (self.month[:, None] == np.arange(1, 13)) == 0).mean(axis=1)
        return np.outer(absent * seen.sum(axis=1), self.stiffness)

    def solver(self) -> np.ndarray:
        """Maps values to coefficients. Blends that the steps cannot tell apart are cut."""
        steps, waves = len(self.columns), self.columns[:, 1:]
        held = np.vstack([waves - waves.mean(axis=0), np.diag(np.sqrt(self.ridge(np.ones((1, steps)))[0]))])
        slopes = (np.linalg.pinv(held, rtol=WEAKEST) if held.size else held.T)[:, :steps]
        return np.vstack([1 / steps - waves.mean(axis=0) @ slopes, slopes])


def spread(values: np.ndarray, scaling: str) -> np.ndarray:
    """What to divide each column by; 1 for a constant column."""
    if scaling == "none":
        return np.ones(values.shape[1])
    size = np.ptp(values, axis=0) if scaling == "minmax" else np.sqrt(column_moments(values)[1] / len(values))
    return np.where(size > 0, size, 1).astype(np.float64)


def fitted_cycles(block: np.ndarray, regressors: Regressors) -> np.ndarray:
    """Each site's fit to the steps that it has, at all steps: as `solver` would, through the normal equations."""
    waves, seen = regressors.columns[:, 1:] - regressors.columns[:, 1:].mean(axis=0), 1.0 * ~np.isnan(block).T
    count = seen.sum(axis=1)
    mean, centre = np.nansum(block, axis=0, dtype=float) / count, seen @ waves / count[:, None]
    gram = np.array([seen @ (waves * wave[:, None]) for wave in waves.T]).reshape(len(waves.T), *centre.shape)
    gram = gram.swapaxes(0, 1) - count[:, None, None] * centre[:, None] * centre[..., None]
    gram += regressors.ridge(seen)[..., None] * np.eye(len(waves.T))
    moments = np.where(seen.T, block - mean, 0).T @ waves
    slopes = (np.linalg.pinv(gram, rtol=WEAKEST**2, hermitian=True) @ moments[..., None])[..., 0]
    return mean + waves @ slopes.T - (centre * slopes).sum(axis=1)


def fill_gaps(block: np.ndarray, regressors: Regressors) -> np.ndarray:
    """Fill each site's gaps with its own fitted cycle, in place."""
    gaps = np.isnan(block)
    holed = np.flatnonzero(gaps.any(axis=0) & ~gaps.all(axis=0))
    for sites in (holed[part] for part in slices(len(holed), 2**21 // len(block))):
        block[:, sites] = np.where(gaps[:, sites], fitted_cycles(block[:, sites], regressors), block[:, sites])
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
