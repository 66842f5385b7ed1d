"""Trials of p-values, intervals and skill against a known truth.

Each trial draws persistent, seasonal series with slow swings from year to year, and sites that move together.
"""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.ndimage import binary_opening

from etesian.analysis.patterns.direct import date_columns
from etesian.data.calendars import calendar_of, episodes_apart
from etesian.data.times import Times
from etesian.methods.numerics.nearest import nearest
from etesian.methods.statistics import lifts, skill
from etesian.methods.statistics.baseline import Occurrences
from etesian.methods.statistics.contingency import ratio
from etesian.methods.statistics.judging import Judged, judged, with_verdicts
from etesian.methods.targeted.training import Fitted, Record, Trainer
from etesian.methods.targeted.views import Block, Metric
from support.samples import red_series

FEATURES, LINK = 8, 0.4
WINTER = (12, 1, 2)


@dataclass(frozen=True)
class Case:
    name: str
    years: int = 12
    months: tuple = (10, 11, 12, 1, 2, 3)
    sites: int = 20
    classes: int = 6
    targeted: bool = False
    trend: float = 0
    """Of the weather and the events alike, in standard deviations over the record."""
    drift: float = 0
    """Likewise within each month, on top of the season."""
    threshold: float = 2.2
    lasting: int = 1
    gaps: float = 0
    stations_change: bool = False


CASES = [
    Case("12 half-years, 20 sites"),
    Case("30 winters, one site", 30, WINTER, 1),
    Case("4 whole years", 4, tuple(range(1, 13))),
    Case("3 half-years", 3),
    Case("6 winters", 6, WINTER),
    Case("60 winters", 60, WINTER, 5),
    Case("a shared trend, 30 winters", 30, WINTER, 10, trend=1),
    Case("a shared trend, 60 winters", 60, WINTER, 5, trend=2),
    Case("a shared drift in autumn, 30 years", 30, (9, 10, 11), 10, drift=0.8),
    Case("stations open and close, with a trend", 30, WINTER, stations_change=True, trend=1),
    Case("30% gaps", gaps=0.3),
    Case("120 classes, 30 winters", 30, WINTER, classes=120),
    Case("rare events, 30 winters", 30, WINTER, threshold=3.1),
    Case("rare events and one large class, 30 winters, one site", 30, WINTER, 1, 2, threshold=2.9),
    Case("events that last 4 days, 30 winters, one site", 30, WINTER, 1, threshold=1.1, lasting=4),
    Case("12 winters, `targeted`", months=WINTER, targeted=True),
]


class Weather(NamedTuple):
    times: Times
    features: np.ndarray
    margin: np.ndarray
    """Above 0 in an event, and NaN where nothing is observed."""


def draw(case, seed, link, course=None):
    """`course` fixes the trend's part, from -0.5 to 0.5."""
    rng = np.random.default_rng([case.years, seed])
    times = Times((181 + np.arange(int(365.25 * case.years))) * 86_400)
    winter, count = np.cos(2 * np.pi * times.phase)[:, None], len(times)
    shift = case.trend * (np.linspace(-0.5, 0.5, count)[:, None] if course is None else course)
    shift = shift + case.drift * 12 * (times.phase[:, None] - 0.79)
    features = red_series(count, FEATURES, 0.8, rng) + 0.2 * red_series(count, FEATURES, 0.99, rng)
    shared = 0.7 * red_series(count, 1, 0.7, rng) + 0.15 * red_series(count, 1, 0.99, rng)
    margin = shared + 0.7 * red_series(count, case.sites, 0.4, rng) + link * features[:, :1] + 0.5 * winter
    margin += shift - case.threshold
    features[:, 1:3] += shift
    if case.lasting > 1:
        margin = np.where(binary_opening(margin > 0, np.ones((case.lasting, 1))), 1.0, -1.0)
    if case.stations_change:
        margin += np.linspace(-0.5, 0.5, case.sites)
        opens = rng.uniform(-0.4, 0.7, case.sites)
        age = np.linspace(0, 1, count)[:, None] - opens
        margin[(age < 0) | (age > 0.7)] = np.nan
    if case.gaps:
        margin[red_series(count, case.sites, 0.9, rng) > np.quantile(rng.normal(size=9999), 1 - case.gaps)] = np.nan
    keep = np.isin(times.month, case.months)
    return Weather(times[keep], (features + 0.6 * winter)[keep], margin[keep])


