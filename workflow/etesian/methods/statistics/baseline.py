"""What a site's chance of an event would be without knowing the pattern: a smooth season, the hour and a slow trend.

The log odds are a broken line through the year, with a knot where each month begins and one line for each hour, plus a
broken line through the years. They are fitted to each site by penalised maximum likelihood.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np

from etesian.methods.numerics.nearest import group_sums, kernel
from etesian.methods.statistics.logistic import fit_sites
from etesian.methods.statistics.slots import Calendar


@kernel
def _add_up(
    observed: np.ndarray, event: np.ndarray, slot: np.ndarray, year: np.ndarray, groups: np.ndarray,
    by_slot: np.ndarray, by_year: np.ndarray, expected: np.ndarray, foreseen: np.ndarray,
) -> None:  # fmt: skip
    for step in range(len(groups)):
        if groups[step] >= 0:
            season, trend, seen, happened = by_slot[slot[step]], by_year[year[step]], observed[step], event[step]
            its_expected, its_foreseen = expected[groups[step]], foreseen[groups[step]]
            for site in range(len(seen)):
                odds = season[site] * trend[site]
                chance = odds / (np.float32(1) + odds)
                its_expected[site] += np.float32(seen[site]) * chance
                its_foreseen[site] += np.float32(happened[site]) * chance


@kernel
def _add_squared_errors(
    observed: np.ndarray, event: np.ndarray, slot: np.ndarray, year: np.ndarray, labels: np.ndarray,
    by_slot: np.ndarray, by_year: np.ndarray, factors: np.ndarray, errors: np.ndarray,
) -> None:  # fmt: skip
    for step in range(len(labels)):
        season, trend, factor = by_slot[slot[step]], by_year[year[step]], factors[year[step], labels[step]]
        seen, happened, its_errors = observed[step], event[step], errors[year[step]]
        for site in range(len(seen)):
            odds = season[site] * trend[site] * factor[site]
            miss = odds / (np.float32(1) + odds) - np.float32(happened[site])
            its_errors[site] += np.float32(seen[site]) * miss * miss


def chance_of(odds: np.ndarray) -> np.ndarray:
    return odds / (1 + odds)


@dataclass(frozen=True)
class Baseline:
    """The odds of an event are the product of a slot's and a year's. Sites run along the last axis."""

    by_slot: np.ndarray
    by_year: np.ndarray

    def odds(self, calendar: Calendar, steps: np.ndarray | slice = slice(None)) -> np.ndarray:
        return self.by_slot[calendar.slot[steps]] * self.by_year[calendar.year[steps]]


class Sums(NamedTuple):
    """Of the baseline's chance, for groups of steps × sites."""

    expected: np.ndarray
    """Over the observed steps."""
    foreseen: np.ndarray
    """Over the events."""


class Occurrences:
    """Some sites' observed steps and events, each steps × sites, and their baselines."""

    def __init__(self, observed: np.ndarray, event: np.ndarray, calendar: Calendar) -> None:
        self.observed, self.event = np.ascontiguousarray(observed), np.ascontiguousarray(event & observed)
        self.calendar, self.width = calendar, observed.shape[1]
        self._shape = len(calendar.years), len(calendar.slots)
        self._cell = calendar.year * len(calendar.slots) + calendar.slot
        self._counts = [
            np.ascontiguousarray(group_sums(part, self._cell, math.prod(self._shape), np.float32).T).reshape(
                -1, *self._shape
            )
            for part in (self.observed, self.event)
        ]
        self.steps = self._counts[0].sum(axis=(1, 2), dtype=float)
        """With a value, at each site."""
        self._knots = [np.zeros((self.width, len(line.ties))) for line in (calendar.season, calendar.trend)]
        self.baseline = self._fit(np.ones(self._shape, np.float32), self._knots, calendar.has_trend)

    def _fit(self, kept: np.ndarray, knots: list[np.ndarray], has_trend: bool) -> Baseline:
        by_year, by_slot = (np.empty((self.width, size), np.float32) for size in self._shape)
        fit_sites(*self._counts, kept, self.calendar.season, self.calendar.trend, has_trend, *knots, by_slot, by_year)
        return Baseline(np.ascontiguousarray(by_slot.T), np.ascontiguousarray(by_year.T))

    def without(self, is_left_out: np.ndarray) -> Baseline:
        """Fitted again, without these steps. They must make up whole months."""
        kept = np.ones(self._shape, np.float32)
        kept.ravel()[self._cell[is_left_out]] = 0
        return self._fit(kept, [knots.copy() for knots in self._knots], self.calendar.has_trend)

    @cached_property
    def without_each_fold(self) -> list[Baseline]:
        return [self.without(self.calendar.fold == fold) for fold in range(self.calendar.fold.max() + 1)]

    @property
    def without_each_year(self) -> list[Baseline]:
        return list(islice(cycle(self.without_each_fold), len(self.calendar.years)))

    @cached_property
    def without_trend(self) -> Baseline:
        return self._fit(np.ones(self._shape, np.float32), list(map(np.zeros_like, self._knots)), False)

    def sums(self, baseline: Baseline, groups: np.ndarray, count: int) -> Sums:
        """Steps of group -1 are left out."""
        sums, calendar = Sums(*np.zeros((2, count, self.width), np.float32)), self.calendar
        _add_up(
            self.observed,
            self.event,
            calendar.slot,
            calendar.year,
            groups.astype(np.int64),
            baseline.by_slot,
            baseline.by_year,
            *sums,
        )
        return sums

    def squared_errors(self, baseline: Baseline, factors: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Years × sites, where the odds are multiplied by the `factors`: years × labels × sites."""
        errors, calendar = np.zeros((len(factors), self.width), np.float32), self.calendar
        steps = self.observed, self.event, calendar.slot, calendar.year, labels.astype(np.int64)
        _add_squared_errors(*steps, baseline.by_slot, baseline.by_year, factors.astype(np.float32), errors)
        return errors

    def chances(self, baseline: Baseline) -> np.ndarray:
        """Steps × sites; 0 where a step is not observed."""
        return chance_of(baseline.odds(self.calendar)) * self.observed

    def observed_by_year(self) -> np.ndarray:
        """Years × sites: the steps with a value."""
        return self._counts[0].sum(axis=2).T

    def observed_in_month(self) -> np.ndarray:
        """Slots × sites: the steps with a value in the slot's month and hour."""
        parts = self.calendar.slots.parts
        return np.repeat(self._counts[0].sum(axis=1).reshape(self.width, -1, parts).sum(axis=2).T, parts, axis=0)
