"""What is removed from a field and how it is scaled: fitted once, and replayed on new data."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from etesian.methods.numerics.nearest import group_sums, kernel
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

    def by_month(self, seen: np.ndarray) -> np.ndarray:
        """Sites × 12 counts, from steps × sites of 0 and 1."""
        return group_sums(seen, self.month - 1, 12).T

    def ridge(self, by_month: np.ndarray) -> np.ndarray:
        """Sites × columns. It grows with the absent months; a whole year has none."""
        return np.outer((by_month == 0).mean(axis=1) * by_month.sum(axis=1), self.stiffness)

    def solver(self) -> np.ndarray:
        """Maps values to coefficients. Blends that the steps cannot tell apart are cut."""
        steps, waves = len(self.columns), self.columns[:, 1:]
        held = np.vstack(
            [waves - waves.mean(axis=0), np.diag(np.sqrt(self.ridge(self.by_month(np.ones((steps, 1))))[0]))]
        )
        slopes = (np.linalg.pinv(held, rtol=WEAKEST) if held.size else held.T)[:, :steps]
        return np.vstack([1 / steps - waves.mean(axis=0) @ slopes, slopes])


def spread(values: np.ndarray, scaling: str) -> np.ndarray:
    """What to divide each column by; 1 for a constant column."""
    if scaling == "none":
        return np.ones(values.shape[1])
    size = np.ptp(values, axis=0) if scaling == "minmax" else np.sqrt(column_moments(values)[1] / len(values))
    return np.where(size > 0, size, 1).astype(np.float64)


class SiteFits:
    """Each site's fit to the steps that it has: as `solver` would, through normal equations that add up over steps."""

    def __init__(self, regressors: Regressors, width: int) -> None:
        size, self.regressors = regressors.columns.shape[1], regressors
        self.gram, self.moments = np.zeros((width, size, size)), np.zeros((width, size))
        self.by_month = np.zeros((width, 12))

    def add(self, regressors: Regressors, block: np.ndarray) -> SiteFits:
        columns, seen = regressors.columns, ~np.isnan(block)
        is_whole = seen.all(axis=0)
        self.gram[is_whole] += columns.T @ columns
        if len(holed := np.flatnonzero(~is_whole & seen.any(axis=0))):
            weights = 1.0 * seen[:, holed].T
            self.gram[holed] += np.stack([weights @ (columns * column[:, None]) for column in columns.T], axis=1)
        self.moments += np.where(seen, block, 0).T @ columns
        self.by_month += regressors.by_month(seen)
        return self

    @property
    def means(self) -> np.ndarray:
        """Sites × columns: those of the regressors."""
        return self.gram[:, 0] / np.maximum(self.gram[:, :1, 0], 1)

    def coefficients(self) -> np.ndarray:
        """Columns × sites; NaN for a site without values."""
        count, centre = self.gram[:, 0, 0], self.means[:, 1:]
        mean = self.moments[:, 0] / np.where(count, count, np.nan)
        gram = self.gram[:, 1:, 1:] - count[:, None, None] * centre[:, None] * centre[..., None]
        gram += self.regressors.ridge(self.by_month)[..., None] * np.eye(centre.shape[1])
        moments = self.moments[:, 1:] - centre * self.moments[:, :1]
        slopes = (np.linalg.pinv(gram, rtol=WEAKEST**2, hermitian=True) @ moments[..., None])[..., 0]
        return np.vstack([mean - (centre * slopes).sum(axis=1), slopes.T])


def fitted_cycles(block: np.ndarray, regressors: Regressors) -> np.ndarray:
    """Each site's fit to the steps that it has, at all steps."""
    return regressors.columns @ SiteFits(regressors, block.shape[1]).add(regressors, block).coefficients()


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

    def applied_to_members(
        self, values: np.ndarray, columns: np.ndarray, gain: float, shift: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Steps × members × sites, each map times `gain` plus its `shift`; and the number of each map's gaps."""
        values, gaps = np.ascontiguousarray(values, np.float32), np.empty(values.shape[:2], np.int64)
        _prepare_maps(values, columns @ self.coefficients, self.factor, float(gain), shift, gaps)
        return values, gaps


@kernel
def _prepare_maps(
    values: np.ndarray, removed: np.ndarray, factor: np.ndarray, gain: float, shift: np.ndarray, gaps: np.ndarray
) -> None:
    for step in range(len(values)):
        usual = removed[step]
        for member in range(values.shape[1]):
            one_map, added, count = values[step, member], shift[step, member], 0
            for site in range(len(one_map)):
                count += one_map[site] != one_map[site]
                one_map[site] = (one_map[site] * gain + added - usual[site]) * factor[site]
            gaps[step, member] = count


def _subtract(block: np.ndarray, columns: np.ndarray, coefficients: np.ndarray) -> None:
    for rows in _pieces(block):
        block[rows] -= coefficients[0] if columns.shape[1] == 1 else columns[rows] @ coefficients


def _pieces(block: np.ndarray) -> list[slice]:
    return slices(len(block), 2**16 // max(1, block.shape[1]))
