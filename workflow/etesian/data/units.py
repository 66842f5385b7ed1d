"""Units: their spellings in CF, GRIB and everyday use, their conversion by pint, and the values that they allow."""

import math
import re
from functools import cache
from typing import Any, NamedTuple

from etesian.errors import StudyError

GRAVITY = 9.80665
_SPELLINGS = {
    r"(deg(rees?)?[ _.]?|graden |grad |[°º] ?)?c(elsius)?|℃": "degC",
    r"(deg(rees?)?[ _.]?|[°º] ?)?f(ahrenheit)?": "degF",
    r"(deg(rees?)?[ _]?|°)?k(elvins?)?": "K",
    r"mb|mbar|millibars?|hpa": "hPa",
    r"pa|pascals?": "Pa",
    r"gpm|m of water equivalent|met(er|re)s?": "m",
    r"millimet(er|re)s?": "mm",
    r"in|inch(es)?": "inch",
    r"kts?|kn|knots?": "knot",
    r"km/?h|kph": "km/h",
    r"mp/?h": "mph",
    r"ms(\^|\*\*)?(-1|⁻¹)|mps|m/sec": "m/s",
    r"in\.? ?hg": "inHg",
    r"mm ?hg": "mmHg",
    r"cfs|ft[3³]/s": "ft**3/s",
    r"cumecs?|m³/s": "m**3/s",
    r"mwp": "MW",
    r"kwp": "kW",
    r"percent": "%",
    r"degrees?([ _]true)?|degt?|°": "degree",
    r"rad(ians?)?": "radian",
    r"\(0 - 1\)|1|fraction|unitless": "dimensionless",
}

_ANY, _NOT_NEGATIVE = (-math.inf, math.inf), (0, math.inf)
# From the narrowest reading of a unit, such as a day's rain, to the widest, such as an anomaly or a height.
_RANGES: dict[str, tuple[list[tuple[float, float]], dict[str, float]]] = {
    "Celsius": ([(-98, 85)], {"degC": 1}),
    "Fahrenheit": ([(-145, 185)], {"degF": 1}),
    "kelvin": ([(150, 360), (-98, 98)], {"K": 1}),
    "pressure": ([(0, 1100), (-1100, 1100)], {"hPa": 1, "Pa": 0.01, "kPa": 10, "inHg": 33.86, "mmHg": 1.333}),
    "speed": ([(0, 150), (-150, 150)], {"m/s": 1, "cm/s": 0.01, "km/h": 1 / 3.6, "knot": 0.5144, "mph": 0.447}),
    "length": ([(0, 2), (0, 40), _NOT_NEGATIVE, _ANY], {"m": 1, "cm": 0.01, "mm": 1e-3, "inch": 0.0254, "kg/m2": 1e-3}),
    "rain rate": ([(-1, 12_000), _ANY], {"mm/day": 1, "mm/d": 1, "mm/h": 24, "mm/hr": 24, "kg/m2/s": 86400}),
    "discharge": ([_NOT_NEGATIVE, _ANY], dict.fromkeys(["m3/s", "l/s", "L/s", "ft3/s"], 1)),
    "flux": ([(-50, 2000), (-2000, 2000)], {"W/m2": 1}),
    "percentage": ([(0, 150), _NOT_NEGATIVE, _ANY], {"%": 1}),
    "fraction": ([(-1.5, 1.5), _NOT_NEGATIVE, _ANY], {"dimensionless": 1}),
    "angle": ([(0, 360), (-360, 360)], {"degree": 1}),
    "power": ([_NOT_NEGATIVE, _ANY], dict.fromkeys(["W", "kW", "MW", "GW"], 1)),
    "energy": ([_NOT_NEGATIVE, _ANY], dict.fromkeys(["kWh", "MWh", "GWh", "TWh", "J/m2", "J/cm2", "MJ/m2"], 1)),
    "sunshine": ([_NOT_NEGATIVE, _ANY], dict.fromkeys(["Wh/m2", "kWh/m2", "kJ/m2"], 1)),
}


@cache
def spelled(units: str) -> str:
    for pattern, name in _SPELLINGS.items():
        if re.fullmatch(pattern, units.strip().lower()):
            return name
    units = units.strip().replace("^", "**").replace("²", "2").replace("⁻¹", "-1").replace("⁻", "-").replace("Kg", "kg")
    return re.sub(r"(?<=[A-Za-z])(-?\d)", r"**\1", units)


