"""The values beyond a threshold, held sparsely."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from etesian.methods.numerics.compiling import compiled
from etesian.methods.numerics.parallel import slices


class Gathered(NamedTuple):
    """Groups of steps × sites."""

    observed: np.ndarray
    events: np.ndarray
    """How many."""
    total: np.ndarray
    """The sum of their values."""

    def at(self, rows: np.ndarray) -> Gathered:
        return Gathered(*(part[rows] for part in self))


@dataclass(frozen=True)
class Exceedances:
    """The values beyond the threshold in a block of sites: site after site, each in time order."""

    offsets: np.ndarray
    steps: np.ndarray
    values: np.ndarray
    missing: np.ndarray
    """Steps × sites, packed along sites; empty where nothing is missing."""
    limits: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))
    by_day: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), np.float32))
    """Where the threshold follows the calendar: that of each event, and sites × days and hours. Else empty."""

    @classmethod
    def of(
        cls, event: np.ndarray, observed: np.ndarray, values: np.ndarray, limits: np.ndarray | None = None
    ) -> Exceedances:
        """From arrays of steps × sites."""
        sites, steps = np.nonzero(event.T)
        offsets, missing = np.searchsorted(sites, np.arange(event.shape[1] + 1)), np.packbits(~observed, axis=1)
        return cls(
            offsets,
            steps.astype(np.int32),
            values[steps, sites].astype(np.float32),
            missing[: None if missing.any() else 0],
            np.zeros(0, np.float32) if limits is None else limits[steps, sites].astype(np.float32),
        )

    @classmethod
    def side_by_side(cls, parts: list[Exceedances], length: int) -> Exceedances:
        """Undoes `split`, but for the thresholds by day."""
        counts, steps, values, limits = (
            np.concatenate(arrays)
            for arrays in zip(
                *((np.diff(one.offsets), one.steps, one.values, one.limits) for one in parts), strict=True
            )
        )
        masks = [
            one.missing if one.missing.size else np.zeros((length, (one.width + 7) // 8), np.uint8) for one in parts
        ]
        return cls(np.append(0, np.cumsum(counts)), steps, values, np.hstack(masks), limits)

    @property
    def width(self) -> int:
        return len(self.offsets) - 1

    @property
    def site(self) -> np.ndarray:
        """Of each event."""
        return np.repeat(np.arange(self.width), np.diff(self.offsets))

    def limits_given(self, threshold: np.ndarray) -> np.ndarray:
        """Each event's threshold: its own, or else its site's."""
        return self.limits if self.limits.size else np.repeat(threshold.astype(np.float32), np.diff(self.offsets))

    def without_bridges(self, threshold: np.ndarray) -> Exceedances:
        """The steps of a closed break stand at the threshold. Here they hold nothing."""
        return replace(self, values=np.where(self.values == self.limits_given(threshold), np.float32(0), self.values))

    def split(self, width: int) -> list[Exceedances]:
        """Blocks of about `width` sites, cut at whole bytes of the mask."""
        width = max(8, width // 8 * 8)
        parts = []
        for start in range(0, self.width, width):
            offsets = self.offsets[start : start + width + 1]
            held, bytes_ = slice(offsets[0], offsets[-1]), slice(start // 8, (start + width) // 8)
            arrays = offsets - offsets[0], self.steps[held], self.values[held], self.missing[:, bytes_]
            parts.append(Exceedances(*arrays, self.limits[held], self.by_day[start : start + width]))
        return parts

    def on_steps(self, target: np.ndarray, length: int) -> Gathered:
        """Gather steps into `length` groups; -1 leaves one out."""
        observed = np.zeros((length, self.width), np.bool_)
        if self.missing.size:
            _mark_observed(np.ascontiguousarray(self.missing), target, observed)
        else:
            observed[target[target >= 0]] = True
        count, total = np.zeros((2, length, self.width), np.float32)
        _gather(self.offsets, self.steps, self.values, target, count, total)
        return Gathered(observed, count, total)

    def on_each_step(self, length: int) -> Gathered:
        return self.on_steps(np.arange(length), length)

    def observed_sum(self, weights: np.ndarray, length: int) -> np.ndarray:
        """Steps × columns: the sum of the observed sites' rows of `weights`."""
        if not self.missing.size:
            return np.broadcast_to(weights.sum(axis=0), (length, weights.shape[1]))
        distinct, run = self._runs_of_missing()
        parts = (np.unpackbits(~distinct[rows], axis=1, count=self.width) for rows in self._pieces(len(distinct)))
        return np.vstack([part @ weights for part in parts])[run]

    def _runs_of_missing(self) -> tuple[np.ndarray, np.ndarray]:
        """Its rows where they change, and each step's place among those. A land mask never does."""
        changes = np.concatenate([[True], (self.missing[1:] != self.missing[:-1]).any(axis=1)])
        return self.missing[changes], np.cumsum(changes) - 1

    def _pieces(self, rows: int) -> list[slice]:
        return slices(rows, 2**21 // self.width)

    def observed_steps(self, group: np.ndarray, count: int) -> np.ndarray:
        """For each group of steps and each site."""
        ones = np.ones(len(group))
        observed = np.repeat(np.bincount(group, ones, count)[:, None], self.width, axis=1)
        if self.missing.size:
            distinct, run = self._runs_of_missing()
            in_group = sparse.csc_array((ones, (group, run)), (count, len(distinct)))
            for rows in self._pieces(len(distinct)):
                observed -= in_group[:, rows] @ np.unpackbits(distinct[rows], axis=1, count=self.width)
        return observed

    def totals(self, group: np.ndarray, count: int) -> Gathered:
        """For each group of steps and each site, with the number of its observed steps."""
        events, values = np.zeros((2, count, self.width))
        _gather(self.offsets, self.steps, self.values, group, events, values)
        return Gathered(self.observed_steps(group, count), events, values)

    def without(self, sites: np.ndarray, length: int) -> Exceedances:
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


@compiled
def _mark_observed(missing: np.ndarray, target: np.ndarray, observed: np.ndarray) -> None:
    for step in range(len(target)):
        if target[step] >= 0:
            row, bits = observed[target[step]], missing[step]
            for site in range(len(row)):
                row[site] |= not (bits[site >> 3] >> (7 - (site & 7))) & 1


@compiled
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
