"""The chance of an event at a site of each region, and whether such chances come true."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from etesian.methods.numerics.compiling import compiled
from etesian.methods.statistics.baseline import Baseline, Occurrences, chance_of
from etesian.methods.statistics.contingency import Additive, ratio
from etesian.methods.statistics.significance import Estimate, half_width, jackknife
from etesian.methods.statistics.skill import Balance, HeldOut

BIN_EDGES = np.array([0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.6, 0.8, 1])
"""Of the forecast chances in a reliability diagram."""


@dataclass(frozen=True)
class ChanceSums(Additive):
    """Weighted sums over sites. The last axis is that of the regions."""

    chance: np.ndarray
    """Slots × patterns, in the record's mean climate."""
    weight: np.ndarray
    """For each slot, of the sites that have values in its month and hour."""
    by_year: np.ndarray
    """Fits × years: the event rate without a trend, with that of all years, and with that without each year."""

    @classmethod
    def of(cls, sites: Occurrences, labels: np.ndarray, patterns: int, prior: float, weights: np.ndarray) -> ChanceSums:
        factors, usual = Balance.of(sites, sites.baseline, labels, patterns).factors(prior), sites.without_trend.by_slot
        is_observed = sites.observed_in_month()
        chance = np.stack([(chance_of(usual * factor) * is_observed) @ weights for factor in factors], axis=1)
        seen = sites.observed_by_year()
        rate = np.nan_to_num(ratio(sites.event.sum(axis=0), seen.sum(axis=0)))

        def relative(fit: Baseline) -> np.ndarray:
            mean = ratio((fit.by_year * seen).sum(axis=0), seen.sum(axis=0))
            return np.nan_to_num(fit.by_year * rate / mean) @ weights

        fits = [sites.baseline, *sites.without_each_year]
        flat = np.broadcast_to(rate @ weights, (len(seen), weights.shape[1]))
        return cls(chance, is_observed @ weights, np.array([flat, *map(relative, fits)]))

    def chances(self) -> np.ndarray:
        return ratio(self.chance, self.weight[:, None])

    def trend(self) -> np.ndarray:
        """Years × regions: factors on the odds. They are drawn toward 1 as far as the trend may be noise."""
        flat, *fits = self.by_year
        whole, *left_out = np.log(np.nan_to_num(ratio(np.array(fits), flat), nan=1).clip(1e-3))
        noise, _ = jackknife(np.array(left_out))
        return np.exp(whole * np.nan_to_num(1 - ratio(noise.sum(axis=0), (whole**2).sum(axis=0))).clip(0))


@compiled
def _add_to_bins(held: HeldOut, season: np.ndarray, area: np.ndarray, bin_of: np.ndarray, sums: np.ndarray) -> None:
    for step in range(len(season)):
        for site in range(len(area)):
            if held.is_scored[step, site]:
                chance = held.forecast[step, site]
                place = sums[season[step], bin_of[int(chance * 100)]]
                place[0] += area[site]
                place[1] += area[site] * chance
                place[2] += area[site] * held.is_event[step, site]


def binned(held: HeldOut, season: np.ndarray, area: np.ndarray) -> np.ndarray:
    """4 seasons × bins × the summed weights, forecasts and events. `season` has that of each held-out step."""
    sums = np.zeros((4, len(BIN_EDGES) - 1, 3))
    bin_of_percent = np.searchsorted(BIN_EDGES[1:-1], (np.arange(101) + 0.5) / 100)
    _add_to_bins(held, season, np.ascontiguousarray(area, float), bin_of_percent, sums)
    return sums


class Reliability(NamedTuple):
    """Seasons × bins."""

    weight: np.ndarray
    forecast: np.ndarray
    occurred: Estimate


def reliability(by_year: np.ndarray) -> Reliability:
    """From what `binned` gives for each year."""
    total = by_year.sum(axis=0)
    (weight, forecast, events), rest = np.moveaxis(total, -1, 0), total - by_year
    occurred = Estimate.around(ratio(events, weight), half_width(ratio(rest[..., 2], rest[..., 0] - 1e-9)))
    return Reliability(weight, ratio(forecast, weight), Estimate(*np.clip(occurred, 0, 1)))
