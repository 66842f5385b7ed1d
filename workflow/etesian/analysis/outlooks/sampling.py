"""Each member's features at each lead. This is the heavy part, and is done once for each start."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np

from etesian.analysis.features.result import Reading
from etesian.analysis.outlooks.batches import Arrays, Batch, batches_of, naming_starts, origin_of
from etesian.analysis.outlooks.extents import Extent, extents_of
from etesian.analysis.outlooks.soundness import (
    ROUGH,
    SMOOTH,
    are_flat,
    must_vary,
    probed_leads,
    refuse_flat,
    refuse_noise,
    refuse_turned,
)
from etesian.analysis.outlooks.steps import Clock, Matched, Wanted, matched
from etesian.analysis.outlooks.turning import turned_starts
from etesian.analysis.patterns.result import Patterns
from etesian.analysis.running import Workspace
from etesian.config.definitions import code_named
from etesian.data.calendars import is_trained_day
from etesian.data.field import Source, array_digest
from etesian.data.forecast import ForecastField
from etesian.data.notes import taking_notes
from etesian.data.smoothness import smoothness
from etesian.data.times import Times
from etesian.errors import StudyError, naming
from etesian.methods.numerics.nearest import distances_to
from etesian.methods.numerics.parallel import ordered_map


class _StartByStart(Source):
    """Kindred starts, with a row for each step of each."""

    has_gaps_judged = True

    def __init__(self, found: Matched, stamps: np.ndarray, times: Times, members: list[str], count: int) -> None:
        self.inner, self.steps, self.count = found.source, np.searchsorted(found.stamps, stamps), count
        self.times, self.sites, meta = times, found.source.sites, found.source.meta
        self.meta, own = replace(meta, members=members), meta.members[: len(members)]
        self.order = None if own == members else [own.index(member) for member in members]
        self.is_flat, self.is_rough = np.zeros((2, len(times), len(members)), bool)
        self.is_probed = probed_leads(len(stamps)).repeat(count)

    def read(self, steps: np.ndarray) -> np.ndarray:
        first, last = steps[0] // self.count, steps[-1] // self.count
        maps = self.inner.read(self.steps[first : last + 1]).reshape(-1, len(self.meta.members), len(self.sites))
        maps = maps if len(maps) == len(steps) else maps[steps - first * self.count]
        maps = maps if self.order is None else maps[:, self.order]
        if must_vary(self):
            self.is_flat[steps] = are_flat(maps)
        if (is_probed := self.is_probed[steps]).any():
            self.is_rough[steps[is_probed]] = smoothness(maps[is_probed], self.sites) < ROUGH
        return maps.reshape(len(steps), -1)


class Sampled(NamedTuple):
    """The arrays are starts × members × leads."""

    batch: Batch
    values: np.ndarray
    """With the features last."""
    is_present: np.ndarray
    """In the training's season, with values."""
    is_unusual: np.ndarray
    foreignness: np.ndarray
    is_in_season: np.ndarray
    """Starts × leads."""
    notes: list[str]
    origin: Any

    def extents(self) -> list[Extent]:
        return extents_of(self.batch, self.is_present, self.is_in_season)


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
            "loose_leads": np.array(max(own.loose_leads for own in found.values())),
        }
        if not len(rows):
            return piece
        sources = {name: _StartByStart(own, stamps, times, members, count) for name, own in found.items()}
        samples = self.classifier.samples({name: Reading(sources[name], rows) for name in sources}, None, True)
        is_rough = [
            own.is_rough[rows] & ((self.fields[name].smoothness or 0) > SMOOTH) for name, own in sources.items()
        ]
        by_row = {
            "is_rough": np.any(is_rough, axis=0),
            "values": samples.values.astype(np.float32),
            "is_present": samples.is_present,
            "is_unusual": samples.is_unusual,
            "foreignness": np.broadcast_to(samples.foreignness, samples.is_present.shape)
            .clip(max=1e9)
            .astype(np.float32),
            "is_flat": np.any([source.is_flat[rows] for source in sources.values()], axis=0),
        }
        piece["is_turned"] = turned_starts(self.classifier, sources, rows, samples, count)
        for key, values in by_row.items():
            whole = np.zeros((every.size, *values.shape[1:]), values.dtype)
            whole[rows] = values
            piece[key] = np.ascontiguousarray(np.moveaxis(whole.reshape(*every.shape, *values.shape[1:]), 0, 2))
        return piece

    def sampled(self, fields: Mapping[str, ForecastField], starts: Sequence[int]) -> Sampled | None:
        """None if all their leads lie outside the training's season."""
        calendar, origin = next(iter(fields.values())).starts.calendar, [self.digest, origin_of(fields, starts)]

        def compute() -> Arrays:
            with naming_starts(starts, calendar), taking_notes() as notes:
                return self._piece(fields, starts) | {"notes": np.array(notes, str)}

        piece = self.workspace.remember(origin, compute)
        if "values" not in piece:
            return None
        batch = Batch.of(starts, piece, fields.values())
        is_in_season = self.is_in_season(batch.stamps)
        refuse_flat(batch, piece["is_flat"])
        if self.refuses_gaps:
            batch.refuse_gaps(piece["is_present"], is_in_season)
        is_present, notes = piece["is_present"], piece["notes"].tolist()
        refuse_noise(batch, piece["is_rough"] & is_present, is_present)
        refuse_turned(batch, piece["is_turned"])
        is_unusual = piece["is_unusual"] & is_present
        return Sampled(
            batch, piece["values"], is_present, is_unusual, piece["foreignness"], is_in_season, notes, origin
        )

    def farness(self, samples: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """From each one's pattern, where 1 is as far as the training's furthest step."""
        means, distance = self.trained.means, self.trained.distance
        if means is None or distance is None:
            return np.linalg.norm(samples, axis=1) / np.linalg.norm(self.classifier.training_samples(), axis=1).max()
        # A class that the training left empty has no mean, and patterns that fit exactly have no spread.
        typical = np.sqrt(np.nanmean(np.vecdot(means, means)))
        return distances_to(samples, np.nan_to_num(means), labels) / max(distance.max(), typical)

    def each[T](self, fields: Mapping[str, ForecastField], starts: np.ndarray, use: Any) -> Iterator[T]:
        """What `use` makes of each batch that reaches into the season."""

        def one(batch: Sequence[int]) -> Any:
            return None if (sampled := self.sampled(fields, batch)) is None else use(sampled)

        return (made for made in ordered_map(one, batches_of(fields, starts)) if made is not None)
