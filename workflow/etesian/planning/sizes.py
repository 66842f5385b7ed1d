"""How large a field will be, where its settings alone tell."""

import calendar

from etesian.config.base import Area, seconds
from etesian.config.fields import BaseField, Era5Field, SyntheticField

ERA5_POINTS_PER_DEGREE = 4
GLOBE = Area(north=90, south=-90, west=0, east=359.75)


def readable(count: float) -> str:
    scale, unit = next(((s, u) for s, u in ((1e12, "TB"), (1e9, "GB"), (1e6, "MB")) if count >= s), (1e3, "kB"))
    return f"{count / scale:.1f} {unit}"


def era5_points(area: Area | None) -> int:
    area = area or GLOBE
    rows, columns = area.north - area.south, area.unbroken_east - area.west
    return int(rows * ERA5_POINTS_PER_DEGREE + 1) * int(columns * ERA5_POINTS_PER_DEGREE + 1)


def days_in(year: int, months: list[int]) -> int:
    return sum(calendar.monthrange(year, month)[1] for month in months)


def estimated_bytes(field: BaseField) -> float | None:
    """As float32, before compression."""
    if isinstance(field, Era5Field):
        sites, per_day = era5_points(field.area), 24
    elif isinstance(field, SyntheticField):
        sites, per_day = field.shape[0] * field.shape[1], 86400 // seconds(field.step)
    else:
        return None
    days = sum(days_in(year, [month]) for year, month in field.calendar_months())
    return 4 * sites / field.stride**2 * days * (1 if field.daily else min(per_day, len(field.hours or range(per_day))))
