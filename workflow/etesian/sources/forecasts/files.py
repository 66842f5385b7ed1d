"""Forecasts in gridded files: all starts in one, or a file for each start, lead or member."""

import logging
from collections import Counter
from collections.abc import Hashable, Sequence
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from etesian.config.fields import GriddedField
from etesian.data.field import Source
from etesian.data.forecast import ForecastField, start_in_words
from etesian.data.sites import Selection, Sites, select_sites, surrounding
from etesian.data.times import DAY, Times
from etesian.errors import StudyError, naming
from etesian.planning.identity import digest
from etesian.planning.logic import stage_logic
from etesian.planning.places import UNPACKED
from etesian.planning.states import remembered, states_of
from etesian.sources.arrays import as_in_a_file
from etesian.sources.finishing import finish
from etesian.sources.forecasts.layouts import Held, latest_start, starts_in, together
from etesian.sources.forecasts.totals import with_totals_settled
from etesian.sources.given import Given
from etesian.sources.gridded.containers import opened, unpacked
from etesian.sources.gridded.files import FilesSource, Part, read_steps
from etesian.sources.gridded.layout import Layout, NotInFile
from etesian.sources.temporal import Wrapper

log = logging.getLogger(__name__)
ECMWF_CREDIT = "Based on ECMWF's open data (www.ecmwf.int), under CC BY 4.0."


class _File:
    def __init__(self, path: str, state: str, field: GriddedField, dataset: xr.Dataset | None = None) -> None:
        """With a `dataset`, it lies in memory."""
        self.path, self.state, self.field, self.dataset = path, state, field, dataset
        self._held: dict[int, list[Held]] | None = None
        self._lock = Lock()

    def _find(self, datasets: list[xr.Dataset]) -> dict[int, list[Held]]:
        found: dict[int, list[Held]] = {}
        # A download holds what was asked for, under the name that its service gives it.
        for held in starts_in(datasets, None if self.field.is_only_forecast else self.field.variable, self.field):
            found.setdefault(held.start, []).append(held)
        return found

    @property
    def held(self) -> dict[int, list[Held]]:
        with self._lock:
            if self._held is None and self.dataset is not None:
                self._held = self._find([self.dataset])
            elif self._held is None:
                with opened(self.path) as datasets:
                    try:
                        self._held = self._find(datasets)
                    except StudyError as error:
                        raise type(error)(f"{self.path}: {error}") from None
            return self._held

    def listing(self) -> Listing:
        """Remembered, so that a new start does not open the files of all earlier ones."""

        def read() -> list:
            try:
                calendars = {held[0].template.times.calendar for held in self.held.values()}
            except NotInFile as error:
                if self.dataset is not None:
                    return [[], "", str(error)]
                with opened(self.path) as datasets:
                    return [[], "", str(error), latest_start(datasets)]
            return [list(self.held), min(calendars, default=""), f"{self.path} has no step"]

        if not self.state:
            return Listing(*read())
        return Listing(*remembered(digest([stage_logic(__name__), self.field.choices()]), self.path, read))


class Listing(NamedTuple):
    starts: list[int]
    calendar: str
    why_none: str
    other_start: int | None = None
    """The latest of what it holds in the variable's place."""


class _Leads(FilesSource):
    """The files that hold the same members."""

    def __init__(self, layouts: list[tuple[_File, Layout]], field: GriddedField, near: Sites | None) -> None:
        self.layouts, self.near = layouts, near
        super().__init__([], field)

    def _find_parts(self, paths: list[str], scratch: Path | None) -> None:
        for file, layout in self.layouts:
            self._add(file.path, file.state, layout)

    def _selection(self, layout: Layout) -> Selection:
        whole = select_sites(layout.lat, layout.lon, layout.names, self.field.area, self.field.stride)
        return surrounding(whole, self.near) if self.near else whole

    def _read_part(self, part: Part, steps: np.ndarray, out: np.ndarray) -> np.ndarray:
        if (dataset := self.layouts[0][0].dataset) is None:
            return super()._read_part(part, steps, out)
        read_steps(dataset, part.layout, Selection(self.sites, part.indices), steps, out)
        return out


