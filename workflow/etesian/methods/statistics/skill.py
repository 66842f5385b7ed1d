"""Chances of an event in each pattern, and their Brier scores on years that they have not seen.

A pattern multiplies the odds of the site's baseline. So patterns that know only the season, the hour or the trend
forecast the baseline, and score zero.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from etesian.methods.numerics.nearest import group_sums, kernel
from etesian.methods.statistics.baseline import Baseline, Occurrences, chance_of
from etesian.methods.statistics.contingency import Additive, ratio
from etesian.methods.statistics.significance import Estimate, half_width
from etesian.methods.statistics.slots import MOST_REFITS

PRIOR_DAYS = 5
"""So many days on which events come as usual draw each pattern's factor toward 1."""
LEAST_MEMBERSHIP = 1e-3
FORECAST, CLIMATOLOGY = 0, 1
"""Their places along the axis of length 2 in arrays of errors."""


class Balance(NamedTuple):
    """Mantel and Haenszel's two sums, whose ratio is the factor on the odds."""

    above: np.ndarray
    """Of the baseline's chance of no event, over the events."""
    below: np.ndarray
    """Of its chance of an event, over the other steps."""

    @classmethod
    def of(cls, sites: Occurrences, baseline: Baseline, groups: np.ndarray, count: int) -> Balance:
        sums = sites.sums(baseline, groups, count)
        return cls(group_sums(sites.event, groups, count, np.float32) - sums.foreseen, sums.expected - sums.foreseen)

    def factors(self, sites: Occurrences, prior_steps: float) -> np.ndarray:
        """The groups, along the last axis but one, must be the patterns."""
        above, below = np.maximum(self, 0)
        prior = prior_steps * below.sum(axis=-2, keepdims=True) / np.maximum(sites.steps, 1) + 1e-9
        return ((above + prior) / (below + prior)).astype(np.float32)


class HeldOut(NamedTuple):
    """One year's steps × sites."""

    steps: np.ndarray
    is_scored: np.ndarray
    """Observed, at a site that other years have observed too."""
    is_event: np.ndarray
    forecast: np.ndarray
    climatology: np.ndarray

    def errors(self) -> np.ndarray:
        """The summed squared errors of the forecast and of climatology: 2 × sites."""
        chances = (self.forecast, self.climatology)
        return np.array(
            [((chance - self.is_event) ** 2).sum(axis=0, dtype=float, where=self.is_scored) for chance in chances]
        )


def with_baselines(sites: Occurrences) -> Iterator[tuple[int, Baseline, HeldOut]]:
    """Each year, with the baseline without it as its forecast."""
    in_order, sizes = np.argsort(sites.calendar.year, kind="stable"), np.bincount(sites.calendar.year)
    for year, (baseline, steps) in enumerate(
        zip(sites.without_each_year, np.split(in_order, sizes.cumsum()[:-1]), strict=True)
    ):
        observed, usual = sites.observed[steps], chance_of(baseline.odds(sites.calendar, steps))
        yield (
            year,
            baseline,
            HeldOut(steps, observed & (observed.sum(axis=0) < sites.steps), sites.event[steps], usual, usual),
        )


def of_year(fits: np.ndarray, year: int) -> np.ndarray:
    """The fit without that year. Years are dealt out to the fits in turn, and a single fit serves all."""
    return fits[year % len(fits)]


def _round_of(classified: np.ndarray) -> int:
    """After so many years, the same baseline meets the same classification again."""
    return math.lcm(MOST_REFITS, len(classified))


def _once_for_each_fit[T](fit: Callable[[int, Baseline], T], classified: np.ndarray) -> Callable[[int, Baseline], T]:
    made: dict[int, T] = {}

    def once(year: int, baseline: Baseline) -> T:
        if (turn := year % _round_of(classified)) not in made:
            made[turn] = fit(year, baseline)
        return made[turn]

    return once


def factors_without(
    sites: Occurrences, baseline: Baseline, year: int, labels: np.ndarray, patterns: int, prior: float
) -> np.ndarray:
    """Patterns × sites, on the baseline without that year. `labels` is fits × steps."""
    training = np.where(sites.calendar.left_out_with(year), -1, of_year(labels, year))
    return Balance.of(sites, baseline, training, patterns).factors(sites, prior)


def held_out(sites: Occurrences, labels: np.ndarray, patterns: int, prior: float) -> Iterator[HeldOut]:
    """`labels` is fits × steps."""
    fitted = _once_for_each_fit(
        lambda year, baseline: factors_without(sites, baseline, year, labels, patterns, prior), labels
    )
    for year, baseline, held in with_baselines(sites):
        factors = fitted(year, baseline)
        odds = baseline.odds(sites.calendar, held.steps) * factors[of_year(labels, year)[held.steps]]
        yield held._replace(forecast=chance_of(odds))


