"""Percentiles by calendar day, as the ETCCDI's indices take them: from a window of days in each year of a base.

Inside the base, a step is judged by the other years alone. Values are negated for a lower tail, so all here look up.
"""

from typing import NamedTuple

import numpy as np

from etesian.methods.events.exceedances import Exceedances
from etesian.methods.numerics.compiling import compiled, inlined
from etesian.methods.numerics.networks import merge_largest, sort_columns, swap_keys

WIDEST_TILE, SORTED_VALUES = 64, 2**21
"""Sites are worked on side by side, in tiles that hold at most so many sorted values."""


class Hour(NamedTuple):
    """The steps at one hour of the day, as places in the series."""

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

    def tail(self, share: float) -> int:
        """How many of a window's largest values hold its percentile, whichever year is left out: a power of two."""
        years, within = (max(hour.base.shape[axis] for hour in self.hours) for axis in (1, 2))
        return 1 << int(self.length * within * (years * share + 1) + 2).bit_length()

    def tile(self, share: float, sites: int) -> int:
        """A multiple of 8."""
        fitting = SORTED_VALUES // (self.length * self.length.bit_length() * self.tail(share))
        return max(8, min(WIDEST_TILE, fitting, sites + 7) // 8 * 8)


class Rule(NamedTuple):
    share: float
    """Of the values that lie above the percentile."""
    at_least: float
    at_most: float
    """Values outside these do not count for it."""
    fewest_beyond: float
    """A window that lacks most of its values needs enough for so many to pass."""
    is_for_all: bool = False
    """Whether values that cannot pass get the other years' thresholds too."""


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
def lay_in_tiles(values: np.ndarray, sign: float, tiles: np.ndarray, first: int) -> None:
    """From steps × sites into tiles × steps × their sites, from the step `first` on."""
    width = tiles.shape[2]
    for step in range(len(values)):
        for tile in range(len(tiles)):
            source, target = values[step, tile * width : (tile + 1) * width], tiles[tile, first + step]
            for site in range(len(source)):
                target[site] = sign * source[site]


@compiled
def _take_day(series: np.ndarray, places: np.ndarray, rule: Rule, day: np.ndarray, count: np.ndarray) -> None:
    """What has no value becomes minus infinity, and so sorts last."""
    low, high, none = np.float32(rule.at_least), np.float32(rule.at_most), np.float32(-np.inf)
    day[len(places) :] = none
    for row in range(len(places)):
        place = places[row] % len(series)
        for site in range(series.shape[1]):
            value = series[np.uint64(place), site]
            is_used = (low <= value) & (value <= high)
            day[row, site] = value if is_used else none
            count[site] += is_used


@compiled
def _window(stretches: np.ndarray, day: int, room: np.ndarray) -> np.ndarray:
    """The keys of the largest values of the window that ends with this day.

    `stretches` has those of the 1, 2, 4, … days that end with each of the latest days. The window is a few of them.
    """
    levels, length = stretches.shape[:2]
    for level in range(1, levels):
        earlier = stretches[level - 1, (day - 2 ** (level - 1)) % length]
        merge_largest(stretches[level - 1, day % length], earlier, stretches[level, day % length])
    largest, covered, turn = stretches[levels - 1, day % length], 2 ** (levels - 1), 0
    for level in range(levels - 2, -1, -1):
        if length & 2**level:
            merge_largest(largest, stretches[level, (day - covered) % length], room[turn])
            largest, covered, turn = room[turn], covered + 2**level, 1 - turn
    return largest


@inlined
def _quantile(largest: np.ndarray, site: int, count: int, share: float, left_out: np.ndarray, absent: int) -> float:
    """Hyndman and Fan's type 8, of the `count` values that remain without the first `absent` of `left_out`."""
    position = min(max((count + 1 / 3) * share - 2 / 3, 0.0), count - 1.0)
    higher = lower = np.float32(0)
    rank, skipped = int(position), 0
    for turn in range(2):
        wanted, above = min(rank + turn, count - 1), skipped
        higher, skipped = lower, -1
        while above > skipped:
            skipped, above = above, 0
            lower = largest[np.uint64(wanted + skipped), site]
            for other in range(absent):
                above += left_out[other] >= lower
    return higher + (np.float64(lower) - higher) * (position - rank)


@compiled
def _leave_out_years(
    series: np.ndarray, base: np.ndarray, rule: Rule, largest: np.ndarray, count: np.ndarray, lowest: np.ndarray,
    own: np.ndarray,
) -> None:  # fmt: skip
    """`base` is one window's. `own` gets the thresholds of its middle steps, where they lie above `lowest`."""
    low, high, (length, years, within) = np.float32(rule.at_least), np.float32(rule.at_most), base.shape
    hits, left_out = np.empty(len(count), np.uint32), np.empty(length * within, np.float32)
    rows = np.empty(length * within, np.uint64)
    for year in range(years):
        for place in range(length * within):
            rows[place] = base[place // within, year, place % within] % len(series)
        for middle in range(length // 2 * within, (length // 2 + 1) * within):
            row, found = rows[middle], np.uint64(0)
            for site in range(len(count)):
                hits[found] = site
                found += np.uint64((series[row, site] > lowest[site]) | (rule.is_for_all & (lowest[site] < np.inf)))
            for hit in range(found):
                site, absent, used = hits[hit], np.uint64(0), 0
                for place in range(len(rows)):
                    value = series[rows[place], site]
                    left_out[absent] = value
                    is_used = (low <= value) & (value <= high)
                    used += is_used
                    # One that lies below all ranks that matter shifts none of them.
                    absent += np.uint64(is_used & (value >= lowest[site]))
                rest = count[site] - used
                own[row, site] = _quantile(largest, site, rest, rule.share, left_out, absent) if rest else np.inf


@compiled
def _thresholds(
    series: np.ndarray, hour: Hour, rule: Rule, stretches: np.ndarray, day_values: np.ndarray,
    by_day: np.ndarray, own: np.ndarray, ties: np.ndarray,
) -> None:  # fmt: skip
    """Of one tile and hour. `ties` gets how many values pass each site's thresholds, and how many should."""
    base, (_, length, tail, width) = hour.base, stretches.shape
    slot, is_near, kept = np.full(len(base), -1), np.zeros(len(base), np.bool_), min(tail, len(day_values))
    for row, first in enumerate(hour.days):
        slot[first + length - 1], is_near[first : first + length] = hour.slots[row], True
    counts, room = np.zeros((len(base), width), np.int32), np.empty((2, tail, width), np.int32)
    keys, largest = np.empty(day_values.shape, np.int32), np.empty((tail, width), np.float32)
    lowest, share = np.empty(width, np.float32), rule.share
    for day in np.flatnonzero(is_near):
        _take_day(series, base[day].reshape(-1), rule, day_values, counts[day])
        swap_keys(day_values.reshape(-1).view(np.int32), keys.reshape(-1))
        sort_columns(keys)
        alone, sorted_keys = stretches[0, day % length].reshape(-1), keys.reshape(-1)
        for place in range(kept * width):
            alone[place] = sorted_keys[place]
        swap_keys(_window(stretches, day, room).reshape(-1), largest.reshape(-1).view(np.int32))
        if slot[day] < 0:
            continue
        window, count = base[day - length + 1 : day + 1], counts[day - length + 1 : day + 1].sum(axis=0)
        full = (window >= 0).sum()
        for site in range(width):
            values, lowest[site] = count[site], np.inf
            is_thin = values * share < rule.fewest_beyond and 2 * values < full
            if is_thin or (values - length * hour.each_day) * share < 1:
                continue
            threshold, expected = np.float32(_quantile(largest, site, values, share, lowest, 0)), int(values * share)
            by_day[slot[day], site], passing = threshold, expected
            while passing and largest[passing - 1, site] <= threshold:
                passing -= 1
            ties[0, site] += passing
            ties[1, site] += expected
            lowest[site] = largest[min(expected + length * base.shape[2] + 2, values - 1), site]
        _leave_out_years(series, window, rule, largest, count, lowest, own)


@compiled
def _judge(
    series: np.ndarray, counted: np.ndarray, slot: np.ndarray, by_day: np.ndarray, own: np.ndarray,
    missing: np.ndarray, counts: np.ndarray, total: np.ndarray,
) -> None:  # fmt: skip
    """Completes `own`. `counts` gets each site's events, its values, and those of them without a threshold."""
    events, observed, unjudged = counts[0], counts[1], counts[2]
    for step in range(len(counted)):
        values, limits, usual, is_missing = series[counted[step]], own[counted[step]], by_day[slot[step]], missing[step]
        for site in range(len(values)):
            limits[site] = limits[site] if limits[site] == limits[site] else usual[site]
            events[site] += np.int32(values[site] > limits[site])
        for site in range(len(values)):
            is_seen, has_none = values[site] == values[site], usual[site] != usual[site]
            observed[site] += np.int32(is_seen)
            unjudged[site] += np.int32(is_seen & has_none)
            is_missing[site] = (not is_seen) | has_none
        for site in range(len(values)):
            total[site] += values[site] if values[site] == values[site] else 0


@compiled
def _collect(
    series: np.ndarray, counted: np.ndarray, own: np.ndarray, sign: float, cursor: np.ndarray,
    steps: np.ndarray, values: np.ndarray, limits: np.ndarray,
) -> None:  # fmt: skip
    """`cursor` says where each site's events go."""
    hits = np.empty(len(cursor), np.uint32)
    for step in range(len(counted)):
        row, found = np.uint64(counted[step]), np.uint64(0)
        for site in range(len(cursor)):
            hits[found] = site
            found += np.uint64(series[row, site] > own[row, site])
        for hit in range(found):
            site = hits[hit]
            place = np.uint64(cursor[site])
            steps[place], values[place], limits[place] = step, sign * series[row, site], sign * own[row, site]
            cursor[site] += 1


def beyond_windows(
    tiles: np.ndarray, sites: int, windows: Windows, rule: Rule, sign: int, by_step: np.ndarray | None = None
) -> Findings:
    """From `lay_in_tiles`. The last step is NaN, and so are the sites that only fill the last tile.

    `by_step` gets the threshold of each counted step and site.
    """
    rule = rule._replace(is_for_all=by_step is not None)
    (count, _, width), length, tail = tiles.shape, len(windows.counted), windows.tail(rule.share)
    by_day, ties = np.full((count, windows.slots, width), np.nan, np.float32), np.zeros((count, 2, width))
    counts, total = np.zeros((count, 3, width), np.int32), np.zeros((count, width))
    own, is_missing = np.empty_like(tiles[0]), np.empty((length, width), bool)
    missing, parts = np.zeros((count, length, width // 8), np.uint8), []
    for tile, series in enumerate(tiles):
        own.fill(np.nan)
        for hour in windows.hours:
            stretches = np.full((windows.length.bit_length(), windows.length, tail, width), -(2**31), np.int32)
            day = np.empty((1 << (hour.base[0].size - 1).bit_length(), width), np.float32)
            _thresholds(series, hour, rule, stretches, day, by_day[tile], own, ties[tile])
        _judge(series, windows.counted, windows.slot, by_day[tile], own, is_missing, counts[tile], total[tile])
        if by_step is not None:
            by_step[:, tile * width : (tile + 1) * width] = sign * own[windows.counted, : sites - tile * width]
        is_missing[:, sites - tile * width :] = False
        missing[tile], found = np.packbits(is_missing).reshape(length, -1), counts[tile, 0]
        parts.append((np.empty(found.sum(), np.int32), *np.empty((2, found.sum()), np.float32)))
        _collect(series, windows.counted, own, np.float32(sign), np.cumsum(found) - found, *parts[-1])
    (found, observed, unjudged), (passing, expected), thresholds = (
        np.hstack(list(part))[:, :sites] for part in (counts, ties, by_day)
    )
    mask = np.hstack(list(missing[:, : None if missing.any() else 0]))[:, : (sites + 7) // 8]
    steps, values, limits = map(np.concatenate, zip(*parts, strict=True))
    events = Exceedances(np.append(0, np.cumsum(found)), steps, values, mask.copy(), limits, sign * thresholds.T)
    return Findings(events, sign * total.ravel()[:sites], observed, unjudged, 2 * passing < expected)
