"""A record's steps, as the methods see them."""

import numpy as np

from etesian.data.times import DAY, HOUR, MONTH, Times, in_season_order
from etesian.methods.events.spells import Timeline
from etesian.methods.reduction.preparation import Regressors
from etesian.methods.statistics.slots import Calendar, Slots
from etesian.methods.statistics.weeks import Weeks

EPISODES_APART = 2 * DAY
"""Events no further apart than this are one episode."""
NEAR_DAYS = 3
WEEK = 7 * DAY
BRIDGE = (3 * HOUR, 6 * HOUR)
"""A spell goes on across a hole up to the first, or across one missing step up to the second."""


def calendar_of(times: Times, years: np.ndarray) -> Calendar:
    """`years` has each step's season."""
    months, is_sub_daily = in_season_order(times.month), times.step < DAY
    if len(months) == 12:
        # The season's line is open where the year is.
        months = np.roll(months, 1 - times.month[np.argmax(years > years[0])])
    parts = 1 if times.pace >= MONTH else 3 if is_sub_daily else 6
    slots = Slots(months, np.unique(times.hour) if is_sub_daily else np.zeros(1, int), parts)
    return Calendar(slots, slots.of(times.month, times.day, times.hour), *np.unique(years, return_inverse=True))


def weeks_in(times: Times) -> Weeks:
    """One from each day on, where all its steps are there."""
    length = max(1, WEEK // times.step)
    first = np.flatnonzero(np.diff(times.seconds // DAY, prepend=np.inf) != 0)
    first = first[first + length <= len(times)]
    is_whole = times.seconds[first + length - 1] - times.seconds[first] == WEEK - times.step
    return Weeks(first[is_whole & (times.step <= DAY)], length)


def episodes_apart(times: Times) -> int:
    return max(EPISODES_APART, times.step * 3 // 2)


def timeline_of(times: Times) -> Timeline:
    """Short holes are bridged, since a rare missing hour would otherwise cut most long spells in two."""
    (starts, _), lengths = times.cover, times.lengths
    holes = np.where(times.joined, 0, starts - np.concatenate([starts[:1], (starts + lengths)[:-1]]))
    ends = np.cumsum(holes + lengths)
    return Timeline(ends - lengths, ends, int(np.clip(times.step, *BRIDGE)) if times.step < DAY else 0)


def _nearest_phase(times: Times, trained: Times) -> np.ndarray:
    """The seasonal cycle is known only on the days of the year that it was fitted to, and is held beside them."""
    if len(np.unique(trained.month)) == 12:
        return times.phase
    known, (wanted, place) = np.unique(trained.phase), np.unique(times.phase, return_inverse=True)
    return known[np.abs((wanted[:, None] - known + 0.5) % 1 - 0.5).argmin(axis=1)][place]


def regressors_at(times: Times, trained: Times, cycles: bool, trend: bool) -> Regressors:
    """For a fit to the `trained` times."""
    # Beyond the training period the trend is held, since a line says nothing of another century.
    ends = trained.seconds[[0, -1]]
    position = ((times.seconds - np.mean(ends)) / max(1, np.ptp(ends)) * 2).clip(-1, 1)
    clock = times.seconds % DAY / DAY if cycles and trained.step < DAY else None
    return Regressors.of(
        times.month, _nearest_phase(times, trained) if cycles else None, clock, position if trend else None
    )


def is_trained_day(times: Times, trained: Times) -> np.ndarray:
    """Whether the training has each step's time of year. A stray day does not stand for its month."""
    reach = max(NEAR_DAYS, trained.pace // DAY // 2 + 1)
    day, trained_day = ((own.phase * 366).round().astype(int) for own in (times, trained))
    near = np.sum([np.roll(np.bincount(trained_day, minlength=366), days) for days in range(-reach, reach + 1)], axis=0)
    return (10 * near[day] >= np.median(near[trained_day])) | (len(np.unique(trained.month)) == 12)