class _Members(Wrapper):
    """Sets of members that come from different files, such as a control run and its perturbations."""

    def __init__(self, sets: list[Source], absent: list[tuple[str, ...]], starts: int) -> None:
        first = sets[0]
        own = [one.meta.members[: len(one.meta.members) // starts] for one in sets]
        self.kept = [np.flatnonzero(~np.isin(names, gone)) for names, gone in zip(own, absent, strict=True)]
        members = [names[place] for names, kept in zip(own, self.kept, strict=True) for place in kept]
        if twice := [name for name, count in Counter(members).items() if count > 1]:
            raise StudyError(
                f"member {twice[0]} is in files with different sets of members, so one is cut short or doubled; "
                "fetch it again, or narrow the path"
            )
        for other, names in zip(sets, own, strict=True):
            if other.sites.digest != first.sites.digest or other.meta.units != first.meta.units:
                raise StudyError(
                    f"member {names[0]} has other sites or units than member {own[0][0]}; make them the same"
                )
        super().__init__(max(sets, key=lambda one: len(one.times)), members=members * starts)
        self.sets, self.count = sets, starts
        self.ends_at_stamps, self.forecast_starts = first.ends_at_stamps, self.inner.forecast_starts
        if not all(np.isin(other.times.ends, self.times.ends).all() for other in sets):
            raise StudyError("its members have different leads; fetch the missing ones, or narrow the path")

    def read(self, steps: np.ndarray) -> np.ndarray:
        """A member that lacks a step is missing there."""
        shape, parts = (self.count, -1, len(self.sites)), []
        for source, kept in zip(self.sets, self.kept, strict=True):
            has_step = np.isin(self.times.ends[steps], source.times.ends)
            values = np.full((len(steps), source.width), np.nan, np.float32)
            if has_step.any():
                values[has_step] = source.read(np.searchsorted(source.times.ends, self.times.ends[steps][has_step]))
            parts.append(values.reshape(len(steps), *shape)[:, :, kept])
        return np.concatenate(parts, axis=2).reshape(len(steps), -1)


def for_one_start[F: Any](field: F) -> F:
    """A forecast field's period picks its starts, and cuts no leads."""
    return field.model_copy(update={"start": None, "end": None, "months": None})


class FileForecasts(ForecastField):
    def __init__(self, files: list[_File], field: GriddedField) -> None:
        self.field, self.files = for_one_start(field), dict[int, list[_File]]()
        self.is_checked = field.source == "ecmwf-open-data"
        self.credit = ECMWF_CREDIT if self.is_checked else ""
        listings = [file.listing() for file in files]
        for file, listing in zip(files, listings, strict=True):
            for start in listing.starts:
                self.files.setdefault(start, []).append(file)
        self.shared = {file for file, listing in zip(files, listings, strict=True) if len(listing.starts) > 1}
        """Only these need be opened to tell which starts are kindred."""
        if not self.files:
            raise StudyError(listings[-1].why_none if listings else "it names no NetCDF, GRIB or Zarr file")
        if others := [listing.why_none for listing in listings if not listing.starts]:
            log.warning(f"{len(others)} of the files hold something else and are skipped: {others[0]}")
        if len(calendars := {listing.calendar for listing in listings if listing.starts}) > 1:
            raise StudyError(f"its files have the calendars {sorted(calendars)}; make them several fields")
        starts = Times(np.array(sorted(self.files)), calendars.pop())
        self.starts = starts[starts.steps_within(field)]
        for listing in listings:
            if (other := listing.other_start) is None or other <= starts.seconds[-1]:
                continue
            if Times(np.array([other]), starts.calendar).within(field)[0]:
                raise StudyError(
                    f"the newest start, {start_in_words(other, starts.calendar)}, lacks the variable: "
                    f"{listing.why_none}. Fetch it again, narrow the path, or set an earlier end"
                )

    def remedy(self, start: int) -> str:
        first, *others = self.files[start]
        if first.dataset is not None:
            return "mend the array"
        if self.is_checked:
            return f"delete {first.path} and run again, which fetches the newest start anew"
        return f"replace {first.path}{f' and the other {len(others)} of that start' * bool(others)} with a sound copy"

    def _held(self, start: int) -> list[tuple[_File, Held]]:
        return [(file, held) for file in self.files[start] for held in file.held[start]]

    def origin(self, start: int) -> Any:
        return [self.field.choices(), [file.state or id(self) for file in self.files[start]]]

    def kinship(self, start: int) -> Hashable:
        if not self.shared.issuperset(self.files[start]):
            return start
        return start % DAY, *(id(held.template) for _, held in self._held(start))

    def size(self, start: int) -> int:
        layouts = (held.template for _, held in self._held(start))
        return sum(len(one.times) * len(one.members) * one.points for one in layouts)

    def ensemble(self, starts: Sequence[int], near: Sites | None = None) -> Source:
        by_members: dict[tuple, list[tuple[_File, Layout]]] = {}
        for kindred in zip(*map(self._held, starts), strict=True):
            file, first = kindred[0]
            layout = together([held for _, held in kindred])
            by_members.setdefault((*first.template.members, first.absent), []).append((file, layout))
        sets: list[Source] = [_Leads(layouts, self.field, near) for layouts in by_members.values()]
        absent = [key[-1] for key in by_members]
        source = sets[0] if len(sets) == 1 and not absent[0] else _Members(sets, absent, len(starts))
        source.forecast_starts = np.full(len(source.times), starts[0])
        return finish(*with_totals_settled(source, self.field, starts[0]))


def open_files(field: GriddedField, given: Given) -> ForecastField:
    paths = given.files.get("path", []) + given.downloads
    states = dict.fromkeys(paths, "") if given.scratch else {path: one.digest for path, one in states_of(paths).items()}
    folder = given.scratch or UNPACKED
    return FileForecasts([_File(one, states[path], field) for path in states for one in unpacked(path, folder)], field)


def of_dataset(dataset: xr.Dataset, field: GriddedField) -> ForecastField:
    with naming(f"'{field.variable}'"):
        return FileForecasts([_File("the array", "", field, as_in_a_file(dataset, field.variable))], field)
