"""A time axis in any CF calendar, as whole seconds since 1970. A step is an instant, or a span from its stamp."""

import re
from calendar import month_abbr
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter
from typing import Any

import cftime
import numpy as np

from etesian.config.base import Period
from etesian.data.cadence import DAY, HOUR, MEAN_MONTH, MINUTE, cadence, most_common, rounded
from etesian.errors import StudyError

MONTH = 28 * DAY
"""Steps of at least this length are taken to be calendar months."""
SEASONS = ("DJF", "MAM", "JJA", "SON")
EPOCH = "seconds since 1970-01-01"
_UNITS = {
    r"nanoseconds?|ns": 1e-9,
    r"microsec(ond)?s?|us": 1e-6,
    r"millisec(ond)?s?|msecs?|ms": 1e-3,
    r"sec(ond)?s?|s": 1,
    r"min(ute)?s?": MINUTE,
    r"hours?|hrs?|h": HOUR,
    r"days?|d": DAY,
    r"weeks?": 7 * DAY,
}
_SAME_CALENDAR = {
    "gregorian": "standard",
    "proleptic_gregorian": "standard",
    "365_day": "noleap",
    "366_day": "all_leap",
}
_COMMON_YEAR = np.array([31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
MONTH_LENGTHS = {"noleap": _COMMON_YEAR, "all_leap": _COMMON_YEAR + (np.arange(12) == 1), "360_day": np.full(12, 30)}
"""Of the calendars whose years are all alike. Their dates are counted here, which is far quicker than by cftime."""


def _seconds_of(dates: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    parts = attrgetter("year", "month", "day", "hour", "minute", "second")
    year, month, day, hour, minute, second = np.array(list(map(parts, dates)), np.int64).T
    days = (year - 1970) * lengths.sum() + (lengths.cumsum() - lengths)[month - 1] + day - 1
    return days * DAY + hour * HOUR + minute * MINUTE + second


@dataclass(frozen=True, eq=False)
class Times:
    seconds: np.ndarray
    calendar: str = "standard"
    spans: np.ndarray | None = None
    """How long each step lasts from its stamp, where the source says."""
    usual: int | None = None
    """The step to assume where these few times keep to none."""

    @classmethod
    def from_cf(cls, values: np.ndarray, units: str, calendar: str = "standard") -> Times:
        (unit, _, origin), calendar = units.partition(" since "), calendar.lower()
        try:
            zero = cftime.date2num(cftime.num2date(0, f"seconds since {origin}", calendar), EPOCH, calendar)
        except (ValueError, TypeError) as error:
            raise StudyError(f"the time units '{units}' cannot be read ({error}); correct them in the file") from None
        calendar = _SAME_CALENDAR.get(calendar, calendar)
        if (length := unit_length(unit)) is None:
            months = np.floor(np.asarray(values, np.float64) * (1 if "month" in unit.lower() else 12) + 1e-3)
            return cls(np.full(len(months), round(float(zero))), calendar).months_later(months.astype(np.int64))
        seconds = float(zero) + np.asarray(values, np.float64) * length
        # Fractions of a day or an hour are rarely exact in binary.
        grain = MINUTE if values.dtype.kind == "f" and length >= HOUR else 1
        return cls(np.rint(seconds / grain).astype(np.int64) * grain, calendar)

    @classmethod
    def from_dates(cls, dates: Any) -> Times:
        """From NumPy datetimes, ISO text or cftime objects."""
        dates = np.asarray(dates)
        if dates.size and isinstance(dates[0], cftime.datetime):
            calendar = dates[0].calendar
            if calendar in MONTH_LENGTHS:
                return cls(_seconds_of(dates, MONTH_LENGTHS[calendar]), calendar)
            return cls.from_cf(np.asarray(cftime.date2num(dates, EPOCH, calendar)), EPOCH, calendar)
        return cls(dates.astype("datetime64[s]").astype(np.int64))

    def __len__(self) -> int:
        return len(self.seconds)

    def __getitem__(self, index: Any) -> Times:
        return Times(self.seconds[index], self.calendar, None if self.spans is None else self.spans[index])

    def of_site(self, observed: np.ndarray) -> Times:
        """The steps that one site has. Stations can keep to other clocks than the record as a whole."""
        return replace(self[observed], usual=self.step)

    def shifted(self, seconds: Any) -> Times:
        return replace(self, seconds=self.seconds + seconds)

    def months_later(self, months: Any) -> Times:
        """As far into their month as before, or on its last day."""
        counted = 12 * self.year + self.month - 1
        into, first = self.seconds - month_starts(counted, self.calendar), month_starts(counted + months, self.calendar)
        last_day = month_starts(counted + months + 1, self.calendar) - DAY
        return Times(np.minimum(first + into, last_day + into % DAY), self.calendar)

    def lagged(self, steps: int) -> Times:
        if steps and self.pace >= MONTH:
            return self.months_later(steps * round(self.pace / MEAN_MONTH))
        return self.shifted(steps * self.step)

    @cached_property
    def date(self) -> np.ndarray:
        """Each step's date as the number YYYYMMDD."""
        days, inverse = np.unique(self.seconds // DAY, return_inverse=True)
        if self.calendar == "standard":
            dates = days.astype("datetime64[D]")
            months = dates.astype("datetime64[M]")
            year, month = np.divmod(months.astype(np.int64), 12)
            numbers = (year + 1970) * 10000 + (month + 1) * 100 + (dates - months).astype(np.int64) + 1
        elif self.calendar in MONTH_LENGTHS:
            lengths = MONTH_LENGTHS[self.calendar]
            year, day = np.divmod(days, lengths.sum())
            month = np.searchsorted(lengths.cumsum(), day, side="right")
            numbers = (year + 1970) * 10000 + (month + 1) * 100 + day - (lengths.cumsum() - lengths)[month] + 1
        else:
            stamps = cftime.num2date(days, "days since 1970-01-01", self.calendar)
            numbers = np.array([d.year * 10000 + d.month * 100 + d.day for d in stamps], np.int64)
        return numbers[inverse]

    @property
    def year(self) -> np.ndarray:
        return self.date // 10000

    @property
    def month(self) -> np.ndarray:
        return self.date // 100 % 100

    @property
    def day(self) -> np.ndarray:
        return self.date % 100

    @property
    def hour(self) -> np.ndarray:
        return self.seconds % DAY // HOUR

    @cached_property
    def step(self) -> int:
        """The most common distance between steps, in seconds."""
        if len(self) > 1:
            return most_common(np.diff(self.seconds))
        return DAY if self.spans is None or not len(self) else int(self.spans[0])

    @cached_property
    def pace(self) -> int:
        """`step`, the same for every record of hours, days or months."""
        return int(rounded(np.array([self.step]))[0])

    @property
    def ends(self) -> np.ndarray:
        """As the source states them; an instant ends where it begins."""
        return self.seconds if self.spans is None else self.seconds + self.spans

    @cached_property
    def is_tiled(self) -> bool:
        """Whether most steps last just until the next."""
        if self.spans is None:
            return False
        return len(self) < 2 or bool(np.mean(rounded(np.diff(self.seconds)) == rounded(self.spans[:-1])) >= 0.5)

    @cached_property
    def cover(self) -> tuple[np.ndarray, np.ndarray]:
        """From when to when each step stands for the record.

        Without spans that is until the next is due. Days, months and years cover their calendar's, whatever the stamp.
        """
        if self.is_tiled:
            return self.seconds, self.ends
        due = cadence(self.seconds, self.usual or self.step)
        starts = np.where(due >= DAY, self.seconds // DAY * DAY, self.seconds)
        ends, is_months = starts + due, due % MEAN_MONTH == 0
        if is_months.any():
            count, dated = due[is_months] // MEAN_MONTH, self[is_months]
            # A quarter that is dated by a month's end is the one that ends then.
            month = dated.month - 1 - np.where(dated.day >= 28, count - 1, 0)
            first = 12 * dated.year + np.where(count == 12, 0, month)
            starts[is_months], ends[is_months] = (month_starts(edge, self.calendar) for edge in (first, first + count))
        return starts, ends

    @property
    def lengths(self) -> np.ndarray:
        """The seconds that each step stands for, none of them twice."""
        starts, ends = self.cover
        gaps = np.diff(starts, append=ends[-1:])
        return np.where(gaps < 0.9 * (ends - starts), gaps, ends - starts)

    @property
    def mean_length(self) -> float:
        return float(rounded(self.lengths).mean())

    @property
    def phase(self) -> np.ndarray:
        """Position in the year, 0 to 1. A date has the same phase in every year and calendar."""
        starts = np.cumsum([0, 31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30])
        return (starts[self.month - 1] + self.day - 1) / 366

    @property
    def strata(self) -> np.ndarray:
        """The climatology's class of each step, from 0: its month, and its hour if steps are sub-daily."""
        return np.unique(self.month * 24 + self.hour * (self.step < DAY), return_inverse=True)[1]

    @property
    def joined(self) -> np.ndarray:
        """Whether each step directly follows the one before."""
        starts, ends = self.cover
        return np.concatenate([[False], np.diff(starts) < 1.5 * (ends - starts)[:-1]])[: len(self)]

    def season_years(self, southern: bool = False) -> np.ndarray:
        return season_years(self.year, self.month, southern)

    def within(self, period: Period) -> np.ndarray:
        keep = np.ones(len(self), bool)
        if period.start:
            keep &= self.date >= int(period.start.replace("-", ""))
        if period.end:
            keep &= self.date <= int(period.end.replace("-", ""))
        if period.months:
            keep &= np.isin(self.month, period.months)
        return keep

    def steps_within(self, period: Period) -> np.ndarray:
        steps = np.flatnonzero(self.within(period))
        if not len(steps):
            asked = {key: value for key in Period.model_fields if (value := getattr(period, key))}
            raise StudyError(f"{asked} leaves nothing of the data, which cover {self.span()}; widen it")
        return steps

    def text_at(self, steps: np.ndarray | slice, with_clock: bool = False) -> np.ndarray:
        """ISO dates, with the time of day unless the record's steps are daily or longer."""
        days, day = np.unique(self.date[steps], return_inverse=True)
        dates = np.array([f"{d // 10000:04}-{d // 100 % 100:02}-{d % 100:02}" for d in days.tolist()], str)[day]
        if self.step >= DAY and not with_clock:
            return dates
        seconds, second = np.unique(self.seconds[steps] % DAY, return_inverse=True)
        clocks = [f"T{s // HOUR:02}:{s // 60 % 60:02}:{s % 60:02}" for s in seconds.tolist()]
        return dates + np.array(clocks, str)[second]

    def text(self, with_clock: bool = False) -> list[str]:
        return self.text_at(slice(None), with_clock).tolist()

    def span(self) -> str:
        return " to ".join(text[:10] for text in self[[0, -1]].text()) if len(self) else "no times"

    def in_words(self) -> str:
        """The span, after the months if some are absent. A long one of whole seasons is given in years."""
        months, (first, last) = np.unique(self.month), self.month[[0, -1]]
        is_in_years = np.ptp(self.year) > 1 and (len(months) < 12 or (first, last) == (1, 12))
        span = f"{self.year[0]}–{self.year[-1]}" if is_in_years else self.span()
        return span if len(months) == 12 else f"{months_text(months)} of {span}"

    def containing(self, other: Times) -> np.ndarray:
        """For each of the other's steps, the index of the step here in which it begins, or -1."""
        if self.calendar != other.calendar:
            raise StudyError(f"a record in the {self.calendar} calendar cannot meet one in {other.calendar}")
        starts, ends = self.cover
        index = np.searchsorted(starts, other.seconds, side="right") - 1
        return np.where((index >= 0) & (other.seconds < ends[index]), index, -1)

    def arrays(self) -> dict[str, np.ndarray]:
        return {"time": self.seconds} | ({} if self.spans is None else {"spans": self.spans})

    def coordinate(self) -> tuple[str, np.ndarray, dict[str, str]]:
        calendar = "proleptic_gregorian" if self.calendar == "standard" else self.calendar
        return "time", self.seconds, {"units": EPOCH, "calendar": calendar, "standard_name": "time"}


def in_season_order(months: Any) -> np.ndarray:
    """The months that occur, starting after the longest run of absent ones."""
    months = np.unique(months)
    return np.roll(months, -np.diff(months, prepend=months[-1] - 12).argmax())


def season_years(years: np.ndarray, months: np.ndarray, southern: bool = False) -> np.ndarray:
    """Years that keep a season whole, named by the calendar year in which it ends.

    In a full record, they begin in the middle of summer.
    """
    present = in_season_order(months)
    first = present[0] if len(present) < 12 else 1 if southern else 7
    return years + ((months >= first) & (present.min() < first))


def months_text(months: Any) -> str:
    ordered = in_season_order(months)
    if len(ordered) > 2 and (np.diff(ordered) % 12 == 1).all():
        return f"{month_abbr[ordered[0]]}–{month_abbr[ordered[-1]]}"
    return ", ".join(month_abbr[month] for month in ordered)


def pace_text(pace: float) -> str:
    for length, unit in ((MEAN_MONTH, "months"), (DAY, "days"), (HOUR, "h"), (MINUTE, "min"), (1, "s")):
        if pace % length == 0:
            return f"every {unit[:-1]}" if pace == length >= DAY else f"every {pace / length:g} {unit}"
    return f"every {pace:g} s"


def month_starts(months: np.ndarray, calendar: str) -> np.ndarray:
    """In seconds, for months that are counted as 12 × year + month - 1."""
    if calendar == "standard":
        return (months - 12 * 1970).astype("datetime64[M]").astype("datetime64[s]").astype(np.int64)
    distinct, inverse = np.unique(months, return_inverse=True)
    dates = [cftime.datetime(month // 12, month % 12 + 1, 1, calendar=calendar) for month in distinct.tolist()]
    return np.asarray(cftime.date2num(dates, EPOCH, calendar), np.int64)[inverse]


def unit_length(unit: str) -> float | None:
    """In seconds; None for months and years, which have no one length."""
    word = unit.strip().lower()
    if re.fullmatch(r"months?|(common_)?years?|yrs?", word):
        return None
    for pattern, length in _UNITS.items():
        if re.fullmatch(pattern, word):
            return length
    raise StudyError(f"'{unit}' is no unit of time; correct the file's time units")
