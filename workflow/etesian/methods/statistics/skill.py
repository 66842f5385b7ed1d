"""Chances of an event in each pattern, and their Brier scores on years that they have not seen.

A pattern multiplies the odds of the site's baseline. So patterns that know only the season, the hour or the trend
forecast the baseline, and score zero.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from etesian.methods.numerics.nearest import group_sums
from etesian.methods.statistics.baseline import Baseline, Occurrences, chance_of
from etesian.methods.statistics.contingency import ratio
from etesian.methods.statistics.significance import Estimate, half_width

PRIOR_EVENTS = 0.5
"""So many events, observed and expected, draw each pattern's factor toward 1. A day has more of them the more steps."""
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

    def factors(self, prior: float) -> np.ndarray:
        return (np.maximum(self.above, 0) + prior) / (np.maximum(self.below, 0) + prior)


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


def _years(sites: Occurrences) -> Iterator[tuple[int, Baseline, HeldOut]]:
    """Each year, with the baseline without it as its forecast."""
    seen = sites.observed.sum(axis=0)
    for year, baseline in enumerate(sites.without_each_year):
        steps = np.flatnonzero(sites.calendar.year == year)
        observed, usual = sites.observed[steps], chance_of(baseline.odds(sites.calendar, steps))
        yield year, baseline, HeldOut(steps, observed & (observed.sum(axis=0) < seen), sites.event[steps], usual, usual)


def _of_year(fits: np.ndarray, year: int) -> np.ndarray:
    """There is one fit, or one without each year."""
    return fits[min(year, len(fits) - 1)]


def held_out(sites: Occurrences, labels: np.ndarray, patterns: int, prior: float) -> Iterator[HeldOut]:
    """`labels` is fits × steps."""
    for year, baseline, held in _years(sites):
        its_labels = _of_year(labels, year)
        factors = Balance.of(sites, baseline, np.where(sites.calendar.year == year, -1, its_labels), patterns).factors(
            prior
        )
        yield held._replace(
            forecast=chance_of(baseline.odds(sites.calendar, held.steps) * factors[its_labels[held.steps]])
        )


def held_out_softly(sites: Occurrences, membership: np.ndarray, prior: float) -> Iterator[HeldOut]:
    """From fits × steps × patterns. Both sums are fitted to the memberships by least squares, as they are to labels."""
    for year, baseline, held in _years(sites):
        member, usual = _of_year(membership, year).astype(np.float32), sites.chances(baseline)
        usual[held.steps], event, count = 0, sites.event & (sites.calendar.year != year)[:, None], member.shape[1]
        weight = (usual * (1 - usual)).T
        gram = np.stack([weight @ (member * member[:, [pattern]]) for pattern in range(count)], axis=1)
        sums = np.stack([(event * (1 - usual)).T @ member, (~event * usual).T @ member], axis=-1)
        above, below = np.maximum(np.linalg.solve(gram + prior * np.eye(count), sums + prior), 1e-4).T
        odds, forecast = baseline.odds(sites.calendar, held.steps), np.zeros(held.forecast.shape)
        for pattern in range(count):
            forecast += member[held.steps, pattern, None] * chance_of(odds * above[pattern] / below[pattern])
        yield held._replace(forecast=forecast)


def nested_errors(sites: Occurrences, labels: np.ndarray, patterns: int, prior: float) -> np.ndarray:
    """Scored year × other year left out × 2 × sites. The diagonal leaves out no other, and is that of `held_out`.

    The baseline is fitted without the other year alone. It is the same for all candidates that are so compared.
    """
    calendar, count = sites.calendar, len(sites.calendar.years)
    errors = np.zeros((count, count, 2, sites.width))
    for other, baseline in enumerate(sites.without_each_year):
        its_labels = _of_year(labels, other)
        sums = Balance.of(sites, baseline, calendar.year * patterns + its_labels, count * patterns)
        by_year = np.reshape(sums, (2, count, patterns, -1))
        by_year[:, other] = 0
        factors = Balance(*(by_year.sum(axis=1, keepdims=True) - by_year)).factors(prior)
        errors[:, other, FORECAST] = sites.squared_errors(baseline, factors, its_labels)
    for year, held in enumerate(held_out(sites, labels, patterns, prior)):
        errors[year, year] = held.errors()
    return errors


def _skill(errors: np.ndarray) -> np.ndarray:
    return 1 - ratio(errors[..., FORECAST, :], errors[..., CLIMATOLOGY, :])


def skill_of(errors: np.ndarray, rival: np.ndarray | None = None) -> Estimate:
    """Each region's skill and its interval, from years × 2 × regions; with a rival, of the paired difference."""
    value, left_out = _skill(errors.sum(axis=0)), _skill(errors.sum(axis=0) - errors)
    if rival is not None:
        value, left_out = value - _skill(rival.sum(axis=0)), left_out - _skill(rival.sum(axis=0) - rival)
    return Estimate.around(value, half_width(left_out))


def nested_choices(errors: np.ndarray) -> np.ndarray:
    """For each year, the candidate that is best without it, from candidates × scored year × year left out."""
    return (errors.sum(axis=1) - np.diagonal(errors, axis1=1, axis2=2)).argmin(axis=0)
