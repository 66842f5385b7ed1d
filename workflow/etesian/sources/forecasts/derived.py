"""Forecast fields that are made from others, such as a wind's speed: the usual derivation, start by start."""

from collections.abc import Hashable, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np

from etesian.config.fields import BaseField
from etesian.data.field import Source
from etesian.data.forecast import ForecastField, remedies
from etesian.data.sites import Sites
from etesian.data.times import Times
from etesian.errors import StudyError
from etesian.planning.states import states_of
from etesian.sources.forecasts.files import for_one_start
from etesian.sources.given import Given
from etesian.sources.opening import open_source


def shared_starts(fields: Mapping[str, ForecastField]) -> Times:
    """An outlook must not go on with yesterday's start because one field of today's is lacking."""
    calendars = {field.starts.calendar for field in fields.values()}
    if len(calendars) > 1:
        raise StudyError(f"the forecast fields {list(fields)} have different calendars; use those of one model")
    shared = reduce(np.intersect1d, (field.starts.seconds for field in fields.values()))
    newest = max(fields.values(), key=lambda field: field.starts.seconds[-1]).starts[-1:]
    if lacking := [name for name, field in fields.items() if field.starts.seconds[-1] < newest.seconds[0]]:
        raise StudyError(
            f"'{lacking[0]}' lacks the start {newest.text(with_clock=True)[0][:16]}, which another field has; "
            "fetch it, or give the fields an earlier end"
        )
    return Times(shared, calendars.pop())


class DerivedForecasts(ForecastField):
    def __init__(self, field: BaseField, given: Given) -> None:
        self.field, self.given = for_one_start(field), given
        self.parts = {name: given.forecasts[name] for name in field.forecast_parts()}
        starts = shared_starts(self.parts)
        self.starts = starts[starts.steps_within(field)]
        self.is_synthetic = any(part.is_synthetic for part in self.parts.values())
        self.credit = max(part.credit for part in self.parts.values())
        self.is_checked = all(part.is_checked for part in self.parts.values())
        self.records = {name: given.fields[name] for _, _, name in field.references() if name not in self.parts}
        files = [state.digest for paths in given.files.values() for state in states_of(paths).values()]
        records = [
            [one.sites.digest, one.traced(np.arange(len(one.times)))]
            for one in self.records.values()
            if not given.scratch
        ]
        self._shared_origin = [self.field.choices(), files, records]

    def remedy(self, start: int) -> str:
        return remedies(self.parts.values(), start)

    def origin(self, start: int) -> Any:
        return [self._shared_origin, [part.origin(start) for part in self.parts.values()]]

    def kinship(self, start: int) -> Hashable:
        if self.field.depends_on_date:
            return start
        return tuple(part.kinship(start) for part in self.parts.values())

    def size(self, start: int) -> int:
        return sum(part.size(start) for part in self.parts.values())

    def ensemble(self, starts: Sequence[int], near: Sites | None = None) -> Source:
        ensembles = {name: part.ensemble(starts) for name, part in self.parts.items()}
        return open_source(self.field, Given(self.given.files, [], self.records | ensembles, self.given.scratch))
