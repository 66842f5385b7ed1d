"""Events that last: short breaks are closed, and short spells dropped."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from etesian.analysis.events.found import Block, Found
from etesian.config.base import seconds
from etesian.config.events import EventsNode
from etesian.data.calendars import timeline_of
from etesian.data.clocks import DENSE_VALUES
from etesian.methods.events.exceedances import Exceedances
from etesian.methods.events.spells import lasting_events


def lasting(found: Found, settings: EventsNode) -> Iterator[Block]:
    """Steps in a closed break take the threshold as their value."""
    length, least, gap = len(found.times), seconds(settings.lasting or "0s"), seconds(settings.merge_gap or "0s")
    timeline, slot = timeline_of(found.times), found.calendar.slot(found.times) if found.calendar else None
    for block in found.blocks:
        for part in block.split(DENSE_VALUES // length):
            events = part.events
            observed, count, values = events.on_each_step(length)
            is_event = lasting_events(count > 0, observed, timeline, least, gap)
            if found.sites.names is not None:
                # A station's missing steps may only be those of other stations' clocks.
                for site in np.flatnonzero(observed.any(axis=0) & ~observed.all(axis=0)):
                    steps = np.flatnonzero(observed[:, site])
                    its_own, beyond = timeline_of(found.times.of_site(steps)), count[steps, site, None] > 0
                    is_event[steps, site] = lasting_events(beyond, np.ones_like(beyond), its_own, least, gap).ravel()
            usual, limits = events.by_day.T[slot] if found.calendar else part.threshold, None
            if events.limits.size:
                limits = np.where(count > 0, replace(events, values=events.limits).on_each_step(length).total, usual)
            kept = Exceedances.of(is_event, observed, np.where(count > 0, values, usual), limits)
            yield part._replace(events=replace(kept, by_day=events.by_day))
