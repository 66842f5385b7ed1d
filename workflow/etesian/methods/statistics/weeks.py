"""The chance of at least one event in a week.

Events come in runs, so the days' chances must not be multiplied. Their summed hazard H goes through a curve instead,
1 − exp(−a H^b), which is fitted to the observed weeks. Independent days would have a = b = 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from etesian.methods.statistics.baseline import Occurrences
from etesian.methods.statistics.contingency import Additive, ratio
from etesian.methods.statistics.skill import HeldOut

AT_A_SITE, USUAL, ANYWHERE = range(3)
"""The curves: at a typical site, there without knowing the patterns, and at any site of the region."""
LEAST_COVER = 0.9
"""A site's week needs this share of its steps."""
FEWEST_WEEKS = 140
"""They begin on each day, so these are twenty separate ones."""
PULL = 3.0
"""Toward the curve of independent days. It tells only where the weeks hardly differ."""
LEAST_SLOPE = {AT_A_SITE: 0.5, USUAL: 0.8, ANYWHERE: 0.3}
"""For b. A fit without a stormy year gives it low chances, so held-out ones that vary little seem to run backward."""


class Weeks(NamedTuple):
    first: np.ndarray
    """Each one's step."""
    length: int

    def sums(self, values: np.ndarray, dtype: type = float) -> np.ndarray:
        running: np.ndarray = np.zeros((len(values) + 1, *values.shape[1:]), dtype)
        np.cumsum(values, axis=0, out=running[1:])
        return running[self.first + self.length] - running[self.first]


def hazard(chance: np.ndarray) -> np.ndarray:
    return -np.log1p(-np.clip(chance, 1e-9, 1 - 1e-6))


def week_chance(summed_hazard: np.ndarray, curve: np.ndarray) -> np.ndarray:
    """The curve has log a and b along its last axis."""
    return -np.expm1(-np.exp(np.clip(curve[..., 0] + curve[..., 1] * np.log(summed_hazard), -30, 5)))


def _fitted(
    summed_hazard: np.ndarray, share: np.ndarray, year: np.ndarray, years: int, least_slope: float
) -> np.ndarray:
    """The curve without each year, and last with all."""
    used = np.isfinite(summed_hazard + share)
    if used.sum() < FEWEST_WEEKS:
        return np.full((years + 1, 2), np.nan)
    summed_hazard, share, year = summed_hazard[used], share[used], year[used]
    curves = _scored_curves(summed_hazard, share, year, years, 1, PULL)
    if curves[-1, 1] < least_slope:
        return _scored_curves(summed_hazard, share, year, years, least_slope, 1e9)
    return curves


def _scored_curves(
    summed_hazard: np.ndarray, share: np.ndarray, year: np.ndarray, years: int, drawn_to: float, strength: float
) -> np.ndarray:
    """By Fisher's scoring, of which one step takes a year out. The slope is `drawn_to` a value with some `strength`."""
    design = np.column_stack([np.ones(len(share)), np.log(summed_hazard)])
    prior, pull = np.array([0.0, drawn_to]), np.diag([0.01, strength])
    curve = np.array([np.log(hazard(np.clip(share.mean(), 1e-6, 0.999)) / summed_hazard.mean()), 1])
    for _ in range(100):
        chance = week_chance(summed_hazard, curve).clip(1e-12, 1 - 1e-6)
        slope = hazard(chance) / chance
        pulls = design * (slope * (share - chance))[:, None]
        weights = design[:, :, None] * (design * (slope * hazard(chance) * (1 - chance))[:, None])[:, None]
        gradient, information = pulls.sum(axis=0) - pull @ (curve - prior), weights.sum(axis=0) + pull
        step = np.linalg.solve(information, gradient)
        if np.abs(step).max() < 1e-6:
            break
        curve += step / max(1, 2 * np.abs(step).max())
    own_pulls, own_weights = np.zeros((years + 1, 2)), np.zeros((years + 1, 2, 2))
    np.add.at(own_pulls, year, pulls)
    np.add.at(own_weights, year, weights)
    return curve - np.linalg.solve(information - own_weights, own_pulls[..., None])[..., 0]


class WeekShares(NamedTuple):
    """Weeks × regions: the weight of the sites with an event, and of those that were observed."""

    hit: np.ndarray
    observed: np.ndarray

    @classmethod
    def of(cls, observed: np.ndarray, event: np.ndarray, weeks: Weeks, weights: np.ndarray) -> WeekShares:
        is_whole = weeks.sums(observed, np.int32) >= LEAST_COVER * weeks.length
        return cls((is_whole & (weeks.sums(event, np.int32) > 0)) @ weights, is_whole @ weights)


@dataclass(frozen=True)
class WeekSums(Additive):
    """The last axis is that of the regions."""

    hit: np.ndarray
    observed: np.ndarray
    """For each week."""
    forecast: np.ndarray
    climatology: np.ndarray
    scored: np.ndarray
    """For each step, from fits without its year."""

    @classmethod
    def of(cls, sites: Occurrences, years: Sequence[HeldOut], weeks: Weeks, weights: np.ndarray) -> WeekSums:
        by_step, weights = np.zeros((3, len(sites.event), weights.shape[1])), weights.astype(np.float32)
        for year in years:
            for sums, part in zip(by_step, (year.forecast, year.climatology, np.float32(1)), strict=True):
                sums[year.steps] = (part * year.is_scored) @ weights
        return cls(*WeekShares.of(sites.observed, sites.event, weeks, weights), *by_step)

    def curves(self, weeks: Weeks, year: np.ndarray) -> np.ndarray:
        """Fits × kinds of curve × regions × 2. `year` has each step's, from 0."""

        def summed(chances: np.ndarray) -> np.ndarray:
            each = hazard(ratio(chances, self.scored))
            return weeks.length * ratio(weeks.sums(np.nan_to_num(each)), weeks.sums(np.isfinite(each)))

        share, forecast = ratio(self.hit, self.observed), summed(self.forecast)
        kinds = {
            AT_A_SITE: (forecast, share),
            USUAL: (summed(self.climatology), share),
            ANYWHERE: (forecast, np.sign(share)),
        }
        curves = [
            [
                _fitted(*own, year[weeks.first], int(year.max()) + 1, LEAST_SLOPE[kind])
                for own in zip(hazards.T, shares.T, strict=True)
            ]
            for kind, (hazards, shares) in kinds.items()
        ]
        return np.moveaxis(np.array(curves), 2, 0)
