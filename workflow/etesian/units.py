"""Unit conversion, by pint, for the spellings of CF, GRIB and everyday use."""

import re
from functools import cache
from typing import Any

from etesian.errors import StudyError

GRAVITY = 9.80665
_SPELLINGS = {
    r"(deg(rees?)?[ _]?|°)?c(elsius)?": "degC",
    r"(deg(rees?)?[ _]?|°)?f(ahrenheit)?": "degF",
    r"(deg(rees?)?[ _]?)?k(elvins?)?": "K",
    r"mb|millibars?|hpa": "hPa",
    r"pa|pascals?": "Pa",
    r"gpm|m of water equivalent": "m",
    r"kts?|kn": "knot",
    r"degrees?([ _]true)?|deg|°": "degree",
    r"\(0 - 1\)|1|fraction": "dimensionless",
}


def spelled(units: str) -> str:
    for pattern, name in _SPELLINGS.items():
        if re.fullmatch(pattern, units.strip().lower()):
            return name
    units = units.strip().replace("^", "**").replace("²", "2")
    return re.sub(r"(?<=[A-Za-z])(-?\d)", r"**\1", units)


@cache
def _registry() -> Any:
    import pint  # half a second, which fields without conversion never pay

    return pint.UnitRegistry()


def conversion(source: str, target: str, accumulated: int | None = None) -> tuple[float, float]:
    """Factor and offset from `source` to `target`.

    Geopotential becomes height, water mass becomes depth, and a total over `accumulated` seconds a rate.
    """
    if not source or not target or spelled(source) == spelled(target):
        return 1.0, 0.0
    quantity = _registry().Quantity
    try:
        zero, one, goal = (
            quantity(0.0, spelled(source)),
            quantity(1.0, spelled(source)),
            quantity(1, spelled(target)),
        )
    except Exception as error:  # pint's parser raises many kinds
        raise StudyError(f"units '{source}' cannot become '{target}': {error}. Set source_units") from None
    if one.is_compatible_with(goal):
        offset = zero.to(goal.units).magnitude
        return one.to(goal.units).magnitude - offset, offset
    if one.check("[temperature]"):
        one = one - zero
    duration = quantity(accumulated or 1, "s")
    if (one / duration).is_compatible_with(goal):
        if not accumulated:
            raise StudyError(f"'{source}' becomes '{target}' only if its period is known; set accumulated: 1h")
        return (one / duration).to(goal.units).magnitude, 0.0
    for bridged in (one / quantity(GRAVITY, "m/s**2"), one / quantity(1000, "kg/m**3")):
        if bridged.is_compatible_with(goal):
            return bridged.to(goal.units).magnitude, 0.0
    raise StudyError(f"units '{source}' cannot become '{target}'; correct units or source_units")


def is_rate_of(rate: str, total: str) -> bool:
    if not rate or not total or spelled(rate) == spelled(total):
        return False
    return conversion(total, rate, accumulated=1) != conversion(total, rate, accumulated=2)
