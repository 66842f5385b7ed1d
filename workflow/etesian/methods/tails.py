"""Exact percentiles and exceedances in one pass, holding only each site's most extreme values."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numba import njit

from etesian.methods.nearest import group_sums
from etesian.methods.parallel import slices

BUFFER_BYTES = 128 * 2**20
"""What one thread may hold for one block of sites."""
_ROWS = 2048


@dataclass(frozen=True)
class Exceedances:
    """The values beyond the threshold in a block of sites: site after site, each in time order."""

    offsets: np.ndarray
    steps: np.ndarray
    values: np.ndarray
    missing: np.ndarray
    """Steps × sites, packed along sites; empty where nothing is missing."""

    @property
    def width(self) -> int:
        return len(self.offsets) - 1

    def split(self, width: int) -> list["Exceedances"]:
        """Blocks of about `width` sites, cut at whole bytes of the mask."""
        width = max(8, width // 8 * 8)
        parts = []
        for start in range(0, self.width, width):
            offsets = self.offsets[start : start + width + 1]
            held, bytes_ = slice(offsets[0], offsets[-1]), slice(start // 8, (start + width) // 8)
            parts.append(
                Exceedances(
                    offsets - offsets[0], self.steps[held], self.values[held], self.missing[:, bytes_]
                )
            )
        return parts

    def on_steps(self, target: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Gather steps into `length` groups (-1 leaves one out): observed at all, count and sum of values."""
        observed = np.zeros((length, self.width), np.bool_)
        if self.missing.size:
            _mark_observed(np.ascontiguousarray(self.missing), target, observed)
        else:
            observed[target[target >= 0]] = True
        count, total = np.zeros((2, length, self.width), np.float32)
        _gather(self.offsets, self.steps, self.values, target, count, total)
        return observed, count, total

    def totals(self, group: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Observed steps and events of each site, in each group of steps."""
        observed = np.repeat(np.bincount(group, minlength=count)[:, None], self.width, axis=1).astype(float)
        for rows in slices(len(self.missing), 2**14):
            observed -= group_sums(
                np.unpackbits(self.missing[rows], axis=1, count=self.width), group[rows], count
            )
        events, values = np.zeros((2, count, self.width), np.float32)
        _gather(self.offsets, self.steps, self.values, group, events, values)
        return observed, events

    def without(self, sites: np.ndarray, length: int) -> "Exceedances":
        """With all steps missing at these sites, which have no events."""
        missing = self.missing if self.missing.size else np.zeros((length, self.missing.shape[1]), np.uint8)
        return replace(self, missing=missing | np.packbits(sites))

    def means(self) -> np.ndarray:
        count = np.diff(self.offsets)
        total = np.zeros(self.width)
        total[count > 0] = np.add.reduceat(self.values, self.offsets[:-1][count > 0], dtype=np.float64)
        return total / np.where(count, count, np.nan)

    def quantiles(self, levels: int) -> np.ndarray:
        """Each site's sorted values, read at evenly spaced quantile levels; NaN where it has none."""
        out = np.full((self.width, levels), np.nan, np.float32)
        for site in np.flatnonzero(np.diff(self.offsets)):
            tail = np.sort(self.values[self.offsets[site] : self.offsets[site + 1]])
            if len(tail) != levels:
                tail = np.interp(np.linspace(0, len(tail) - 1, levels), np.arange(len(tail)), tail)
            out[site] = tail
        return out


@njit(cache=True, nogil=True)
def _mark_observed(missing: np.ndarray, target: np.ndarray, observed: np.ndarray) -> None:
    for step in range(len(target)):
        if target[step] >= 0:
            row, bits = observed[target[step]], missing[step]
            for site in range(len(row)):
                row[site] |= not (bits[site >> 3] >> (7 - (site & 7))) & 1


@njit(cache=True, nogil=True)
def _gather(
    offsets: np.ndarray,
    steps: np.ndarray,
    values: np.ndarray,
    target: np.ndarray,
    count: np.ndarray,
    total: np.ndarray,
) -> None:
    for site in range(len(offsets) - 1):
        for i in range(offsets[site], offsets[site + 1]):
            row = target[steps[i]]
            if row >= 0:
                count[row, site] += 1
                total[row, site] += values[i]


@njit(cache=True, nogil=True)
def _push(
    block: np.ndarray, first: int, sign: float, cut: np.ndarray, values: np.ndarray, steps: np.ndarray,
    count: np.ndarray, gaps: np.ndarray,
) -> int:  # fmt: skip
    """Append values beyond each site's cut. Stops after the row that fills a buffer; returns the rows done."""
    width, capacity = values.shape
    flags = np.zeros((width + 7) // 8 * 8, np.uint8)
    words = flags.view(np.uint64)
    hits = np.empty(len(flags), np.uint32)
    for t in range(len(block)):
        row = block[t]
        for site in range(width):
            flags[site] = sign * row[site] > cut[site]
            gaps[site] += row[site] != row[site]
        # Hits are rare and unpredictable, so they are listed without a branch for each site.
        found = 0
        for word in range(len(words)):
            if words[word]:
                for site in range(8 * word, 8 * word + 8):
                    hits[found] = site
                    found += flags[site]
        full = False
        for hit in hits[:found]:
            place = count[hit]
            values[hit, place] = sign * row[hit]
            if steps.size:
                steps[hit, place] = first + t
            count[hit] = place + 1
            full |= place + 1 == capacity
        if full:
            return t + 1
    return len(block)


@njit(cache=True, nogil=True)
def _drop_up_to(cut: np.ndarray, values: np.ndarray, steps: np.ndarray, count: np.ndarray) -> None:
    for site in range(len(values)):
        row, kept = values[site], 0
        for i in range(count[site]):
            value = row[i]
            row[kept] = value
            if steps.size:
                steps[site, kept] = steps[site, i]
            kept += value > cut[site]
        row[kept : count[site]] = -np.inf
        count[site] = kept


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
        keep: int | None = None, limit: np.ndarray | None = None, timed: bool = True,
    ) -> None:  # fmt: skip
        self.length, self.keep, self.timed = length, keep, timed
        self.sign = dtype.type(1 if upper else -1)
        self.cut = np.full(width, -np.inf, dtype) if limit is None else self._as_cut(limit, dtype)
        capacity = 2 * keep + 64 if keep else length // 16 + 64
        self.values = np.full((width, capacity), -np.inf, dtype)
        self.steps = np.empty((width, capacity if timed else 0), np.int32)
        self.count, self.gaps = np.zeros((2, width), np.int32)
        self.missing = np.zeros((0, (width + 7) // 8), np.uint8)

    def _as_cut(self, limit: np.ndarray, dtype: np.dtype) -> np.ndarray:
        """Rounded inward, so that comparing in the data's precision is comparing with the exact limit."""
        exact = self.sign * limit.astype(np.float64)
        cut = exact.astype(dtype)
        return np.where(cut > exact, np.nextafter(cut, -np.inf), cut)

    def feed(self, blocks: Iterable[tuple[slice, np.ndarray]]) -> "Scan":
        for rows, whole in blocks:
            for start in range(0, len(whole), _ROWS):
                self._feed_rows(rows.start + start, np.ascontiguousarray(whole[start : start + _ROWS]))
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
            )
            if self.count.max() == self.values.shape[1]:
                self._compact() if self.keep else self._grow()
        if self.timed and self.gaps.sum() > gaps_before:
            if not self.missing.size:
                self.missing = np.zeros((self.length, self.missing.shape[1]), np.uint8)
            self.missing[first : first + len(block)] = np.packbits(np.isnan(block), axis=1)

    def _grow(self) -> None:
        more = ((0, 0), (0, min(self.values.shape[1], self.length + 1 - self.values.shape[1])))
        self.values, self.steps = np.pad(self.values, more, constant_values=-np.inf), np.pad(self.steps, more)

    def _compact(self) -> None:
        """Raise each cut to the `keep`-th largest value. Values equal to the cut need no place."""
        assert self.keep
        due = np.flatnonzero(self.count > self.keep)
        for sites in np.array_split(due, 1 + len(due) * self.values.shape[1] // 2**18) if len(due) else ():
            candidates = self.values[sites, : self.count[sites].max()]
            candidates.partition(-self.keep, axis=1)
            self.cut[sites] = candidates[:, -self.keep]
        _drop_up_to(self.cut, self.values, self.steps, self.count)

    def percentile(self, percent: float) -> np.ndarray:
        """By NumPy's linear rule, in float64; NaN for a site without values."""
        assert self.keep
        self._compact()
        tail = np.sort(self.values[:, : self.keep], axis=1)[:, ::-1]
        last = self.length - self.gaps.astype(np.int64) - 1
        position = last * (percent / 100)
        below = np.floor(position).astype(np.int64)
        ranks = np.stack([below, np.minimum(below + 1, last)], axis=1)
        ranks = (last[:, None] - ranks if self.sign > 0 else ranks).clip(0, self.keep - 1)
        low, high = (
            (self.sign * np.maximum(np.take_along_axis(tail, ranks, 1), self.cut[:, None]))
            .astype(np.float64)
            .T
        )
        share = position - below
        with np.errstate(invalid="ignore"):
            value = np.where(share < 0.5, low + (high - low) * share, high - (high - low) * (1 - share))
        return np.where(last < 0, np.nan, np.where(low == high, low, value))

    def beyond(self, limit: np.ndarray) -> Exceedances:
        _drop_up_to(self._as_cut(limit, self.values.dtype), self.values, self.steps, self.count)
        used = int(self.count.max())
        held = np.arange(used) < self.count[:, None]
        offsets = np.concatenate([[0], np.cumsum(self.count, dtype=np.int64)])
        return Exceedances(
            offsets, self.steps[:, :used][held], self.sign * self.values[:, :used][held], self.missing
        )
