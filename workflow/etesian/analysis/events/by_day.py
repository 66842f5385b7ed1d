"""The event rule with a percentile for each calendar day and hour."""

from collections.abc import Iterator

import numpy as np

from etesian.analysis.events.found import Block
from etesian.analysis.events.soundness import FEWEST_BEYOND, Trouble, lacks_base
from etesian.config.events import EventsNode
from etesian.data.calendar_days import CalendarDays
from etesian.data.columns import map_columns
from etesian.data.field import Field
from etesian.data.times import DAY, Times, pace_text
from etesian.errors import StudyError
from etesian.methods.events.tails import Rows
from etesian.methods.events.windows import Hour, Rule, Windows, beyond_windows, lay_in_tiles
from etesian.methods.statistics.contingency import ratio

HELD_VALUES = 2**23
"""Of one block of sites, at all steps."""


def _by_date(calendar: CalendarDays, times: Times, places: np.ndarray, side: int) -> tuple[np.ndarray, int]:
    """`Hour.base` for steps at one hour, and how many a day usually has."""
    if not len(places):
        return np.full((calendar.days + 2 * side, 1, 1), -1, np.int32), 0
    years = times.year - times.year[0]
    date = years * calendar.days + calendar.day(times) + side
    _, first, counts = np.unique(date, return_index=True, return_counts=True)
    in_a_row = np.full(((years[-1] + 1) * calendar.days + 2 * side, counts.max()), -1, np.int32)
    in_a_row[date, np.arange(len(date)) - np.repeat(first, counts)] = places
    windows = np.arange(calendar.days + 2 * side)[:, None] + calendar.days * np.unique(years)
    return in_a_row[windows], int(np.median(counts))


def _windows(times: Times, counted: np.ndarray, base: np.ndarray, side: int) -> tuple[np.ndarray, Windows]:
    """Also the steps that they need, which make up the series."""
    calendar, judged = CalendarDays.of(times[counted]), times[counted]
    is_wanted = np.bincount(calendar.day(judged), minlength=calendar.days) > 0
    is_near = np.any([np.roll(is_wanted, days) for days in range(-side, side + 1)], axis=0)
    base = base[is_near[calendar.day(times[base])] & ~calendar.is_leap_day(times[base])]
    needed, slot, hours = np.union1d(counted, base), calendar.slot(judged), []
    base_hour = calendar.hour(times[base])
    for hour in range(len(calendar.hours)):
        steps, slots = base[base_hour == hour], np.unique(slot[slot % len(calendar.hours) == hour])
        places, each_day = _by_date(calendar, times[steps], np.searchsorted(needed, steps), side)
        hours.append(Hour(places, slots // len(calendar.hours), slots, each_day))
    return needed, Windows(hours, 2 * side + 1, np.searchsorted(needed, counted), slot, len(calendar))


def scan_by_day(
    field: Field,
    settings: EventsNode,
    counted: np.ndarray,
    base: np.ndarray,
    least: float | None,
    by_step: np.ndarray | None,
) -> Iterator[Block]:
    sign, side = settings.sign, settings.days_each_side
    if field.times.pace > (2 * side + 1) * DAY:
        raise StudyError(
            f"window is {settings.window}, and the field has a step {pace_text(field.times.pace)}; use anomaly: true"
        )
    needed, windows = _windows(field.times, counted, base, side)
    in_base = np.isin(needed, base)
    low = -np.inf if least is None else least
    share = abs((sign > 0) - float(settings.percentile or 0) / 100)
    # Dry days are no gaps, so wet ones are not held to a share of the window.
    fewest = FEWEST_BEYOND * bool(settings.base and least is None)
    rule = Rule(share, *((low, np.inf) if sign > 0 else (-np.inf, -low)), float(fewest))
    steps_in_slot = np.bincount(windows.slot, minlength=windows.slots)

    def block(columns: slice, stream: Rows) -> Block:
        sites = columns.stop - columns.start
        width, gaps = windows.tile(share, sites), np.zeros((2, sites), int)
        series = np.empty((-(-sites // width), len(needed) + 1, width), np.float32)
        series[:, -1] = series[-1] = np.nan
        for rows, values in stream:
            lay_in_tiles(values, np.float32(sign), series, rows.start)
            if settings.base and np.isnan(values.max()):
                gaps += [np.isnan(values[in_base[rows]]).sum(axis=0), np.isnan(values).sum(axis=0)]
        lacks = lacks_base(settings, 1 - gaps[0] / max(in_base.sum(), 1), 1 - gaps[1] / len(needed))
        series[np.flatnonzero(lacks) // width, :, np.flatnonzero(lacks) % width] = np.nan
        found = beyond_windows(series, sites, windows, rule, sign, None if by_step is None else by_step[:, columns])
        by_day = found.events.by_day
        threshold = ratio(np.nan_to_num(by_day) @ steps_in_slot, np.isfinite(by_day) @ steps_in_slot)
        cases = [
            lacks | ((found.observed > 0) & (found.unjudged == found.observed)),
            found.has_ties,
            found.unjudged > 0,
        ]
        trouble = np.select(cases, [Trouble.THIN_BASE, Trouble.TIES, Trouble.THIN_DAYS], Trouble.NONE)
        return Block(threshold, found.events, trouble, ratio(found.total, found.observed))

    return map_columns(block, field, needed, max(8, HELD_VALUES // len(needed)))
