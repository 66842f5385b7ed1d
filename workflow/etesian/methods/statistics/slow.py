"""The part of a series that shifts over years. A step's or a season's own departure is weather."""

import numpy as np

from etesian.methods.statistics.slots import TREND_YEARS

DAY, YEAR = 86_400, 31_556_952
FEWEST_YEARS, FEWEST_DAYS = 5, 20
"""A shift is told from weather only in a record with so many years of so many days."""


def has_many_years(seconds: np.ndarray, step: int) -> bool:
    """Years are counted from the first step, so that a winter is one."""
    counts = np.bincount((seconds - seconds[:1] + 30 * DAY) // YEAR) if len(seconds) else np.zeros(0)
    return bool(len(seconds) and np.ptp(seconds) > (FEWEST_YEARS - 1) * YEAR + 10 * DAY) and bool(
        (counts * step >= FEWEST_DAYS * DAY).sum() >= FEWEST_YEARS
    )


def slow_part(seconds: np.ndarray, step: int, values: np.ndarray) -> np.ndarray:
    """A broken line, fitted by least squares to each stretch of the record on its own; 0 in one that is too short."""
    slow = np.zeros(len(values))
    for stretch in np.split(np.arange(len(values)), np.flatnonzero(np.diff(seconds) > TREND_YEARS / 2 * YEAR) + 1):
        known = stretch[np.isfinite(values[stretch])]
        if has_many_years(seconds[known], step):
            first, last = seconds[known[[0, -1]]]
            knots = np.linspace(first, last, max(1, round((last - first) / YEAR / TREND_YEARS)) + 1)
            hats = np.transpose([np.interp(seconds[stretch], knots, height) for height in np.eye(len(knots))])
            slow[stretch] = hats @ np.linalg.lstsq(hats[known - stretch[0]], values[known])[0]
    return slow
