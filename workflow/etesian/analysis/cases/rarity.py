"""A case among the events: where it reached, and how its episode ranks."""

from typing import Any, NamedTuple

import numpy as np

from etesian.analysis.cases.search import Search
from etesian.analysis.events.result import Events
from etesian.data.meeting import Alignment
from etesian.methods.events.exceedances import Exceedances
from etesian.methods.statistics.contingency import ratio


class Reach(NamedTuple):
    footprint: np.ndarray
    """For each site, the share of the case's observed steps with an event."""
    shares: np.ndarray
    """For each of the steps that were asked for, the share of the observed area with an event."""


def reach_of(events: Events, search: Search, steps: np.ndarray) -> Reach:
    """`steps` ascend, and end with the case's own."""
    met, area = Alignment.of(search.times, events.record.times), events.record.sites.area
    row = np.full(len(search.times), -1)
    row[met.steps] = met.rows
    rows, place = np.unique(np.append(-1, row[steps]), return_inverse=True)
    # Row 0 stands for the steps that the events lack.
    target = np.where(np.isin(met.target, rows[1:]), np.searchsorted(rows, met.target), -1)

    def block(columns: slice, held: Exceedances) -> tuple[np.ndarray, np.ndarray]:
        observed, count, _ = held.on_steps(target, len(rows)).at(place[1:])
        own = slice(-search.length, None)
        return ratio((count[own] > 0).sum(axis=0), observed[own].sum(axis=0)), np.array([count > 0, observed]) @ area[
            columns
        ]

    footprints, sums = zip(*events.record.map(block), strict=True)
    return Reach(np.concatenate(footprints), ratio(*np.sum(sums, axis=0)))


def episode_of(events: Events, search: Search) -> dict[str, Any]:
    """The worst that overlaps the case."""
    times, episodes, table = events.record.times, events.episode_steps, events.tables["episodes"]
    (starts, ends), (own_starts, own_ends) = times.cover, search.times.cover
    overlaps = (starts[episodes.first] < own_ends[search.own[-1]]) & (ends[episodes.last] > own_starts[search.own[0]])
    if not overlaps.any():
        return {}
    # A season that the record has only in part counts in part.
    sizes = np.unique(times.season_years(), return_counts=True)[1]
    worst, years = table.iloc[int(overlaps.argmax())], round(float(sizes.sum() / sizes.max()), 1)
    rank = int((table.severity >= worst.severity).sum())
    return {
        "episode_start": worst.start,
        "episode_end": worst.end,
        "severity": worst.severity,
        "rank": rank,
        "episodes": int(events.datasets["footprints"].attrs["episodes"]),
        "years": years,
        "return_years": years / rank,
    }
