"""The settings that every source shares, applied in their order. Sites are chosen by the source itself."""

from dataclasses import replace
from typing import Any

import numpy as np

from etesian.config.base import seconds, widened
from etesian.config.fields import BaseField
from etesian.data.cadence import rounded
from etesian.data.field import UNEVEN_TIMES, Source
from etesian.data.notes import note
from etesian.data.times import DAY, HOUR, MONTH, pace_text
from etesian.data.units import conversion_in_time, spelled, total_units
from etesian.errors import StudyError
from etesian.sources.periods import Reduced, TotalOfMeans
from etesian.sources.spans import settled
from etesian.sources.temporal import Converted, Directions, LowPassed, Rolling, Subset, Trailing, Wrapper


def _described(source: Source, field: BaseField) -> Source:
    circular = source.meta.circular if field.circular is None else field.circular
    changes: dict[str, Any] = {"units": field.source_units or source.meta.units or field.units or ""}
    source = Wrapper(settled(source, field, changes["units"]), circular=circular, **changes)
    if not circular:
        return source
    if field.rolling or field.lowpass or field.total or field.daily not in (None, "mean"):
        raise StudyError(
            "these are directions, which have no extremes, sums or filters; use daily: mean or the wind's components. "
            "If they are not, set circular: false"
        )
    return Directions(Converted(source, "degree") if spelled(source.meta.units) == "radian" else source)


def _selected(source: Source, field: BaseField) -> tuple[Source, int]:
    """Also how much of a day is left, where `hours` picks a stretch of it rather than samples."""
    times, window = source.times, DAY
    keep = times.within(field)
    if field.hours is not None:
        is_whole_day = times.is_tiled and times.step >= DAY
        keep &= np.isin(times.hour, field.hours) | is_whole_day
        if keep.sum() > 1 and times.step < DAY and np.mean(np.diff(times.seconds[keep]) == times.step) >= 0.5:
            window = min(DAY, len(np.unique(times.hour[keep])) * max(times.step, HOUR))
    if not keep.any():
        raise StudyError(f"start, end, months and hours leave nothing of the data, which cover {times.span()}")
    return Subset(source, keep), window


def _reduced(source: Source, field: BaseField, statistic: str, length: int, window: int) -> Source:
    if source.times.step >= length and np.diff(source.times.seconds // length).all():
        return source
    if source.meta.is_list:
        raise StudyError(UNEVEN_TIMES)
    return Reduced(source, statistic, field.daily_coverage, length, min(length, window))


def _refuse_parts_of_days(source: Source, field: BaseField) -> None:
    times = source.times
    if times.spans is not None and times.step >= DAY and source.meta.kind == "total" and not times.is_tiled:
        hours = np.median(times.spans) / HOUR
        if hours > 26 or (hours < 22 and field.hours is None):
            raise StudyError(
                f"it has a total over {hours:g} h {pace_text(times.pace)}, which is no day's sum; "
                "give it all steps of each day, or remove daily"
            )
    if times.spans is None and times.step < DAY and field.hours is None and not source.meta.is_list:
        slots = np.unique(times.seconds % DAY)
        if np.ptp(times.seconds) > 2 * DAY and np.diff(slots, append=slots[0] + DAY).max() > max(
            DAY / 2, 3 * times.step
        ):
            raise StudyError(
                "it covers only a part of each day, so its sum would miss the rest; if the rest is zero, set "
                "absent: 0, and if only that part matters, name it in hours"
            )


def _daily_sum(source: Source, field: BaseField, window: int) -> Source:
    """A rate adds up to its mean times the day's length, however often it is given."""
    _refuse_parts_of_days(source, field)
    if source.meta.total_over:
        if source.meta.kind == "total":
            raise StudyError("its totals overlap, and so have no daily sum; take that before total")
        if source.meta.kind != "mean":
            raise StudyError(f"each value is a {source.meta.kind}imum of totals, and these have no sum; remove daily")
        return TotalOfMeans(_reduced(source, field, "mean", DAY, window))
    if source.meta.kind == "total" or (total := total_units(source.meta.units)) is None:
        source = _reduced(source, field, "sum", DAY, window)
        return Converted(source, field.units) if field.units else source
    is_total = field.units and total_units(field.units) is None
    return Converted(_reduced(source, field, "mean", DAY, window), str(field.units) if is_total else total)


def _filtered(source: Source, field: BaseField) -> Source:
    if field.total and source.meta.is_list:
        raise StudyError(UNEVEN_TIMES)
    if field.total and source.times.spans is not None and not source.times.is_tiled and source.meta.kind == "total":
        raise StudyError("its totals leave time between them, which total would miss; give it all steps")
    if (field.total or field.lowpass or field.rolling) and source.times.pace < MONTH:
        lengths = np.unique(rounded(source.times.lengths))
        if len(lengths) > 1:
            raise StudyError(
                f"total, rolling and lowpass need even steps, and these last from {lengths[0] / HOUR:g} to "
                f"{lengths[-1] / HOUR:g} h; set every or daily as well"
            )
    for key, kind in (("total", Trailing), ("lowpass", LowPassed), ("rolling", Rolling)):
        if length := getattr(field, key):
            words = ", ".join(filter(None, [source.meta.filter, f"{key}: {seconds(length) / HOUR:g}h"]))
            source = kind(source, seconds(length))
            source.meta = replace(source.meta, filter=words)
    return source


def finish(source: Source, field: BaseField) -> Source:
    # A total reaches back into the months before those that are kept.
    reach = seconds(field.total or "0s")
    wider = field.model_copy(update={"months": widened(tuple(field.months), reach)}) if field.months else field
    source, window = _selected(_described(source, field), wider)
    units = source.meta.units
    if source.meta.circular and spelled(field.units or "") == "radian":
        note("directions are kept in degrees")
    elif (
        field.units
        and field.units != units
        and not (field.daily == "sum" and conversion_in_time(units, field.units).time_power)
    ):
        source = Converted(source, field.units)
    if field.daily == "sum":
        source = _daily_sum(source, field, window)
    elif field.daily:
        source = _reduced(source, field, field.daily, DAY, window)
    if field.every:
        source = _reduced(source, field, "mean", seconds(field.every), window)
    source = _filtered(source, field)
    if not (reach and field.months):
        return source
    if not (keep := source.times.within(field)).any():
        raise StudyError(f"months leave nothing of the data, which cover {source.times.in_words()}")
    return Subset(source, keep)