def _everyday(units: str) -> str:
    """As in `_RANGES`: kg m**-2 s**-1 becomes kg/m2/s."""
    divided = re.sub(r"[ .]+(\w+)\*\*-(\d)", r"/\1**\2", spelled(units))
    return divided.replace("**1", "").replace("**", "").replace(" ", "")


def measure_of(units: str) -> str | None:
    """What everyday units measure, such as speed; None for all others. Quick, since it needs no pint."""
    return next((measure for measure, (_, sizes) in _RANGES.items() if _everyday(units) in sizes), None)


def possible_ranges(units: str) -> list[tuple[float, float]]:
    """The ranges that weather in these units keeps to, each for another quantity; the narrowest first."""
    if (measure := measure_of(units)) is None:
        return []
    ranges, sizes = _RANGES[measure]
    return [(low / sizes[_everyday(units)], high / sizes[_everyday(units)]) for low, high in ranges]


def physical_limit(units: str, values: Any, sign: int) -> float:
    """How far a quantity with these values can go, upward or downward. Without units, it may be a share."""
    shares = {"fraction": [(0, 1), _NOT_NEGATIVE], "percentage": [(0, 100), _NOT_NEGATIVE]}
    ranges = shares.get(measure_of(units or "1") or "") or possible_ranges(units)
    if measure_of(units) in ("length", "rain rate", "flux"):
        ranges = [_NOT_NEGATIVE]
    low, high = next(((low, high) for low, high in ranges if low <= values.min() and values.max() <= high), _ANY)
    return float(high if sign > 0 else low)


def is_height_or_temperature(units: str) -> bool:
    return _everyday(units) in ("K", "degC", "degF", "m", "dam", "gpdm", "m2/s2", "J/kg")


def is_amount(units: str) -> bool:
    """Whether totals, as of rain or energy, are customarily given in them."""
    return measure_of(units) in ("energy", "sunshine") or _everyday(units) in ("mm", "inch", "kg/m2")


@cache
def _registry() -> Any:
    import pint  # half a second, which fields without conversion never pay

    return pint.UnitRegistry()


class Conversion(NamedTuple):
    """target = source × factor × seconds ** time_power + offset"""

    factor: float
    offset: float = 0.0
    time_power: int = 0
    """-1 from a total to its rate, and 1 from a rate to its total."""


def conversion_in_time(source: str, target: str) -> Conversion:
    """Geopotential and height convert into each other, and so do water's mass and depth, and totals and rates."""
    if not source or not target or spelled(source) == spelled(target):
        return Conversion(1.0)
    quantity = _registry().Quantity
    try:
        zero, one, goal = quantity(0.0, spelled(source)), quantity(1.0, spelled(source)), quantity(1, spelled(target))
    except Exception as error:  # pint's parser raises many kinds
        raise StudyError(f"units '{source}' cannot become '{target}': {error}. Set source_units") from None
    if one.is_compatible_with(goal):
        offset = zero.to(goal.units).magnitude
        return Conversion(one.to(goal.units).magnitude - offset, offset)
    if one.check("[temperature]"):
        one = one - zero
    bridges = [(one * quantity(GRAVITY, "m/s**2") ** power, 0) for power in (-1, 1)]
    bridges += [
        (one * quantity(1000.0, "kg/m**3") ** water * quantity(1.0, "s") ** time, time)
        for time in (0, -1, 1)
        for water in (0, -1, 1)
    ]
    for bridged, time_power in bridges:
        if bridged.is_compatible_with(goal):
            return Conversion(bridged.to(goal.units).magnitude, 0.0, time_power)
    raise StudyError(f"units '{source}' cannot become '{target}'; correct units or source_units")


def conversion(source: str, target: str) -> tuple[float, float]:
    """Factor and offset from `source` to `target`, where no span of time comes into it."""
    factor, offset, time_power = conversion_in_time(source, target)
    if time_power:
        raise StudyError(f"of '{source}' and '{target}' one is a total and one a rate; give both fields the same units")
    return factor, offset


def total_units(units: str) -> str | None:
    """What a rate adds up to: mm for mm/day, and MW h for MW. None if the units are no rate."""
    try:
        unit = _registry().Quantity(1.0, spelled(units))
    except Exception:  # as above
        return None
    power = unit.dimensionality.get("[time]", 0)
    if power >= 0 or power % 2 == 0:
        return None
    for name, exponent in unit.unit_items():
        if exponent == -1 and _registry().Quantity(1, name).check("[time]"):
            return f"{unit.units * _registry().Unit(name):~C}"
    return f"{units} h"


def times_units(units: str, time: str) -> str:
    """Those of a value times a length of time."""
    return time if spelled(units) in ("", "dimensionless") else f"{units} {time}"
