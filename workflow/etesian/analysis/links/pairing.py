"""A classification and events on the steps that both cover."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, reduce
from operator import add
from typing import NamedTuple

import numpy as np

from etesian.analysis.patterns.classification import Classification
from etesian.config.links import LinksNode
from etesian.data.calendars import calendar_of, episodes_apart
from etesian.data.event_record import EventRecord
from etesian.data.meeting import Alignment, meeting, refuse_coarser_extremes
from etesian.data.times import DAY, Times
from etesian.methods.events.exceedances import Exceedances, Gathered
from etesian.methods.statistics import lifts, skill
from etesian.methods.statistics.baseline import Occurrences
from etesian.methods.statistics.judging import Judged, judged

BLOCK_VALUES = 2**21


class Weights(NamedTuple):
    names: list[str]
    """The regions; the last is `all`."""
    matrix: np.ndarray
    """Sites × regions."""


def _day_by_day(classified: Times, record: Times) -> tuple[Times, np.ndarray]:
    """The record's days within steps as long as weeks or months, and the step that each lies in."""
    days = Times(np.unique(record.seconds // DAY) * DAY, record.calendar)
    steps, inside = meeting(classified, days)
    return days[inside], steps


class Pairing:
    """With a lag, the events come later. Labels that were fitted to events are those of a fit without their year."""

    def __init__(
        self,
        settings: LinksNode,
        patterns: Classification,
        record: EventRecord,
        weights: Weights,
        lag: int = 0,
        keep: np.ndarray | None = None,
    ) -> None:
        """`keep` marks some of the steps that they share."""
        self.patterns, self.record, self.weights, self.count = patterns, record, weights, patterns.count
        lagged, steps = patterns.times.lagged(lag), np.arange(len(patterns.times))
        if record.times.pace > max(DAY, lagged.pace):
            refuse_coarser_extremes(settings.events, record.kind, record.times, lagged)
        is_held = lagged.pace > max(DAY, record.times.pace)
        if is_held:
            lagged, steps = _day_by_day(lagged, record.times)
        self.meeting = Alignment.of(lagged, record.times)
        if keep is not None:
            self.meeting = replace(self.meeting, steps=self.meeting.steps[keep], rows=self.meeting.rows[keep])
        self.steps = steps = steps[self.meeting.steps]
        """The classification's, each once for every day that it holds through."""
        self.times = lagged[self.meeting.steps] if is_held else patterns.times[steps]
        self.event_times = lagged[self.meeting.steps]
        self.labels, self.seasons = patterns.labels_for(lag)[steps], patterns.years[steps]
        self.calendar = calendar_of(self.event_times, self.seasons)
        self.blocks = lifts.resampling_blocks(self.calendar.year, self.event_times.month)
        self.prior = skill.PRIOR_DAYS * max(1, DAY / patterns.times.step)

    @property
    def axes(self) -> dict[str, list]:
        return {"pattern": list(range(1, self.count + 1)), "region": self.weights.names}

    def map[T](self, function: Callable[[np.ndarray, Gathered], T]) -> Iterator[T]:
        """Apply a function to each block of sites: to its weights in the regions, and its events on these steps."""

        return self.record.map(
            lambda columns, events: function(self.weights.matrix[columns], self.gathered(events)), self.block_width
        )

    @property
    def block_width(self) -> int:
        return BLOCK_VALUES // max(len(self.times), self.count * int(self.blocks.max() + 1))

    def gathered(self, events: Exceedances) -> Gathered:
        return events.on_steps(self.meeting.target, self.meeting.length).at(self.meeting.rows)

    def values_in(self, is_chosen: np.ndarray, events: Exceedances) -> np.ndarray:
        """How many of the record's own values each site has within the chosen steps."""
        is_inside = np.isin(self.meeting.target, self.meeting.rows[is_chosen])
        return events.observed_steps(is_inside.astype(int), 2)[1]

    def of_folds(self, values: np.ndarray) -> np.ndarray:
        """Fits × steps from the classification, narrowed to the steps here, and in the turn of the years here."""
        fits = np.searchsorted(np.unique(self.patterns.years), self.calendar.years) % len(values)
        # Only where years are skipped does each need a row of its own.
        turn = fits[: len(values)]
        return values[np.ix_(turn if np.array_equal(np.resize(turn, len(fits)), fits) else fits, self.steps)]

    @cached_property
    def fold_labels(self) -> np.ndarray:
        """Of the one fit, or of the fits without each year in turn."""
        refitted = self.patterns.fold_labels
        return self.labels[None] if refitted is None else self.of_folds(refitted).astype(np.int64)

    def occurrences(self, gathered: Gathered) -> Occurrences:
        return Occurrences(gathered.observed, gathered.events > 0, self.calendar)

    def evidence(self, sites: Occurrences) -> lifts.Evidence:
        return lifts.Evidence.of(sites, self.labels, self.count, self.blocks)

    def judged(self, evidence: lifts.Evidence, is_event: np.ndarray) -> Judged:
        """`is_event` is steps × the evidence's sites or regions."""
        times, is_cross_fitted = self.event_times, self.patterns.fold_labels is not None
        episodes = lifts.episodes(is_event, times.seconds, self.labels, self.count, episodes_apart(times))
        widening = lifts.cross_fitting_variance(self.labels, self.count)[:, None] if is_cross_fitted else 1
        return judged(evidence, episodes, len(self.calendar.years), widening)

    def nested_errors(self) -> skill.Nested:
        """Of the regions."""

        def block(weights: np.ndarray, gathered: Gathered) -> skill.Nested:
            sites = self.occurrences(gathered)
            return skill.nested_errors(sites, self.fold_labels, self.count, self.prior).over(weights)

        return reduce(add, self.map(block))
