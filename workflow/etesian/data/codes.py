"""Repeated nines, such as 99.9 and -999, with which files mark what is missing."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from etesian.data.field import extremes_of
from etesian.data.notes import note
from etesian.data.units import possible_ranges, spelled
from etesian.errors import StudyError

_POSITIVE = [
    float("9" * digits + decimals) for digits in range(2, 8) for decimals in ("", ".9", ".99", ".999")[: 8 - digits]
]
NINES = np.array(sorted([*_POSITIVE, *(-code for code in _POSITIVE), -9.9, -9.99, -9.999, -9.99e8]))
"""Of up to seven digits, which single precision tells apart; and those of climate indices and of GrADS."""
REPEATED = 3
"""So often, a station's nines must come to be judged by its own values."""
SPIKE = 10
"""A value that comes this many times as often as any near it is no measurement."""


@dataclass(frozen=True)
class Codes:
    """Judges the nines of one file, as it has them."""

    units: str
    declared: Collection[float] | None = None
    """The field's `missing`. An empty one says that there are no codes."""
    kept: Collection[float] = ()
    """Nines that the user has said are data."""
    factor: float = 1
    """From the file's numbers to `units`."""
    grain: float = 0
    """Of packed values, which hold a code only nearly."""
    unpacked: Collection[float] = ()
    """What nines among the packed numbers have become."""
    is_lumpy: bool = False
    """Whether the values are those of a list between whose rows all is zero."""

    @cached_property
    def _nines(self) -> np.ndarray:
        # A coarsely packed 0 must not pass for -9.9.
        return np.append(NINES[np.abs(NINES) >= 20 * self.grain], list(self.unpacked))

    def _equal(self, values: np.ndarray, code: float) -> np.ndarray:
        return np.abs(values - code) <= 0.51 * self.grain if self.grain else values == values.dtype.type(code)

    def _nine_at(self, value: np.floating) -> float | None:
        near = self._nines[np.abs(self._nines.astype(value.dtype) - value) <= 0.51 * self.grain].tolist()
        return min(near, key=lambda code: len(f"{code:.10g}")) if near else None

    def _is_impossible(self, code: float, others: np.ndarray) -> bool:
        if not (ranges := possible_ranges(self.units)):
            # With unknown units, only the longer codes are sure, and only far from all else.
            low, high = others.min(), others.max()
            reach = max(high - low, 0.5 * abs(high), 0.5 * abs(low))
            # Among mostly zeros, as in a record of losses, anything large stands apart.
            is_lumpy = code > 0 and (self.is_lumpy or np.mean(others == 0) > 0.5)
            return not (self.units or is_lumpy) and not 0 < code < 999 and not low - reach <= code <= high + reach
        scaled = others * self.factor
        for low, high in ranges:
            if np.mean((scaled >= low) & (scaled <= high)) >= 0.999:
                return not low <= code * self.factor <= high
        return False

    def _stands_apart(self, code: float, count: int, others: np.ndarray, sees_spikes: bool) -> bool:
        low, high = others.min(), others.max()
        if max(low - code, code - high) > max(0.25 * (high - low), 0.1 * abs(code)) or (code <= -99 and low >= 0):
            return True
        # Hygrometers stop at 99%.
        if not sees_spikes or count < SPIKE or spelled(self.units) == "%":
            return False
        distinct, counts = np.unique(others, return_counts=True)
        return bool(count >= SPIKE * counts[np.argsort(np.abs(distinct - code))[:20]].max())

    def _question(self, where: str, code: float, others: np.ndarray, what: str) -> StudyError:
        return StudyError(
            f"{where}: {code:.10g} stands apart from {what}, which run from {others.min():g} to {others.max():g}. "
            "If it means no value, list it under missing; if it is a measurement, set "
            f"{'missing: []' if self.declared is None else f'replace: {{{code:.10g}: {code:.10g}}}'}"
        )

    def _judge(self, values: np.ndarray, found: list[float], others: np.ndarray, where: str, sees_spikes: bool) -> bool:
        """Blank the nines that are codes, and return whether there were any."""
        blanked = False
        for code in (code for code in found if code not in self.kept):
            marked = self._equal(values, code)
            if len(others) and self._is_impossible(code, others):
                values[marked], blanked = np.nan, True
                note(f"{code:.10g} is no possible value, and is read as missing")
            elif len(others) and self._stands_apart(code, int(marked.sum()), others, sees_spikes):
                raise self._question(where, code, others, "the other values")
        return blanked

    def _blank_declared(self, values: np.ndarray) -> bool:
        """Returns whether any other code may remain."""
        for code in self.declared or ():
            values[self._equal(values, code)] = np.nan
        return self.declared is None or len(self.declared) > 0

    def blank_in_table(self, values: np.ndarray, stations: np.ndarray, where: str) -> None:
        """In place, with all of the record at hand."""
        if not self._blank_declared(values):
            return
        if not (is_nine := pd.Series(values, copy=False).isin(NINES).to_numpy(copy=True)).any():
            return
        is_other = ~is_nine & ~np.isnan(values)
        self._judge(values, np.unique(values[is_nine]).tolist(), values[is_other], where, sees_spikes=True)
        # What is usual at sea level stands apart on a mountain.
        is_nine &= ~np.isnan(values)
        pairs, counts = np.unique([stations[is_nine], values[is_nine]], axis=1, return_counts=True)
        if not len(repeated := pairs[:, counts >= REPEATED].T):
            return
        low, high = np.full((2, stations.max() + 1), np.nan)
        np.fmin.at(low, stations[is_other], values[is_other])
        np.fmax.at(high, stations[is_other], values[is_other])
        for station, code in repeated.tolist():
            extremes = np.array([low[int(station)], high[int(station)]])
            if code not in self.kept and self._stands_apart(code, 0, extremes, sees_spikes=False):
                raise self._question(where, code, extremes, "a station's other values")

    def blanked(self, values: np.ndarray, sample: Callable[[], np.ndarray], where: str) -> np.ndarray:
        """A block without its codes, infinities and huge fill values. It is copied only if it is read-only.

        Only the block's extremes are looked at, beside a sample of the rest of the record.
        """
        low, high = extremes_of(values)
        has_fills = low < -1e19 or high > 1e19
        if not (has_fills or self.declared or any(self._nine_at(value) for value in (low, high))):
            return values
        values = values if values.flags.writeable else values.copy()
        if has_fills:
            values[np.abs(values) > 1e19] = np.nan
            note("infinities and fill values beyond 1e19 are read as missing")
        self._blank_extremes(values, sample, where)
        return values

    def _blank_extremes(self, values: np.ndarray, sample: Callable[[], np.ndarray], where: str) -> None:
        if not self._blank_declared(values):
            return
        while True:
            found = sorted({code for value in extremes_of(values) if (code := self._nine_at(value))})
            if not found:
                return
            around = np.concatenate([values.ravel()[:: values.size // 100_000 + 1], sample().ravel()])
            is_other = np.abs(around) < 1e19
            for code in [*self._nines, *(self.declared or ())]:
                is_other &= ~self._equal(around, code)
            # A thinned block may lack the very values that lie next to the nines.
            inside = values[~np.any([self._equal(values, code) for code in found], axis=0)]
            next_ones = [np.fmin.reduce(inside, initial=np.nan), np.fmax.reduce(inside, initial=np.nan)]
            near = [value for value in next_ones if np.isfinite(value) and self._nine_at(value) is None]
            if not self._judge(values, found, np.append(around[is_other], near), where, sees_spikes=False):
                return
