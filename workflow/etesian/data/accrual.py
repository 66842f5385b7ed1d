"""How values add up over time: rain and losses as they are, a rate to its amount, and all else times the days."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

import numpy as np

from etesian.data.field import Meta
from etesian.data.times import DAY, HOUR, Times
from etesian.data.units import conversion, is_amount, measure_of, times_units


def holds_losses(meta: Meta) -> bool:
    return meta.is_zero_filled and measure_of(meta.units) in (None, "energy")


@dataclass(frozen=True)
class Accrual:
    seconds: int
    """A value counts once for each such stretch of time; 0 if once for its own step."""
    factor: float
    units: str
    """Of the sum."""
    is_amount: bool
    """Else the sum is one of values times days."""

    @classmethod
    def of(cls, meta: Meta) -> Accrual:
        is_total = meta.kind == "total" or (meta.kind is None and is_amount(meta.units))
        if is_total or meta.total_over or holds_losses(meta):
            return cls(meta.total_over or 0, 1.0, meta.units, True)
        if measure_of(meta.units) == "rain rate":
            return cls(DAY, conversion(meta.units, "mm/day")[0], "mm", True)
        return cls(DAY, 1.0, meta.units, False)

    def held_through(self, own: Times, finer: Times) -> Accrual:
        """For values that each stand for several finer steps."""
        return replace(self, seconds=own.pace) if not self.seconds and own.pace > finer.pace else self

    def factors(self, hours: np.ndarray) -> np.ndarray:
        """For steps of these lengths."""
        return self.factor * (hours * HOUR / self.seconds if self.seconds else np.ones(len(hours)))

    def sum_units(self, time: str = "d") -> str:
        return self.units if self.is_amount else times_units(self.units, time)

    def attrs(self) -> dict[str, Any]:
        return {f"sum_{key}": int(value) if key == "is_amount" else value for key, value in asdict(self).items()}

    @classmethod
    def stored_in(cls, attrs: Mapping[str, Any]) -> Accrual:
        seconds, factor, units, is_amount = (attrs[f"sum_{key.name}"] for key in fields(cls))
        return cls(int(seconds), float(factor), units, bool(is_amount))
