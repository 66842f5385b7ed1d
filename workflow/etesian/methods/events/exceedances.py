"""The values beyond a threshold, held sparsely."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from etesian.methods.numerics.compiling import compiled
from etesian.methods.numerics.nearest import group_sums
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

    @classmethod
    def of(cls, event: np.ndarray, observed: np.ndarray, values: np.ndarray) -> Exceedances:
        """From arrays of steps × sites."""
        sites, steps = np.nonzero(event.T)
        offsets, missing = np.searchsorted(sites, np.arange(event.shape[1] + 1)), np.packbits(~observed, axis=1)
        return cls(
            offsets,
            steps.astype(np.int32),
            values[steps, sites].astype(np.float32),
            missing[: None if missing.any() else 0],
        )

    @property
    def width(self) -> int:
        return len(self.offsets) - 1

    def split(self, width: int) -> list[Exceedances]:
        """Blocks of about `width` sites, cut at whole bytes of the mask."""
        width = max(8, width // 8 * 8)
        parts = []
        for start in range(0, self.width, width):
            offsets = self.offsets[start : start + width + 1]
            held, bytes_ = slice(offsets[0], offsets[-1]), slice(start // 8, (start + width) // 8)
            parts.append(
                Exceedances(offsets - offsets[0], self.steps[held], self.values[held], self.missing[:, bytes_])
            )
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

    def totals(self, group: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Observed steps and events of each site, in each group of steps."""
        observed = np.repeat(np.bincount(group, minlength=count)[:, None], self.width, axis=1).astype(float)
        for rows in slices(len(self.missing), 2**14):
            observed -= group_sums(np.unpackbits(self.missing[rows], axis=1, count=self.width), group[rows], count)
        events, values = np.zeros((2, count, self.width), np.float32)
        _gather(self.offsets, self.steps, self.values, group, events, values)
        return observed, events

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
