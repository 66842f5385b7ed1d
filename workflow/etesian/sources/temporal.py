"""Sources that wrap another: units, accumulations, periods and daily values."""

from dataclasses import replace
from typing import Any

import numpy as np

from etesian.errors import StudyError
from etesian.field import Source
from etesian.study.base import seconds
from etesian.study.fields import LOWPASS_REACH, BaseField
from etesian.times import DAY, HOUR, Times
from etesian.units import conversion, is_rate_of


class Wrapper(Source):
    def __init__(self, inner: Source, **changes: Any) -> None:
        self.inner, self.sites, self.times, self.meta = (
            inner,
            inner.sites,
            inner.times,
            replace(inner.meta, **changes),
        )

    def behind(self, steps: np.ndarray) -> np.ndarray:
        """The inner source's steps that these come from."""
        return steps

    def read(self, steps: np.ndarray) -> np.ndarray:
        return self.inner.read(self.behind(steps))

    def origin(self, steps: np.ndarray) -> Any:
        return self.inner.traced(self.behind(steps))


class Subset(Wrapper):
    def __init__(self, inner: Source, keep: np.ndarray) -> None:
        super().__init__(inner)
        self.kept = np.flatnonzero(keep)
        self.times = inner.times[self.kept]

    def behind(self, steps: np.ndarray) -> np.ndarray:
        return self.kept[steps]


class Converted(Wrapper):
    def __init__(self, inner: Source, units: str, to_rate: bool) -> None:
        rate = {"accumulated": None, "mean_over": inner.meta.accumulated} if to_rate else {}
        super().__init__(inner, units=units, **rate)
        self.factor, self.offset = conversion(inner.meta.units, units, inner.meta.accumulated)

    def origin(self, steps: np.ndarray) -> Any:
        return [super().origin(steps), self.factor, self.offset]

    def read(self, steps: np.ndarray) -> np.ndarray:
        values = self.inner.read(steps)
        for rows in self.batches(len(steps)):
            values[rows] = values[rows] * np.float64(self.factor) + self.offset
        return values


class StampedAtStart(Wrapper):
    """Moves each stamp from the end of the period that it covers to the start, and so to the right day."""

    def __init__(self, inner: Source) -> None:
        super().__init__(inner, stamped_at_end=False)
        self.times = inner.times.shifted(-(inner.meta.accumulated or 0))


class Differenced(Wrapper):
    """Totals over one step, from totals since 00 UTC as in ERA5-Land."""

    def __init__(self, inner: Source) -> None:
        super().__init__(inner, accumulated=inner.times.step, stamped_at_end=True)

    def behind(self, steps: np.ndarray) -> np.ndarray:
        return np.union1d(steps, np.maximum(steps - 1, 0))

    def read(self, steps: np.ndarray) -> np.ndarray:
        needed, stamps, step = self.behind(steps), self.times.seconds, self.times.step
        totals, rows = self.inner.read(needed), np.searchsorted(needed, steps)
        before = totals[rows - 1]
        before[stamps[steps] - stamps[steps - 1] != step] = np.nan
        before[(stamps[steps] - step) % DAY == 0] = 0
        return totals[rows] - before


