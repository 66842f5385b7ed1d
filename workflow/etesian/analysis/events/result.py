"""Events: their record, and the field or the parts that they stem from."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from etesian.analysis.events.adjusting import anomalies, detrended
from etesian.analysis.events.coverage import extent_series
from etesian.analysis.events.soundness import base_steps
from etesian.analysis.result import Result
from etesian.config.base import Period
from etesian.config.events import EventsNode
from etesian.data.accrual import Accrual
from etesian.data.calendar_days import CalendarDays
from etesian.data.event_record import EventRecord
from etesian.data.field import Field
from etesian.data.labelled import site_values


def judged_field(settings: EventsNode, field: Field) -> Field:
    """What the threshold applies to."""
    if settings.area_mean:
        from etesian.sources.derived.means import mean_series

        field = mean_series(field, field.sites.area)
    steps = field.times.steps_within(Period(months=settings.months_fitted))
    if settings.detrend:
        field = detrended(field, steps)
    if settings.anomaly:
        field = anomalies(field, steps, np.intersect1d(steps, base_steps(field.times, settings)))
    return field


class EpisodeSteps(NamedTuple):
    first: np.ndarray
    worst: np.ndarray
    last: np.ndarray


@dataclass(eq=False)
class Events(Result):
    record: EventRecord

    @cached_property
    def threshold(self) -> np.ndarray:
        return site_values(self.datasets["threshold"]["threshold"], self.record.sites)

    @cached_property
    def episode_steps(self) -> EpisodeSteps:
        table, text = self.tables["episodes"], self.record.times.text_at(slice(None))
        return EpisodeSteps(
            *(np.searchsorted(text, table[key].to_numpy(str)) for key in ("start", "worst_time", "end"))
        )

    @property
    def sign(self) -> int:
        """Which way its values are extreme."""
        return self.parts[0].sign if self.settings.all_of else self.settings.sign

    @property
    def accrual(self) -> Accrual:
        return Accrual.stored_in(self.datasets["threshold"].attrs)

    @property
    def threshold_moves(self) -> bool:
        """Whether each event has its own."""
        return self.parts[0].threshold_moves if self.settings.all_of else bool(self.settings.window)

    def thresholds_at(self, sites: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of events on a field: rows of thresholds at a few ascending sites, and the row of each of its steps."""
        times = self.record.times
        if not self.settings.window:
            return self.threshold[None, sites], np.zeros(len(times), int)
        by_day = [events.by_day[own] for site in sites for _, own, events in self.record.between(site, site + 1)]
        return np.vstack(by_day).T, CalendarDays.of(times).slot(times)

    @property
    def parts(self) -> list[Events]:
        return [self.inputs["events"][name] for name in self.settings.parts]

    @property
    def source(self) -> Field:
        """The field that the settings name."""
        return self.inputs["fields"][self.settings.field]

    @cached_property
    def field(self) -> Field:
        if extent := self.settings.extent:
            return extent_series(extent.of, self.inputs["events"][extent.of].record)
        return judged_field(self.settings, self.source)
