"""The thresholds that the observed events were judged by, for any step of a forecast."""

import numpy as np

from etesian.analysis.events.result import Events
from etesian.analysis.events.scanning import thresholds_by_step
from etesian.analysis.outlooks.spill import spilled
from etesian.analysis.running import Workspace
from etesian.data.calendar_days import CalendarDays
from etesian.data.field import array_digest
from etesian.data.times import Times


class Thresholds:
    def __init__(self, events: Events, workspace: Workspace) -> None:
        rule, record = events.settings, events.record
        self.times, self.by_step = record.times, None
        usual = np.vstack([block.by_day for _, block in record.in_turn()]).T if rule.window else events.threshold[None]
        self.usual = usual if rule.percentile else usual.astype(np.float32)
        self.digest = [array_digest(self.usual)]
        if rule.window:
            # Inside the base, each year has the percentiles of the others.
            self.by_step = spilled(workspace, (len(record.times), len(record.sites)), np.float32)
            thresholds_by_step(events.field, rule, self.by_step)
            self.digest += [array_digest(record.times.seconds), *map(array_digest, np.array_split(self.by_step, 64))]

    def at(self, times: Times) -> np.ndarray:
        """Steps × sites, or one row for all steps."""
        if self.by_step is None:
            return self.usual
        step = self.times.containing(times)
        return np.where(step[:, None] >= 0, self.by_step[step], self.usual[CalendarDays.of(self.times).slot(times)])
