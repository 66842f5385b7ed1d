"""Means by pattern, gathered from blocks of a field."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from etesian.methods.numerics.nearest import group_sums, kernel
from etesian.methods.statistics.contingency import ratio

FEWEST_FOLDS = 5


@kernel
def _accumulate(
    values: np.ndarray, cells: np.ndarray, seen: np.ndarray, total: np.ndarray, squares: np.ndarray
) -> None:
    for step in range(len(values)):
        row, cell_seen, cell_total = values[step], seen[cells[step]], total[cells[step]]
        for site in range(len(row)):
            present = row[site] == row[site]
            value = np.float64(row[site]) if present else 0.0
            cell_seen[site] += present
            cell_total[site] += value
            squares[site] += value * value


class Totals(NamedTuple):
    """Running sums. Sites run along the last axis."""

    by_layer: np.ndarray
    """Count, sum and, for directions, the sum of cosines: for each pattern and stratum."""
    by_fold: np.ndarray
    """Count and sum, for each pattern and fold."""
    squares: np.ndarray


@dataclass(frozen=True)
class Grouping:
    """`labels` is members × steps, and the field's columns hold one member's sites after another's."""

    labels: np.ndarray
    strata: np.ndarray
    folds: np.ndarray
    """Each step's group of years, from 0."""
    patterns: int
    sites: int
    circular: bool

    @property
    def layers(self) -> int:
        return int(self.strata.max()) + 1

    @property
    def block_width(self) -> int:
        return 2**23 // (self.patterns * (self.layers + self.fold_count))

    @property
    def fold_count(self) -> int:
        return int(self.folds.max()) + 1

    def _scatter(self, seen: np.ndarray, total: np.ndarray, usual: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From patterns × folds × sites: the folds' squared departures, and how many have values."""
        steps = np.zeros((self.patterns, self.fold_count, self.layers))
        np.add.at(steps, (self.labels, self.folds, self.strata), 1)
        excess = total - seen * np.nan_to_num(ratio(steps @ usual, steps.sum(axis=2, keepdims=True)))
        anomaly = np.nan_to_num(ratio(excess.sum(axis=1), seen.sum(axis=1)))
        return ((excess - seen * anomaly[:, None]) ** 2).sum(axis=1), (seen > 0).sum(axis=1)

    def no_totals(self, width: int) -> Totals:
        by_layer, by_fold = (
            np.zeros((3, self.patterns * self.layers, width)),
            np.zeros((2, self.patterns * self.fold_count, width)),
        )
        return Totals(by_layer, by_fold, np.zeros(width))

    def add(self, totals: Totals, columns: slice, stream: Iterable[tuple[slice, np.ndarray]]) -> None:
        (seen, total, other), by_fold, squares = totals
        layers, unused = self.layers, np.zeros_like(squares)
        for rows, values in stream:
            for member in range(columns.start // self.sites, (columns.stop - 1) // self.sites + 1):
                its_sites = slice(
                    max(member * self.sites - columns.start, 0), (member + 1) * self.sites - columns.start
                )
                cells, block = self.labels[member, rows] * layers + self.strata[rows], values[:, its_sites]
                if self.circular:
                    other[:, its_sites] += group_sums(np.nan_to_num(np.cos(np.radians(block))), cells, len(other))
                    block = np.sin(np.radians(block))
                _accumulate(block, cells, seen[:, its_sites], total[:, its_sites], squares[its_sites])
                cells = self.labels[member, rows] * self.fold_count + self.folds[rows]
                _accumulate(block, cells, *by_fold[..., its_sites], unused[its_sites])

    def sums(self, totals: Totals) -> tuple[np.ndarray, np.ndarray]:
        """Count, sum, the sum that climatology expects (for directions: sine, cosine), and the scatter; the squares."""
        width = len(totals.squares)
        seen, total, other = totals.by_layer.reshape(3, self.patterns, self.layers, width)
        usual = np.nan_to_num(ratio(total.sum(axis=0), seen.sum(axis=0)))
        sums = [part.sum(axis=1) for part in (seen, total, other if self.circular else seen * usual)]
        fold_seen, fold_total = totals.by_fold.reshape(2, self.patterns, -1, width)
        return np.array([*sums, *self._scatter(fold_seen, fold_total, usual)]), totals.squares


class Composite:
    def __init__(self, grouping: Grouping, blocks: list[slice], sums: Iterable[tuple[np.ndarray, np.ndarray]]) -> None:
        self.circular, self.members = grouping.circular, len(grouping.labels)
        every, self.squares = np.zeros((5, grouping.patterns, grouping.sites)), np.zeros(grouping.sites)
        self.sums, (self.scatter, self.folds) = every[:3], every[3:]
        for columns, (block_sums, squares) in zip(blocks, sums, strict=True):
            sites = np.arange(columns.start, columns.stop) % grouping.sites
            for member in np.split(np.arange(len(sites)), np.flatnonzero(np.diff(sites) < 1) + 1):
                every[..., sites[member]] += block_sums[..., member]
                self.squares[sites[member]] += squares[member]

    def mean(self) -> np.ndarray:
        seen, total, other = self.sums
        return (
            np.where(seen, np.degrees(np.arctan2(total, other)) % 360, np.nan) if self.circular else ratio(total, seen)
        )

    def anomaly(self) -> np.ndarray:
        """From each step's own month (and hour). Directions have none."""
        seen, total, usual = self.sums
        return ratio(total - usual, seen * (not self.circular))

    def p_values(self) -> np.ndarray:
        """Of no anomaly, by Student's t over the folds. An ensemble's members share their dates, and get none."""
        folds = np.where((self.folds >= FEWEST_FOLDS) & (self.members == 1), self.folds, np.nan)
        error = np.sqrt(self.scatter * folds / (folds - 1)) / np.maximum(self.sums[0], 1)
        # What rounding leaves of a constant site is no anomaly.
        return 2 * special.stdtr(
            folds - 1, -np.abs(ratio(self.anomaly(), np.maximum(error, 1e-7 * np.abs(self.mean()))))
        )

    def explained_variation(self, area: np.ndarray) -> float:
        seen, total, _ = self.sums
        level = np.nan_to_num(ratio(total.sum(axis=0) ** 2, seen.sum(axis=0)))
        between = np.nansum(ratio(total**2, seen), axis=0) - level
        every = self.squares - level
        return np.nan if self.circular else float(ratio(between @ area, every @ area))
