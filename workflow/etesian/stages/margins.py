"""What targeted patterns aim at: how near each step comes to an event, at a sample of sites."""

from functools import reduce

import numpy as np

from etesian.data.event_record import EventRecord
from etesian.data.meeting import Alignment
from etesian.data.times import Times
from etesian.errors import StudyError
from etesian.methods.numerics.parallel import ordered_map
from etesian.methods.statistics.contingency import ratio
from etesian.planning.jobs import Job
from etesian.stages.events import event_field
from etesian.storage.result_files import read_netcdf, site_values

MAX_SITES = 200


def _chosen_sites(record: EventRecord) -> np.ndarray:
    """Sites with events; of many, a sample in proportion to area."""
    usable = np.flatnonzero(record.counts)
    if len(usable) <= MAX_SITES:
        return usable
    area = record.sites.area[usable]
    return np.sort(np.random.default_rng(0).choice(usable, MAX_SITES, replace=False, p=area / area.sum()))


def _margin(job: Job, name: str, times: Times, sites: np.ndarray) -> np.ndarray:
    """Compound events are as near as their furthest part, each measured by its own spread."""
    folder = job.input("events", name)
    record = EventRecord(folder)
    node = record.node
    if node.all_of:
        parts = [_margin(job, part, times, sites) for part in node.all_of]
        return reduce(
            np.minimum, (own / (np.sqrt(ratio(np.nansum(own**2, 0), np.isfinite(own).sum(0))) + 1e-30) for own in parts)
        )
    field, meeting = event_field(job, node), Alignment.of(times, record.times)
    sites, used = sites if len(record.sites) > 1 else np.zeros(1, int), np.flatnonzero(meeting.target >= 0)
    steps = np.searchsorted(field.times.seconds, record.times.seconds[used])

    def furthest(columns: slice) -> np.ndarray:
        own = sites[(sites >= columns.start) & (sites < columns.stop)] - columns.start
        found = np.full((meeting.length, len(own)), np.nan, np.float32)
        for rows, values in field.stream(steps, columns) if len(own) else ():
            np.fmax.at(found, meeting.target[used[rows]], node.sign * values[:, own])
        return found

    values = np.hstack(list(ordered_map(furthest, field.column_blocks())))
    threshold = site_values(read_netcdf(folder / "threshold.nc")["threshold"], record.sites)[sites]
    margin = np.full((len(times), len(sites)), np.nan)
    margin[meeting.steps] = values[meeting.rows] - node.sign * threshold
    return margin


def margins(job: Job, name: str, times: Times) -> tuple[np.ndarray, np.ndarray]:
    """Steps × sites: the furthest that a value goes beyond the threshold (NaN if unknown), and the events."""
    record = EventRecord(job.input("events", name))
    sites, meeting = _chosen_sites(record), Alignment.of(times, record.times)
    if not len(sites):
        raise StudyError(f"'{name}' never occur, so there is nothing to aim at; ease the threshold")
    observed, event = np.zeros((2, len(times), len(sites)), bool)
    observed[meeting.steps], event[meeting.steps] = (
        record.dense(sites, meeting.target, meeting.length)[:2, meeting.rows] > 0
    )
    return np.where(observed, _margin(job, name, times, sites), np.nan), event
