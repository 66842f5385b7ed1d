"""How much of a record's area or weight is observed at each step, and how much of that has an event."""

from functools import reduce
from operator import add

import numpy as np

from etesian.data.event_record import EventRecord
from etesian.data.field import MemoryField, Meta
from etesian.data.sites import Sites
from etesian.errors import StudyError
from etesian.methods.events.severity import sums_by_step
from etesian.methods.statistics.contingency import ratio


def observed_weight(record: EventRecord, weights: np.ndarray) -> np.ndarray:
    """Steps × columns, from sites × columns."""
    if record.is_complete:
        return np.tile(weights.sum(axis=0), (len(record.times), 1))
    return reduce(add, record.map(lambda sites, events: events.observed_sum(weights[sites], len(record.times))))


def least_observed(observed: np.ndarray) -> np.ndarray:
    """For each column, half of what is usually observed. A few sites must not speak for all."""
    return np.array([np.median(column[column > 0]) / 2 if column.any() else np.inf for column in observed.T])


def event_area(record: EventRecord) -> np.ndarray:
    """At each step."""
    area = record.sites.area[:, None]
    parts = record.map(
        lambda sites, events: sums_by_step(
            events.offsets, events.steps, np.ones(len(events.steps)), area[sites], len(record.times)
        )
    )
    return reduce(add, parts)[:, 0]


def extent_series(name: str, record: EventRecord) -> MemoryField:
    """The share of the observed area with an event; missing where too little is observed."""
    if len(record.sites) == 1:
        raise StudyError(f"'{name}' are events of a single series, which have no extent; name events on several sites")
    record = record.on_one_clock()
    observed = observed_weight(record, record.sites.area[:, None])
    shares = ratio(event_area(record)[:, None], observed * (observed >= least_observed(observed)))
    return MemoryField(shares.round(9), record.times, Sites.series(), Meta("1", record.kind))
