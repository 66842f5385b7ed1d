"""How sure a link is. Whole years are moved or left out, which keeps persistence, season and the ties between sites."""

from typing import NamedTuple

import numpy as np
from scipy import special

from etesian.methods.numerics.nearest import group_sums, kernel
from etesian.methods.statistics.contingency import Counts, ratio

ENOUGH_YEARS = 6
"""With fewer, there are too few orders of the years, and months take their place."""
CONFIDENCE = 0.95


class Estimate(NamedTuple):
    """With the ends of its interval."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def around(cls, value: np.ndarray, margin: np.ndarray) -> Estimate:
        return cls(value, value - margin, value + margin)


def t_quantile(freedom: np.ndarray | float) -> np.ndarray:
    return special.stdtrit(np.where(np.asarray(freedom) > 0, freedom, np.nan), 0.5 + CONFIDENCE / 2)


def jackknife(left_out: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The variance of an estimate and its degrees of freedom, from its values without each block."""
    count = np.isfinite(left_out).sum(axis=0)
    departure = np.nan_to_num(left_out - ratio(np.nansum(left_out, axis=0), count), posinf=0, neginf=0)
    return np.where(count > 1, ratio((count - 1) * (departure**2).sum(axis=0), count), np.nan), count - 1


def half_width(left_out: np.ndarray) -> np.ndarray:
    variance, freedom = jackknife(left_out)
    return t_quantile(freedom) * np.sqrt(variance)


def resampling_blocks(years: np.ndarray, months: np.ndarray) -> np.ndarray:
    keys = years if len(np.unique(years)) >= ENOUGH_YEARS else years * 12 + months
    return np.unique(keys, return_inverse=True)[1]


