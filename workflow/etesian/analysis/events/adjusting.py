"""A field without each site's trend or seasonal cycle. They are fitted in one pass, and removed as it is read."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from etesian.data.blocks import map_blocks
from etesian.data.calendars import regressors_at
from etesian.data.field import Field
from etesian.data.times import DAY, Times
from etesian.errors import StudyError
from etesian.methods.reduction.preparation import Regressors, SiteFits
from etesian.methods.statistics.slow import FEWEST_DAYS, FEWEST_YEARS, YEAR, has_many_years


class Adjusted(Field):
    def __init__(self, inner: Field, columns: Callable[[Times], np.ndarray], coefficients: np.ndarray) -> None:
        self.inner, self.columns, self.coefficients = inner, columns, coefficients
        self.times, self.sites, self.meta = inner.times, inner.sites, inner.meta
        self.row_edges, self.column_edges = inner.row_edges, inner.column_edges
        self.is_unknown: np.ndarray | None = None
        """Months × sites."""
        self.reservations: tuple[str, ...] = getattr(inner, "reservations", ())

    def chunk(self, row: int, column: int) -> np.ndarray:
        times, sites = self.times[slice(*self.row_edges[row : row + 2])], slice(*self.column_edges[column : column + 2])
        values = (self.inner.chunk(row, column) - self.columns(times) @ self.coefficients[:, sites]).astype(np.float32)
        if self.is_unknown is not None:
            values[self.is_unknown[times.month - 1, sites]] = np.nan
        return values


class Fitted(NamedTuple):
    """Sites run along the last axis."""

    coefficients: np.ndarray
    by_month: np.ndarray
    """The values that were fitted."""
    has_values: np.ndarray
    """In each month, fitted or not."""
    middle: np.ndarray
    spread: np.ndarray
    """The mean and standard deviation of the last regressor."""


def _fitted(field: Field, steps: np.ndarray, is_used: np.ndarray, regressors: Callable[[Times], Regressors]) -> Fitted:
    example = regressors(field.times[steps[:1]])

    def block(columns: slice) -> Fitted:
        width = columns.stop - columns.start
        fits, counts = SiteFits(example, width), np.zeros((width, 12))
        for rows, values in field.stream(steps, columns):
            used, own = is_used[rows], regressors(field.times[steps[rows]])
            counts += own.by_month(~np.isnan(values))
            fits.add(own._replace(columns=own.columns[used], month=own.month[used]), values[used])
        middle = fits.means[:, -1]
        variance = fits.gram[:, -1, -1] / np.maximum(fits.gram[:, 0, 0], 1) - middle**2
        return Fitted(fits.coefficients(), fits.by_month.T, counts.T > 0, middle, np.sqrt(variance.clip(0)))

    blocks = map_blocks(block, field.column_blocks(2**21 // example.columns.size**2), each_thread=2)
    return Fitted(*(np.concatenate(parts, axis=-1) for parts in zip(*blocks, strict=True)))


def _columns(times: Times, **options: object) -> np.ndarray:
    return regressors_at(times, **options).columns  # type: ignore[arg-type]


def detrended(field: Field, steps: np.ndarray) -> Adjusted:
    """The slope is fitted beside the seasonal cycle, so that a record's odd ends do not tilt it."""
    trained = field.times[steps]
    if not has_many_years(trained.seconds, trained.step):
        raise StudyError(f"a trend needs {FEWEST_YEARS} years, and the data cover {trained.span()}; remove detrend")
    fit = _fitted(
        field, steps, np.ones(len(steps), bool), partial(regressors_at, trained=trained, cycles=True, trend=True)
    )
    # The regressor runs from -1 to 1, and an even record of length L has the spread L / √12.
    is_short = fit.spread * np.sqrt(3) * np.ptp(trained.seconds) < (FEWEST_YEARS - 1) * YEAR
    slope = np.where(is_short, 0, fit.coefficients[-1])
    columns = partial(_columns, trained=trained, cycles=False, trend=True)
    adjusted = Adjusted(field, columns, np.array([-slope * fit.middle, slope]))
    if short := int((is_short & fit.has_values.any(axis=0)).sum()):
        adjusted.reservations += (f"{short} sites have under {FEWEST_YEARS} years, and keep their trend",)
    return adjusted


def anomalies(field: Field, steps: np.ndarray, base: np.ndarray) -> Adjusted:
    """From the cycle in the `base`, which lies within `steps`. A site's month needs some weeks of values there."""
    trained = field.times[base]
    fit = _fitted(field, steps, np.isin(steps, base), partial(regressors_at, trained=trained, cycles=True, trend=False))
    adjusted = Adjusted(field, partial(_columns, trained=trained, cycles=True, trend=False), fit.coefficients)
    adjusted.meta = replace(field.meta, is_difference=True)
    needed = np.minimum(np.bincount(trained.month - 1, minlength=12) / 2, FEWEST_DAYS * DAY / max(trained.step, DAY))
    is_unknown = fit.has_values & (fit.by_month < np.maximum(needed, 1)[:, None])
    if lacking := int(is_unknown.any(axis=0).sum()):
        adjusted.is_unknown = is_unknown
        adjusted.reservations += (f"at {lacking} sites, months with too few values in the base are left out",)
    return adjusted
