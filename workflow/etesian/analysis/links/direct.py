"""The chances that targeted patterns bring with them: those of their classes, and those without classes."""

import numpy as np
import pandas as pd

from etesian.analysis.events.result import Events
from etesian.analysis.links.pairing import Pairing
from etesian.analysis.patterns.direct import WHOLE, ClassOdds, Direct, fingerprint
from etesian.analysis.patterns.result import Patterns
from etesian.data.labelled import long_table
from etesian.methods.numerics.nearest import group_means
from etesian.methods.statistics.judging import beside_zero
from etesian.methods.statistics.skill import CLIMATOLOGY, FORECAST, LEAST_MEMBERSHIP, HeldOut, skill_of
from etesian.methods.targeted.sites import chance_from

BY_DATE = 2
"""The last so many forecasts know only the date: a regression on it, and the mean of all classes."""


def date_credit(errors: np.ndarray) -> np.ndarray:
    """Years × 2 × regions, to add to a forecast's errors: what the regression gains on the baseline by the date alone.

    Its season is smoother than the baseline's. That is no merit of the circulation, and would pass for skill.
    """
    credit, gains = np.zeros_like(errors[-1]), errors[-BY_DATE:, :, CLIMATOLOGY] - errors[-BY_DATE:, :, FORECAST]
    gain = np.take_along_axis(gains, gains.sum(axis=1, keepdims=True).argmax(axis=0)[None], axis=0)[0]
    credit[:, FORECAST] = gain * (gain.sum(axis=0) > 0)
    return credit


class DirectScorer:
    def __init__(self, direct: Direct, pair: Pairing) -> None:
        self.lacking, self.cells = direct.lacking, pair.record.sites.in_map
        self.sizes = np.bincount(pair.labels, minlength=pair.count)
        self.pair, self.groups = pair, direct.dataset["group"].values[pair.steps]
        self.direct, self.odds = direct, [direct.held_out(place).at(pair.steps) for place in range(len(direct.lacking))]

    @classmethod
    def of(cls, patterns: Patterns, events: Events, pair: Pairing) -> DirectScorer | None:
        """None unless the patterns were fitted to these very events."""
        regression = patterns.datasets.get("regression")
        is_theirs = regression is not None and regression.attrs["events"] == fingerprint(events)
        return cls(Direct(patterns.datasets["regression"]), pair) if is_theirs else None

    def class_odds(self, sites: slice, steps: np.ndarray) -> ClassOdds:
        """For some steps of one year, from the fit without it."""
        return self.direct.class_odds(self.groups[steps[0]], self.pair.steps[steps], self.cells[sites])

    def by_class(self, sites: slice, year: HeldOut, membership: np.ndarray) -> HeldOut:
        """A class's chance is the mean of its members', moved by the date. `membership` is steps × classes."""
        odds = self.class_odds(sites, year.steps)
        chances = np.zeros(odds.by_date.shape, np.float32)
        for share, own in zip(membership.T, odds.by_class, strict=True):
            steps = np.flatnonzero(share > LEAST_MEMBERSHIP)
            chances[steps] += share[steps, None] * chance_from(own + odds.by_date[steps])
        return year._replace(forecast=np.where(np.isnan(chances), year.climatology, chances))

    def by_slot(self, sites: slice) -> tuple[np.ndarray, np.ndarray]:
        """From the fit to all years: the odds in each slot, and each class's factor on them."""
        odds, calendar = self.direct.class_odds(WHOLE, self.pair.steps, self.cells[sites]), self.pair.calendar
        by_slot = np.nan_to_num(group_means(odds.by_date, calendar.slot, len(calendar.slots)))
        return np.exp(by_slot.clip(-30, 30)), np.nan_to_num(np.exp(odds.by_class))

    def errors(self, sites: slice, years: list[HeldOut]) -> np.ndarray:
        """Forecasts × years × (forecast, climatology) × sites. A site without a line gets climatology."""
        errors = []
        for variant, odds in enumerate(self.odds):
            lines = self.direct.lines(variant, self.cells[sites])
            chances = ((year, odds.at(year.steps).chances(lines)) for year in years)
            errors.append(
                [
                    year._replace(forecast=np.where(np.isnan(own), year.climatology, own)).errors()
                    for year, own in chances
                ]
            )
        return np.array([*errors, [self._without_label(sites, year).errors() for year in years]])

    def _without_label(self, sites: slice, year: HeldOut) -> HeldOut:
        """The classes' chances, mixed as often as they come in the other years."""
        counts = self.sizes - np.bincount(self.pair.labels[year.steps], minlength=self.pair.count)
        return self.by_class(sites, year, np.tile(counts / max(int(counts.sum()), 1), (len(year.steps), 1)))

    def without_each_field(self, errors: np.ndarray, regions: list[str]) -> pd.DataFrame:
        """The change is paired by year."""
        skills = np.array([skill_of(own).value for own in errors[1:-BY_DATE]])
        changes = [skill_of(own, errors[0]) for own in errors[1:-BY_DATE]]
        change, low, high = np.moveaxis(np.array(changes), 1, 0)
        axes = {"field": self.lacking[1:-1], "region": regions}
        verdict = np.array([beside_zero(own) for own in changes])
        return long_table(axes, brier_skill_direct=skills, change=change, low=low, high=high, verdict=verdict)
