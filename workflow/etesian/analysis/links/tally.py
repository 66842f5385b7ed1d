"""All that one pass over the events counts for a link."""

from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np

from etesian.analysis.links.direct import DirectScorer
from etesian.analysis.links.pairing import Pairing
from etesian.data.calendars import weeks_in
from etesian.methods.events.exceedances import Exceedances, Gathered
from etesian.methods.numerics.nearest import group_sums
from etesian.methods.statistics import skill
from etesian.methods.statistics.baseline import Occurrences
from etesian.methods.statistics.chances import ChanceSums, SiteOdds, step_sums
from etesian.methods.statistics.contingency import Additive, Counts, ratio
from etesian.methods.statistics.judging import Judged
from etesian.methods.statistics.lifts import Evidence
from etesian.methods.statistics.weeks import WeekSums


class SiteMaps(NamedTuple):
    """Patterns × sites."""

    rate: np.ndarray
    events: np.ndarray
    judged: Judged


@dataclass(frozen=True)
class Counted(Additive):
    """What the main table needs. The last axis is that of the sites, or of the regions."""

    counts: Counts
    """For each step."""
    evidence: Evidence
    value_sums: np.ndarray
    value_counts: np.ndarray
    """For each pattern, of the values beyond the threshold."""
    weight: np.ndarray
    """Of the sites that have values."""

    @classmethod
    def of(cls, pair: Pairing, sites: Occurrences, gathered: Gathered) -> Counted:
        sums, counts = (group_sums(part, pair.labels, pair.count) for part in (gathered.total, gathered.events))
        return cls(Counts(sites.observed, sites.event), pair.evidence(sites), sums, counts, sites.observed.any(axis=0))


def counted(pair: Pairing) -> Counted:
    return reduce(add, pair.map(lambda weights, met: Counted.of(pair, pair.occurrences(met), met).over(weights)))


@dataclass(frozen=True)
class Tally(Additive):
    """It adds up over blocks of sites. The last axis is that of the regions, except in `forecasts` and the lists."""

    counted: Counted
    errors: np.ndarray
    soft_errors: np.ndarray
    """For each year; empty without memberships."""
    direct_errors: np.ndarray
    """For each variant of the regression and each year; empty without one."""
    chances: ChanceSums
    forecasts: np.ndarray
    """For each step, the held-out forecasts of all sites."""
    maps: list[SiteMaps]
    odds: list[SiteOdds]
    weeks: WeekSums

    def site_maps(self) -> SiteMaps:
        rate, events, judged = zip(*self.maps, strict=True)
        return SiteMaps(np.hstack(rate), np.hstack(events), Judged(*map(np.hstack, zip(*judged, strict=True))))


class Forecasts(NamedTuple):
    """Of one block of sites."""

    hard: list[skill.HeldOut]
    soft: list[skill.HeldOut]
    """For each year; empty without memberships."""
    by_slot: np.ndarray
    factors: np.ndarray
    """From all years: the odds, and each pattern's factor on them."""

    @classmethod
    def by_counting(cls, pair: Pairing, sites: Occurrences, membership: np.ndarray | None) -> Forecasts:
        hard = list(skill.held_out(sites, pair.fold_labels, pair.count, pair.prior))
        soft = [] if membership is None else list(skill.held_out_softly(sites, membership, pair.prior))
        factors = skill.Balance.of(sites, sites.baseline, pair.labels, pair.count).factors(sites, pair.prior)
        return cls(hard, soft, sites.without_trend.by_slot, factors)

    @classmethod
    def by_regression(
        cls, direct: DirectScorer, columns: slice, sites: Occurrences, membership: np.ndarray
    ) -> Forecasts:
        hard, soft = [], []
        for place, _, year in skill.with_baselines(sites):
            shares = skill.of_year(membership, place)[year.steps]
            hard.append(
                direct.by_class(columns, year, np.eye(shares.shape[1], dtype=np.float32)[shares.argmax(axis=1)])
            )
            soft.append(direct.by_class(columns, year, shares))
        return cls(hard, soft, *direct.by_slot(columns))


def tally(pair: Pairing, direct: DirectScorer | None) -> Tally:
    membership = pair.patterns.membership
    membership = None if membership is None else pair.of_folds(membership)

    weeks = weeks_in(pair.times)

    def block(columns: slice, events: Exceedances) -> Tally:
        weights, gathered = pair.weights.matrix[columns], pair.gathered(events)
        sites = pair.occurrences(gathered)
        own = Counted.of(pair, sites, gathered)
        if direct and membership is not None:
            forecasts = Forecasts.by_regression(direct, columns, sites, membership)
        else:
            forecasts = Forecasts.by_counting(pair, sites, membership)
        by_step, local = np.zeros((len(pair.times), 3)), own.counts.by(pair.labels, pair.count)
        for year in forecasts.hard:
            by_step[year.steps] = step_sums(year, weights[:, -1])
        usual = sites.without_trend.by_slot
        odds = SiteOdds(usual, forecasts.by_slot, np.where(own.weight, forecasts.factors, np.nan))
        rate, counts = ratio(local.events, local.observed), np.where(own.weight, local.events, np.nan)
        return Tally(
            counted=own.over(weights),
            errors=np.array([year.errors() @ weights for year in forecasts.hard]),
            soft_errors=np.array([year.errors() @ weights for year in forecasts.soft]),
            direct_errors=direct.errors(columns, forecasts.hard) @ weights if direct else np.zeros(0),
            chances=ChanceSums.of(sites, forecasts.by_slot, forecasts.factors, weights),
            forecasts=by_step,
            maps=[SiteMaps(rate, counts, pair.judged(own.evidence, sites.event))],
            odds=[odds],
            weeks=WeekSums.of(sites, forecasts.hard, weeks, weights),
        )

    return reduce(add, pair.record.map(block, pair.block_width))
