"""Numbers, dates and lists as a reader wants them."""

import math
from collections.abc import Iterable

import numpy as np

from etesian.data.units import spelled
from etesian.report.style import shown

FORECASTS = {
    "best unit": "the nearest pattern (best unit)",
    "soft": "a blend of patterns (soft)",
    "ridge": "ridge regression",
    "persistence": "persistence",
    "climatology": "the usual cycle (climatology)",
}


def listed(words: Iterable[str], joint: str = "and") -> str:
    *first, last = list(words) or [""]
    return f"{', '.join(first)} {joint} {last}" if first else last


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def decimals_for(values: np.ndarray, digits: int = 3) -> int:
    """So many that a typical value has about so many digits."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    return int(np.clip(digits - 1 - math.floor(math.log10(np.quantile(sizes, 0.75))), 0, 9)) if len(sizes) else 0


def quantities(values: Iterable[float], units: str, difference: bool = False) -> tuple[list[str], str]:
    """With the same decimals, and the units that follow them."""
    converted, label = shown(np.array(list(values), float), units, difference)
    sign, decimals = "+" * difference, decimals_for(converted, 2 if difference else 3)
    return [f"{value:{sign},.{decimals}f}" for value in converted], f" {label}" if spelled(label) else ""


def moment(time: str) -> str:
    return time[:16].replace("T", " ")


def lag_text(hours: float) -> str:
    length = f"{abs(hours):g} h" if hours % 24 else counted(abs(hours) / 24, "day")
    return f"{length} {'after' if hours > 0 else 'before'}" if hours else "at the start"
