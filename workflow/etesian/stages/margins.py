"""What targeted patterns aim at: how near each step comes to an event, at a sample of sites."""

import json

import numpy as np

from etesian.event_record import EventRecord
from etesian.methods.parallel import ordered_map
from etesian.results import read_netcdf, site_values
from etesian.stages.events import event_field
from etesian.study.events import EventsNode
from etesian.study.jobs import Job
from etesian.times import Alignment, Times

MAX_SITES = 200


def _chosen_sites(record: EventRecord) -> np.ndarray:
    """Sites with events; of many, a sample in proportion to area."""
    usable = np.flatnonzero(record.counts)
    if len(usable) <= MAX_SITES:
        return usable
    area = record.sites.area[usable]
    return np.sort(np.random.default_rng(0).choice(usable, MAX_SITES, replace=False, p=area / area.sum()))


def margins(job: Job, name: str, times: Times) -> tuple[np.ndarray, np.ndarray]:
    """Steps × sites: the furthest that a value goes beyond the threshold (NaN if unknown), and the events."""
    folder = job.input("events", name)
    record, maps = EventRecord(folder), read_netcdf(folder / "threshold.nc")
    node = EventsNode.model_validate(json.loads(maps.attrs["settings"]))
    field, sites = event_field(job, node), _chosen_sites(record)
    meeting = Alignment.of(times, record.times)
    used = np.flatnonzero(meeting.target >= 0)
    steps, sign = np.searchsorted(field.times.seconds, record.times.seconds[used]), 1 if node.below is None else -1

    def furthest(columns: slice) -> np.ndarray:
        own = sites[(sites >= columns.start) & (sites < columns.stop)] - columns.start
        found = np.full((meeting.length, len(own)), np.nan, np.float32)
        for rows, values in field.stream(steps, columns) if len(own) else ():
            np.fmax.at(found, meeting.target[used[rows]], sign * values[:, own])
        return found

    values = np.hstack(list(ordered_map(furthest, field.column_blocks())))
    threshold = site_values(maps["threshold"], record.sites)[sites]
    margin = np.full((len(times), len(sites)), np.nan)
    margin[meeting.steps] = values[meeting.rows] - sign * (
        threshold if node.percentile else threshold.astype(np.float32)
    )
    return margin, margin > 0
