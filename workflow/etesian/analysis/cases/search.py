"""The spans of a record that are most like a case."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from etesian.analysis.features.result import Features
from etesian.config.base import Period, seconds
from etesian.config.cases import CasesNode
from etesian.data.times import DAY, Times, pace_text
from etesian.errors import StudyError
from etesian.methods.classify.models import squared_distances
from etesian.methods.numerics.neighbours import Eligible
from etesian.methods.numerics.parallel import slices
from etesian.methods.statistics.contingency import ratio

OWN_SEASON_DAYS = 180
"""No analogue lies nearer to its case, so that it shares neither the episode nor that season's soil and sea."""
MOST_DAYS = 100
RIVALS = 200
"""So many other spans of the season tell how close analogues usually are."""


def samples_of(settings: CasesNode, features: Features) -> np.ndarray:
    if features.times.pace > DAY:
        raise StudyError(
            f"analogues need steps of a day or less, and '{settings.features}' has one {pace_text(features.times.pace)}"
        )
    steady = features.steady_scores() if settings.warming == "separate" else None
    samples = features.scores if steady is None else steady
    if np.isnan(samples.sum(axis=1)).any():
        raise StudyError(f"'{settings.features}' keep their gaps, and so have no distances; give them gaps: mean")
    return samples


def eligible_in(settings: CasesNode, times: Times) -> Eligible:
    day, window = np.rint(times.phase * 366), seconds(settings.window) / DAY
    return Eligible(day, times.seconds / DAY, window, OWN_SEASON_DAYS)


class Analogues(NamedTuple):
    """Of one period."""

    label: str
    candidates: np.ndarray
    """The first steps of all spans that could be one."""
    distance: np.ndarray
    """Of each of those."""
    chosen: np.ndarray
    """Places among them, the closest first."""

    @property
    def steps(self) -> np.ndarray:
        return self.candidates[self.chosen]


class Search:
    def __init__(self, settings: CasesNode, features: Features) -> None:
        self.settings, self.times, self.samples = settings, features.times, samples_of(settings, features)
        self.own = self._own_steps()
        self.length, self.eligible = len(self.own), eligible_in(settings, self.times)
        breaks, every = np.cumsum(~self.times.joined), np.arange(len(self.times))
        is_whole = np.append(breaks, np.full(self.length, -1))[every + self.length - 1] == breaks
        is_same_hour = (self.times.step >= DAY) | ((self.times.seconds - self.times.seconds[self.own[0]]) % DAY == 0)
        self.candidates = np.flatnonzero(is_whole & is_same_hour & self.eligible.pairs(self.own[:1], every)[0])
        self.candidates = self.candidates[
            np.abs(self.times.seconds[self.candidates] - self.times.seconds[self.own[-1]]) >= OWN_SEASON_DAYS * DAY
        ]
        self.apart = seconds(settings.separation) + (self.length - 1) * self.times.step

    def _own_steps(self) -> np.ndarray:
        first, last = self.settings.date, self.settings.end or self.settings.date
        steps = np.flatnonzero(self.times.within(Period(start=first, end=last)))
        days = [text[:10] for text in self.times[steps].text()]
        if not days or (days[0], days[-1]) != (first, last) or not self.times.joined[steps[1:]].all():
            span = first if first == last else f"all of {first} to {last}"
            raise StudyError(f"the features do not have {span}, and cover {self.times.in_words()}; widen their period")
        if len(set(days)) > MOST_DAYS:
            raise StudyError(f"the case lasts over {MOST_DAYS} days; shorten it")
        return steps

    def spans(self, firsts: np.ndarray) -> np.ndarray:
        return np.add.outer(firsts, np.arange(self.length))

    def _distances(self, firsts: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        """The root of the mean over a span's steps of the squared distance."""
        squares = np.zeros((len(firsts), len(candidates)))
        for rows in slices(len(candidates), 2**22 // self.samples.shape[1]):
            for step in range(self.length):
                own, theirs = (self.samples[steps + step].astype(float) for steps in (firsts, candidates[rows]))
                squares[:, rows] += squared_distances(own, theirs)
        return np.sqrt(squares / self.length)

    def _closest(self, candidates: np.ndarray, distance: np.ndarray, count: int) -> np.ndarray:
        """Each is the closest that lies far enough from those before it."""
        left, moments, chosen = distance.copy(), self.times.seconds[candidates], list[int]()
        while len(chosen) < count and np.isfinite(left.min(initial=np.inf)):
            chosen.append(int(left.argmin()))
            left[np.abs(moments - moments[chosen[-1]]) < self.apart] = np.inf
        return np.array(chosen, int)

    def within(self, periods: Sequence[Period]) -> list[Analogues]:
        """Each gives the same share of its spans. Else a longer one's would be closer, and so more extreme."""
        inside = [self.candidates[self.times.within(own)[self.spans(self.candidates)].all(axis=1)] for own in periods]
        counts = np.rint(
            self.settings.analogues * np.array([max(len(own), 1) for own in inside]) / max(min(map(len, inside)), 1)
        )
        found = {
            place: self._within(periods[place], inside[place], int(counts[place]))
            for place in np.argsort(counts).tolist()
        }
        return [found[place] for place in range(len(periods))]

    def _within(self, period: Period, candidates: np.ndarray, count: int) -> Analogues:
        distance = self._distances(self.own[:1], candidates)[0]
        if len(chosen := self._closest(candidates, distance, count)) < count:
            asked = period.model_dump(exclude_none=True) or "the record"
            raise StudyError(
                f"{asked} has only {len(chosen)} separate analogues from other years; lower analogues, or "
                "widen it or window"
            )
        first, last = self.times.year[self.times.within(period)][[0, -1]]
        return Analogues(f"{first}–{last}", candidates, distance, chosen)

    def correlation(self, firsts: np.ndarray) -> np.ndarray:
        """Of departures from the season's mean, in the features."""
        usual = self.samples[self.candidates[:: 1 + len(self.candidates) // 2000]].mean(axis=0, dtype=float)
        own = (self.samples[self.own] - usual).ravel()
        theirs = ((self.samples[steps] - usual).ravel() for steps in self.spans(firsts))
        return np.array([ratio(one @ own, np.sqrt((one @ one) * (own @ own))) for one in theirs])

    def better_matched(self, found: Analogues) -> float:
        """The share of the season's other spans whose analogues in that period are closer than the case's."""
        rivals = np.random.default_rng(0).permutation(self.candidates)[:RIVALS]
        moments, closeness = self.times.seconds, []
        for rival, distance in zip(rivals, self._distances(rivals, found.candidates), strict=True):
            distance[np.abs(moments[found.candidates] - moments[rival]) < OWN_SEASON_DAYS * DAY] = np.inf
            if len(chosen := self._closest(found.candidates, distance, len(found.chosen))):
                closeness.append(distance[chosen].mean())
        return float(np.mean(np.array(closeness) < found.distance[found.chosen].mean())) if closeness else np.nan
