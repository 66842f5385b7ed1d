"""Whether a threshold means what it says."""

import logging
from enum import IntEnum

import numpy as np

from etesian.config.base import Period
from etesian.config.events import EventsNode
from etesian.data.times import Times, months_text
from etesian.errors import StudyError
from etesian.methods.events.tails import Scan

log = logging.getLogger(__name__)
FEWEST_BEYOND = 5
"""A site that lacks most of the base needs enough values there for so many to pass its percentile."""


class Trouble(IntEnum):
    NONE = 0
    THIN_BASE = 1
    TIES = 2


def _in_months(date: str) -> float:
    year, month, day = map(int, date.split("-"))
    return 12 * year + month + day / 31


def base_steps(times: Times, settings: EventsNode) -> np.ndarray:
    """Those that give the percentile. The data must cover half of the period that is asked for."""
    base = settings.base or Period()
    steps = times.steps_within(base)
    if base.start and base.end:
        (first, last), asked = times[steps[[0, -1]]].text(), _in_months(base.end) - _in_months(base.start)
        # A season or a long step stands for up to a year.
        absent = max(12 - len(np.unique(times.month[steps])), 1) if asked > 11 else asked
        if 2 * (_in_months(last[:10]) - _in_months(first[:10]) + absent) < asked:
            raise StudyError(
                f"base asks for {base.start} to {base.end}, of which the data have only {times[steps].span()}; "
                "move it, or give the field a longer period"
            )
    elif 2 * len(steps) * len(np.unique(times.year)) < times.within(Period(months=base.months)).sum():
        raise StudyError(f"base leaves only {times[steps].span()}, which is under half a season; move it")
    return steps


def trouble_with(settings: EventsNode, tails: Scan, limit: np.ndarray) -> np.ndarray:
    """For each site of a scan of the base."""
    share, values = abs((settings.sign > 0) - float(settings.percentile or 0) / 100), tails.length - tails.gaps
    is_thin = (values > 0) & (values * share < FEWEST_BEYOND) & (2 * values < tails.length) & bool(settings.base)
    has_ties = 2 * tails.count_beyond(limit) < np.floor((values - 1) * share) - 1
    return np.select([is_thin, has_ties], [Trouble.THIN_BASE, Trouble.TIES], Trouble.NONE)


def lacks_base(settings: EventsNode, base: Scan, counted: Scan) -> np.ndarray:
    """Sites whose share of steps with a value is under half as large in the base as in the whole record."""
    in_base, overall = (1 - scan.gaps / scan.length for scan in (base, counted))
    return (in_base > 0) & (2 * in_base < overall) & bool(settings.base and (settings.base.start or settings.base.end))


def in_words(settings: EventsNode, times: Times, units: str = "") -> str:
    """The definition, with the base and the season that the data really gave."""
    parts = [settings.in_words()]
    if percent := settings.percentile:
        ending = {"1": "st", "2": "nd", "3": "rd"}.get(f"{percent:g}"[-1], "th") if not 10 < percent < 14 else "th"
        base = times[base_steps(times, settings)].in_words()
        limit = f"{'its' if settings.area_mean else 'the local'} {percent:g}{ending} percentile in {base}"
    elif settings.field:
        limit = f"{settings.limit:g} {units}".strip()
    if settings.field:
        parts[0] = parts[0].replace(f" {settings.limit}", f" {limit}", 1)
        parts[0] = f"the area mean of {parts[0]}" if settings.area_mean else parts[0]
    if settings.months:
        parts.append(f"counted in {months_text(settings.months)}")
    return ", ".join(parts)


def check_thresholds(settings: EventsNode, threshold: np.ndarray, trouble: np.ndarray, rate: float, units: str) -> str:
    """Stops where the events are not what was asked for. Returns the reservations, to add to their definition."""
    rule, sites = settings.in_words(), int(np.isfinite(threshold).sum())
    thin, tied = (int((trouble == kind).sum()) for kind in (Trouble.THIN_BASE, Trouble.TIES))
    if thin and not sites:
        raise StudyError(f"{rule}: no site has enough values in the base for that percentile; move or widen base")
    if 2 * tied > sites:
        raise StudyError(
            f"{rule}: at {tied} of {sites} sites so many values equal the percentile, as dry days do, that under half "
            "of its share lies beyond it; give a number or another percentile, or mark a fill value as missing"
        )
    if rate > 0.999 and settings.field and not settings.percentile:
        raise StudyError(f"{rule} holds at {rate:.1%} of the steps; check it against the units, '{units}'")
    zero = int((threshold == 0).sum()) if settings.percentile and settings.sign > 0 else 0
    reservations = {
        f"{thin} sites have too few values in the base, and are left out": thin,
        f"at {tied} of {sites} sites the percentile falls on ties, and events are fewer": tied,
        f"at {zero} of {sites} sites the percentile is 0, so every value above zero is an event there": zero,
        f"no step has {rule}; the units are '{units}'": rate == 0,
    }
    found = [text for text, applies in reservations.items() if applies]
    for text in found:
        log.warning(text)
    return "".join(f"; {text}" for text in found if rate)
