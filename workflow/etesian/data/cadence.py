"""How often a record reports, period by period, and so which of its days are whole."""

import numpy as np

MINUTE, HOUR, DAY = 60, 3600, 86400
MEAN_MONTH = 2_629_746
_CUSTOMARY = np.array([*(MINUTE * np.array([1, 2, 5, 10, 15, 20, 30])), *(HOUR * np.array([1, 2, 3, 4, 6, 8, 12, 24]))])
ESTABLISHED = 8
"""So many equal gaps in a row are a change of step. Missing values hardly ever line up like that."""
NEIGHBOURS = 10
"""The days on each side from which a day's usual hours are learnt."""


def rounded(gaps: np.ndarray) -> np.ndarray:
    """Clocks jitter and months differ, so a gap that is near a customary one counts as that."""
    nearest = _CUSTOMARY[np.searchsorted(np.sqrt(_CUSTOMARY[1:] * _CUSTOMARY[:-1].astype(float)), gaps)]
    months = np.rint(gaps / MEAN_MONTH).astype(np.int64) * MEAN_MONTH
    is_months = (months > 0) & (np.abs(gaps - months) <= 2.5 * DAY + 0.015 * months)
    return np.where(np.abs(gaps - nearest) <= 0.1 * nearest, nearest, np.where(is_months, months, gaps))


def most_common(values: np.ndarray) -> int:
    distinct, counts = np.unique(values, return_counts=True)
    return int(distinct[counts.argmax()])


def _latest(marked: np.ndarray) -> np.ndarray:
    """For each position, the last marked one up to it; before the first, that one."""
    return np.maximum.accumulate(np.where(marked, np.arange(len(marked)), marked.argmax()))


def cadence(seconds: np.ndarray, usual: int) -> np.ndarray:
    """At each stamp, the time after which the next is due. `usual` serves where the record keeps to no step."""
    gaps = rounded(np.diff(seconds))
    firsts = np.flatnonzero(np.diff(gaps, prepend=-1))
    sizes = np.diff(firsts, append=len(gaps))
    established = np.repeat(sizes >= ESTABLISHED, sizes)
    if not established.any():
        return np.full(len(seconds), rounded(np.array([usual]))[0])
    before, after = gaps[_latest(established)], gaps[::-1][_latest(established[::-1])][::-1]
    # Between two stretches, the step is that of the last gap which fits either.
    due = gaps[_latest((gaps == before) | (gaps == after))]
    return np.append(due, due[-1])


def cadence_of_totals(seconds: np.ndarray, usual: int) -> np.ndarray:
    """A coarser stretch between finer ones may just as well have lost rows, and a sum over it would fall short."""
    due = cadence(seconds, usual)
    return np.minimum(due, np.maximum(np.minimum.accumulate(due), np.minimum.accumulate(due[::-1])[::-1]))


def _usual_slots(present: np.ndarray) -> np.ndarray:
    """Days × slots of the clock: those that the days before report, or the days after, whichever a day is more like."""
    days, counted = np.arange(len(present)), np.cumsum(np.pad(present, ((1, 0), (0, 0))), axis=0, dtype=np.int32)
    sides = [(np.maximum(days - NEIGHBOURS, 0), days), (days + 1, np.minimum(days + 1 + NEIGHBOURS, len(days)))]
    best, least = np.zeros(present.shape, bool), np.full(len(days), np.inf)
    for first, last in sides:
        reports, size = counted[last] - counted[first], last - first
        usual = reports >= 0.3 * size[:, None]
        is_schedule = (
            (size >= 3) & usual.any(axis=1) & ((reports * usual).sum(axis=1) >= 0.8 * size * usual.sum(axis=1))
        )
        difference = np.where(is_schedule, (usual != present).sum(axis=1), np.inf)
        best[difference < least], least = usual[difference < least], np.minimum(difference, least)
    return best


def _by_schedule(seconds: np.ndarray, length: int) -> np.ndarray:
    """For reports at uneven hours, such as 07, 14 and 21, and for extra ones between them."""
    pace = most_common(rounded(np.diff(seconds)))
    width = int(np.gcd(length, pace if pace in _CUSTOMARY and pace < HOUR else HOUR))
    if width < MINUTE:
        return np.zeros(len(seconds))
    day, slot = np.unique(seconds // DAY, return_inverse=True)[1], seconds % DAY // width
    reports = np.zeros((day[-1] + 1, DAY // width), np.int32)
    np.add.at(reports, (day, slot), 1)
    usual = _usual_slots(reports > 0)
    due = usual.reshape(len(usual), -1, length // width).sum(axis=2)[day, seconds % DAY // length]
    return usual[day, slot] / np.maximum(due * reports[day, slot], 1)


def shares(seconds: np.ndarray, length: int, usual: int, are_totals: bool = False) -> np.ndarray:
    """The share of its day, or shorter period, that each stamp stands for. Those of a whole period add up to 1."""
    due = (cadence_of_totals if are_totals else cadence)(seconds, usual)
    regular = np.minimum(due, np.append(rounded(np.diff(seconds)), due[-1])) / length
    period = np.unique(seconds // length, return_inverse=True)[1]
    covered = np.bincount(period, regular)
    if (covered > 1 - 1e-9).all() or len(seconds) < 2:
        return regular
    scheduled = _by_schedule(seconds, length)
    keeps_schedule = np.bincount(period, scheduled) > covered
    if are_totals and len(whole := np.flatnonzero(covered > 1 - 1e-9)):
        keeps_schedule[whole[0] : whole[-1]] = False
    return np.where(keeps_schedule[period], scheduled, regular)
