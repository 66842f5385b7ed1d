"""Exact percentiles and exceedances in one pass, holding only each site's most extreme values."""

from collections.abc import Iterable

import numpy as np

from etesian.methods.events.exceedances import Exceedances
from etesian.methods.numerics.compiling import compiled

BUFFER_BYTES = 128 * 2**20
"""What one thread may hold for one block of sites."""
_ROWS = 2048
Rows = Iterable[tuple[slice, np.ndarray]]


@compiled
def _push(
    block: np.ndarray, first: int, sign: float, cut: np.ndarray, values: np.ndarray, steps: np.ndarray,
    count: np.ndarray, gaps: np.ndarray, total: np.ndarray,
) -> int:  # fmt: skip
    """Append values beyond each site's cut. Stops after the row that fills a buffer; returns the rows done."""
    flags = np.zeros((len(cut) + 7) // 8 * 8, np.uint8)
    words = flags.view(np.uint64)
    hits = np.empty(len(flags), np.uint32)
    for t in range(len(block)):
        row = block[t]
        for site in range(len(cut)):
            flags[site] = sign * row[site] > cut[site]
            gaps[site] += row[site] != row[site]
        for site in range(len(total)):
            total[site] += row[site] if row[site] == row[site] else 0
        # Hits are rare and unpredictable, so they are listed without a branch for each site.
        found = np.uint64(0)
        for word in range(len(words)):
            if words[word]:
                for bit in range(8):
                    hits[found] = 8 * word + bit
                    found += flags[np.uint64(8 * word + bit)]
        fullest = 0
        for hit in hits[:found]:
            place = np.uint32(count[hit])
            values[hit, place] = sign * row[hit]
            if steps.size:
                steps[hit, place] = first + t
            count[hit] = place + 1
            fullest = max(fullest, int(place) + 1)
        if fullest == values.shape[1]:
            return t + 1
    return len(block)


@compiled
def _drop_up_to(cut: np.ndarray, values: np.ndarray, steps: np.ndarray, count: np.ndarray) -> None:
    for site in range(len(values)):
        row, limit, kept = values[site], cut[site], np.uint64(0)
        for i in range(count[site]):
            value = row[i]
            row[kept] = value
            if steps.size:
                steps[site, kept] = steps[site, i]
            kept += np.uint64(value > limit)
        count[site] = kept


@compiled
def _largest(row: np.ndarray, rank: int, slack: int, floor: float) -> float:
    """The value with `rank` values above it, or up to `slack` more; `floor` if the row is too short.

    Selects by counting, which runs in SIMD and leaves the row in time order.
    """
    if rank >= len(row):
        return floor
    low, high, state = row.dtype.type(-np.inf), row.dtype.type(np.inf), 0
    while True:
        state = (state * 1103515245 + 12345) % 2**31
        place, tries = (state >> 8) % len(row), 0
        while tries < len(row) and not low < row[place] < high:
            place, tries = place + 1 if place + 1 < len(row) else 0, tries + 1
        if tries == len(row):
            return high
        pivot, above = row[place], np.int32(0)
        for i in range(len(row)):
            above = np.int32(above + (row[i] > pivot))
        if rank <= above <= rank + slack:
            return pivot
        if above > rank:
            low = pivot
        else:
            high = pivot


@compiled
def _largest_of_each(
    values: np.ndarray, count: np.ndarray, rank: np.ndarray, slack: int, floor: np.ndarray
) -> np.ndarray:
    found = floor.copy()
    for site in range(len(values)):
        found[site] = _largest(values[site, : count[site]], rank[site], slack, floor[site])
    return found


def tail_length(steps: int, percent: float, upper: bool) -> int:
    """How many of the most extreme values hold both neighbours of the percentile, whatever is missing."""
    share = 1 - percent / 100 if upper else percent / 100
    return min(steps, int((steps - 1) * share) + 3)


def block_width(held: int) -> int:
    """How many sites to scan at once, if each holds about this many values."""
    return max(1, BUFFER_BYTES // (8 * (2 * held + 64)))


class Scan:
    """Feeds on rows of a block of sites. Keeps what lies beyond `limit`, or else the `keep` most extreme."""

    def __init__(
        self, width: int, length: int, upper: bool, dtype: np.dtype, *,
        keep: int = 0, limit: np.ndarray | None = None, timed: bool = True,
    ) -> None:  # fmt: skip
        self.length, self.keep, self.timed = length, keep, timed
        self.sign = dtype.type(1 if upper else -1)
        self.cut = np.full(width, -np.inf, dtype) if limit is None else self._as_cut(limit, dtype)
        capacity = 2 * keep + 64 if keep else length // 16 + 64
        self.values = np.empty((width, capacity), dtype)
        self.steps = np.empty((width, capacity if timed else 0), np.int32)
        self.count, self.gaps = np.zeros((2, width), np.int32)
        self.total = np.zeros(width if timed else 0)
        self.missing = np.zeros((0, (width + 7) // 8), np.uint8)

    def _as_cut(self, limit: np.ndarray, dtype: np.dtype) -> np.ndarray:
        """Rounded inward, so that comparing in the data's precision is comparing with the exact limit."""
        exact = self.sign * limit.astype(np.float64)
        cut = exact.astype(dtype)
        return np.where(cut > exact, np.nextafter(cut, -np.inf), cut)

    def feed(self, blocks: Rows) -> Scan:
        for rows, whole in blocks:
            for start in range(0, len(whole), _ROWS):
                self._feed_rows(rows.start + start, np.ascontiguousarray(whole[start : start + _ROWS], self.cut.dtype))
        return self

    def _feed_rows(self, first: int, block: np.ndarray) -> None:
        gaps_before, done = self.gaps.sum(), 0
        while done < len(block):
            done += _push(
                block[done:],
                first + done,
                self.sign,
                self.cut,
                self.values,
                self.steps,
                self.count,
                self.gaps,
                self.total,
            )
            if self.count.max() == self.values.shape[1]:
                self._compact() if self.keep else self._grow()
        if self.timed and self.gaps.sum() > gaps_before:
            if not self.missing.size:
                self.missing = np.zeros((self.length, self.missing.shape[1]), np.uint8)
            self.missing[first : first + len(block)] = np.packbits(np.isnan(block), axis=1)

    def _grow(self) -> None:
        more = ((0, 0), (0, min(self.values.shape[1], self.length + 1 - self.values.shape[1])))
        self.values, self.steps = np.pad(self.values, more), np.pad(self.steps, more)

    def _compact(self) -> None:
        """Raise each cut to the `keep`-th largest value, or nearly. Values equal to the cut need no place."""
        rank = np.full(len(self.cut), self.keep - 1)
        self.cut = _largest_of_each(self.values, self.count, rank, self.keep // 8, self.cut)
        _drop_up_to(self.cut, self.values, self.steps, self.count)

    def percentile(self, percent: float) -> np.ndarray:
        """By NumPy's linear rule, in float64; NaN for a site without values."""
        self._compact()
        last = self.length - self.gaps.astype(np.int64) - 1
        position = last * (percent / 100)
        below = np.floor(position).astype(np.int64)
        ranks = np.array([below, np.minimum(below + 1, last)])
        ranks = (last - ranks if self.sign > 0 else ranks).clip(0)
        low, high = (
            self.sign * _largest_of_each(self.values, self.count, rank, 0, self.cut).astype(np.float64)
            for rank in ranks
        )
        share = position - below
        with np.errstate(invalid="ignore"):
            value = np.where(share < 0.5, low + (high - low) * share, high - (high - low) * (1 - share))
        return np.where(last < 0, np.nan, np.where(low == high, low, value))

    def mean(self) -> np.ndarray:
        """Of all values, if it is timed."""
        return self.total / np.where(self.gaps < self.length, self.length - self.gaps, np.nan)

    def count_beyond(self, limit: np.ndarray) -> np.ndarray:
        held = np.arange(self.count.max()) < self.count[:, None]
        return ((self.values[:, : held.shape[1]] > self._as_cut(limit, self.values.dtype)[:, None]) & held).sum(axis=1)

    def beyond(self, limit: np.ndarray) -> Exceedances:
        _drop_up_to(self._as_cut(limit, self.values.dtype), self.values, self.steps, self.count)
        used = int(self.count.max())
        held = np.arange(used) < self.count[:, None]
        offsets = np.concatenate([[0], np.cumsum(self.count, dtype=np.int64)])
        return Exceedances(offsets, self.steps[:, :used][held], self.sign * self.values[:, :used][held], self.missing)