def centres(case):
    if case.classes == 2:
        return np.outer([-1, 3], np.eye(FEATURES)[0])
    return np.random.default_rng(0).normal(size=(case.classes, FEATURES)) * 0.6


def fold_labels(case, weather, years):
    if not case.targeted:
        return nearest(weather.features, centres(case))[0][None]
    times, blocks = weather.times, [Block("", np.eye(FEATURES), {np.inf: Metric(np.eye(FEATURES), None)})]
    record = Record(
        weather.features, times.joined, date_columns(times, times), years, weather.margin, weather.margin > 0
    )
    return Fitted(Trainer(record, blocks), case.classes, 3, 0).membership().argmax(axis=2)


class Trial(NamedTuple):
    overall: Judged
    has_dot: bool
    """Whether the map of all patterns and sites marks any."""
    skill: float


def trial(case, seed, link=0.0):
    weather = draw(case, seed, link)
    times, count = weather.times, case.classes
    calendar = calendar_of(times, times.season_years())
    every = fold_labels(case, weather, calendar.year)
    labels = every[calendar.year % len(every), np.arange(len(times))]
    sites = Occurrences(~np.isnan(weather.margin), weather.margin > 0, calendar)
    evidence = lifts.Evidence.of(sites, labels, count, lifts.resampling_blocks(calendar.year, times.month))
    widening = lifts.cross_fitting_variance(labels, count)[:, None] if case.targeted else 1

    def judge(evidence, is_event):
        episodes = lifts.episodes(is_event, times.seconds, labels, count, episodes_apart(times))
        return judged(evidence, episodes, len(calendar.years), widening)

    overall = judge(evidence.over(np.ones((case.sites, 1))), sites.event.any(axis=1, keepdims=True))
    errors = np.array([year.errors().sum(axis=1) for year in skill.held_out(sites, every, count, skill.PRIOR_DAYS)])
    has_dot = (with_verdicts(judge(evidence, sites.event))["q"] < 0.05).any()
    return Trial(overall, has_dot, skill.skill_of(errors[..., None]).value.item())


@cache
def true_lift(case, link):
    """From thousands of years at each of several stages of the trend, against the mean of each calendar day."""
    sums = 0
    for stage, course in enumerate(np.linspace(-0.4, 0.4, 5)):
        long = Case(**vars(case) | {"years": 800, "gaps": 0, "stations_change": False, "sites": min(case.sites, 5)})
        weather = draw(long, 10**6 + stage, link, course)
        event = pd.Series((weather.margin > 0).mean(axis=1))
        usual = event.groupby(weather.times.date % 10_000).transform("mean")
        labels = nearest(weather.features, centres(case))[0]
        sums = sums + np.array([np.bincount(labels, part, case.classes) for part in (event, usual)])
    return np.nan_to_num(ratio(*sums))


class Null(NamedTuple):
    false_alarms: float
    """The share of the p-values that lie below 0.05."""
    tested: int
    dots: float
    skill: float


def without_link(case, trials):
    found = [trial(case, seed) for seed in range(trials)]
    p = np.concatenate([one.overall.p.ravel() for one in found])
    p = p[np.isfinite(p)]
    return Null(
        np.mean(p < 0.05), len(p), np.mean([one.has_dot for one in found]), np.mean([one.skill for one in found])
    )


class Planted(NamedTuple):
    coverage: float
    power: float
    """The share of the trials in which the pattern with the highest true lift has p below 0.05."""


def with_link(case, trials):
    found = [trial(case, seed, LINK).overall for seed in range(trials)]
    lift, low, high, p, _ = (np.hstack(part).T for part in zip(*found, strict=True))
    if case.targeted:
        # Each trial has patterns of its own, of which the first has the most events.
        return Planted(np.nan, np.mean((p[:, 0] < 0.05) & (lift[:, 0] > 1)))
    truth = true_lift(case, LINK)
    return Planted(((low <= truth) & (truth <= high))[np.isfinite(p)].mean(), np.mean(p[:, truth.argmax()] < 0.05))
