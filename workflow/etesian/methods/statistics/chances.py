"""The chance of an event at a site of each region, and whether such chances come true."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from etesian.methods.numerics.nearest import group_sums
from etesian.methods.statistics.baseline import Baseline, Occurrences, chance_of
from etesian.methods.statistics.contingency import Additive, ratio
from etesian.methods.statistics.significance import Estimate, half_width, jackknife
from etesian.methods.statistics.skill import HeldOut

THINNEST_MONTH = 0.02
BIN_EDGES = np.array([0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.6, 0.8, 1])
"""Of the forecast chances in a reliability diagram."""


class SiteOdds(NamedTuple):
    """In the record's mean climate. Sites run along the last axis."""

    usual: np.ndarray
    """Of the baseline, in each slot."""
    by_slot: np.ndarray
    factors: np.ndarray
    """Each pattern's, on `by_slot`. That is `usual`, unless a regression gave it."""


@dataclass(frozen=True)
class ChanceSums(Additive):
    """Weighted sums over sites. The last axis is that of the regions."""

    chance: np.ndarray
    """Slots × patterns, in the record's mean climate."""
    usual: np.ndarray
    """For each slot, without knowing the pattern."""
    weight: np.ndarray
    """For each slot, of the values in its month and hour."""
    by_year: np.ndarray
    """Fits × years: the event rate without a trend, with that of all years, and with that without each year."""

    @classmethod
    def of(cls, sites: Occurrences, by_slot: np.ndarray, factors: np.ndarray, weights: np.ndarray) -> ChanceSums:
        """From the odds in each slot, and each pattern's factor on them."""
        in_month = sites.observed_in_month()
        chance = np.stack([(chance_of(by_slot * factor) * in_month) @ weights for factor in factors], axis=1)
        seen = sites.observed_by_year()
        rate = np.nan_to_num(ratio(sites.event.sum(axis=0), seen.sum(axis=0)))

        def relative(fit: Baseline) -> np.ndarray:
            mean = ratio((fit.by_year * seen).sum(axis=0), seen.sum(axis=0))
            return np.nan_to_num(fit.by_year * rate / mean) @ weights

        fits = [sites.baseline, *sites.without_each_fold]
        flat = np.broadcast_to(rate @ weights, (len(seen), weights.shape[1]))
        usual = (chance_of(sites.without_trend.by_slot) * in_month) @ weights
        return cls(chance, usual, in_month @ weights, np.array([flat, *map(relative, fits)]))

    def _known_weight(self) -> np.ndarray:
        """Stray days tell nothing of their month."""
        return self.weight * (self.weight >= THINNEST_MONTH * self.weight.max(axis=0))

    def chances(self) -> np.ndarray:
        return ratio(self.chance, self._known_weight()[:, None])

    def climatology(self) -> np.ndarray:
        return ratio(self.usual, self._known_weight())

    def trend(self) -> np.ndarray:
        """Years × regions: factors on the odds. They are drawn toward 1 as far as the trend may be noise."""
        flat, *fits = self.by_year
        whole, *left_out = np.log(np.nan_to_num(ratio(np.array(fits), flat), nan=1).clip(1e-3))
        noise, _ = jackknife(np.array(left_out))
        return np.exp(whole * np.nan_to_num(1 - ratio(noise.sum(axis=0), (whole**2).sum(axis=0))).clip(0))


class Reliability(NamedTuple):
    """Seasons × bins."""

    weight: np.ndarray
    forecast: np.ndarray
    occurred: Estimate


def step_sums(held: HeldOut, area: np.ndarray) -> np.ndarray:
    """Steps × the weight of the scored sites, of their forecasts and of their events."""
    return np.transpose([(part * held.is_scored) @ area for part in (1, held.forecast, held.is_event)])


def reliability(sums: np.ndarray, season: np.ndarray, year: np.ndarray) -> Reliability:
    """From `step_sums`, with each step's season from 0 to 3 and its year from 0."""
    shape = (int(year.max()) + 1, 4, len(BIN_EDGES) - 1)
    bins = np.digitize(np.nan_to_num(ratio(sums[:, 1], sums[:, 0])), BIN_EDGES[1:-1])
    by_year = group_sums(sums, np.ravel_multi_index((year, season, bins), shape), math.prod(shape)).reshape(*shape, 3)
    total = by_year.sum(axis=0)
    (weight, forecast, events), rest = np.moveaxis(total, -1, 0), total - by_year
    steps = np.bincount((season * shape[2] + bins)[sums[:, 0] > 0], minlength=weight.size).reshape(weight.shape)
    # The rule of three holds where no event, or no year, differs.
    margin = np.fmax(half_width(ratio(rest[..., 2], rest[..., 0] - 1e-9)), ratio(np.array(3), steps))
    occurred = Estimate.around(ratio(events, weight), margin)
    return Reliability(weight, ratio(forecast, weight), Estimate(*np.clip(occurred, 0, 1)))
