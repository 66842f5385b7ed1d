"""What targeted patterns aim at: how near each step comes to an event."""

from functools import reduce

import numpy as np

from etesian.analysis.events.result import Events
from etesian.data.event_record import EventRecord
from etesian.data.meeting import Alignment
from etesian.data.sites import Sites
from etesian.data.times import Times
from etesian.methods.numerics.parallel import ordered_map
from etesian.methods.statistics.contingency import ratio

MAX_SITES = 200


def chosen_sites(record: EventRecord) -> np.ndarray:
    """Sites with events; of many, a sample in proportion to area."""
    usable = np.flatnonzero(record.counts)
    if len(usable) <= MAX_SITES:
        return usable
    area = record.sites.area[usable]
    return np.sort(np.random.default_rng(0).choice(usable, MAX_SITES, replace=False, p=area / area.sum()))


def places_of(events: Events) -> Sites:
    """Where they happen. For one series that is made from many sites, those."""
    if len(events.record.sites) > 1 or np.isfinite(events.record.sites.lat).all():
        return events.record.sites
    if events.settings.field:
        return events.source.sites
    return places_of(events.parts[0] if events.parts else events.inputs["events"][events.settings.extent.of])


def _in_its_spread(margin: np.ndarray) -> np.ndarray:
    return margin / (np.sqrt(ratio(np.nansum(margin**2, 0), np.isfinite(margin).sum(0))) + 1e-30)


def margins(events: Events, times: Times, sites: np.ndarray) -> np.ndarray:
    """Steps × sites: the furthest that a value goes beyond the threshold. Of compound events, one part decides."""
    if events.parts:
        deciding = np.minimum if events.settings.all_of else np.maximum
        return reduce(deciding, (_in_its_spread(margins(part, times, sites)) for part in events.parts))
    record, field, sign = events.record, events.field, np.float32(events.settings.sign)
    meeting = Alignment.of(times, record.times)
    sites, used = sites if len(record.sites) > 1 else np.zeros(1, int), np.flatnonzero(meeting.target >= 0)
    steps = np.searchsorted(field.times.seconds, record.times.seconds[used])
    thresholds, row = events.thresholds_at(sites)

    def furthest(columns: slice) -> np.ndarray:
        is_inside = (sites >= columns.start) & (sites < columns.stop)
        inside, limits = sites[is_inside] - columns.start, thresholds[:, is_inside].astype(np.float32)
        found = np.full((meeting.length, len(inside)), np.nan, np.float32)
        for rows, values in field.stream(steps, columns) if len(inside) else ():
            beyond = sign * (values[:, inside] - limits[row[used[rows]]])
            targets, firsts = np.unique(meeting.target[used[rows]], return_index=True)
            beyond = beyond if len(targets) == len(beyond) else np.fmax.reduceat(beyond, firsts)
            found[targets] = np.fmax(found[targets], beyond)
        return found

    margin = np.full((len(times), len(sites)), np.nan, np.float32)
    margin[meeting.steps] = np.hstack(list(ordered_map(furthest, field.column_blocks())))[meeting.rows]
    return margin
