"""Trials of p-values, intervals and skill against a known truth.

Each trial draws persistent, seasonal series with slow swings from year to year, and sites that move together.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from etesian.data.times import Times
from etesian.methods.classify.targeted import Trainer
from etesian.methods.numerics.nearest import nearest
from etesian.methods.statistics import skill
from etesian.methods.statistics.contingency import site_counts
from etesian.methods.statistics.significance import YearShuffle, lift_interval, resampling_blocks
from support.samples import red_series

CLASSES, FEATURES = 6, 8
CENTRES = np.random.default_rng(0).normal(size=(CLASSES, FEATURES)) * 0.6


@dataclass(frozen=True)
class Case:
    name: str
    years: int = 12
    months: tuple = (10, 11, 12, 1, 2, 3)
    sites: int = 20
    targeted: bool = False


CASES = [
    Case("12 half-years, 20 sites"),
    Case("30 winters, one site", 30, (12, 1, 2), 1),
    Case("4 whole years, 20 sites", 4, tuple(range(1, 13))),
    Case("12 winters, 20 sites, `targeted`", months=(12, 1, 2), targeted=True),
]


def draw(case, seed, link, years=None):
    rng = np.random.default_rng([case.years, seed])
    times = Times(np.arange(int(365.25 * (years or case.years))) * 86_400)
    winter, count = np.cos(2 * np.pi * times.phase)[:, None], len(times)
    features = red_series(count, FEATURES, 0.8, rng) + 0.2 * red_series(count, FEATURES, 0.99, rng)
    shared = 0.7 * red_series(count, 1, 0.7, rng) + 0.15 * red_series(count, 1, 0.99, rng)
    margin = shared + 0.7 * red_series(count, case.sites, 0.4, rng) + link * features[:, :1] + 0.5 * winter - 2.2
    keep = np.isin(times.month, case.months)
    return times[keep], (features + 0.6 * winter)[keep], margin[keep]


def fold_labels(case, features, margin, years):
    if not case.targeted:
        return nearest(features, CENTRES)[0][None]
    trainer = Trainer(features, margin, margin > 0, years)
    full = trainer.fit(np.ones(len(years), bool), CLASSES, 3, 0)
    return np.array([model.assign(features) for model in trainer.out_of_fold(full, years, 3, 0)])


def trial(case, seed, link=0.0):
    """Each pattern's p and interval, and the held-out skill."""
    times, features, margin = draw(case, seed, link)
    folds, event = np.unique(times.season_years(), return_inverse=True)[1], margin > 0
    every = fold_labels(case, features, margin, folds)
    labels, observed = every[np.minimum(folds, len(every) - 1), np.arange(len(folds))], np.ones_like(event)
    regional = site_counts(event, observed, times.strata).over(np.ones((case.sites, 1)))
    p = YearShuffle(folds, times.month - 1, times.date % 10_000, 500, seed).p_values(
        labels, CLASSES, regional, case.targeted
    )
    low, high = lift_interval(regional, labels, CLASSES, times.strata, resampling_blocks(folds, times.month))
    errors = skill.fold_errors(observed, event, every, times.strata, folds, skill.PRIOR_DAYS)[:, 0]
    return p[:, 0], low[:, 0], high[:, 0], skill.skill_of(errors.sum(axis=-1, keepdims=True))[0][0]


def true_lift(case, link):
    times, features, margin = draw(case, 10**6, link, years=3000)
    table = pd.DataFrame({"event": (margin > 0).mean(axis=1), "label": nearest(features, CENTRES)[0]})
    sums = table.assign(usual=table.event.groupby(times.month).transform("mean")).groupby("label").sum()
    return (sums.event / sums.usual).to_numpy()


def without_link(case, trials):
    """The share of p-values below 0.05, and the mean held-out skill."""
    p, _, _, score = map(np.array, zip(*(trial(case, seed) for seed in range(trials)), strict=True))
    return np.mean(p[np.isfinite(p)] < 0.05), score.mean()


def coverage(case, trials, link=0.4):
    truth = true_lift(case, link)
    _, low, high, _ = map(np.array, zip(*(trial(case, seed, link) for seed in range(trials)), strict=True))
    return np.mean((low <= truth) & (truth <= high))
