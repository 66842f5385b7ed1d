"""Sources that wrap another: subsets, units and filters."""

from dataclasses import replace
from typing import Any

import numpy as np

from etesian.config.fields import LOWPASS_REACH
from etesian.data.cadence import rounded
from etesian.data.field import EXTREMES, Source
from etesian.data.notes import note
from etesian.data.times import HOUR, MONTH, Times
from etesian.data.units import conversion_in_time, total_units
from etesian.errors import StudyError
from etesian.methods.numerics.filters import lowpass, window_means


class Wrapper(Source):
    def __init__(self, inner: Source, times: Times | None = None, **meta: Any) -> None:
        self.inner, self.sites, self.meta = inner, inner.sites, replace(inner.meta, **meta)
        self.times = inner.times if times is None else times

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
    """Other units. A total and a rate convert into each other by the length of each step."""

    def __init__(self, inner: Source, units: str) -> None:
        super().__init__(inner, units=units)
        self.factor, offset, self.time_power = conversion_in_time(inner.meta.units, units)
        self.offset = 0.0 if inner.meta.is_difference else offset
        if not self.time_power:
            return
        times, meta = inner.times, inner.meta
        if self.time_power > 0 and meta.kind in EXTREMES:
            raise StudyError(
                f"a {meta.kind}imum in '{meta.units}' adds up to no total in '{units}'; keep a rate's units"
            )
        if times.spans is None and not meta.total_over:
            has_one_clock = inner.sites.names is None or inner.width == 1 or np.ptp(times.lengths) == 0
            if self.time_power < 0 or not has_one_clock:
                raise StudyError(
                    f"'{meta.units}' becomes '{units}' only if each value's period is known; "
                    "set accumulated, such as 1h or 1d"
                )
            self.times = Times(times.cover[0], times.calendar, times.lengths)
        self.seconds = np.full(len(times), meta.total_over) if meta.total_over else np.asarray(self.times.spans)
        kind = "total" if self.time_power > 0 else meta.kind if meta.kind in EXTREMES else "mean"
        self.meta = replace(self.meta, kind=kind, total_over=None)

    def origin(self, steps: np.ndarray) -> Any:
        return [super().origin(steps), self.factor, self.offset, self.inner.meta.total_over]

    def read(self, steps: np.ndarray) -> np.ndarray:
        values = self.inner.read(steps)
        for rows in self.batches(len(steps)):
            lengths = self.seconds[steps[rows], None].astype(float) ** self.time_power if self.time_power else 1
            values[rows] = values[rows] * (np.float64(self.factor) * lengths) + self.offset
        return values


class Rolling(Wrapper):
    """The centred mean, missing unless the whole window is there. An even window reaches further back."""

    key = "rolling"

    def __init__(self, inner: Source, length: int) -> None:
        super().__init__(inner)
        self.size, rest = divmod(length, inner.times.step)
        if rest and inner.times.pace >= MONTH:
            self.size, rest = divmod(int(rounded(np.array([length]))[0]), inner.times.pace)
        if rest or not 0 < self.size <= len(inner.times):
            raise StudyError(
                f"{self.key} must be a whole number of steps of {inner.times.step / HOUR:g} h, within its record"
            )
        self.breaks, self.back, self.factor = np.cumsum(~inner.times.joined), self.size // 2, 1

    def behind(self, steps: np.ndarray) -> np.ndarray:
        return np.arange(max(steps[0] - self.back, 0), min(steps[-1] - self.back + self.size, len(self.times)))

    def read(self, steps: np.ndarray) -> np.ndarray:
        needed, out = self.behind(steps), np.full((len(steps), self.width), np.nan, np.float32)
        first = steps - self.back
        whole = (first >= 0) & (first + self.size <= len(self.times))
        whole[whole] = self.breaks[first[whole]] == self.breaks[first[whole] + self.size - 1]
        values, first = self.inner.read(needed), first[whole] - needed[0]
        for start in range(0, self.width, 256):
            sites = slice(start, start + 256)
            out[whole, sites] = self.factor * window_means(values[:, sites], first, first + self.size, needed=self.size)
        return out


class Trailing(Rolling):
    """The sum of the window that ends with each step. A rate adds up to its amount."""

    key = "total"

    def __init__(self, inner: Source, length: int) -> None:
        if inner.meta.total_over:
            raise StudyError("total needs each step's own amount, and these are already made from totals; remove one")
        if inner.meta.kind != "total" and (amount := total_units(inner.meta.units)):
            note(f"total adds up '{inner.meta.units}' to '{amount}'")
            inner = Converted(inner, amount)
        super().__init__(inner, length)
        self.back, self.factor = self.size - 1, self.size
        self.meta = replace(inner.meta, kind="total", total_over=length)


class LowPassed(Wrapper):
    """Each slab is filtered with a margin on both sides."""

    def __init__(self, inner: Source, period: int) -> None:
        super().__init__(inner)
        self.cutoff = period / inner.times.step

    def behind(self, steps: np.ndarray) -> np.ndarray:
        margin = int(LOWPASS_REACH * self.cutoff)
        return np.arange(max(steps[0] - margin, 0), min(steps[-1] + margin + 1, len(self.times)))

    def read(self, steps: np.ndarray) -> np.ndarray:
        needed = self.behind(steps)
        return lowpass(self.inner.read(needed), self.times.seconds[needed] // self.times.step, self.cutoff)[
            steps - needed[0]
        ]


def as_directions(values: np.ndarray) -> np.ndarray:
    """From 0 to under 360. Codes for a variable wind, such as 990, are no directions."""
    if (is_code := (values < -180) | (values > 360)).any():
        note("values that are no directions, such as 990 for a variable wind, are read as missing")
    return np.where(is_code, np.float32(np.nan), values % 360)


class Directions(Wrapper):
    def read(self, steps: np.ndarray) -> np.ndarray:
        return as_directions(self.inner.read(steps))


def unchanged(source: Source) -> tuple[Source, np.ndarray]:
    """The innermost source whose values this one merely selects from, and the steps selected."""
    steps = np.arange(len(source.times))
    while isinstance(source, Wrapper) and type(source) in (Wrapper, Subset):
        steps, source = source.behind(steps), source.inner
    return source, steps