class Reduced(Wrapper):
    """One value for each day, or shorter `length`. One that lacks too many of the record's usual steps is missing."""

    def __init__(self, inner: Source, statistic: str, coverage: float, length: int = DAY) -> None:
        total = statistic == "sum" and inner.meta.accumulated
        super().__init__(inner, accumulated=length if total else inner.meta.accumulated, mean_over=length)
        slots, self.first, self.count = np.unique(inner.times.seconds // length, return_index=True, return_counts=True)
        self.times, self.statistic = Times(slots * length, inner.times.calendar), statistic
        # Not the fullest day, which may hold extra reports, nor the typical one, which may have gaps.
        usual, regular = np.sort(self.count)[int(0.9 * len(slots))], length // inner.times.step
        expected = regular if len(np.unique(inner.times.seconds % length)) == regular else usual
        self.needed = np.ceil(coverage * expected - 1e-9)
        self.sum_to = expected if statistic == "sum" else None
        period = inner.meta.accumulated
        if period and expected * period < length:
            raise StudyError(
                f"each value covers {period / HOUR:g} h and {length / HOUR:g} h have {expected} of them, so their "
                f"{statistic} would miss the rest; get every hour, or set accumulated to the true period"
            )

    def origin(self, steps: np.ndarray) -> Any:
        return [super().origin(steps), float(self.needed), int(self.sum_to or 0)]

    def behind(self, steps: np.ndarray) -> np.ndarray:
        count = self.count[steps]
        return np.repeat(self.first[steps] - (np.cumsum(count) - count), count) + np.arange(count.sum())

    def read(self, steps: np.ndarray) -> np.ndarray:
        out = np.empty((len(steps), self.width), np.float32)
        for rows in self.batches(len(steps), -(-int(self.count.max()) // 4)):
            values = self.inner.read(self.behind(steps[rows]))
            for row, day in enumerate(np.split(values, np.cumsum(self.count[steps[rows]])[:-1]), rows.start):
                out[row] = self._reduce(day)
        return out

    def _reduce(self, day: np.ndarray) -> np.ndarray:
        seen = ~np.isnan(day)
        count = seen.sum(axis=0)
        if self.meta.circular:
            angle = np.radians(day)
            value = np.degrees(np.arctan2(np.nansum(np.sin(angle), 0), np.nansum(np.cos(angle), 0))) % 360
        elif self.statistic in ("min", "max"):
            value = (np.fmin if self.statistic == "min" else np.fmax).reduce(day)
        else:
            value = day.sum(axis=0, dtype=np.float64, where=seen) / np.maximum(count, 1)
            value *= np.maximum(count, self.sum_to) if self.sum_to else 1
        return np.where(count >= self.needed, value, np.nan)


class Rolling(Wrapper):
    """The centred mean, missing unless the whole window is there. An even window reaches further back."""

    def __init__(self, inner: Source, length: int) -> None:
        super().__init__(inner)
        self.size, rest = divmod(length, inner.times.step)
        if rest or not 0 < self.size <= len(inner.times):
            raise StudyError(
                f"rolling must be a whole number of steps of {inner.times.step / HOUR:g} h, within its record"
            )
        self.breaks = np.cumsum(~inner.times.joined)

    def behind(self, steps: np.ndarray) -> np.ndarray:
        return np.arange(max(steps[0] - self.size // 2, 0), min(steps[-1] + (self.size + 1) // 2, len(self.times)))

    def read(self, steps: np.ndarray) -> np.ndarray:
        needed, out = self.behind(steps), np.full((len(steps), self.width), np.nan, np.float32)
        first = steps - self.size // 2
        whole = (first >= 0) & (first + self.size <= len(self.times))
        whole[whole] = self.breaks[first[whole]] == self.breaks[first[whole] + self.size - 1]
        values, first = self.inner.read(needed), first[whole] - needed[0]
        for start in range(0, self.width, 256):
            part = np.pad(values[:, start : start + 256], ((1, 0), (0, 0)))
            sums, gaps = np.nancumsum(part, axis=0, dtype=float), np.isnan(part).cumsum(axis=0)
            means = (sums[first + self.size] - sums[first]) / self.size
            out[whole, start : start + 256] = np.where(gaps[first + self.size] == gaps[first], means, np.nan)
        return out


class LowPassed(Wrapper):
    """Each slab is filtered with a margin on both sides."""

    def __init__(self, inner: Source, period: int) -> None:
        super().__init__(inner)
        self.cutoff = period / inner.times.step

    def behind(self, steps: np.ndarray) -> np.ndarray:
        margin = int(LOWPASS_REACH * self.cutoff)
        return np.arange(max(steps[0] - margin, 0), min(steps[-1] + margin + 1, len(self.times)))

    def read(self, steps: np.ndarray) -> np.ndarray:
        from etesian.methods.filters import lowpass

        needed = self.behind(steps)
        return lowpass(self.inner.read(needed), self.times.seconds[needed] // self.times.step, self.cutoff)[
            steps - needed[0]
        ]


class Directions(Wrapper):
    """From 0 to under 360. Codes for a variable wind, such as 990, are no directions."""

    def read(self, steps: np.ndarray) -> np.ndarray:
        values = self.inner.read(steps)
        return np.where((values < -180) | (values > 360), np.float32(np.nan), values % 360)


def _refuse_running_totals(source: Source) -> None:
    """ERA5-Land uses ERA5's names, but adds up through the day."""
    steps = np.arange(min(len(source.times), 24 * 31, 2**24 // source.width + 2))
    rises = np.diff(source.read(steps)[:, :: max(1, source.width // 1000)], axis=0)
    resets = source.times.hour[steps[1:]] == 1
    grain = 1e-3 * np.fmax.reduce(np.abs(rises), axis=None, initial=0)
    within_days = rises[~resets]
    if (rises[resets] < -grain).any() and (within_days > grain).any() and not (within_days < -grain).any():
        raise StudyError("the values add up through each day, as in ERA5-Land; set accumulated: since-midnight")


def finish(source: Source, field: BaseField) -> Source:
    """Apply the settings that every source shares. Sites are chosen by the source itself."""
    units = field.source_units or source.meta.units or field.units or ""
    changes: dict[str, Any] = {"units": units, "circular": field.circular or source.meta.circular}
    if field.accumulated is False:
        changes |= {"accumulated": None, "stamped_at_end": False}
    elif field.accumulated == "since-midnight":
        source = Differenced(source)
    elif field.accumulated:
        # A daily total carries the date of its day.
        changes |= {"accumulated": seconds(field.accumulated), "stamped_at_end": source.times.step < DAY}
    source = Wrapper(source, **changes)
    source = Directions(source) if field.circular else source
    to_rate = is_rate_of(field.units or "", units)
    if source.meta.stamped_at_end and (field.daily or field.every or to_rate):
        if field.accumulated is None and field.source not in ("era5", "arco"):
            _refuse_running_totals(source)
        source = StampedAtStart(source)
    keep = source.times.within(field)
    if field.hours is not None:
        keep &= np.isin(source.times.hour, field.hours)
    if not keep.any():
        raise StudyError(f"start, end, months and hours leave nothing of the data, which cover {source.times.span()}")
    source = Subset(source, keep)
    if field.units and field.units != units:
        source = Converted(source, field.units, to_rate)
    if field.daily and source.times.step < DAY:
        source = Reduced(source, field.daily, field.daily_coverage)
    if field.every and source.times.step < seconds(field.every):
        source = Reduced(source, "mean", field.daily_coverage, seconds(field.every))
    source = LowPassed(source, seconds(field.lowpass)) if field.lowpass else source
    return Rolling(source, seconds(field.rolling)) if field.rolling else source


def unchanged(source: Source) -> tuple[Source, np.ndarray]:
    """The innermost source whose values and stamps this one merely selects from, and the steps selected."""
    steps = np.arange(len(source.times))
    while isinstance(source, Wrapper) and type(source) in (Wrapper, Subset):
        steps, source = source.behind(steps), source.inner
    return source, steps
