"""One pass over the sites: the maps, the regions' chances from fits without their year, and all scores."""

from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from etesian.analysis.events.result import Events
from etesian.analysis.outlooks.cases import Cases, hours
from etesian.analysis.outlooks.fits import BlockOdds, Fits
from etesian.analysis.outlooks.target import TargetShares
from etesian.data.calendars import WEEK
from etesian.data.labelled import on_sites
from etesian.data.meeting import Alignment
from etesian.data.times import EPOCH
from etesian.methods.events.exceedances import Exceedances
from etesian.methods.numerics.parallel import ordered_map, slices
from etesian.methods.statistics.baseline import chance_of
from etesian.methods.statistics.contingency import Additive, ratio
from etesian.methods.statistics.verification import LeadCases, Outcomes, Scored, mixed_chances
from etesian.methods.statistics.weeks import Weeks, WeekShares

BLOCK_VALUES = 2**21
MAPPED_VALUES = 2**22
"""The latest starts get maps as long as they stay below this, and the last two always."""
RANK_CELLS, RANK_CELLS_OF_A_SERIES = 2**18, 2**22
FEWEST_YEARS = 3


@dataclass(frozen=True)
class SiteSums(Additive):
    """Weighted sums over the sites of each region, which run along the last axis."""

    chance: np.ndarray
    """Held-out steps × patterns."""
    usual: np.ndarray
    weight: np.ndarray
    """For each of those steps."""
    target: np.ndarray
    """For each case: the target's shares, and their weight."""
    outcome: np.ndarray
    """For each step: the events, and the observed sites."""
    weeks: np.ndarray
    """Likewise for the week from each step on."""
    maps: list[np.ndarray]
    """For each block, the chance and the climatology at each mapped case and site."""
    scores: Any
    target_scores: Any
    """A `Scored`, or 0."""


class RegionalChances(NamedTuple):
    """Steps × regions."""

    by_pattern: np.ndarray
    """With the patterns between them."""
    usual: np.ndarray


