"""Targeted patterns, and what they aim at: how near each step comes to an event, at a sample of sites."""

from functools import reduce
from typing import Any

import numpy as np

from etesian.analysis.events.result import Events
from etesian.analysis.features.result import Features
from etesian.analysis.patterns.fitting import Fit, Task
from etesian.analysis.patterns.result import Patterns
from etesian.data.event_record import EventRecord
from etesian.data.meeting import Alignment
from etesian.data.times import Times
from etesian.errors import StudyError
from etesian.methods.classify.targeted import Targeted, Trainer
from etesian.methods.numerics.parallel import ordered_map
from etesian.methods.statistics.contingency import ratio

MAX_SITES = 200


def _chosen_sites(record: EventRecord) -> np.ndarray:
    """Sites with events; of many, a sample in proportion to area."""
    usable = np.flatnonzero(record.counts)
    if len(usable) <= MAX_SITES:
        return usable
    area = record.sites.area[usable]
    return np.sort(np.random.default_rng(0).choice(usable, MAX_SITES, replace=False, p=area / area.sum()))


def _in_its_spread(margin: np.ndarray) -> np.ndarray:
    return margin / (np.sqrt(ratio(np.nansum(margin**2, 0), np.isfinite(margin).sum(0))) + 1e-30)


def _margin(events: Events, times: Times, sites: np.ndarray) -> np.ndarray:
    """Steps × sites: the furthest that a value goes beyond the threshold. Of compound events, one part decides."""
    if events.parts:
        deciding = np.minimum if events.settings.all_of else np.maximum
        return reduce(deciding, (_in_its_spread(_margin(part, times, sites)) for part in events.parts))
    record, field, sign = events.record, events.field, events.settings.sign
    meeting = Alignment.of(times, record.times)
    sites, used = sites if len(record.sites) > 1 else np.zeros(1, int), np.flatnonzero(meeting.target >= 0)
    steps = np.searchsorted(field.times.seconds, record.times.seconds[used])
    thresholds, row = events.thresholds_at(sites)

    def furthest(columns: slice) -> np.ndarray:
        is_inside = (sites >= columns.start) & (sites < columns.stop)
        inside, limits = sites[is_inside] - columns.start, thresholds[:, is_inside]
        found = np.full((meeting.length, len(inside)), np.nan)
        for rows, values in field.stream(steps, columns) if len(inside) else ():
            np.fmax.at(found, meeting.target[used[rows]], sign * (values[:, inside] - limits[row[used[rows]]]))
        return found

    values = np.hstack(list(ordered_map(furthest, field.column_blocks())))
    margin = np.full((len(times), len(sites)), np.nan)
    margin[meeting.steps] = values[meeting.rows]
    return margin


def trainer_for(settings: Any, features: Features, events: Events, years: np.ndarray) -> Trainer:
    sites, meeting = _chosen_sites(events.record), Alignment.of(features.times, events.record.times)
    if not len(sites):
        raise StudyError(f"'{settings.events}' never occur, so there is nothing to aim at; ease the threshold")
    met = events.record.dense(sites, meeting.target, meeting.length).at(meeting.rows)
    observed, is_event = np.zeros((2, len(features.times), len(sites)), bool)
    observed[meeting.steps], is_event[meeting.steps] = met.observed, met.events > 0
    margin = np.where(observed, _margin(events, features.times, sites), np.nan)
    if len(np.unique(years[~np.isnan(margin).all(axis=1)])) < 3:
        raise StudyError(
            f"'{settings.events}' and the features share under three seasons; targeted needs more to test on"
        )
    return Trainer(features.scores, margin, is_event, years)


def at_events(settings: Any, features: Features, events: Events) -> Patterns:
    task = Task(settings, features)
    trainer = trainer_for(settings, features, events, task.years)

    def train(use: np.ndarray) -> Targeted:
        return trainer.fit(use, settings.k, settings.starts, task.seed)

    model = train(np.ones(len(task.times), bool))
    return task.finish(Fit(model, train, folds=trainer.out_of_fold(model, task.years, settings.starts, task.seed)))
