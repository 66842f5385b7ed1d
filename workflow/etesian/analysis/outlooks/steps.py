"""Brings a forecast onto the steps of the record that a model was trained on."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from etesian.config.fields import CopyField
from etesian.data.cadence import most_common
from etesian.data.field import EXTREMES, Source
from etesian.data.notes import note
from etesian.data.times import DAY, HOUR, Times, pace_text, season_years
from etesian.errors import StudyError
from etesian.sources.finishing import finish
from etesian.sources.temporal import Subset

LONGEST_LEAD = 400 * DAY


class Moments(Times):
    """Any steps of a record, in any order and number. `usual` is the length of each."""

    @cached_property
    def step(self) -> int:
        return int(self.usual or DAY)

    @cached_property
    def cover(self) -> tuple[np.ndarray, np.ndarray]:
        starts = self.seconds // DAY * DAY if self.step == DAY else self.seconds
        return starts, starts + self.step

    def __getitem__(self, index: Any) -> Moments:
        return Moments(self.seconds[index], self.calendar, None, self.usual)


@dataclass(frozen=True)
class Clock:
    """The steps of a record, carried on beyond it."""

    record: Times

    def __post_init__(self) -> None:
        if self.step > DAY:
            raise StudyError(f"an outlook needs steps of a day or less, and these come {pace_text(self.step)}")

    @property
    def step(self) -> int:
        return self.record.pace

    @cached_property
    def offset(self) -> int:
        """Of the stamps within their day, or shorter step."""
        return most_common(self.record.seconds % self.step)

    def at(self, seconds: np.ndarray) -> Moments:
        return Moments(np.ravel(seconds), self.record.calendar, None, self.step)

    def stamps(self, seconds: np.ndarray) -> np.ndarray:
        """Of the steps that these moments lie in."""
        if self.step == DAY:
            return seconds // DAY * DAY + self.offset
        return seconds - (seconds - self.offset) % self.step

    def seasons(self, times: Times, is_southern: bool) -> np.ndarray:
        """Each step's year, as the record's seasons are counted."""
        months = np.unique(self.record.month)
        return season_years(np.append(times.year, months), np.append(times.month, months), is_southern)[: len(times)]


class Wanted(NamedTuple):
    """What a value is to be of its step."""

    clock: Clock
    kind: str | None
    units: str

    def statistic(self, source: Source) -> str | None:
        """Of each day. None for one moment, as also where the training's days only carry an hour."""
        kind = self.kind or (source.meta.kind if source.meta.kind in (*EXTREMES, "total") else None)
        if kind in EXTREMES:
            return kind
        if "total" in (kind, source.meta.kind):
            return "sum"
        is_moment = kind == "instant" or (kind is None and self.clock.offset)
        return None if is_moment and source.times.spans is None else "mean"


class Matched(NamedTuple):
    source: Source
    stamps: np.ndarray
    """Those that its steps have in the record."""
    leads: np.ndarray

    @property
    def loose_leads(self) -> int:
        """How many at its end may be empty, as parts of a day or of a filter's window."""
        meta, has_spans = self.source.meta, self.source.times.spans is not None
        return len(self.leads) if meta.filter else int(has_spans or meta.kind not in (None, "instant"))


def finished(source: Source, **settings: Any) -> Source:
    return finish(source, CopyField(source="field", field="forecast", **settings))


def _by_day(source: Source, wanted: Wanted) -> Source:
    times, is_amount = source.times, "total" in (wanted.kind, source.meta.kind)
    units = wanted.units if is_amount and wanted.units else None
    has_parts = np.diff(times.seconds // DAY).min(initial=1) == 0 or (
        times.spans is not None and times.spans.min() < DAY
    )
    if not has_parts:
        return finished(source, units=units) if units else source
    statistic, is_at_hour = wanted.statistic(source), times.seconds % DAY == wanted.clock.offset
    if statistic is None and is_at_hour.any():
        note(f"each day is the forecast for {wanted.clock.offset / HOUR:02.0f} UTC, the hour of the training's days")
        return Subset(source, is_at_hour)
    note(f"each day is the {statistic or 'mean'} of the forecast's steps")
    return finished(source, daily=statistic or "mean", units=units)


def _within_days(source: Source, wanted: Wanted) -> Source:
    clock, spans = wanted.clock, source.times.spans
    if wanted.kind == "mean" and source.times.step < clock.step and source.meta.kind != "total":
        source = finished(source, every=f"{clock.step}s")
    elif spans is not None and (spans != clock.step).any():
        raise StudyError(
            f"its values span up to {spans.max() / HOUR:g} h, and the record's steps come {pace_text(clock.step)}; "
            "give both the same steps, such as daily ones"
        )
    if not (is_on_clock := clock.stamps(source.times.seconds) == source.times.seconds).any():
        raise StudyError(f"none of its leads falls on the record's steps, {pace_text(clock.step)}; make both daily")
    return Subset(source, is_on_clock)


def matched(source: Source, wanted: Wanted, start: int) -> Matched:
    if source.times.calendar != wanted.clock.record.calendar:
        raise StudyError(
            f"its calendar is {source.times.calendar}, and the record's {wanted.clock.record.calendar}; "
            "give both the same"
        )
    if source.times.seconds[-1] - start > LONGEST_LEAD:
        raise StudyError(f"its leads pass the limit of {LONGEST_LEAD // DAY} days; check their units")
    if source.times.spans is not None and source.times.spans.max() > 1.5 * DAY:
        raise StudyError("its values span more than a day; give a forecast with daily steps, or shorter ones")
    # A total from noon to noon is stamped at the midnight before.
    early = max(0, start - source.times.seconds[0])
    source = (_by_day if wanted.clock.step == DAY else _within_days)(source, wanted)
    return Matched(source, wanted.clock.stamps(source.times.seconds), source.times.seconds - start + early)
