"""All that one pass over the events counts for a link."""

from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np

from etesian.analysis.links.pairing import Pairing
from etesian.methods.events.exceedances import Gathered
from etesian.methods.numerics.nearest import group_sums
from etesian.methods.statistics import skill
from etesian.methods.statistics.baseline import Occurrences
from etesian.methods.statistics.chances import ChanceSums, step_sums
from etesian.methods.statistics.contingency import Additive, Counts, ratio
from etesian.methods.statistics.judging import Judged
from etesian.methods.statistics.lifts import Evidence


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
    """It adds up over blocks of sites. The last axis is that of the regions, except in `forecasts` and `maps`."""

    counted: Counted
    errors: np.ndarray
    soft_errors: np.ndarray
    """For each year; empty without memberships."""
    chances: ChanceSums
    forecasts: np.ndarray
    """For each step, the held-out forecasts of all sites."""
    maps: list[SiteMaps]

    def site_maps(self) -> SiteMaps:
        rate, events, judged = zip(*self.maps, strict=True)
        return SiteMaps(np.hstack(rate), np.hstack(events), Judged(*map(np.hstack, zip(*judged, strict=True))))


def tally(pair: Pairing) -> Tally:
    membership = pair.patterns.membership
    membership = None if membership is None else pair.of_folds(membership)

    def block(weights: np.ndarray, gathered: Gathered) -> Tally:
        sites = pair.occurrences(gathered)
        own = Counted.of(pair, sites, gathered)
        local, is_observed = own.counts.by(pair.labels, pair.count), own.weight
        errors, forecasts = [], np.zeros((len(pair.times), 3))
        for year in skill.held_out(sites, pair.fold_labels, pair.count, pair.prior):
            errors.append(year.errors())
            forecasts[year.steps] = step_sums(year, weights[:, -1])
        softly = () if membership is None else skill.held_out_softly(sites, membership, pair.prior)
        rate, events = ratio(local.events, local.observed), np.where(is_observed, local.events, np.nan)
        return Tally(
            counted=own.over(weights),
            errors=np.array(errors) @ weights,
            soft_errors=np.array([year.errors() @ weights for year in softly]),
            chances=ChanceSums.of(sites, pair.labels, pair.count, pair.prior, weights),
            forecasts=forecasts,
            maps=[SiteMaps(rate, events, pair.judged(own.evidence, sites.event))],
        )

    return reduce(add, pair.map(block))
