"""Percentiles by calendar day, as the ETCCDI's indices take them: from a window of days in each year of a base.

Inside the base, a step is judged by the other years alone. Values are negated for a lower tail, so all here look up.
"""

from typing import NamedTuple

import numpy as np

from etesian.methods.events.exceedances import Exceedances
from etesian.methods.numerics.compiling import compiled

SORTED_VALUES = 2**19
"""Windows are sorted so many values at a time, which stay in the processor's cache."""


class Hour(NamedTuple):
    """The steps at one hour of the day, as places in a site's series."""

    base: np.ndarray
    """Days of the year, with half a window more at both ends × years × steps in the hour. -1 where there is none."""
    days: np.ndarray
    """Those that need a threshold."""
    slots: np.ndarray
    """Where each of their thresholds is kept."""
    each_day: int
    """How many steps it usually has."""


class Windows(NamedTuple):
    hours: list[Hour]
    length: int
    """In days."""
    counted: np.ndarray
    slot: np.ndarray
    """Of each counted step."""
    slots: int


class Rule(NamedTuple):
    share: float
    """Of the values that lie above the percentile."""
    at_least: float
    at_most: float
    """Values outside these do not count for it."""
    fewest_beyond: float
    """A window that lacks most of its values needs enough for so many to pass."""


class Findings(NamedTuple):
    """For each site."""

    events: Exceedances
    total: np.ndarray
    observed: np.ndarray
    """The sum and the number of its counted values."""
    unjudged: np.ndarray
    """How many of those have no threshold."""
    has_ties: np.ndarray
    """Whether so many values equal its thresholds that under half of the share lies beyond them."""


@compiled
def transpose_into(values: np.ndarray, sign: float, series: np.ndarray, first: int) -> None:
    for corner in range(0, values.shape[1], 16):
        for top in range(0, len(values), 64):
            for site in range(corner, min(corner + 16, values.shape[1])):
                row = series[site, first:]
                for step in range(top, min(top + 64, len(values))):
                    row[step] = sign * values[step, site]


@compiled
def _windows(series: np.ndarray, hour: Hour, length: int, rule: Rule, cube: np.ndarray, windows: np.ndarray) -> None:
    """What has no value becomes minus infinity, and so sorts first."""
    places, each_day = hour.base.ravel(), hour.base[0].size
    low, high = np.float32(rule.at_least), np.float32(rule.at_most)
    for site in range(len(series)):
        values = series[site]
        for cell in range(len(places)):
            value = values[places[cell]]
            cube[cell] = value if low <= value <= high else -np.inf
        for row in range(len(hour.days)):
            window, days = windows[site, row], cube[hour.days[row] * each_day :]
            for cell in range(length * each_day):
                window[cell] = days[cell]


@compiled
def _quantile(ordered: np.ndarray, count: int, share: float, left_out: np.ndarray) -> float:
    """Hyndman and Fan's type 8, of the `count` largest that remain without the values that are `left_out`."""
    position = min(max((count + 1 / 3) * share - 2 / 3, 0.0), count - 1.0)
    rank, last, skipped = int(position), len(ordered) - 1, 0
    higher = lower = 0.0
    for wanted in (rank, min(rank + 1, count - 1)):
        while True:
            value, above = ordered[last - wanted - skipped], 0
            for other in left_out:
                above += other >= value
            if above <= skipped:
                break
            skipped = above
        higher, lower = lower, value
    return higher + (np.float64(lower) - higher) * (position - rank)


