"""Fit the log odds of each site's events as the sum of two broken lines, by penalised maximum likelihood."""

import numpy as np

from etesian.methods.numerics.nearest import kernel
from etesian.methods.statistics.slots import Line

RIDGE = 0.002
"""A slight penalty on the knots themselves, which settles how the two lines share the mean."""


@kernel
def _odds_along(line: Line, knots: np.ndarray, odds: np.ndarray) -> None:
    for point in range(len(odds)):
        left, along = line.left[point], line.along[point]
        odds[point] = np.exp(min((1 - along) * knots[left] + along * knots[left + 1], 20.0))


@kernel
def _newton(
    line: Line, knots: np.ndarray, level: float, excess: np.ndarray, information: np.ndarray, work: np.ndarray
) -> float:
    """One step of the knots, which the ridge draws to `level`. Returns about twice the gain in likelihood."""
    slope, diagonal, beside, step = work[0], work[1], work[2], work[3]
    count = len(knots)
    for knot in range(count):
        slope[knot], diagonal[knot], beside[knot] = RIDGE * (level - knots[knot]), RIDGE, 0.0
    for knot in range(count - 1):
        tie = line.ties[knot]
        pull = tie * (knots[knot + 1] - knots[knot])
        slope[knot] += pull
        slope[knot + 1] -= pull
        diagonal[knot] += tie
        diagonal[knot + 1] += tie
        beside[knot] -= tie
    for point in range(len(excess)):
        left, along = line.left[point], line.along[point]
        slope[left] += (1 - along) * excess[point]
        slope[left + 1] += along * excess[point]
        diagonal[left] += (1 - along) * (1 - along) * information[point]
        diagonal[left + 1] += along * along * information[point]
        beside[left] += along * (1 - along) * information[point]
    # Thomas's algorithm for the tridiagonal system.
    step[0] = slope[0]
    for knot in range(1, count):
        factor = beside[knot - 1] / diagonal[knot - 1]
        diagonal[knot] -= factor * beside[knot - 1]
        step[knot] = slope[knot] - factor * step[knot - 1]
    gain, following = 0.0, 0.0
    for knot in range(count - 1, -1, -1):
        following = (step[knot] - beside[knot] * following) / diagonal[knot]
        gain += following * slope[knot]
        knots[knot] += max(-1.5, min(following, 1.5))
    return gain


@kernel
def _fit_one(
    seen: np.ndarray, events: np.ndarray, level: float, season: Line, trend: Line, has_trend: bool,
    season_knots: np.ndarray, trend_knots: np.ndarray, by_slot: np.ndarray, by_year: np.ndarray, work: np.ndarray,
) -> None:  # fmt: skip
    """The two lines take Newton steps in turn. `seen` and `events` are years × slots, with the log odds `level`."""
    years, slots = seen.shape
    if season_knots[0] == 0:
        season_knots[:] = level
    excess, information = np.empty(max(years, slots), np.float32), np.empty(max(years, slots), np.float32)
    one = np.float32(1)
    _odds_along(season, season_knots, by_slot)
    _odds_along(trend, trend_knots, by_year)
    for _ in range(100):
        excess[:], information[:] = 0, 0
        for year in range(years):
            factor, its_seen, its_events = by_year[year], seen[year], events[year]
            for slot in range(slots):
                rest = one / (one + factor * by_slot[slot])
                expected = its_seen[slot] * factor * by_slot[slot] * rest
                excess[slot] += its_events[slot] - expected
                information[slot] += expected * rest
        gain = _newton(season, season_knots, level, excess[:slots], information[:slots], work)
        _odds_along(season, season_knots, by_slot)
        if has_trend:
            for year in range(years):
                factor, its_seen, its_events = by_year[year], seen[year], events[year]
                year_excess, year_information = np.float32(0), np.float32(0)
                for slot in range(slots):
                    rest = one / (one + factor * by_slot[slot])
                    expected = its_seen[slot] * factor * by_slot[slot] * rest
                    year_excess += its_events[slot] - expected
                    year_information += expected * rest
                excess[year], information[year] = year_excess, year_information
            gain += _newton(trend, trend_knots, 0.0, excess[:years], information[:years], work)
            _odds_along(trend, trend_knots, by_year)
        if gain < 1e-3:
            break


@kernel
def _masked(counts: np.ndarray, kept: np.ndarray, out: np.ndarray, totals: np.ndarray) -> None:
    """Years × slots, and each year's total."""
    for year in range(len(counts)):
        own, is_kept, row, total = counts[year], kept[year], out[year], np.float32(0)
        for slot in range(len(row)):
            row[slot] = own[slot] * is_kept[slot]
            total += row[slot]
        totals[year] = total


@kernel
def fit_sites(
    seen: np.ndarray, events: np.ndarray, kept: np.ndarray, season: Line, trend: Line, has_trend: bool,
    season_knots: np.ndarray, trend_knots: np.ndarray, by_slot: np.ndarray, by_year: np.ndarray,
) -> None:  # fmt: skip
    """Sites run along the first axis. The knots come in as a first guess."""
    work = np.empty((4, max(season_knots.shape[1], trend_knots.shape[1])))
    its_seen, its_events = np.empty_like(kept), np.empty_like(kept)
    seen_by_year, events_by_year = np.empty(len(kept)), np.empty(len(kept))
    for site in range(len(seen)):
        _masked(seen[site], kept, its_seen, seen_by_year)
        _masked(events[site], kept, its_events, events_by_year)
        steps, count = seen_by_year.sum(), events_by_year.sum()
        if not count:
            by_slot[site], by_year[site] = 0, 1
            continue
        _fit_one(
            its_seen, its_events, np.log((count + 0.01) / (steps - count + 0.01)), season, trend, has_trend,
            season_knots[site], trend_knots[site], by_slot[site], by_year[site], work,
        )  # fmt: skip
        # Beyond the site's record, its trend is held.
        years = np.flatnonzero(seen_by_year)
        by_year[site, : years[0]], by_year[site, years[-1] :] = by_year[site, years[0]], by_year[site, years[-1]]