@kernel
def _normal_equations(
    observed: np.ndarray, event: np.ndarray, odds: np.ndarray, member: np.ndarray, factors: np.ndarray,
    gram: np.ndarray, moments: np.ndarray,
) -> None:  # fmt: skip
    """Each pattern's term is its membership times its chance. `gram` gets its lower half; sites run last."""
    terms, miss = np.empty(factors.shape, np.float32), np.empty(odds.shape[1], np.float32)
    for step in range(len(odds)):
        present, its_odds, seen = np.flatnonzero(member[step]), odds[step], observed[step]
        for site in range(len(miss)):
            miss[site] = event[step, site]
        for pattern in present:
            term, factor, share = terms[pattern], factors[pattern], member[step, pattern]
            for site in range(len(miss)):
                raised = its_odds[site] * factor[site]
                term[site] = np.float32(seen[site]) * share * raised / (np.float32(1) + raised)
                miss[site] -= term[site]
        for place, pattern in enumerate(present):
            term, moment = terms[pattern], moments[pattern]
            for site in range(len(miss)):
                moment[site] += term[site] * miss[site]
            for other in present[: place + 1]:
                products, other_term = gram[pattern, other], terms[other]
                for site in range(len(miss)):
                    products[site] += term[site] * other_term[site]


def held_out_softly(sites: Occurrences, membership: np.ndarray, prior: float) -> Iterator[HeldOut]:
    """From fits × steps × patterns. The patterns' chances are mixed by membership, and rescaled by least squares."""
    count = membership.shape[-1]

    def fit(year: int, baseline: Baseline) -> tuple[np.ndarray, np.ndarray]:
        member, is_held_out = of_year(membership, year), sites.calendar.left_out_with(year)
        labels, odds = np.where(is_held_out, -1, member.argmax(axis=1)), baseline.odds(sites.calendar)
        factors = Balance.of(sites, baseline, labels, count).factors(sites, prior)
        training = np.where((member > LEAST_MEMBERSHIP) & ~is_held_out[:, None], member, 0).astype(np.float32)
        gram, moments = np.zeros((count, *factors.shape), np.float32), np.zeros_like(factors)
        _normal_equations(sites.observed, sites.event, odds, training, factors, gram, moments)
        gram = gram.T.astype(float) + np.tril(np.moveaxis(gram, -1, 0), -1)
        ridge = prior * chance_of(odds.mean(axis=0) * factors).T ** 2 + 1e-12
        return factors, 1 + np.linalg.solve(gram + ridge[..., None] * np.eye(count), moments.T[..., None])[..., 0].T

    fitted = _once_for_each_fit(fit, membership)
    for year, baseline, held in with_baselines(sites):
        member, odds = of_year(membership, year), baseline.odds(sites.calendar, held.steps)
        chances = (scale * chance_of(odds * factor) for factor, scale in zip(*fitted(year, baseline), strict=True))
        forecast = sum(share[:, None] * chance for share, chance in zip(member[held.steps].T, chances, strict=True))
        yield held._replace(forecast=np.clip(forecast, 0, 1))


@dataclass(frozen=True)
class Nested(Additive):
    """Years come first, and sites last."""

    errors: np.ndarray
    """Those of `held_out`."""
    elsewhere: np.ndarray
    """The forecast's squared errors, summed over the other years, each from a fit without itself and this year."""


def nested_errors(sites: Occurrences, labels: np.ndarray, patterns: int, prior: float) -> Nested:
    """For `elsewhere`, the baseline is fitted without this year alone. It is the same for all candidates."""
    calendar, count = sites.calendar, len(sites.calendar.years)

    def elsewhere(year: int, baseline: Baseline) -> np.ndarray:
        its_labels, is_left_out = of_year(labels, year), np.arange(count) % MOST_REFITS == year % MOST_REFITS
        sums = Balance.of(sites, baseline, calendar.year * patterns + its_labels, count * patterns)
        by_year = np.reshape(sums, (2, count, patterns, -1))
        by_year[:, is_left_out] = 0
        factors = Balance(*(by_year.sum(axis=1, keepdims=True) - by_year)).factors(sites, prior)
        return sites.squared_errors(baseline, factors, its_labels)[~is_left_out].sum(axis=0, dtype=float)

    once = _once_for_each_fit(elsewhere, labels)
    return Nested(
        np.array([held.errors() for held in held_out(sites, labels, patterns, prior)]),
        np.array([once(year, baseline) for year, baseline in enumerate(sites.without_each_year)]),
    )


def _skill(errors: np.ndarray) -> np.ndarray:
    return 1 - ratio(errors[..., FORECAST, :], errors[..., CLIMATOLOGY, :])


def skill_of(errors: np.ndarray, rival: np.ndarray | None = None) -> Estimate:
    """Each region's skill and its interval, from years × 2 × regions; with a rival, of the paired difference."""
    value, left_out = _skill(errors.sum(axis=0)), _skill(errors.sum(axis=0) - errors)
    if rival is not None:
        value, left_out = value - _skill(rival.sum(axis=0)), left_out - _skill(rival.sum(axis=0) - rival)
    return Estimate.around(value, half_width(left_out))
