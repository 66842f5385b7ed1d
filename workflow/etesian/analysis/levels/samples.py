"""What return levels are fitted to: the peaks of the events, or the duration or the deficit of their spells."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from etesian.analysis.events.found import series_in
from etesian.analysis.events.result import Events
from etesian.analysis.events.spells import Spells
from etesian.config.base import seconds
from etesian.config.levels import LevelsNode
from etesian.data.times import DAY, HOUR, MONTH, Times
from etesian.errors import StudyError
from etesian.methods.events.exceedances import Exceedances
from etesian.methods.events.extremes import peaks_of

SPELLS_EACH_YEAR, FEWEST_SPELLS = 3, 30
"""The largest so many are fitted, if a site has more."""


class Peaks(NamedTuple):
    """Sites × peaks, padded with NaN in `excess`."""

    excess: np.ndarray
    steps: np.ndarray
    threshold: np.ndarray
    """Of each site."""

    @classmethod
    def of(cls, counts: np.ndarray, excess: np.ndarray, steps: np.ndarray, threshold: np.ndarray) -> Peaks:
        held = np.arange(counts.max(initial=1)) < counts[:, None]
        peaks = cls(np.full(held.shape, np.nan), np.zeros(held.shape, int), threshold)
        peaks.excess[held], peaks.steps[held] = excess, steps
        return peaks


class Sample(NamedTuple):
    quantity: str
    words: str
    units: str
    sign: int
    take: Callable[[slice, Exceedances], Peaks]
    grain: float = 0
    """The values are whole multiples of it, if it is not zero."""
    most: float = np.inf
    """The largest size that a spell can have."""


def _peaks(events: Events, separation: int, sites: slice, block: Exceedances) -> Peaks:
    times, site, threshold = events.record.times, block.site, events.threshold[sites]
    excess = events.sign * (block.values - (block.limits if events.threshold_moves else threshold[site]))
    # Each site's times are moved beyond those of the one before, so that no cluster spans two.
    tops = peaks_of(times.seconds[block.steps] + site * (np.ptp(times.seconds) + separation + 1), excess, separation)
    counts = np.bincount(site[tops], minlength=block.width)
    return Peaks.of(counts, excess[tops], block.steps[tops], threshold * (not events.threshold_moves))


def _untied(values: np.ndarray, grain: float) -> np.ndarray:
    """Equal lengths are spread evenly over the step that they were rounded to, since the fit takes no ties."""
    order = np.argsort(values, kind="stable")
    _, first, counts = np.unique(values[order], return_index=True, return_counts=True)
    spread = np.empty(len(values))
    spread[order] = (np.arange(len(values)) - np.repeat(first, counts) + 0.5) / np.repeat(counts, counts) - 0.5
    return values + grain * spread


def _largest_spells(
    events: Events, size_of: Callable[[Spells, np.ndarray], np.ndarray], grain: float, sites: slice, block: Exceedances
) -> Peaks:
    """`size_of` takes a site's spells and the excess at each of their steps."""
    times, threshold = events.record.times, events.threshold[sites]
    excess = np.maximum(events.sign * (block.values.astype(float) - block.limits_given(threshold)), 0)
    least, kept, starts, years = threshold * 0.0, [], [], times.season_years()
    for site, spells in enumerate(Spells.of_each(block, times)):
        own = slice(*block.offsets[site : site + 2])
        sizes, first = size_of(spells, excess[own]), block.steps[own][spells.firsts]
        # Spells that all last one step say nothing of longer ones.
        sizes = _untied(sizes, grain * (len(np.unique(sizes)) > 2))
        if len(sizes):
            most = max(FEWEST_SPELLS, SPELLS_EACH_YEAR * len(np.unique(years[first])))
            least[site] = np.sort(sizes)[max(len(sizes) - 1 - most, 0)]
        is_kept = sizes > least[site]
        kept.append(sizes[is_kept] - least[site])
        starts.append(first[is_kept])
    return Peaks.of(np.array(list(map(len, kept))), np.concatenate(kept), np.concatenate(starts), least)


def _of_deficits(name: str, events: Events, unit: str, hours: float) -> tuple[str, Callable]:
    """Their units, and how to take them."""
    if not events.settings.parts:
        accrual = events.accrual
        return accrual.sum_units(unit), lambda spells, excess: np.bincount(
            spells.number, excess * spells.weights(accrual, hours)
        )
    spells = events.tables.get("spells")
    if spells is None or "deficit" not in spells:
        raise StudyError(f"'{name}' have a deficit only as a single series with parts in one unit; use of: duration")
    accrual = next(iter(series_in(events.datasets["series"]).values())).accrual
    return accrual.sum_units(unit), lambda *_: spells.deficit.to_numpy() / (1 if accrual.is_amount else hours)


def _longest_possible(times: Times) -> float:
    """In seconds. In a record of one season, no spell outlasts that."""
    if len(np.unique(times.month)) == 12:
        return np.inf
    starts, ends = times.cover
    firsts = np.flatnonzero(np.append(True, starts[1:] - ends[:-1] >= MONTH))
    return float((ends[np.append(firsts[1:], len(times)) - 1] - starts[firsts]).max())


def sample_of(settings: LevelsNode, events: Events) -> Sample:
    name, record = settings.events, events.record
    quantity = settings.of or ("peak" if events.settings.is_plain else "duration")
    if quantity == "peak":
        if not events.settings.is_plain:
            raise StudyError(f"'{name}' are compound or lasting, and have no single peak; use of: duration or deficit")
        words = f"the peaks of ‘{name}’ that lie over {settings.separation} apart"
        take = partial(_peaks, events, seconds(settings.separation))
        if events.threshold_moves:
            return Sample("excess", f"{words}, as departures from the day's threshold", record.units, events.sign, take)
        return Sample(quantity, words, record.units, events.sign, take)
    unit, length = ("h", HOUR) if record.times.pace < DAY else ("d", DAY)
    most = _longest_possible(record.times) / length if quantity == "duration" else np.inf
    if quantity == "duration":
        units, size_of, grain = unit, lambda spells, _: spells.hours * HOUR / length, record.times.pace / length
    else:
        (units, size_of), grain = _of_deficits(name, events, unit, length / HOUR), 0
    words = (
        f"the {quantity} of the largest spells of ‘{name}’, up to {SPELLS_EACH_YEAR} a year or {FEWEST_SPELLS} in all"
    )
    return Sample(quantity, words, units, 1, partial(_largest_spells, events, size_of, grain), grain, most)
