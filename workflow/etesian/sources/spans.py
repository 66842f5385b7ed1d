"""Settles once what each step spans and what kind its value is. Afterwards every stamp is its step's start."""

from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from etesian.config.base import seconds
from etesian.config.era5 import stated_hours
from etesian.config.fields import BaseField
from etesian.data.cadence import ESTABLISHED, cadence_of_totals, most_common, rounded
from etesian.data.field import Source
from etesian.data.notes import note
from etesian.data.times import DAY, HOUR, MONTH, Times, pace_text
from etesian.data.units import is_amount
from etesian.errors import StudyError
from etesian.sources.periods import steps_of_each_site
from etesian.sources.temporal import Subset, Wrapper

_NOUNS = {"total": "total", "mean": "mean", "max": "maximum", "min": "minimum"}


class Differenced(Wrapper):
    """Where steps share their start, each one's own part: from the end of the step before it."""

    def __init__(self, inner: Source, may_restart: bool = False) -> None:
        super().__init__(inner, kind=inner.meta.kind or "total")
        times, self.may_restart = inner.times, may_restart
        self.follows = np.concatenate([[False], np.diff(times.seconds) == 0])
        starts = np.where(self.follows, np.roll(times.ends, 1), times.seconds)
        self.times = Times(starts, times.calendar, times.ends - starts)

    def behind(self, steps: np.ndarray) -> np.ndarray:
        return np.union1d(steps, steps[self.follows[steps]] - 1)

    def read(self, steps: np.ndarray) -> np.ndarray:
        needed, follows = self.behind(steps), self.follows[steps]
        running, rows = self.inner.read(needed), np.searchsorted(needed, steps)
        if self.meta.kind == "mean":
            running = running * np.asarray(self.inner.times.spans)[needed, None]
        values = running[rows]
        values[follows] -= running[rows[follows] - 1]
        if self.meta.kind == "mean":
            values /= np.asarray(self.times.spans)[steps, None]
        if self.may_restart and (falls := values < -1e-3 * np.abs(running[rows] - values)).any():
            values[falls] = np.nan
            note("where the running total falls, its count has begun anew, and that step is missing")
        return values.astype(np.float32, copy=False)


def _spanned(source: Source, starts: np.ndarray, ends: np.ndarray, **meta: Any) -> Source:
    return Wrapper(source, Times(starts, source.times.calendar, ends - starts), **meta)


def _each_steps_own(source: Source, may_restart: bool = False) -> Source:
    """Steps that share their start hold running totals or means."""
    if not (np.diff(source.times.seconds) == 0).any():
        return source
    if source.meta.kind not in (None, "total", "mean"):
        raise StudyError(
            f"each value is the {_NOUNS.get(str(source.meta.kind))} since one start, and a step's own cannot be had "
            "from that; pick one lead with select"
        )
    note("the values add up from a common start, and each step gets its own part")
    source = Differenced(source, may_restart)
    spans = np.asarray(source.times.spans)
    if spans[0] == 0 or spans[0] > spans[1]:
        note("the first value holds all that came before the record, and is left out")
        return Subset(source, np.arange(len(spans)) > 0)
    return source


