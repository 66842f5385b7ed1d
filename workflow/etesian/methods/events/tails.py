"""Exact percentiles and exceedances in one pass, holding only each site's most extreme values."""

from collections.abc import Iterable, Mapping

import numpy as np

from etesian.methods.events.exceedances import Exceedances
from etesian.methods.numerics.compiling import compiled

BUFFER_BYTES = 128 * 2**20
"""What one thread may hold for one block of sites."""
_ROWS = 2048
_RUN = 32
"""So many steps are looked at together, with a bit for each."""
_DE_BRUIJN = 0x077CB531
_PLACE_OF_BIT = np.argsort([(_DE_BRUIJN << place) % 2**32 >> 27 for place in range(_RUN)])
Rows = Iterable[tuple[slice, np.ndarray]]


@compiled
def _mark(row: np.ndarray, sign: float, cut: np.ndarray, bit: int, hits: np.ndarray, gaps: np.ndarray) -> None:
    for site in range(len(cut)):
        hits[site] |= bit if sign * row[site] > cut[site] else np.uint32(0)
        gaps[site] += row[site] != row[site]


@compiled
def _add(row: np.ndarray, total: np.ndarray) -> None:
    for site in range(len(total)):
        total[site] += row[site] if row[site] == row[site] else 0


@compiled
def _push(
    block: np.ndarray, first: int, sign: float, keep: int, cut: np.ndarray, values: np.ndarray, steps: np.ndarray,
    count: np.ndarray, gaps: np.ndarray, total: np.ndarray, hits: np.ndarray,
) -> int:  # fmt: skip
    """Append values beyond each site's cut. Without `keep`, stops when a buffer is full. Returns the rows done."""
    is_full = False
    for start in range(0, len(block), _RUN):
        run = block[start : start + _RUN]
        for t in range(len(run)):
            _mark(run[t], sign, cut, np.uint32(1 << t), hits, gaps)
            _add(run[t], total)
        for site in range(len(cut)):
            if hits[site] == 0:
                continue
            bits, held, hits[site] = np.uint64(hits[site]), np.uint64(count[site]), 0
            while bits > 0:
                rest = bits & (bits - np.uint64(1))
                row = np.uint64(_PLACE_OF_BIT[np.uint32((bits ^ rest) * np.uint64(_DE_BRUIJN)) >> np.uint32(27)])
                values[site, held] = sign * run[row, site]
                if steps.size:
                    steps[site, held] = first + start + np.int64(row)
                bits, held = rest, held + np.uint64(1)
            count[site] = held
            if count[site] + _RUN > values.shape[1]:
                if keep:
                    own = values[site, : count[site]]
                    cut[site] = _largest(own, keep - 1, keep // 8, cut[site])
                    count[site] = _kept(own, steps[site], cut[site])
                else:
                    is_full = True
        if is_full:
            return start + len(run)
    return len(block)


@compiled
def _kept(values: np.ndarray, steps: np.ndarray, cut: float) -> np.int64:
    """Moves one site's values beyond the cut to the front, and counts them."""
    kept = np.uint64(0)
    for i in range(len(values)):
        value = values[i]
        values[kept] = value
        if steps.size:
            steps[kept] = steps[i]
        kept += np.uint64(value > cut)
    return np.int64(kept)


@compiled
def _drop_up_to(cut: np.ndarray, values: np.ndarray, steps: np.ndarray, count: np.ndarray) -> None:
    for site in range(len(values)):
        count[site] = _kept(values[site, : count[site]], steps[site], cut[site])


@compiled
def _above(row: np.ndarray, limit: float) -> int:
    above = np.int32(0)
    for i in range(len(row)):
        above = np.int32(above + (row[i] > limit))
    return int(above)


@compiled
def _count_above(values: np.ndarray, count: np.ndarray, cut: np.ndarray, above: np.ndarray) -> None:
    for site in range(len(values)):
        above[site] = _above(values[site, : count[site]], cut[site])


def _widened(rows: np.ndarray, capacity: int, count: np.ndarray) -> np.ndarray:
    """Pages that are never written take no memory."""
    wider, used = np.empty((len(rows), capacity if rows.size else 0), rows.dtype), count.max()
    wider[:, :used] = rows[:, :used]
    return wider


def _end_to_end(rows: np.ndarray, count: np.ndarray) -> np.ndarray:
    return np.concatenate([row[:held] for row, held in zip(rows, count.tolist(), strict=True)])


@compiled
def _lay_out(
    counts: np.ndarray, joined: np.ndarray, joined_steps: np.ndarray, end: int, values: np.ndarray, steps: np.ndarray,
    count: np.ndarray,
) -> None:  # fmt: skip
    """Undoes `_end_to_end`, for the steps before `end`."""
    done = 0
    for site in range(len(counts)):
        for i in range(counts[site]):
            values[site, i], steps[site, i] = joined[done + i], joined_steps[done + i]
            count[site] += joined_steps[done + i] < end
        done += counts[site]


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
        pivot = row[place]
        above = _above(row, pivot)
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


def _capacity(keep: int) -> int:
    return 2 * keep + 4 * _RUN


def block_width(held: int) -> int:
    """How many sites to scan at once, if each holds about this many values."""
    return max(1, BUFFER_BYTES // (8 * _capacity(held)))


class Scan:
    """Feeds on rows of a block of sites. Keeps what lies beyond `limit`, or else the `keep` most extreme.

    At any time it holds all values beyond each site's `cut`, which only rises. Values below `least` count as gaps.
    """

    def __init__(
        self, width: int, length: int, upper: bool, dtype: np.dtype, *,
        keep: int = 0, limit: np.ndarray | None = None, least: float | None = None, timed: bool = True,
    ) -> None:  # fmt: skip
        self.length, self.keep, self.least, self.timed = length, keep, least, timed
        self.sign = dtype.type(1 if upper else -1)
        self.cut = np.full(width, -np.inf, dtype) if limit is None else self._as_cut(limit, dtype)
        capacity = _capacity(keep or length // 32)
        if width > block_width(keep):
            capacity -= keep // 2  # it then makes room twice as often
        self.values = np.empty((width, capacity), dtype)
        self.steps = np.empty((width, capacity if timed else 0), np.int32)
        self.count, self.gaps, self.too_small = np.zeros((3, width), np.int32)
        self.total = np.zeros(width if timed else 0)
        self.missing = np.zeros((0, (width + 7) // 8), np.uint8)
        self._first_cut, self._reaching_first_cut = self.cut.copy(), np.zeros(width, int)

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
        absent, done, given = (self.gaps - self.too_small).sum(), 0, block
        if self.least is not None:
            is_small = block < block.dtype.type(self.least)
            self.too_small += is_small.sum(axis=0, dtype=np.int32)
            block = np.where(is_small, block.dtype.type(np.nan), block)
        while done < len(block):
            done += _push(
                block[done:], first + done, self.sign, self.keep, self.cut, self.values, self.steps, self.count,
                self.gaps, self.total, np.zeros(len(self.cut), np.uint32),
            )  # fmt: skip
            self._make_room(int(self.count.max()))
        if self.timed and (self.gaps - self.too_small).sum() > absent:
            self._note_missing(first, np.packbits(np.isnan(given), axis=1))

    def _note_missing(self, first: int, packed: np.ndarray) -> None:
        if not self.missing.size:
            self.missing = np.zeros((self.length, self.missing.shape[1]), np.uint8)
        self.missing[first : first + len(packed)] = packed

    def _make_room(self, held: int) -> None:
        if held + _RUN > (capacity := self.values.shape[1]):
            wanted = min(max(2 * capacity, held), self.length) + _RUN
            self.values, self.steps = (_widened(rows, wanted, self.count) for rows in (self.values, self.steps))

    def counters(self) -> dict[str, np.ndarray]:
        """What it has counted so far."""
        return {name: getattr(self, name).copy() for name in ("cut", "gaps", "too_small", "total")}

    def held(self) -> dict[str, np.ndarray]:
        """What it holds, without the room to spare."""
        if self.keep:
            self._compact()
        joined = {name: _end_to_end(getattr(self, name), self.count) for name in ("values", "steps")}
        return joined | {
            "count": self.count,
            "cut": self.cut,
            "reaching": self._reaching_cut(),
            "missing": self.missing,
        }

    def resume(self, held: Mapping[str, np.ndarray], counters: Mapping[str, np.ndarray], rows: int) -> None:
        """Take over the first `rows` from another scan: what that `held` in the end, and its `counters` after them."""
        self._make_room(int(held["count"].max()))
        _lay_out(held["count"], held["values"], held["steps"], rows, self.values, self.steps, self.count)
        self.cut, self._first_cut = held["cut"].copy(), held["cut"]
        self.gaps, self.too_small, self.total = (counters[name].copy() for name in ("gaps", "too_small", "total"))
        # A cut that rose after these rows may owe that to values which are gone.
        self._reaching_first_cut = np.where(counters["cut"] == self.cut, held["reaching"], 0)
        if held["missing"][:rows].any():
            self._note_missing(0, held["missing"][:rows])

    def _reaching_cut(self) -> np.ndarray:
        """When each site's cut was set, at least so many values were at or beyond it."""
        return np.where(self.cut > self._first_cut, self.keep, self._reaching_first_cut)

    def knows_beyond(self, limit: np.ndarray) -> bool:
        return bool((np.isnan(limit) | (self.cut <= self._as_cut(limit, self.values.dtype))).all())

    def knows_most_extreme(self, count: int) -> bool:
        """Whether it can rank so many values of each site. Only a resumed scan may have too few."""
        return bool((np.isneginf(self.cut) | (np.maximum(self.count, self._reaching_cut()) >= count)).all())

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

    def eased(self, limit: np.ndarray) -> np.ndarray:
        """The cut, which lies a little short of a percentile; the `limit` itself where there is none."""
        return np.where(np.isfinite(self.cut) & ~np.isnan(limit), self.sign * self.cut, limit)

    def mean(self) -> np.ndarray:
        """Of all values, if it is timed."""
        return self.total / np.where(self.gaps < self.length, self.length - self.gaps, np.nan)

    def count_beyond(self, limit: np.ndarray) -> np.ndarray:
        above = np.empty_like(self.count)
        _count_above(self.values, self.count, self._as_cut(limit, self.values.dtype), above)
        return above

    def beyond(self, limit: np.ndarray) -> Exceedances:
        _drop_up_to(self._as_cut(limit, self.values.dtype), self.values, self.steps, self.count)
        offsets = np.concatenate([[0], np.cumsum(self.count, dtype=np.int64)])
        steps, values = _end_to_end(self.steps, self.count), _end_to_end(self.values, self.count)
        return Exceedances(offsets, steps, np.multiply(values, self.sign, out=values), self.missing)
