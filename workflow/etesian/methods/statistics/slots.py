"""Where steps lie in the season and among the years, and the broken lines that run through each."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

TREND_YEARS, FEWEST_TREND_YEARS = 20, 3
"""The trend can bend about this often, and needs so many years."""
MOST_REFITS = 100
"""A longer record leaves out every hundredth year at once, so that its time grows only as its length does."""
STIFFNESS = 0.05
"""The penalty on the squared steps between knots. It only keeps a fit to few events finite."""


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
    def fold(self) -> np.ndarray:
        """For each step, the refit that leaves it out."""
        return self.year % MOST_REFITS

    def left_out_with(self, year: int) -> np.ndarray:
        return self.fold == year % MOST_REFITS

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
