"""What a forecast's totals span, where its file does not say."""

import numpy as np

from etesian.config.era5 import stated_hours
from etesian.config.fields import GriddedField
from etesian.data.field import Source
from etesian.data.notes import note
from etesian.data.times import Times
from etesian.data.units import is_amount, measure_of
from etesian.sources.gridded.attributes import kind_by_short_name
from etesian.sources.temporal import Wrapper

ENOUGH_RISES = 20
"""So many without a fall are no chance."""
SAMPLED_VALUES = 2**22


def _begins_at_zero(source: Source, start: int) -> bool:
    """At lead 0, as only a total does."""
    if source.times.seconds[0] != start:
        return False
    return not np.nan_to_num(source.read(np.arange(1))).any()


def _add_up(source: Source, is_sure_by_one: bool) -> bool:
    steps = np.arange(min(len(source.times), max(3, SAMPLED_VALUES // source.width)))
    rises = np.diff(source.read(steps), axis=0)
    grain = 1e-2 * np.fmax.reduce(np.abs(rises), axis=None, initial=0)
    return bool((rises > grain).sum() >= (1 if is_sure_by_one else ENOUGH_RISES) and not (rises < -grain).any())


def with_totals_settled(source: Source, field: GriddedField, start: int) -> tuple[Source, GriddedField]:
    """cfgrib's NetCDF and WeatherBench's Zarr have lost GRIB's step ranges, so the values must tell."""
    times, meta = source.times, source.meta
    is_stated = times.spans is not None or field.accumulated is not None or field.stamp or stated_hours(field.variable)
    units = field.source_units or meta.units or field.units or ""
    # Metres are also those of heights and depths, so the name or the values must tell.
    is_length = not field.kind and meta.kind in (None, "instant") and measure_of(units) == "length"
    is_water = is_length and (meta.quantity == "precipitation" or kind_by_short_name(field.variable) == "total")
    is_total = (field.kind or meta.kind) == "total" or (not field.kind and is_amount(units)) or is_water
    if is_stated or not (is_total or is_length):
        return source, field
    is_from_zero = _begins_at_zero(source, start)
    if not (is_total or is_from_zero):
        return source, field
    if _add_up(source, is_total and is_from_zero):
        note("the values never fall, and are read as totals since the start")
        return source, field.model_copy(update={"accumulated": "since-start", "kind": "total"})
    spans = np.diff(times.seconds, prepend=start)
    if is_total and not source.ends_at_stamps and len(spans) > 1 and spans[0] == spans[1]:
        note("the first lead is one step, so each total is taken to end at its lead")
        return Wrapper(source, Times(times.seconds - spans, times.calendar, spans), kind="total"), field
    return source, field
