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
class Tally(Additive):
    """It adds up over blocks of sites. The last axis is that of the regions, except in `forecasts` and `maps`."""

    counts: Counts
    """For each step."""
    evidence: Evidence
    value_sums: np.ndarray
    value_counts: np.ndarray
    """For each pattern, of the values beyond the threshold."""
    weight: np.ndarray
    """Of the sites that have values."""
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
        counts, evidence = Counts(sites.observed, sites.event), pair.evidence(sites)
        local, is_observed = counts.by(pair.labels, pair.count), sites.observed.any(axis=0)
        errors, forecasts = [], np.zeros((len(pair.times), 3))
        for year in skill.held_out(sites, pair.fold_labels, pair.count, pair.prior):
            errors.append(year.errors())
            forecasts[year.steps] = step_sums(year, weights[:, -1])
        softly = () if membership is None else skill.held_out_softly(sites, membership, pair.prior)
        rate, events = ratio(local.events, local.observed), np.where(is_observed, local.events, np.nan)
        return Tally(
            counts=counts.over(weights),
            evidence=evidence.over(weights),
            value_sums=group_sums(gathered.total, pair.labels, pair.count) @ weights,
            value_counts=group_sums(gathered.events, pair.labels, pair.count) @ weights,
            weight=is_observed @ weights,
            errors=np.array(errors) @ weights,
            soft_errors=np.array([year.errors() @ weights for year in softly]),
            chances=ChanceSums.of(sites, pair.labels, pair.count, pair.prior, weights),
            forecasts=forecasts,
            maps=[SiteMaps(rate, events, pair.judged(evidence, sites.event))],
        )

    return reduce(add, pair.map(block))
