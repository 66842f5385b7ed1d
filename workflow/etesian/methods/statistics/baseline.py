"""What a site's chance of an event would be without knowing the pattern: a smooth season, the hour and a slow trend.

The log odds are a broken line through the year, with a knot where each month begins and one line for each hour, plus a
broken line through the years. They are fitted to each site by penalised maximum likelihood.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from etesian.methods.numerics.compiling import compiled
from etesian.methods.numerics.nearest import group_sums, kernel

TREND_YEARS, FEWEST_TREND_YEARS = 20, 3
"""The trend can bend about this often, and needs so many years."""
STIFFNESS, RIDGE = 0.05, 0.002
"""Penalties on the squared steps between knots, and on the knots. They only keep a fit to few events finite."""


class Line(NamedTuple):
    """Points on a broken line."""

    left: np.ndarray
    """The knot before each."""
    along: np.ndarray
    """How far each lies toward the next knot, from 0 to 1."""
    ties: np.ndarray
    """For each knot, the penalty on its step to the next."""

    @classmethod
    def through(cls, places: np.ndarray, segments: int, copies: int = 1) -> Line:
        """`places` count segments. Copies are lines of their own."""
        left = np.minimum(places.astype(np.int64), segments - 1)
        starts = np.arange(copies)[:, None] * (segments + 1)
        ties = np.tile(np.append(np.full(segments, STIFFNESS), 0), copies)
        return cls((starts + left).ravel(), np.tile(places - left, copies), ties)


@dataclass(frozen=True)
class Slots:
    """Parts of the year, each a few days at one hour, within which the chance is taken to be even."""

    months: np.ndarray
    """In the order of the season."""
    hours: np.ndarray
    """Only 0, unless steps are sub-daily."""
    parts: int
    """Of each month."""

    def __len__(self) -> int:
        return len(self.hours) * len(self.months) * self.parts

    def of(self, month: np.ndarray, day: np.ndarray, hour: np.ndarray) -> np.ndarray:
        """Each step's slot; -1 in another month or hour."""
        month_place, hour_place = np.full(13, -1), np.full(24, -1 if len(self.hours) > 1 else 0)
        month_place[self.months], hour_place[self.hours] = np.arange(len(self.months)), np.arange(len(self.hours))
        part = np.minimum((day - 1) * self.parts // 30, self.parts - 1)
        slot = (hour_place[hour] * len(self.months) + month_place[month]) * self.parts + part
        return np.where((month_place[month] >= 0) & (hour_place[hour] >= 0), slot, -1)

    @property
    def line(self) -> Line:
        since_first = (self.months - self.months[0]) % 12
        places = (since_first[:, None] + (np.arange(self.parts) + 0.5) / self.parts).ravel()
        return Line.through(places, int(since_first.max()) + 1, len(self.hours))


@dataclass(frozen=True)
class Calendar:
    """Where each step lies."""

    slots: Slots
    slot: np.ndarray
    years: np.ndarray
    """The distinct ones, each a whole season."""
    year: np.ndarray
    """Each step's place among them."""

    @cached_property
    def season(self) -> Line:
        return self.slots.line

    @cached_property
    def trend(self) -> Line:
        span = int(np.ptp(self.years))
        segments = max(1, round(span / TREND_YEARS))
        return Line.through((self.years - self.years[0]) * segments / max(span, 1), segments)

    @property
    def has_trend(self) -> bool:
        return len(self.years) >= FEWEST_TREND_YEARS

    def in_words(self) -> str:
        parts = ["a smooth season", *["the hour"] * (len(self.slots.hours) > 1), *["a slow trend"] * self.has_trend]
        return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


@kernel
def _odds_along(line: Line, knots: np.ndarray, odds: np.ndarray) -> None:
    for point in range(len(odds)):
        left, along = line.left[point], line.along[point]
        odds[point] = np.exp(min((1 - along) * knots[left] + along * knots[left + 1], 20.0))


@kernel
def _newton(
    line: Line, knots: np.ndarray, level: float, excess: np.ndarray, information: np.ndarray, work: np.ndarray
) -> float:
    """One step of the knots, which the ridge draws to `level`. Returns about twice the gain in likelihood."""
    slope, diagonal, beside, step = work[0], work[1], work[2], work[3]
    count = len(knots)
    for knot in range(count):
        slope[knot], diagonal[knot], beside[knot] = RIDGE * (level - knots[knot]), RIDGE, 0.0
    for knot in range(count - 1):
        tie = line.ties[knot]
        pull = tie * (knots[knot + 1] - knots[knot])
        slope[knot] += pull
        slope[knot + 1] -= pull
        diagonal[knot] += tie
        diagonal[knot + 1] += tie
        beside[knot] -= tie
    for point in range(len(excess)):
        left, along = line.left[point], line.along[point]
        slope[left] += (1 - along) * excess[point]
        slope[left + 1] += along * excess[point]
        diagonal[left] += (1 - along) * (1 - along) * information[point]
        diagonal[left + 1] += along * along * information[point]
        beside[left] += along * (1 - along) * information[point]
    # Thomas's algorithm for the tridiagonal system.
    step[0] = slope[0]
    for knot in range(1, count):
        factor = beside[knot - 1] / diagonal[knot - 1]
        diagonal[knot] -= factor * beside[knot - 1]
        step[knot] = slope[knot] - factor * step[knot - 1]
    gain, following = 0.0, 0.0
    for knot in range(count - 1, -1, -1):
        following = (step[knot] - beside[knot] * following) / diagonal[knot]
        gain += following * slope[knot]
        knots[knot] += max(-1.5, min(following, 1.5))
    return gain


@kernel
def _fit_site(
    seen: np.ndarray, events: np.ndarray, season: Line, trend: Line, has_trend: bool,
    season_knots: np.ndarray, trend_knots: np.ndarray, by_slot: np.ndarray, by_year: np.ndarray, work: np.ndarray,
) -> None:  # fmt: skip
    """The two lines take Newton steps in turn. `seen` and `events` are years × slots."""
    years, slots = seen.shape
    level = np.log((events.sum() + 0.01) / (seen.sum() - events.sum() + 0.01))
    if season_knots[0] == 0:
        season_knots[:] = level
    excess, information = np.empty(max(years, slots), np.float32), np.empty(max(years, slots), np.float32)
    one = np.float32(1)
    _odds_along(season, season_knots, by_slot)
    _odds_along(trend, trend_knots, by_year)
    for _ in range(100):
        excess[:], information[:] = 0, 0
        for year in range(years):
            factor, its_seen, its_events = by_year[year], seen[year], events[year]
            for slot in range(slots):
                rest = one / (one + factor * by_slot[slot])
                expected = its_seen[slot] * factor * by_slot[slot] * rest
                excess[slot] += its_events[slot] - expected
                information[slot] += expected * rest
        gain = _newton(season, season_knots, level, excess[:slots], information[:slots], work)
        _odds_along(season, season_knots, by_slot)
        if has_trend:
            for year in range(years):
                factor, its_seen, its_events = by_year[year], seen[year], events[year]
                year_excess, year_information = np.float32(0), np.float32(0)
                for slot in range(slots):
                    rest = one / (one + factor * by_slot[slot])
                    expected = its_seen[slot] * factor * by_slot[slot] * rest
                    year_excess += its_events[slot] - expected
                    year_information += expected * rest
                excess[year], information[year] = year_excess, year_information
            gain += _newton(trend, trend_knots, 0.0, excess[:years], information[:years], work)
            _odds_along(trend, trend_knots, by_year)
        if gain < 1e-3:
            break


@compiled
def _fit_sites(
    seen: np.ndarray, events: np.ndarray, kept: np.ndarray, season: Line, trend: Line, has_trend: bool,
    season_knots: np.ndarray, trend_knots: np.ndarray, by_slot: np.ndarray, by_year: np.ndarray,
) -> None:  # fmt: skip
    """Sites run along the first axis. The knots come in as a first guess."""
    work = np.empty((4, max(season_knots.shape[1], trend_knots.shape[1])))
    for site in range(len(seen)):
        its_seen, its_events = seen[site] * kept, events[site] * kept
        years = np.flatnonzero(its_seen.sum(axis=1))
        if not its_events.any():
            by_slot[site], by_year[site] = 0, 1
            continue
        _fit_site(
            its_seen, its_events, season, trend, has_trend,
            season_knots[site], trend_knots[site], by_slot[site], by_year[site], work,
        )  # fmt: skip
        # Beyond the site's record, its trend is held.
        by_year[site, : years[0]], by_year[site, years[-1] :] = by_year[site, years[0]], by_year[site, years[-1]]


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
        _fit_sites(*self._counts, kept, self.calendar.season, self.calendar.trend, has_trend, *knots, by_slot, by_year)
        return Baseline(np.ascontiguousarray(by_slot.T), np.ascontiguousarray(by_year.T))

    def without(self, is_left_out: np.ndarray) -> Baseline:
        """Fitted again, without these steps. They must make up whole months."""
        kept = np.ones(self._shape, np.float32)
        kept.ravel()[self._cell[is_left_out]] = 0
        return self._fit(kept, [knots.copy() for knots in self._knots], self.calendar.has_trend)

    @cached_property
    def without_each_year(self) -> list[Baseline]:
        return [self.without(self.calendar.year == year) for year in range(len(self.calendar.years))]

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
        """Slots × sites: whether the site has any value in the slot's month and hour."""
        parts = self.calendar.slots.parts
        return np.repeat(self._counts[0].any(axis=1).reshape(self.width, -1, parts).any(axis=2).T, parts, axis=0)
