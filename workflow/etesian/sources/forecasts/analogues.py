"""A forecast from a record alone: each member is what followed a like step of another year."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from etesian.config.base import seconds
from etesian.config.fields import AnalogueField
from etesian.data.field import MemoryField, Source
from etesian.data.forecast import ForecastField, start_in_words
from etesian.data.sites import Sites
from etesian.data.times import DAY, pace_text
from etesian.errors import StudyError
from etesian.methods.classify.models import numbered, squared_distances
from etesian.sources.derived.mapped import within_area
from etesian.sources.finishing import finish
from etesian.sources.forecasts.files import for_one_start
from etesian.sources.given import Given

SEASON_DAYS, OTHER_YEAR_DAYS, APART_DAYS = 30, 180, 5
"""An analogue lies within the first of the start's time of year, the second from it, and the third from the others."""
MOST_VALUES, FEW_STARTS = 2**28, 3


class AnalogueForecasts(ForecastField):
    def __init__(self, field: AnalogueField, given: Given) -> None:
        self.field, self.record = field, given.fields[field.field]
        like, times = given.fields[field.like or field.field], self.record.times
        if like.meta.members or self.record.meta.members or not np.array_equal(like.times.seconds, times.seconds):
            raise StudyError("field and like must be records without members, on the same steps")
        if len(times) * like.width > MOST_VALUES:
            raise StudyError(f"'{field.like or field.field}' passes 1 GB; give like a field with a stride")
        self.length, self.is_synthetic = seconds(field.lead) // times.step + 1, self.record.meta.synthetic
        every = np.arange(len(times))
        maps = like.read(every)
        is_gap = np.isnan(maps)
        has_map = ~is_gap.all(axis=1)
        is_whole = ~is_gap[has_map].any(axis=0)
        self.maps = maps if is_whole.all() else maps.compress(is_whole, axis=1)
        if not self.maps.size:
            raise StudyError(f"each site of '{field.like or field.field}' has gaps; give like a field without")
        self.maps -= self.maps.mean(axis=0, dtype=float, where=has_map[:, None]).astype(np.float32)
        self.maps *= np.sqrt(like.sites.area[is_whole]).astype(np.float32)
        breaks = np.cumsum(~times.joined | ~has_map)
        self.goes_on = np.append(breaks, np.full(self.length, -1))[every + self.length - 1] == np.where(
            has_map, breaks, -2
        )
        if seconds(field.spacing) % times.step:
            raise StudyError(f"spacing must be whole steps, which come {pace_text(times.pace)}")
        chosen = times.steps_within(field)
        if not len(chosen := chosen[has_map[chosen]]):
            raise StudyError("the record has no values at any start; choose other ones")
        self.starts = times[chosen[(times.seconds[chosen] - times.seconds[chosen[0]]) % seconds(field.spacing) == 0]]
        self._origin = id(self) if given.scratch else [one.traced(every) for one in (self.record, like)]

    @cached_property
    def _held(self) -> Source:
        """In memory if that pays: each start's members lie in as many years, and would each decode a chunk."""
        record = self.record
        if len(self.starts) <= FEW_STARTS or 2 * len(record.times) * record.width > MOST_VALUES:
            return record
        return MemoryField(record.read(np.arange(len(record.times))), record.times, record.sites, record.meta)

    def origin(self, start: int) -> Any:
        return [for_one_start(self.field).choices(), self._origin]

    def _analogues(self, start: int) -> np.ndarray:
        times = self.record.times
        step, apart = int(np.searchsorted(times.seconds, start)), np.abs(times.seconds - start)
        is_near = np.abs((times.phase - times.phase[step] + 0.5) % 1 - 0.5) <= SEASON_DAYS / 366
        is_same_hour = (apart % DAY == 0) | (times.step >= DAY)
        others = np.flatnonzero(self.goes_on & is_near & is_same_hour & (apart >= OTHER_YEAR_DAYS * DAY))
        chosen: list[int] = []
        for other in others[np.argsort(squared_distances(self.maps[[step]], self.maps[others])[0])].tolist():
            if (np.abs(times.seconds[chosen] - times.seconds[other]) >= APART_DAYS * DAY).all():
                chosen.append(other)
            if len(chosen) == self.field.members:
                return np.array(chosen)
        raise StudyError(
            f"the record has only {len(chosen)} analogues for {start_in_words(start, times.calendar)} that go on for "
            f"{self.field.lead}; lower members or lead, or narrow the starts with months"
        )

    def ensemble(self, starts: Sequence[int], near: Sites | None = None) -> Source:
        (start,), record = starts, self.record
        steps, place = np.unique(np.arange(self.length)[:, None] + self._analogues(start), return_inverse=True)
        values = self._held.read(steps)[place].reshape(self.length, -1)
        times = record.times[np.zeros(self.length, int)]
        times = times.shifted(start - times.seconds + np.arange(self.length) * record.times.step)
        meta = replace(record.meta, members=numbered(self.field.members))
        field = for_one_start(self.field)
        return finish(within_area(MemoryField(values, times, record.sites, meta), field), field)