@compiled
def _thresholds(
    series: np.ndarray, hour: Hour, length: int, rule: Rule, windows: np.ndarray,
    by_day: np.ndarray, own: np.ndarray, ties: np.ndarray,
) -> None:  # fmt: skip
    """`own` gets the thresholds of those steps in the base that may be events."""
    base, size, of_a_year = hour.base, windows.shape[2], length * hour.each_day
    left_out, low, high = (
        np.empty(length * base.shape[2], np.float32),
        np.float32(rule.at_least),
        np.float32(rule.at_most),
    )
    full = np.array([(base[day : day + length] >= 0).sum() for day in hour.days])
    for site in range(len(series)):
        values = series[site]
        for row, day in enumerate(hour.days):
            ordered = windows[site, row]
            count = size - np.searchsorted(ordered, -np.inf, side="right")
            is_thin = count * rule.share < rule.fewest_beyond and 2 * count < full[row]
            if is_thin or (count - of_a_year) * rule.share < 1:
                continue
            threshold = np.float32(_quantile(ordered, count, rule.share, left_out[:0]))
            by_day[site, hour.slots[row]] = threshold
            ties[site, 0] += size - np.searchsorted(ordered, threshold, side="right")
            ties[site, 1] += int(count * rule.share)
            lowest = ordered[size - min(int(count * rule.share) + len(left_out) + 2, count)]
            for year in range(base.shape[1]):
                for place in base[day + length // 2, year]:
                    if not values[place] > lowest:
                        continue
                    found = 0
                    for near in range(day, day + length):
                        for within in range(base.shape[2]):
                            left_out[found] = value = values[base[near, year, within]]
                            found += low <= value <= high
                    own[site, place] = (
                        _quantile(ordered, count - found, rule.share, left_out[:found]) if found < count else np.inf
                    )


@compiled
def _collect(
    series: np.ndarray, counted: np.ndarray, slot: np.ndarray, by_day: np.ndarray, own: np.ndarray,
    steps: np.ndarray, values: np.ndarray, limits: np.ndarray, missing: np.ndarray, sums: np.ndarray,
) -> int:  # fmt: skip
    """`sums` gets each site's events, total, values, and values without a threshold. `missing` is sites × steps."""
    found = 0
    for site in range(len(series)):
        its_values, its_own, its_days, is_missing = series[site], own[site], by_day[site], missing[site]
        before, total, observed, unjudged = found, 0.0, 0, 0
        for step in range(len(counted)):
            value, usual, limit = its_values[counted[step]], its_days[slot[step]], its_own[counted[step]]
            limit = limit if limit == limit else usual
            steps[found], values[found], limits[found] = step, value, limit
            found += value > limit
            is_missing[step] = (value != value) | (usual != usual)
            total += value if value == value else 0
            observed += value == value
            unjudged += (value == value) & (usual != usual)
        sums[0, site], sums[1, site], sums[2, site], sums[3, site] = found - before, total, observed, unjudged
    return found


def beyond_windows(series: np.ndarray, windows: Windows, rule: Rule, sign: int) -> Findings:
    """From sites × steps, whose last step is NaN."""
    width, length = len(series), len(windows.counted)
    by_day, ties, sums = np.full((width, windows.slots), np.nan, np.float32), np.zeros((width, 2)), np.zeros((4, width))
    sizes = [(len(hour.days), windows.length * hour.base[0].size) for hour in windows.hours]
    group = max(1, SORTED_VALUES // max(length, *(days * size for days, size in sizes)))
    room = np.empty(group * max(days * size for days, size in sizes), np.float32)
    steps, (values, limits) = np.empty(group * length + 1, np.int32), np.empty((2, group * length + 1), np.float32)
    parts, missing = [], np.zeros(((width + 7) // 8, length), np.uint8)
    for start in range(0, width, group):
        sites = slice(start, min(start + group, width))
        some, own = series[sites], np.full(series[sites].shape, np.nan, np.float32)
        for hour, size in zip(windows.hours, sizes, strict=True):
            ordered = room[: len(some) * size[0] * size[1]].reshape(len(some), *size)
            _windows(some, hour, windows.length, rule, np.empty(hour.base.size, np.float32), ordered)
            ordered.sort()
            _thresholds(some, hour, windows.length, rule, ordered, by_day[sites], own, ties[sites])
        is_missing = np.empty((len(some), length), bool)
        found = _collect(
            some, windows.counted, windows.slot, by_day[sites], own,
            steps, values, limits, is_missing, sums[:, sites],
        )  # fmt: skip
        parts.append((steps[:found].copy(), sign * values[:found], sign * limits[:found]))
        for site in start + np.flatnonzero(is_missing.any(axis=1)):
            missing[site // 8] |= is_missing[site - start].view(np.uint8) << np.uint8(7 - site % 8)
    all_steps, all_values, all_limits = map(np.concatenate, zip(*parts, strict=True))
    offsets = np.concatenate([[0], np.cumsum(sums[0])]).astype(np.int64)
    mask = np.ascontiguousarray(missing.T[: None if missing.any() else 0])
    events = Exceedances(offsets, all_steps, all_values, mask, all_limits, sign * by_day)
    return Findings(events, sign * sums[1], sums[2], sums[3], 2 * ties[:, 0] < ties[:, 1])
