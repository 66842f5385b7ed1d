"""The odds of an event at each site and step: a link's own, or those of the fit that left the step's year out."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from etesian.analysis.events.result import Events
from etesian.analysis.links.direct import DirectScorer
from etesian.analysis.links.linking import region_weights
from etesian.analysis.links.pairing import Pairing, Weights
from etesian.analysis.links.probabilities import chances_dataset, odds_dataset
from etesian.analysis.links.result import Link
from etesian.analysis.links.tally import tally
from etesian.analysis.outlooks.steps import Moments
from etesian.analysis.patterns.chances import Chances
from etesian.analysis.patterns.classification import Classification
from etesian.analysis.patterns.direct import fingerprint
from etesian.analysis.regions.result import Regions
from etesian.analysis.result import Result
from etesian.config.links import LinksNode
from etesian.data.labelled import off_sites
from etesian.data.sites import Sites
from etesian.errors import StudyError
from etesian.methods.events.exceedances import Exceedances
from etesian.methods.statistics.baseline import Occurrences
from etesian.methods.statistics.skill import factors_without


class BlockOdds(NamedTuple):
    """Sites run along the last axis, and have NaN where the link knows nothing."""

    usual: np.ndarray
    """For each step, by climatology."""
    odds: np.ndarray
    """For each step, what the factors multiply."""
    factors: np.ndarray
    """Fits × patterns."""


@dataclass(frozen=True)
class Refit:
    """What the fits without each year are made from."""

    pair: Pairing
    direct: DirectScorer | None
    is_observed: bool
    """Whether its events are those that the outlook is verified against."""


def _is_on(sites: Sites, stored: Sites) -> bool:
    if len(stored) == 1 or len(stored) <= sites.in_map[-1] or (sites.cells is None and len(sites) != len(stored)):
        return len(stored) == len(sites) == 1
    places = [stored.lat[sites.in_map], stored.lon[sites.in_map]]
    return np.array_equal(np.asarray(sites.names), np.asarray(stored.names)) and np.allclose(
        [sites.lat, sites.lon], places, atol=1e-4, equal_nan=True
    )


class Fits:
    """Fit 0 is the link's own. With `observed`, each year of its training that the steps reach has another."""

    def __init__(
        self, name: str, link: Result, steps: Moments, observed: Events | None, refit: Refit | None = None
    ) -> None:
        if "odds" not in link.datasets:
            raise StudyError(f"'{name}' is from an earlier release, and lacks each site's chances; run its study again")
        self.name, self.link, self.steps, self.chances = name, link, steps, Chances(name, link)
        stored = link.datasets["odds"]
        self.sites = observed.record.sites if observed else off_sites(stored["region"]).sites
        if not _is_on(self.sites, off_sites(stored["region"]).sites):
            raise StudyError(f"observed has other sites than the events of '{name}'; give events on the same ones")
        self.stored = {str(key): off_sites(array).values[..., self.sites.in_map] for key, array in stored.items()}
        regions = self.chances.regions
        self.region = np.nan_to_num(self.stored["region"], nan=len(regions) - 1).astype(np.int64)
        is_inside = (self.region[:, None] == np.arange(len(regions))) | (np.arange(len(regions)) == len(regions) - 1)
        self.weights = Weights(regions, is_inside * self.sites.area[:, None])
        self.slot, self.trend = self.chances.slot(steps), self.chances.trend(steps).astype(np.float32)
        self.refit = refit or (self._refit(observed) if observed else None)
        self.training_step = self._training_steps()
        year = np.full(len(steps), -1)
        if self.refit:
            year = np.where(self.training_step >= 0, self.refit.pair.calendar.year[self.training_step], -1)
        self.left_out = np.union1d(-1, year)
        """For each fit, the place of its year among the link's."""
        self.fit = np.searchsorted(self.left_out, year)

    def _refit(self, observed: Events) -> Refit | None:
        link: Any = self.link
        trained = link.tables["steps"].time.to_numpy(str)
        if not np.isin(self.steps.text(), trained).any():
            return None
        events = link.inputs.get("events", {}).get(link.settings.events, observed)
        try:
            pair = Pairing(link.settings, link.patterns.classification, events.record, self.weights)
        except StudyError:
            pair = None
        if pair is None or not np.array_equal(pair.times.text(), trained):
            raise StudyError(
                f"some leads lie in the training of '{self.name}', and the fits without their year need all "
                "its events; "
                f"give observed events that cover {trained[0][:10]} to {trained[-1][:10]}, or set a later start"
            )
        is_observed = events is observed or fingerprint(events) == fingerprint(observed)
        return Refit(pair, DirectScorer.of(link.patterns, events, pair), is_observed)

    def _training_steps(self) -> np.ndarray:
        return self.refit.pair.times.containing(self.steps) if self.refit else np.full(len(self.steps), -1)

    def _occurrences(self, refit: Refit, columns: slice, observed: Exceedances) -> Occurrences:
        pair = refit.pair
        if refit.is_observed:
            return pair.occurrences(pair.gathered(observed))
        met = pair.record.dense(np.arange(columns.start, columns.stop), pair.meeting.target, pair.meeting.length)
        return pair.occurrences(met.at(pair.meeting.rows))

    def block(self, columns: slice, observed: Exceedances | None) -> BlockOdds:
        trend = np.where(self.slot[:, None] >= 0, self.trend[:, self.region[columns]], np.float32(np.nan))
        usual, odds = (
            self.stored.get(key, self.stored["usual"])[self.slot, columns] * trend for key in ("usual", "by_slot")
        )
        factors = np.repeat(self.stored["factor"][None, :, columns], len(self.left_out), axis=0)
        if self.refit is None or observed is None:
            return BlockOdds(usual, odds, factors)
        pair, direct = self.refit.pair, self.refit.direct
        sites = self._occurrences(self.refit, columns, observed)
        for fit, year in enumerate(self.left_out[1:].tolist(), 1):
            own, baseline = self.fit == fit, sites.without(pair.calendar.left_out_with(year))
            steps = self.training_step[own]
            usual[own] = odds[own] = baseline.odds(pair.calendar, steps)
            if direct:
                logarithms = direct.class_odds(columns, steps)
                has_line = ~np.isnan(logarithms.by_class[0])
                odds[own] = np.where(has_line, np.exp(logarithms.by_date.clip(-30, 30)), usual[own])
                factors[fit] = np.where(has_line, np.exp(logarithms.by_class), 1)
            else:
                factors[fit] = factors_without(sites, baseline, year, pair.fold_labels, pair.count, pair.prior)
            factors[fit][:, sites.observed_by_year()[year] == sites.steps] = np.nan
        return BlockOdds(usual, odds, factors)


def climatology_of(settings: Any, observed: Events, regions: Regions | None, is_southern: bool) -> tuple[Result, Refit]:
    """A link to a single pattern, which so knows only the baseline."""
    times = observed.record.times
    everything = Classification(times, np.zeros(len(times), int), ["all"], times.season_years(is_southern))
    link = LinksNode(patterns="none", events=settings.observed, regions=settings.regions)
    pair = Pairing(link, everything, observed.record, region_weights(link, regions, observed.record.sites))
    found = tally(pair, None)
    datasets: dict[str, xr.Dataset] = {"chances": chances_dataset(pair, found), "odds": odds_dataset(pair, found)}
    return Link(link, {}, datasets), Refit(pair, None, True)
