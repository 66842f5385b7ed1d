"""How the event rate differs between two periods, and how much of that is a change in the patterns' frequencies."""

import logging
from functools import reduce
from operator import add

import numpy as np

from etesian.analysis.links.pairing import Pairing
from etesian.analysis.result import Tables
from etesian.config.links import LinksNode
from etesian.data.labelled import long_table
from etesian.errors import StudyError
from etesian.methods.events.exceedances import Exceedances
from etesian.methods.statistics import behaviour
from etesian.methods.statistics.contingency import Counts, ratio
from etesian.methods.statistics.judging import beside_zero

log = logging.getLogger(__name__)
MOST_SAMPLING = 1.25
"""A day with more values is likelier to hold an event. Their number at a site may differ by this factor."""


def _periods(settings: LinksNode, pair: Pairing) -> list[np.ndarray]:
    """Each marks its steps."""
    if not settings.change:
        return [np.isin(pair.seasons, half) for half in np.array_split(behaviour.whole_years(pair.seasons), 2)]
    periods = [pair.times.within(period) for period in settings.change]
    if not all(period.any() for period in periods):
        raise StudyError(f"a period of change lies outside {pair.times.span()}; move it")
    return periods


def change_table(settings: LinksNode, pair: Pairing) -> Tables:
    """Each site is compared with itself, and weighs the same in both periods. So sites may open and close."""
    before, after = periods = _periods(settings, pair)
    if not after.any():
        return {}
    steady = pair.patterns.steady_labels if settings.warming == "separate" else None
    labels = pair.labels if steady is None else steady[pair.steps]
    compares_seasons = settings.change is not None and settings.change[0].months != settings.change[1].months

    uneven: list[int] = []

    def block(columns: slice, events: Exceedances) -> list[Counts]:
        sites, weights = pair.occurrences(pair.gathered(events)), pair.weights.matrix[columns]
        # Periods may differ in which days they have, and the season must not pass for a change.
        excess = sites.event if compares_seasons else sites.event - sites.chances(sites.without_trend)
        steps = np.array([sites.observed[period].sum(axis=0) for period in periods])
        values = ratio(np.array([pair.values_in(period, events) for period in periods]), steps)
        differs = values.max(axis=0) > MOST_SAMPLING * values.min(axis=0)
        uneven.append(differs.sum())
        shares = np.nan_to_num(ratio(steps[::-1], steps.sum(axis=0))) * ~differs
        return [Counts(sites.observed, excess).over(weights * share[:, None]) for share in shares]

    counts = reduce(
        lambda total, part: list(map(add, total, part, strict=True)), pair.record.map(block, pair.block_width)
    )
    if sum(uneven):
        log.warning(
            f"{sum(uneven)} sites report more often in one period than in the other, and are left out of change"
        )
    sides = (
        behaviour.yearly_counts(side, labels, pair.count, pair.seasons, period)
        for side, period in zip(counts, periods, strict=True)
    )
    change = behaviour.split_change(*sides)
    axes = {"region": pair.weights.names, "part": ["total", "frequency", "within"]}
    table = long_table(axes, change=change.value.T, low=change.low.T, high=change.high.T, verdict=beside_zero(change).T)
    return {"change": table.assign(before=pair.times[before].span(), after=pair.times[after].span())}