def _sample(source: Source) -> np.ndarray:
    """The first steps, at up to a thousand sites."""
    steps = np.arange(min(len(source.times), 24 * 92, 2**24 // source.width + 3))
    return source.read(steps)[:, :: max(1, source.width // 1000)]


def _refuse_running_totals(source: Source) -> None:
    """ERA5-Land, and forecasts that have lost their step ranges, look like totals of each step but for their values."""
    values = _sample(source)
    steps = np.arange(len(values))
    rises, ends = np.diff(values, axis=0), source.times.ends[steps]
    grain = 1e-3 * np.fmax.reduce(np.abs(rises), axis=None, initial=0)

    def adds_up(within: np.ndarray, least: int) -> bool:
        return (rises[within] > grain).any(axis=1).sum() >= least and not (rises[within] < -grain).any()

    otherwise = "If each value is only its own step's, set accumulated to that step's length, such as 1h"
    starts = source.forecast_starts
    in_forecast = np.ones(len(rises), bool) if starts is None else np.diff(starts[steps]) == 0
    if adds_up(in_forecast, 6 if starts is None else 1):
        raise StudyError(f"the values never fall, as in a running total; set accumulated: since-start. {otherwise}")
    in_day = np.diff((ends - 1) // DAY) == 0
    if adds_up(in_day, 3) and (rises[~in_day] < -grain).any():
        raise StudyError(
            f"the values add up through each day, as in ERA5-Land; set accumulated: since-midnight. {otherwise}"
        )


def _ecmwf_span(source: Source, field: BaseField) -> int:
    """Such a file does not say how far back its values reach. Only steps off the three-hourly ones must be hours."""
    if hours := stated_hours(getattr(field, "variable", "")):
        return hours * HOUR
    _refuse_running_totals(source)
    times = source.times
    if times.step <= HOUR or (source.forecast_starts is None and (times.seconds % (3 * HOUR)).any()):
        return min(times.step, HOUR)
    raise StudyError(
        f"each value is a {_NOUNS[str(source.meta.kind)]} up to its stamp, but the file does not say since when. Set "
        "accumulated: 1h for ERA5, though a daily sum would miss the rest, 3h for its ensemble, since-midnight for "
        "ERA5-Land, or since-start for a forecast"
    )


def _from_stamps(times: Times, stamp: str, span: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Starts and ends, where stamps lie at the start, middle or end of steps that last `span` or until the next."""
    if span is None and times.pace >= MONTH:
        # A month ends on its last day or on the next one's first.
        return (times.shifted(-1) if stamp == "end" else times).cover
    if span is None:
        lengths = np.subtract(*times.cover[::-1])
        spans = np.concatenate([lengths[:1], lengths[:-1]]) if stamp == "end" else lengths
    else:
        spans = np.full(len(times), span)
    starts = times.seconds - {"start": 0, "middle": spans // 2, "end": spans}[stamp]
    return starts, starts + spans


def _on_calendar_days(source: Source) -> Source:
    """A day from 06:00 to 06:00 meets others as the calendar day that holds most of it."""
    times = source.times
    if times.spans is None or times.pace < DAY or not times.is_tiled or not (times.seconds % DAY).any():
        return source
    starts, ends = ((edges + DAY // 2 - 1) // DAY * DAY for edges in (times.seconds, times.ends))
    if (ends <= starts).any() or (np.diff(starts) <= 0).any():
        return source
    note(
        f"steps begin at {times[:1].text(with_clock=True)[0][11:16]} UTC, and count for the days that hold most of them"
    )
    return _spanned(source, starts, ends)


def _midnights(source: Source, kind: str) -> np.ndarray:
    """The last one before each step's end, on the source's own clock."""
    times, zone = source.times, source.zone
    starts = (times.ends - 1) // DAY * DAY
    if zone.utcoffset(None) != timedelta(0):
        days = pd.to_datetime(times.ends - 1, unit="s", utc=True).tz_convert(zone).tz_localize(None).normalize()
        starts = days.tz_localize(zone, ambiguous=True, nonexistent="shift_forward").as_unit("s").asi8
    values = _sample(source)
    rises, in_day = np.diff(values, axis=0), np.diff(starts[: len(values)]) == 0
    # A net flux can fall, and pass zero. A counter that is reset falls to a fraction of what it held.
    resets = in_day & ((rises < -0.5 * values[:-1]) & (values[:-1] > 1e-2 * np.fmax.reduce(values, axis=None))).any(
        axis=1
    )
    if kind == "total" and resets.any() and not (values < -1e-3 * np.fmax.reduce(values, axis=None)).any():
        (when,) = Times(times.ends[1:][resets.argmax()][None], times.calendar).text(with_clock=True)
        raise StudyError(
            f"the running total falls at {when} UTC, which is not the first step after midnight; set timezone if its "
            "days are local, or else accumulated: since-start, which leaves out each step in which it begins anew"
        )
    return starts


def _other_clock(source: Source) -> str | None:
    """In words, if some station regularly leaves out steps that others have."""
    if source.sites.names is None or source.width == 1:
        return None
    for site, steps in enumerate(steps_of_each_site(source)):
        gaps = rounded(np.diff(source.times.seconds[steps]))
        if len(gaps) >= ESTABLISHED and np.mean((gaps == most_common(gaps)) & (np.diff(steps) > 1)) >= 0.8:
            name = source.sites.labels[site % len(source.sites)]
            return f"'{name}' reports {pace_text(most_common(gaps))}, and other stations between"
    return None


def _without_lost_rows(
    times: Times, starts: np.ndarray, ends: np.ndarray, stamp: str | None
) -> tuple[np.ndarray, np.ndarray]:
    due = cadence_of_totals(times.seconds, times.step)
    spans = np.minimum(ends - starts, np.concatenate([due[:1], due[:-1]]) if stamp == "end" else due)
    starts = starts + (ends - starts - spans) * {"end": 2, "middle": 1}.get(stamp or "", 0) // 2
    return starts, starts + spans


def _with_spans(source: Source, field: BaseField, units: str) -> Source:
    times, kind, accumulated = source.times, field.kind or source.meta.kind, field.accumulated
    summed = kind if kind in _NOUNS else "total"
    if accumulated is False or (kind == "instant" and not (accumulated or field.stamp)):
        return Wrapper(source, kind=None if accumulated is False and not field.kind else kind)
    if accumulated == "since-midnight":
        return _each_steps_own(_spanned(source, _midnights(source, summed), times.ends, kind=summed))
    if accumulated == "since-start" and not (np.diff(times.seconds) == 0).any():
        is_known = source.forecast_starts is not None
        starts = source.forecast_starts if is_known else np.full(len(times), times.ends[0])
        spanned = _spanned(source, np.asarray(starts), times.ends, kind=summed)
        return _each_steps_own(Subset(spanned, starts < times.ends) if is_known else spanned, may_restart=not is_known)
    span = seconds(accumulated) if accumulated and accumulated != "since-start" else None
    if times.spans is not None:
        source = _each_steps_own(Wrapper(source, kind=summed if accumulated else kind))
        if span and rounded(np.array([span]))[0] not in rounded(np.asarray(source.times.spans)):
            raise StudyError(
                f"accumulated is {accumulated}, but the source says that its steps span "
                f"{np.median(np.asarray(source.times.spans)) / HOUR:g} h; remove it, or overrule that with stamp"
            )
        return source
    if span:
        is_read_in_morning = times.pace < MONTH and 0 < most_common(times.seconds % DAY) < DAY / 2
        if field.stamp is None and min(span, times.step) >= DAY and not is_read_in_morning:
            # A daily or monthly total carries the date of its day or month.
            is_own_step = rounded(np.array([span]))[0] == times.pace
            starts, ends = times.cover if is_own_step else (times.cover[0], times.cover[0] + span)
            return _spanned(source, starts, ends, kind=summed)
        return _spanned(source, *_from_stamps(times, field.stamp or "end", span), kind=summed)
    if source.ends_at_stamps and not field.stamp:
        return _spanned(source, *_from_stamps(times, "end", _ecmwf_span(source, field)), kind=kind)
    are_totals = kind == "total" or (field.daily == "sum" and is_amount(units))
    if are_totals:
        _refuse_running_totals(source)
    if are_totals and (kind == "total" or field.stamp) and (clocks := _other_clock(source)):
        if field.stamp in ("middle", "end"):
            raise StudyError(f"{clocks}, so their totals begin at different times; give each clock a field of its own")
        return Wrapper(source, kind=kind)
    if field.stamp or (kind == "total" and (source.width == 1 or len(np.unique(rounded(times.lengths))) == 1)):
        starts, ends = _from_stamps(times, field.stamp, None) if field.stamp else times.cover
        if are_totals and times.pace < DAY:
            starts, ends = _without_lost_rows(times, starts, ends, field.stamp)
        return _spanned(source, starts, ends, kind=None if kind == "instant" else kind)
    return Wrapper(source, kind=kind)


def settled(source: Source, field: BaseField, units: str) -> Source:
    source = _with_spans(source, field, units)
    if (np.diff(source.times.seconds) <= 0).any():
        raise StudyError(
            "its steps overlap in no order, as totals of several lengths do; narrow the path, or use select"
        )
    return _on_calendar_days(source)
