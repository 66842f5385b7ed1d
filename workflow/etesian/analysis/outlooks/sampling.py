"""Each member's features at each lead. This is the heavy part, and is done once for each start."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np

from etesian.analysis.features.result import Reading
from etesian.analysis.outlooks.batches import Arrays, Batch, batches_of, origin_of, starts_in_words
from etesian.analysis.outlooks.steps import Clock, Matched, Wanted, matched
from etesian.analysis.patterns.result import Patterns
from etesian.analysis.running import Workspace
from etesian.config.definitions import code_named
from etesian.data.calendars import is_trained_day
from etesian.data.field import Source, array_digest
from etesian.data.forecast import ForecastField
from etesian.data.notes import taking_notes
from etesian.data.times import Times
from etesian.data.units import is_height_or_temperature, measure_of
from etesian.errors import StudyError, naming
from etesian.methods.numerics.parallel import ordered_map


class _StartByStart(Source):
    """Kindred starts, with a row for each step of each."""

    def __init__(self, found: Matched, stamps: np.ndarray, times: Times, members: list[str], count: int) -> None:
        self.inner, self.steps, self.count = found.source, np.searchsorted(found.stamps, stamps), count
        self.times, self.sites, meta = times, found.source.sites, found.source.meta
        self.meta, own = replace(meta, members=members), meta.members[: len(members)]
        self.order = None if own == members else [own.index(member) for member in members]
        has_systems = measure_of(meta.units) == "pressure" or is_height_or_temperature(meta.units)
        self.must_vary = has_systems and len(self.sites) > 3 and meta.quantity is None and meta.kind != "total"
        self.is_flat = np.zeros((len(times), len(members)), bool)

    def read(self, steps: np.ndarray) -> np.ndarray:
        first, last = steps[0] // self.count, steps[-1] // self.count
        maps = self.inner.read(self.steps[first : last + 1]).reshape(-1, len(self.meta.members), len(self.sites))
        maps = maps if len(maps) == len(steps) else maps[steps - first * self.count]
        maps = maps if self.order is None else maps[:, self.order]
        if self.must_vary:
            is_flat = maps[..., 0] == maps[..., -1]
            is_flat[is_flat] = np.ptp(maps[is_flat], axis=-1) == 0
            self.is_flat[steps] = is_flat
        return maps.reshape(len(steps), -1)


class Sampled(NamedTuple):
    """The arrays are starts × members × leads."""

    batch: Batch
    values: np.ndarray
    """With the features last."""
    is_present: np.ndarray
    """In the training's season, with values."""
    is_unusual: np.ndarray
    is_foreign: np.ndarray
    is_in_season: np.ndarray
    """Starts × leads."""
    notes: list[str]
    origin: Any


class Sampler:
    def __init__(self, patterns: Patterns, workspace: Workspace, refuses_gaps: bool) -> None:
        self.patterns, self.trained = patterns, patterns.classification
        self.classifier, self.clock = code_named(patterns.settings.classifier)(patterns), Clock(self.trained.times)
        self.workspace, self.refuses_gaps = workspace, refuses_gaps
        self.fields = {name: self.classifier.trained_on(name) for name in patterns.fields}

    @cached_property
    def digest(self) -> str:
        return array_digest(*self.classifier.arrays(), self.trained.times.seconds)

    def is_in_season(self, stamps: np.ndarray) -> np.ndarray:
        times, trained = self.clock.at(stamps), self.trained.times
        is_known = np.isin(times.month, trained.month)
        return (is_known & is_trained_day(times, trained) if self.classifier.removes_cycle else is_known).reshape(
            stamps.shape
        )

    def _matched(self, name: str, field: ForecastField, starts: Sequence[int]) -> Matched:
        trained = self.fields[name]
        with naming(f"the forecast of '{name}'"):
            source = field.ensemble(starts, trained.sites)
            return matched(source, Wanted(self.clock, trained.kind, trained.units), starts[0])

    def _piece(self, fields: Mapping[str, ForecastField], starts: Sequence[int]) -> Arrays:
        found = {name: self._matched(name, fields[name], starts) for name in self.fields}
        first, count = next(iter(found.values())), len(starts)
        members = first.source.meta.members[: len(first.source.meta.members) // count]
        if odd := [name for name, own in found.items() if sorted(own.source.meta.members) != sorted(members * count)]:
            raise StudyError(f"the forecasts of '{odd[0]}' and '{next(iter(found))}' differ in their members; mend one")
        if not len(stamps := reduce(np.intersect1d, (own.stamps for own in found.values()))):
            raise StudyError(f"the forecasts of {list(found)} share no lead; fetch the same ones for each")
        every = stamps[:, None] + np.subtract(starts, starts[0])
        times, rows = self.clock.at(every), np.flatnonzero(self.is_in_season(every))
        piece = {
            "stamps": stamps,
            "leads": first.leads[np.searchsorted(first.stamps, stamps)],
            "members": np.array(members),
        }
        if not len(rows):
            return piece
        sources = {name: _StartByStart(own, stamps, times, members, count) for name, own in found.items()}
        samples = self.classifier.samples({name: Reading(sources[name], rows) for name in sources}, None, True)
        by_row = {
            "values": samples.values.astype(np.float32),
            "is_present": samples.is_present,
            "is_unusual": samples.is_unusual,
            "is_foreign": np.broadcast_to(samples.is_foreign, samples.is_present.shape),
            "is_flat": np.any([source.is_flat[rows] for source in sources.values()], axis=0),
        }
        for key, values in by_row.items():
            whole = np.zeros((every.size, *values.shape[1:]), values.dtype)
            whole[rows] = values
            piece[key] = np.ascontiguousarray(np.moveaxis(whole.reshape(*every.shape, *values.shape[1:]), 0, 2))
        return piece

    def sampled(self, fields: Mapping[str, ForecastField], starts: Sequence[int]) -> Sampled | None:
        """None if all their leads lie outside the training's season."""
        calendar, origin = self.clock.record.calendar, [self.digest, origin_of(fields, starts)]

        def compute() -> Arrays:
            with naming(starts_in_words(starts, calendar)), taking_notes() as notes:
                return self._piece(fields, starts) | {"notes": np.array(notes, str)}

        piece = self.workspace.remember(origin, compute)
        if "values" not in piece:
            return None
        batch = Batch.of(starts, piece, calendar)
        is_in_season = self.is_in_season(batch.stamps)
        if piece["is_flat"].any():
            raise StudyError(f"{batch.first_of(piece['is_flat'])} has one value everywhere; fetch it again")
        if self.refuses_gaps:
            batch.refuse_gaps(piece["is_present"], is_in_season)
        flags = (piece[key] & piece["is_present"] for key in ("is_present", "is_unusual", "is_foreign"))
        return Sampled(batch, piece["values"], *flags, is_in_season, piece["notes"].tolist(), origin)  # type: ignore[call-arg]

    def each[T](self, fields: Mapping[str, ForecastField], starts: np.ndarray, use: Any) -> Iterator[T]:
        """What `use` makes of each batch that reaches into the season."""

        def one(batch: Sequence[int]) -> Any:
            return None if (sampled := self.sampled(fields, batch)) is None else use(sampled)

        return (made for made in ordered_map(one, batches_of(fields, starts)) if made is not None)