def resampled_blocks(cases: Cases, is_southern: bool) -> np.ndarray:
    """Each step's year, from 0; or its month, if the years are too few."""
    years = cases.clock.seasons(cases.steps, is_southern)
    has_years = len(np.unique(years[cases.step])) >= FEWEST_YEARS
    return np.unique(years if has_years else cases.steps.date // 100, return_inverse=True)[1]


class SitePass:
    def __init__(
        self,
        cases: Cases,
        fits: Fits,
        observed: Events | None,
        target: TargetShares | None,
        blocks: np.ndarray,
        has_patterns: bool,
    ) -> None:
        self.cases, self.fits, self.observed, self.target = cases, fits, observed, target
        self.blocks, self.has_patterns, self.shares = blocks, has_patterns, cases.shares.astype(np.float32)
        self.held_out = np.flatnonzero(fits.fit > 0)
        mapped_starts = max(2, MAPPED_VALUES // (len(fits.sites) * len(cases.leads)))
        self.mapped = np.flatnonzero(cases.of_start >= len(cases.starts) - mapped_starts)
        order = np.lexsort((blocks[cases.step], cases.of_lead))
        self.by_lead = np.split(order, np.flatnonzero(np.diff(cases.of_lead[order])) + 1)
        length, seconds = WEEK // cases.steps.step, cases.steps.seconds
        first = np.arange(max(0, len(seconds) - length + 1))
        self.weeks = Weeks(first[seconds[first + length - 1] - seconds[first] == WEEK - cases.steps.step], length)
        width = BLOCK_VALUES // max(len(seconds), len(fits.refit.pair.times) if fits.refit else 1)
        if observed:
            self.meeting = Alignment.of(cases.steps, observed.record.times)
            parts = observed.record.map(self._block, width)
        else:
            parts = ordered_map(lambda columns: self._block(columns, None), slices(len(fits.sites), width))
        self.sums: SiteSums = reduce(add, parts)

    def _chances(self, odds: BlockOdds, own: np.ndarray) -> np.ndarray:
        chances = np.empty((len(own), odds.odds.shape[1]), np.float32)
        mixed_chances(self.shares[own], self.cases.step[own], odds.odds, self.fits.fit, odds.factors, chances)
        return chances

    def _outcomes(self, columns: slice, events: Exceedances, usual: np.ndarray) -> Outcomes:
        met = events.on_steps(self.meeting.target, self.meeting.length).at(self.meeting.rows)
        observed, is_event = np.zeros((2, *usual.shape), bool)
        observed[self.meeting.steps], is_event[self.meeting.steps] = met.observed, met.events > 0
        observed &= ~np.isnan(usual)
        return Outcomes(observed, is_event & observed, usual, self.fits.region[columns], self.fits.sites.area[columns])

    def _scored(self, outcomes: Outcomes, chances_of: Any) -> Scored:
        cases, cells = self.cases, RANK_CELLS if len(self.fits.sites) > 1 else RANK_CELLS_OF_A_SERIES
        scored = Scored.empty(len(cases.leads), int(self.blocks.max()) + 1, len(self.fits.weights.names), cells)
        for lead, own in enumerate(self.by_lead):
            step = cases.step[own]
            scored.add(lead, chances_of(own), LeadCases(step, cases.before[own], self.blocks[step]), outcomes)
        return scored

    def _block(self, columns: slice, events: Exceedances | None) -> SiteSums:
        odds, weights = self.fits.block(columns, events), self.fits.weights.matrix[columns].astype(np.float32)
        fit, target, nothing = self.fits.fit, self.target, np.zeros(0)
        is_known = ~np.isnan(odds.factors[:, 0])
        usual = np.where(is_known[fit], chance_of(odds.usual), np.float32(np.nan))
        held, factors = self.held_out, np.nan_to_num(odds.factors)
        chance = np.zeros((len(held), factors.shape[1], weights.shape[1]))
        for number in np.unique(fit[held]):
            own = fit[held] == number
            for pattern, factor in enumerate(factors[number]):
                chance[own, pattern] = chance_of(odds.odds[held[own]] * factor) @ weights

        def forecast(own: np.ndarray) -> np.ndarray:
            return self._chances(odds, own) if self.has_patterns or not target else target.at(own, columns)

        def summed(values: np.ndarray) -> np.ndarray:
            return np.array([np.nan_to_num(values) @ weights, ~np.isnan(values) @ weights], float)

        outcome = weeks = shares = nothing
        scores: Any = 0
        target_scores: Any = 0
        if events:
            outcomes = self._outcomes(columns, events, usual)
            outcome = np.array([outcomes.event @ weights, outcomes.observed @ weights], float)
            weeks = np.array(WeekShares.of(outcomes.observed, outcomes.event, self.weeks, weights), float)
            scores = self._scored(outcomes, forecast)
            if target and self.has_patterns:
                target_scores = self._scored(outcomes, lambda own: target.at(own, columns))
        if target:
            pieces = slices(len(self.cases), BLOCK_VALUES // len(weights))
            known = (
                np.where(np.isnan(usual[self.cases.step[rows]]), np.nan, target.at(rows, columns)) for rows in pieces
            )
            shares = np.concatenate(list(map(summed, known)), axis=1)
        maps = np.array([forecast(self.mapped), usual[self.cases.step[self.mapped]]])
        return SiteSums(chance, *summed(usual[held]), shares, outcome, weeks, [maps], scores, target_scores)  # type: ignore[call-arg]

    def regional(self) -> RegionalChances:
        chances, steps, sums = self.fits.chances, self.cases.steps, self.sums
        patterns = np.arange(self.shares.shape[1])[:, None]
        by_pattern, usual = chances.of(steps, patterns).swapaxes(0, 1).copy(), chances.usual(steps)
        by_pattern[self.held_out], usual[self.held_out] = (
            ratio(sums.chance, sums.weight[:, None]),
            ratio(sums.usual, sums.weight),
        )
        return RegionalChances(by_pattern, usual)

    def maps(self) -> xr.Dataset:
        cases = self.cases
        (starts, row), (leads, column) = (
            np.unique(own[self.mapped], return_inverse=True) for own in (cases.all.start, cases.all.lead)
        )
        values = np.full((2, len(starts), len(leads), len(self.fits.sites)), np.nan, np.float32)
        values[:, row, column] = np.concatenate(self.sums.maps, axis=-1)
        maps = {
            name: on_sites(own, self.fits.sites, ["start", "lead"], units="1")
            for name, own in zip(("probability", "climatology"), values, strict=True)
        }
        maps["region"] = on_sites(self.fits.stored["region"], self.fits.sites, long_name="place among the regions")
        clock = {"units": EPOCH, "calendar": cases.steps.coordinate()[2]["calendar"]}
        coords = {
            "start": ("start", starts, clock | {"standard_name": "forecast_reference_time"}),
            "lead": ("lead", hours(leads), {"long_name": "hours from the start"}),
        }
        return xr.Dataset(maps, coords)
