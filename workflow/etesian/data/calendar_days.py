"""The day of the year and the hour of each step, for thresholds that follow the calendar."""

from dataclasses import dataclass

import numpy as np

from etesian.data.times import DAY, MONTH_LENGTHS, Times


@dataclass(frozen=True)
class CalendarDays:
    """A date has one number in all years. Where only some have a 29 February, it goes with the 28th."""

    month_lengths: np.ndarray
    hours: np.ndarray
    """Only 0, unless steps are sub-daily."""

    @classmethod
    def of(cls, times: Times) -> CalendarDays:
        hours = np.unique(times.hour) if times.pace < DAY else np.zeros(1, int)
        return cls(MONTH_LENGTHS.get(times.calendar, MONTH_LENGTHS["noleap"]), hours)

    @property
    def days(self) -> int:
        return int(self.month_lengths.sum())

    def __len__(self) -> int:
        return self.days * len(self.hours)

    def is_leap_day(self, times: Times) -> np.ndarray:
        return times.day > self.month_lengths[times.month - 1]

    def day(self, times: Times) -> np.ndarray:
        """From 0."""
        before = np.cumsum(self.month_lengths) - self.month_lengths
        return before[times.month - 1] + times.day - 1 - self.is_leap_day(times)

    def hour(self, times: Times) -> np.ndarray:
        """The place among `hours`, or -1."""
        places = np.full(24, -1 if len(self.hours) > 1 else 0)
        places[self.hours] = np.arange(len(self.hours))
        return places[times.hour]

    def slot(self, times: Times) -> np.ndarray:
        return self.day(times) * len(self.hours) + self.hour(times)

    def dates(self) -> dict[str, np.ndarray]:
        """Each day's month, and its day in that."""
        days = np.concatenate([np.arange(length) + 1 for length in self.month_lengths])
        return {"month": np.repeat(np.arange(1, 13), self.month_lengths), "day": days}
