"""Whether a threshold means what it says."""

import logging
from enum import IntEnum

import numpy as np

from etesian.config.base import Period
from etesian.config.events import Amount, EventsNode
from etesian.data.times import DAY, Times, months_text
from etesian.errors import StudyError
from etesian.methods.events.tails import Scan

log = logging.getLogger(__name__)
FEWEST_BEYOND = 5
"""A site that lacks most of the base needs enough values there for so many to pass its percentile."""


class Trouble(IntEnum):
    NONE = 0
    THIN_BASE = 1
    TIES = 2
    THIN_DAYS = 3
    LACKS_PART = 4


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


def trouble_with(settings: EventsNode, tails: Scan, gaps: np.ndarray, limit: np.ndarray) -> np.ndarray:
    """For each site of a scan of the base. It takes dry days for missing, which `gaps` does not."""
    share, values = abs((settings.sign > 0) - float(settings.percentile or 0) / 100), tails.length - tails.gaps
    is_thin = (values > 0) & (values * share < FEWEST_BEYOND) & (2 * gaps > tails.length) & bool(settings.base)
    is_thin |= (tails.gaps > gaps) & (values * share < 1)
    has_ties = 2 * tails.count_beyond(limit) < np.floor((values - 1) * share) - 1
    return np.select([is_thin, has_ties], [Trouble.THIN_BASE, Trouble.TIES], Trouble.NONE)


def lacks_base(settings: EventsNode, in_base: np.ndarray, overall: np.ndarray) -> np.ndarray:
    """Sites whose share of steps with a value is under half as large in the base as in the whole record."""
    return (2 * in_base < overall) & bool(settings.base and (settings.base.start or settings.base.end))


def _limit_in_words(settings: EventsNode, times: Times, units: str) -> str:
    if not (percent := settings.percentile):
        return Amount.of(settings.limit).in_words(units)
    ending = {"1": "st", "2": "nd", "3": "rd"}.get(f"{percent:g}"[-1], "th") if not 10 < percent < 14 else "th"
    words = f"{'its' if settings.area_mean else 'the local'} {percent:g}{ending} percentile"
    if settings.base and settings.base.at_least is not None:
        words += f" of the values from {Amount.of(settings.base.at_least).in_words(units)}"
    base = times[base_steps(times, settings)]
    if not settings.window:
        return f"{words} in {base.in_words()}"
    days, hour = 2 * settings.days_each_side + 1, " and hour" * (times.pace < DAY)
    return (
        f"{words} for the calendar day{hour}, from a window of {days} days in {base.year[0]}–{base.year[-1]}, "
        "each year of which is judged by the others (after Zhang et al. 2005)"
    )


def in_words(settings: EventsNode, times: Times, units: str = "") -> str:
    """The definition, with the base and the season that the data really gave."""
    rule = settings.rule_in_words()
    if settings.field:
        what = f"{'detrended ' * bool(settings.detrend)}{settings.field}"
        what = f"the area mean of {what}" if settings.area_mean else what
        if settings.anomaly:
            base = times[base_steps(times, settings)].year
            what = f"the anomaly of {what} from {base[0]}–{base[-1]}"
        rule = f"{what} {'above' if settings.sign > 0 else 'below'} {_limit_in_words(settings, times, units)}"
    counted = [f"counted in {months_text(settings.months)}"] if settings.months else []
    return ", ".join([rule, *settings.spells_in_words(), *counted])


def check_thresholds(
    settings: EventsNode, threshold: np.ndarray, trouble: np.ndarray, rate: float, units: str, earlier: tuple[str, ...]
) -> str:
    """Stops where the events are not what was asked for. Returns the reservations, to add to their definition."""
    rule, sites = settings.in_words(), int(np.isfinite(threshold).sum())
    _, thin, tied, thin_days, lacking = np.bincount(trouble, minlength=len(Trouble)).tolist()
    if thin and not sites:
        cure = "widen base or window, or ease it" if settings.window else "move or widen base"
        if settings.base and settings.base.at_least is not None:
            cure += f", and check base.at_least against the units, '{units}'"
        raise StudyError(f"{rule}: no site has enough values in the base for that percentile; {cure}")
    if 2 * tied > sites:
        raise StudyError(
            f"{rule}: at {tied} of {sites} sites so many values equal the percentile, as dry days do, that under half "
            "of its share lies beyond it; give a number or another percentile, or mark a fill value as missing"
        )
    if rate > 0.999 and settings.field and not settings.percentile:
        raise StudyError(f"{rule} holds at {rate:.1%} of the steps; check it against the units, '{units}'")
    zero = int((threshold == 0).sum()) if settings.percentile and settings.sign > 0 else 0
    reservations = {
        **dict.fromkeys(earlier, 1),
        f"at {thin_days} sites, days of the year with too few values in the base are left out": thin_days,
        f"{lacking} sites never have values of all parts at once, and are left out": lacking,
        f"{thin} sites have too few values in the base, and are left out": thin,
        f"at {tied} of {sites} sites the percentile falls on ties, and events are fewer": tied,
        f"at {zero} of {sites} sites the percentile is 0, so every value above zero is an event there": zero,
        f"no step has {rule}; the units are '{units}'": rate == 0,
    }
    found = [text for text, applies in reservations.items() if applies]
    for text in found:
        log.warning(text)
    return "".join(f"; {text}" for text in found if rate)