def false_discovery_rate(p: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's adjustment over all values that are not NaN."""
    flat, q = p.ravel(), np.full(p.size, np.nan)
    order = np.argsort(flat, kind="stable")[: np.isfinite(flat).sum()]
    q[order] = np.minimum.accumulate((flat[order] * len(order) / np.arange(1, len(order) + 1))[::-1])[::-1]
    return q.reshape(p.shape)


def lift_interval(
    regional: Counts, labels: np.ndarray, patterns: int, strata: np.ndarray, blocks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Patterns × regions. The jackknife finds how many independent events the count is worth, and the interval
    is that of a Poisson count of that size, which holds for rare and absent events too."""
    count, layers = int(blocks.max()) + 1, int(strata.max()) + 1
    total, by_stratum = regional.by(labels, patterns), regional.by(strata, layers)
    cell = labels * layers + strata
    exposure = group_sums(regional.expected, cell, patterns * layers)
    left_out, with_events = [], np.zeros(total.events.shape)
    for block in range(count):
        rows = blocks == block
        in_block = Counts(*(part[rows] for part in regional.parts()))
        gone, events = in_block.by(strata[rows], layers), group_sums(in_block.events, labels[rows], patterns)
        # Climatology is estimated again without the block.
        change = np.nan_to_num(ratio(by_stratum.events - gone.events, by_stratum.expected - gone.expected - 1e-12))
        rest = (exposure - group_sums(in_block.expected, cell[rows], patterns * layers)).reshape(patterns, layers, -1)
        left_out.append(ratio(total.events - events, (rest * change).sum(axis=1) - 1e-12))
        with_events += events > 0
    variance = jackknife(np.array(left_out))[0] * total.expected**2
    # A pattern with events in few blocks borrows the others' ratio of variance to count.
    pooled = ratio(np.nansum(variance, axis=0), (total.events * np.isfinite(variance)).sum(axis=0))
    trust = np.maximum(with_events - 1, 0) / (with_events + 1)
    dispersion = trust * np.nan_to_num(ratio(variance, total.events)) + (1 - trust) * pooled
    dispersion = dispersion * (t_quantile(count - 1) / special.ndtri(0.5 + CONFIDENCE / 2)) ** 2
    worth = ratio(total.events, dispersion) + 0.5
    low, high = (special.gammaincinv(worth, 0.5 + side * CONFIDENCE / 2) * dispersion for side in (-1, 1))
    exact = dispersion < 1e-12 * total.events
    low, high = np.where(exact, total.events, np.minimum(low, total.events)), np.where(exact, total.events, high)
    return ratio(low, total.expected), ratio(high, total.expected)


@kernel
def _count_beyond(table: np.ndarray, picks: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Each row of `picks` names rows of the table. How many more of their sums lie above `high` than below `low`."""
    balance = np.zeros(table.shape[1], np.int32)
    for start in range(0, table.shape[1], 256):
        tile = np.ascontiguousarray(table[:, start : start + 256])
        total, tile_low, tile_high, tile_balance = (
            np.empty(tile.shape[1], np.float32),
            low[start:],
            high[start:],
            balance[start:],
        )
        for draw in range(len(picks)):
            total[:] = 0
            for pick in picks[draw]:
                row = tile[pick]
                for column in range(len(total)):
                    total[column] += row[column]
            for column in range(len(total)):
                tile_balance[column] += np.int32(total[column] > tile_high[column]) - np.int32(
                    total[column] < tile_low[column]
                )
    return balance


def cross_fitting_variance(labels: np.ndarray, patterns: int) -> np.ndarray:
    """How much more than a shuffle each pattern's count varies when its labels come from fits to other years.

    Each year's events shape the others' labels, so chance agreement between two years counts twice. That doubles
    the part of the variance that follows the predicted margin, along which the patterns are numbered.
    """
    share = np.bincount(labels, minlength=patterns) / len(labels)
    edges = special.ndtri(np.concatenate([[0], np.cumsum(share)]).clip(0, 1))
    return 1 + np.nan_to_num(ratio(np.diff(np.exp(-(edges**2) / 2)) ** 2 / (2 * np.pi), share * (1 - share)))


def _restricted(orders: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Permutations of the present years alone: one that lands on an absent year goes on along its cycle."""
    targets = orders[:, present]
    while (absent := ~present[targets]).any():
        targets = np.where(absent, np.take_along_axis(orders, targets, axis=1), targets)
    return (np.cumsum(present) - 1)[targets]


class YearShuffle:
    """A permutation test: each year's patterns meet another year's events, on the same dates and hours.

    `years` and `months` number each step's from 0, and `moments` tells its date and time within the year.
    """

    def __init__(self, years: np.ndarray, months: np.ndarray, moments: np.ndarray, resamples: int, seed: int) -> None:
        rng, count = np.random.default_rng(seed), int(years.max()) + 1
        present = np.zeros((12, count), bool)
        present[months, years] = True
        together = count >= ENOUGH_YEARS
        # Months that the same years have move as one; a first or last year may lack some.
        group = np.unique(present, axis=0, return_inverse=True)[1] if together else np.arange(12)
        self.segments: list[np.ndarray] = []
        picks, first_row, orders = [], 0, np.empty(0)
        for segment in np.unique(group[months]):
            if not together or not orders.size:
                orders = np.tile(np.arange(count), (resamples + 1, 1))
                orders[1:] = rng.permuted(orders[1:], axis=1)
            steps, has = np.flatnonzero(group[months] == segment), present[np.argmax(group == segment)]
            place, size = np.unique(moments[steps], return_inverse=True)[1], int(has.sum())
            calendar = np.full((size, place.max() + 1), -1)
            calendar[(np.cumsum(has) - 1)[years[steps]], place] = steps
            self.segments.append(calendar)
            picks.append(first_row + np.arange(size) * size + _restricted(orders, has))
            first_row += size * size
        self.picks, self.pairs = np.hstack(picks), first_row
        self.possible = len(np.unique(self.picks[:200], axis=0)) >= min(40, resamples)

    def p_values(self, labels: np.ndarray, patterns: int, counts: Counts, cross_fitted: bool = False) -> np.ndarray:
        """Patterns × columns, two-sided, with ties counted half."""
        widening = np.sqrt(cross_fitting_variance(labels, patterns))[:, None] if cross_fitted else 1
        excess = (counts.events - counts.expected).astype(np.float32)
        if not self.possible:
            return np.full((patterns, excess.shape[1]), np.nan)
        expected = group_sums(counts.expected, labels, patterns)
        p = np.empty(expected.shape)
        width = max(1, 2**23 // (self.pairs * patterns))
        for start in range(0, excess.shape[1], width):
            columns = slice(start, start + width)
            tables = [self._pairings(calendar, labels, patterns, excess[:, columns]) for calendar in self.segments]
            usual = sum(
                segment_table.sum(axis=0, dtype=float) / len(years)
                for segment_table, years in zip(tables, self.segments, strict=True)
            )
            table = np.vstack(tables)
            actual = usual + (table[self.picks[0]].sum(axis=0, dtype=float) - usual) / widening
            low, high = ((actual + side * 1e-5 * expected[:, columns]).astype(np.float32).ravel() for side in (-1, 1))
            balance = _count_beyond(table.reshape(self.pairs, -1), self.picks, low, high).reshape(patterns, -1)
            p[:, columns] = np.maximum(len(self.picks) - np.abs(balance), 1) / len(self.picks)
        return np.where(expected > 0, p, np.nan)

    @staticmethod
    def _pairings(calendar: np.ndarray, labels: np.ndarray, patterns: int, excess: np.ndarray) -> np.ndarray:
        """For each pair of years, the second's excess of events on the dates of the first's patterns.

        On a date that the first lacks, such as 29 February, the events keep their own pattern.
        """
        size, width, present = len(calendar), excess.shape[1], calendar >= 0
        by_date = (excess[calendar.T] * present.T[..., None]).reshape(calendar.shape[1], -1)
        table = np.empty((size, size, patterns, width), np.float32)
        for year, steps in enumerate(calendar):
            moved = group_sums(by_date, np.where(present[year], labels[steps], -1), patterns, np.float32)
            other, date = np.nonzero(present & ~present[year])
            unmatched = calendar[other, date]
            table[year] = moved.reshape(patterns, size, width).swapaxes(0, 1)
            if len(unmatched):
                kept = group_sums(excess[unmatched], other * patterns + labels[unmatched], size * patterns, np.float32)
                table[year] += kept.reshape(size, patterns, width)
        return table.reshape(size * size, patterns, width)
