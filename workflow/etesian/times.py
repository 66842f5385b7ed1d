"""A time axis in any CF calendar, as whole seconds since 1970."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cftime
import numpy as np

from etesian.errors import StudyError
from etesian.study.base import Period

HOUR, DAY = 3600, 86400
MONTH = 28 * DAY
"""Steps of at least this length are taken to be calendar months."""
EPOCH = "seconds since 1970-01-01"
_SAME_CALENDAR = {
    "gregorian": "standard",
    "proleptic_gregorian": "standard",
    "365_day": "noleap",
    "366_day": "all_leap",
}


@dataclass(frozen=True, eq=False)
class Times:
    seconds: np.ndarray
    calendar: str = "standard"

    @classmethod
    def from_cf(cls, values: np.ndarray, units: str, calendar: str = "standard") -> "Times":
        calendar = calendar.lower()
        zero, one = cftime.date2num(cftime.num2date([0, 1], units, calendar), EPOCH, calendar)
        seconds = float(zero) + np.asarray(values, np.float64) * float(one - zero)
        # Fractions of a day or an hour are rarely exact in binary.
        grain = 60 if values.dtype.kind == "f" and one - zero >= HOUR else 1
        return cls(np.rint(seconds / grain).astype(np.int64) * grain, _SAME_CALENDAR.get(calendar, calendar))

    @classmethod
    def from_dates(cls, dates: Any) -> "Times":
        """From NumPy datetimes, ISO text or cftime objects."""
        dates = np.asarray(dates)
        if dates.size and isinstance(dates[0], cftime.datetime):
            calendar = dates[0].calendar
            return cls.from_cf(np.asarray(cftime.date2num(dates, EPOCH, calendar)), EPOCH, calendar)
        return cls(dates.astype("datetime64[s]").astype(np.int64))

    def __len__(self) -> int:
        return len(self.seconds)

    def __getitem__(self, index: Any) -> "Times":
        return Times(self.seconds[index], self.calendar)

    def shifted(self, seconds: int) -> "Times":
        return Times(self.seconds + seconds, self.calendar)

    @cached_property
    def date(self) -> np.ndarray:
        """Each step's date as the number YYYYMMDD."""
        days, inverse = np.unique(self.seconds // DAY, return_inverse=True)
        if self.calendar == "standard":
            dates = days.astype("datetime64[D]")
            months = dates.astype("datetime64[M]")
            year, month = np.divmod(months.astype(np.int64), 12)
            numbers = (year + 1970) * 10000 + (month + 1) * 100 + (dates - months).astype(np.int64) + 1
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
        gaps, counts = np.unique(np.diff(self.seconds), return_counts=True)
        return int(gaps[counts.argmax()]) if len(gaps) else DAY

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
        return np.diff(self.seconds, prepend=-np.inf) < 1.5 * self.step

    @property
    def steps_each_year(self) -> float:
        """Of the months and hours that the record has, so that twenty winters count as twenty years."""
        days = {"360_day": 360, "noleap": 365, "all_leap": 366}.get(self.calendar, 365.25)
        lengths = np.array([31, 28.25, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]) if days != 360 else np.full(12, 30)
        each_day = min(DAY / self.step, len(np.unique(self.seconds % DAY)))
        return lengths[np.unique(self.month) - 1].sum() / lengths.sum() * days * each_day

    def season_years(self, southern: bool = False) -> np.ndarray:
        """Years that keep a season whole, named by the calendar year in which it ends.

        In a full record, they begin in the middle of summer.
        """
        months = in_season_order(self.month)
        first = months[0] if len(months) < 12 else 1 if southern else 7
        return self.year + ((self.month >= first) & (months.min() < first))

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

    def text(self) -> list[str]:
        """ISO dates, with the time of day unless steps are daily or longer."""
        dates = [f"{d // 10000:04}-{d // 100 % 100:02}-{d % 100:02}" for d in self.date.tolist()]
        if self.step >= DAY:
            return dates
        clock = (self.seconds % DAY).tolist()
        return [f"{d}T{s // HOUR:02}:{s // 60 % 60:02}:{s % 60:02}" for d, s in zip(dates, clock, strict=True)]

    def span(self) -> str:
        return " to ".join(text[:10] for text in self[[0, -1]].text()) if len(self) else "no times"

    def containing(self, other: "Times") -> np.ndarray:
        """For each of the other's steps, the index of the step here in which it falls, or -1.

        Daily and monthly steps cover their calendar day or month, whatever their stamp.
        """
        if self.calendar != other.calendar:
            raise StudyError(f"a record in the {self.calendar} calendar cannot meet one in {other.calendar}")
        if self.step >= MONTH:
            starts, moments, length = self.date // 100, other.date // 100, 1
        elif self.step >= DAY:
            starts, moments, length = self.seconds // DAY, other.seconds // DAY, self.step // DAY
        else:
            starts, moments, length = self.seconds, other.seconds, self.step
        index = np.searchsorted(starts, moments, side="right") - 1
        return np.where((index >= 0) & (moments - starts[index] < length), index, -1)

    def coordinate(self) -> tuple[str, np.ndarray, dict[str, str]]:
        calendar = "proleptic_gregorian" if self.calendar == "standard" else self.calendar
        return "time", self.seconds, {"units": EPOCH, "calendar": calendar, "standard_name": "time"}


def in_season_order(months: Any) -> np.ndarray:
    """The months that occur, starting after the longest run of absent ones."""
    months = np.unique(months)
    return np.roll(months, -np.diff(months, prepend=months[-1] - 12).argmax())


def common_steps(records: dict[str, Times]) -> tuple[Times, dict[str, np.ndarray]]:
    """The times that all records share, and where each has them. Daily records meet by date."""
    reference = max(records.values(), key=lambda times: times.step)
    spans = "; ".join(f"'{name}' covers {times.span()}" for name, times in records.items())
    index = {}
    for name, times in records.items():
        if times.step < DAY <= reference.step:
            raise StudyError(f"'{name}' has several steps a day and another field has not; give it daily: mean")
        index[name] = times.containing(reference)
        if times.step < DAY:
            index[name][times.seconds[index[name]] != reference.seconds] = -1
    shared = np.all([steps >= 0 for steps in index.values()], axis=0)
    if not shared.any():
        raise StudyError(f"the records share no time step: {spans}. Choose records that overlap")
    return reference[shared], {name: steps[shared] for name, steps in index.items()}


def meeting(one: Times, other: Times) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of steps that overlap: each step of the finer record with the coarser one that it falls in."""
    coarse, fine = (one, other) if one.step >= other.step else (other, one)
    index = coarse.containing(fine)
    inside = np.flatnonzero(index >= 0)
    if not len(inside):
        raise StudyError(f"the records do not overlap: {one.span()} against {other.span()}. Choose ones that do")
    return (index[inside], inside) if coarse is one else (inside, index[inside])


@dataclass(frozen=True)
class Alignment:
    """Brings a record onto the steps of a classification, through the coarser steps of the two."""

    steps: np.ndarray
    """The classification's steps that the record covers."""
    target: np.ndarray
    """For each of the record's steps, its coarse step, or -1."""
    rows: np.ndarray
    """For each of `steps`, its coarse step."""
    length: int

    @classmethod
    def of(cls, classified: Times, record: Times) -> "Alignment":
        own, theirs = meeting(classified, record)
        coarse, place = np.unique(own if classified.step >= record.step else theirs, return_inverse=True)
        steps, first = np.unique(own, return_index=True)
        target = np.full(len(record), -1)
        target[theirs] = place
        return cls(steps, target, place[first], len(coarse))
