"""Stations that report less often than others, or at other minutes, on the steps of all."""

from dataclasses import replace

import numpy as np

from etesian.data.cadence import most_common
from etesian.data.sites import Sites
from etesian.data.times import DAY, Times
from etesian.methods.events.exceedances import Exceedances

DENSE_VALUES = 2**22


def _held(events: Exceedances, times: Times) -> Exceedances:
    observed, count, values = events.on_each_step(len(times))
    limits = replace(events, values=events.limits).on_each_step(len(times)).total if events.limits.size else None
    for site in range(events.width):
        if len(own := np.flatnonzero(observed[:, site])) > 1 and most_common(np.diff(own)) > 1:
            latest = times.of_site(own).containing(times)
            for part in (observed, count, values, *([] if limits is None else [limits])):
                part[:, site] = part[own[latest], site] * (latest >= 0)
    return Exceedances.of(count > 0, observed, values, limits)


def on_one_clock(events: Exceedances, times: Times, sites: Sites) -> Exceedances:
    """Each report holds until the station's next is due."""
    if sites.names is None or not events.missing.size or times.pace >= DAY:
        return events
    return Exceedances.side_by_side(
        [_held(part, times) for part in events.split(DENSE_VALUES // len(times))], len(times)
    )
