"""Downloads of ERA5."""

from dataclasses import replace

import numpy as np

from etesian.config.era5 import past_hours, past_kind
from etesian.config.fields import GriddedField
from etesian.data.field import Source
from etesian.data.times import DAY, HOUR, Times
from etesian.planning.downloads import uses_daily_statistics
from etesian.sources.given import Given
from etesian.sources.gridded.files import open_files
from etesian.sources.temporal import Wrapper


def open_era5(field: GriddedField, given: Given) -> Source:
    """Here the request tells what the files do not."""
    source = open_files(field, given)
    kind, times = past_kind(field.variable), source.times
    if uses_daily_statistics(field):
        days = Times(times.seconds // DAY * DAY, times.calendar, np.full(len(times), DAY))
        is_sum = field.daily == "sum"
        of_totals = HOUR if kind == "total" and not is_sum else None
        return Wrapper(source, days, kind="total" if is_sum else field.daily, total_over=of_totals)
    if kind is None:
        return Wrapper(source, kind="instant")
    if not field.uses_bounds or times.spans is not None:
        return Wrapper(source, kind=kind)
    span = past_hours(field.variable) * HOUR
    return Wrapper(source, replace(times.shifted(-span), spans=np.full(len(times), span)), kind=kind)
