"""Gridded files, joined along time into one source."""

import math
import os
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from etesian.config.era5 import stated_hours
from etesian.config.fields import FilesField, GriddedField
from etesian.data.codes import Codes
from etesian.data.field import CHUNK_VALUES, Source, as_slice
from etesian.data.notes import note
from etesian.data.sites import Selection, Sites, select_sites
from etesian.data.times import DAY, Times
from etesian.data.units import conversion, is_amount
from etesian.errors import StudyError, naming
from etesian.planning.places import UNPACKED
from etesian.planning.states import state_of, states_of
from etesian.sources.given import Given
from etesian.sources.gridded.attributes import (
    blank_invalid,
    describe,
    ecmwf_kind,
    grain_of,
    stated_kind,
    unpacked_nines,
    valid_range,
)
from etesian.sources.gridded.containers import opened, unpacked
from etesian.sources.gridded.headers import Headers
from etesian.sources.gridded.layout import Layout, NotInFile, find_layout, read_box, years_in


@dataclass(frozen=True, eq=False)
class Part:
    """One file's share of a field."""

    path: str
    location: str
    """The absolute path, for workers in other directories."""
    state: str
    layout: Layout
    indices: tuple[np.ndarray, ...]
    convert: tuple[float, float]


def read_steps(dataset: xr.Dataset, layout: Layout, selection: Selection, steps: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with the ascending `steps` of one file, in batches that follow its chunks."""
    box = tuple(slice(int(index.min()), int(index.max()) + 1) for index in selection.indices)
    box_size = math.prod(side.stop - side.start for side in box) * max(1, len(layout.members))
    steps = layout.rows[steps]
    chunk = layout.encoding.get("preferred_chunks", {}).get(layout.time_dim, 1)
    batch = max(chunk, CHUNK_VALUES // box_size // chunk * chunk)
    breaks = np.flatnonzero((np.diff(steps // batch) > 0) | (np.diff(steps // chunk) > 1)) + 1
    for rows in np.split(np.arange(len(steps)), breaks):
        first, last = int(steps[rows[0]]), int(steps[rows[-1]])
        values = read_box(dataset, layout, slice(first, last + 1), box)[as_slice(steps[rows] - first)]
        for axis, (index, side) in enumerate(zip(selection.indices, box, strict=True), start=3):
            values = values[(slice(None),) * axis + (as_slice(index - side.start),)]
        sites = selection.sites
        if sites.grid_lat is not None and len(sites) < sites.grid_lat.size:
            values = values.reshape(*values.shape[:3], -1)[..., sites.cells]
        out[rows[0] : rows[-1] + 1].reshape(values.shape)[...] = values


def _conversion(layout: Layout, first: Part) -> tuple[float, float]:
    units, target = (str(one.attrs.get("units", "")) for one in (layout, first.layout))
    if bool(units) != bool(target):
        raise StudyError(
            f"of it and {first.path}, one has the units '{units or target}' and the other none; "
            "add them to the file, or set source_units if all files have the same"
        )
    return conversion(units, target)


def _comparable(layouts: list[Layout]) -> list[Times]:
    """Each file's times, all with spans or all without."""
    spanned = [layout for layout in layouts if layout.times.spans is not None]
    if len(spanned) in (0, len(layouts)):
        return [layout.times for layout in layouts]
    if all(layout.times.step >= DAY and (layout.stamps < layout.times.ends).all() for layout in spanned):
        return [Times(layout.stamps, layout.times.calendar) for layout in layouts]
    raise StudyError("some of the files have time bounds and others none; set stamp to start, middle or end")


def _are_alike(sites: Sites, others: Sites) -> bool:
    return (
        len(sites) == len(others)
        and np.allclose([sites.lat, sites.lon], [others.lat, others.lon], rtol=0, atol=1e-3, equal_nan=True)
        and np.array_equal(sites.labels, others.labels)
    )


class FilesSource(Source):
    """Its steps are in the order of their ends, as the files state them. See `etesian.sources.spans`."""

    def __init__(self, paths: list[str], field: GriddedField, scratch: Path | None = None) -> None:
        self.field, self.sparse = field, isinstance(field, FilesField) and field.sparse
        self.parts: list[Part] = []
        self._samples: dict[Part, np.ndarray] = {}
        self._find_parts(paths, scratch)
        times = _comparable([part.layout for part in self.parts])
        # A total over no time at all opens many forecasts.
        used = [np.arange(len(axis)) if axis.spans is None else np.flatnonzero(axis.spans) for axis in times]
        times = [axis[rows] for axis, rows in zip(times, used, strict=True)]
        ends, first, step = np.unique(np.hstack([axis.ends for axis in times]), return_index=True, return_inverse=True)
        starts = np.hstack([axis.seconds for axis in times])
        self.times = Times(starts[first], times[0].calendar, None if times[0].spans is None else ends - starts[first])
        self._used, self._steps = used, np.split(step, np.cumsum([len(axis) for axis in times])[:-1])
        is_clash = starts != starts[first][step]
        if all(part.layout.forecast_starts is not None for part in self.parts):
            begun = np.hstack(
                [np.asarray(p.layout.forecast_starts)[rows] for p, rows in zip(self.parts, used, strict=True)]
            )
            self.forecast_starts = begun[first] if (begun[first] != ends).any() else None
            is_clash |= (begun != begun[first][step]) & (field.overlap == "refuse")
        if is_clash.any():
            (when,) = Times(ends[step][is_clash][:1], self.times.calendar).text(with_clock=True)
            raise StudyError(
                f"several forecasts or totals end at {when}; "
                "pick one lead or one start, as in select: {lead: 24h} or {start: 2020-01-01}, narrow the "
                "path, or give the field to an outlook"
            )
        if not len(self.times):
            raise StudyError(f"{self.parts[0].path} has no step that lasts any time; add the later ones")
        self.meta = describe(self.parts[0].layout)
        self._settle_kind()

    def _find_parts(self, paths: list[str], scratch: Path | None) -> None:
        field, skipped, years = self.field, {}, {}
        states = (
            dict.fromkeys(paths, "") if scratch else {path: state.digest for path, state in states_of(paths).items()}
        )
        # A download of a subset holds what was selected, and nothing else.
        variable, level, select = (None, None, {}) if field.is_remote else (field.variable, field.level, field.select)
        choices = repr([variable, level, select, field.uses_bounds])
        headers = Headers(choices) if len(paths) > 1 and not scratch else None

        def find(path: str, member: str) -> Layout:
            with opened(member) as datasets:
                try:
                    return find_layout(datasets, variable, level, select, field.uses_bounds)
                except NotInFile:
                    years[path] = years_in(datasets)
                    raise
                except StudyError as error:
                    raise StudyError(f"{path}: {error}") from None

        for path, state in states.items():
            for member in unpacked(path, scratch or UNPACKED):
                try:
                    layout = headers.layout(member, partial(find, path, member)) if headers else find(path, member)
                except NotInFile as error:
                    skipped[path] = f"{path}: {error}"
                    continue
                with naming(path):
                    self._add(member, state, layout)
        if not self.parts:
            raise StudyError(list(skipped.values())[-1] if skipped else f"{paths[0]} holds no NetCDF or GRIB file")
        held = {
            year
            for part in self.parts
            for year in np.unique(Times(part.layout.stamps, part.layout.times.calendar).year)
        }
        first, last = int((field.start or "0")[:4]), int((field.end or "9999")[:4])
        lacking = {year: path for path in skipped for year in years[path] - held if first <= year <= last}
        if lacking and any("{year}" in path for path in getattr(field, "path", [])):
            raise StudyError(f"{min(lacking)} would be missing, since {skipped[lacking[min(lacking)]]}")
        if skipped:
            missed = f", so {len(lacking)} of their years are missing" if lacking else ""
            note(f"{len(skipped)} of the files hold something else and are skipped{missed}, such as {min(skipped)}")

    def _settle_kind(self) -> None:
        layout = self.parts[0].layout
        if self.meta.kind or self.times.spans is not None:
            return
        kind = ecmwf_kind(layout)
        # A file of days may hold daily statistics just as well as one hour of each day.
        if kind and (self.times.step < DAY or self.forecast_starts is not None or stated_hours(layout.variable)):
            self.meta, self.ends_at_stamps = replace(self.meta, kind=kind), True
        elif self.times.step < DAY and layout.names is None and not is_amount(self.meta.units):
            self.meta = replace(self.meta, kind="instant")

    def _selection(self, layout: Layout) -> Selection:
        return select_sites(layout.lat, layout.lon, layout.names, self.field.area, self.field.stride)

    def _add(self, path: str, state: str, layout: Layout) -> None:
        shares_grid = bool(self.parts) and layout.lat is self.parts[0].layout.lat
        selection = Selection(self.sites, self.parts[0].indices) if shares_grid else self._selection(layout)
        sites, convert = selection.sites, (1.0, 0.0)
        if not self.parts:
            self.sites = sites
        else:
            first, known = self.parts[0], self.sites
            if layout.members != first.layout.members or not (shares_grid or _are_alike(sites, known)):
                raise StudyError(
                    f"its sites ({sites.describe()}) differ from those of {first.path} ({known.describe()}); "
                    "choose an area that both cover, or make them two fields"
                )
            if layout.times.calendar != first.layout.times.calendar:
                raise StudyError(f"its calendar differs from that of {first.path}; make them two fields")
            if not self.field.source_units:
                convert = _conversion(layout, first)
            kinds = {stated_kind(either.attrs) for either in (layout, first.layout)} - {None}
            if len(kinds) > 1 and not self.field.kind:
                raise StudyError(
                    f"it and {first.path} hold different kinds, {kinds}; make them two fields, or set kind"
                )
        self.parts.append(Part(path, os.path.abspath(path), state, layout, selection.indices, convert))

    def _holding(self, steps: np.ndarray) -> list[tuple[Part, np.ndarray, np.ndarray]]:
        """Each file with some of the steps: which of its own they are, and their rows in the result."""
        holding = []
        for part, used, its_steps in zip(self.parts, self._used, self._steps, strict=True):
            rows = np.searchsorted(steps, its_steps).clip(max=len(steps) - 1)
            if len(local := np.flatnonzero(steps[rows] == its_steps)):
                holding.append((part, used[local], rows[local]))
        return holding

    def origin(self, steps: np.ndarray) -> Any:
        return [[part.state, part.convert] for part, _, _ in self._holding(steps)]

    def _read_part(self, part: Part, steps: np.ndarray, out: np.ndarray) -> np.ndarray:
        guard = None
        if os.path.isdir(part.location):
            from etesian.storage.strict_zarr import Guard

            guard = Guard(part.layout.variable, part.layout.time_dim, self.sparse)
        with opened(part.location, guard) as datasets:
            read_steps(datasets[part.layout.dataset], part.layout, Selection(self.sites, part.indices), steps, out)
        return out

    def _sample(self, part: Part) -> np.ndarray:
        """Some of a file's values as it has them, against which to judge the odd ones."""
        if part not in self._samples:
            count = min(len(part.layout.times), 400, max(2, 2**20 // self.width))
            steps = np.linspace(0, len(part.layout.times) - 1, count).round().astype(int)
            self._samples = {part: self._read_part(part, steps, np.empty((count, self.width), np.float32))}
        return self._samples[part]

    def _codes(self, part: Part) -> Codes:
        units = self.field.source_units or str(part.layout.attrs.get("units", "")) or self.field.units or ""
        return Codes(
            units,
            self.field.missing,
            list(map(float, self.field.replace)),
            1,
            grain_of(part.layout),
            unpacked_nines(part.layout),
        )

    def _clean(self, part: Part, values: np.ndarray) -> None:
        """In place."""
        blank_invalid(values, part.layout, lambda: self._sample(part))
        for old, new in self.field.replace.items():
            values[np.abs(values - np.float32(old)) <= grain_of(part.layout) / 2] = new
        self._codes(part).blanked(values, lambda: self._sample(part), part.path)
        if part.convert != (1.0, 0.0):
            values[...] = values * np.float64(part.convert[0]) + part.convert[1]

    def read(self, steps: np.ndarray) -> np.ndarray:
        out = np.empty((len(steps), self.width), np.float32)
        owners: dict[int, tuple[Part, bool]] = {}
        for part, local, rows in self._holding(steps):
            direct = (np.diff(rows) == 1).all() and owners.keys().isdisjoint(rows.tolist())
            values = out[rows[0] : rows[-1] + 1] if direct else np.empty((len(rows), self.width), np.float32)
            self._clean(part, self._read_part(part, local, values))
            for i, (row, early) in enumerate(zip(rows.tolist(), part.layout.preliminary[local].tolist(), strict=True)):
                if row in owners:
                    out[row] = self._reconcile(steps[row], (out[row], *owners[row]), (values[i], part, early))
                    early &= owners[row][1]
                elif not direct:
                    out[row] = values[i]
                owners[row] = part, early
        return out

    def _reconcile(self, step: int, *copies: tuple[np.ndarray, Part, bool]) -> np.ndarray:
        """One row from two copies of a time step. Final beats preliminary; otherwise they must agree."""
        (old, old_part, old_early), (new, new_part, new_early) = copies
        if old_early == new_early and self.field.overlap == "refuse":
            grain = sum(abs(p.layout.encoding.get("scale_factor", 0) * p.convert[0]) for p in (old_part, new_part))
            if (np.abs(old - new) > grain + 1e-5 * np.fmax.reduce(np.abs(old))).any():
                raise StudyError(
                    f"{old_part.path} and {new_part.path} give different values for {self.times[[step]].text()[0]}; "
                    "narrow the path, or set overlap to first or last"
                )
        if old_early > new_early or (old_early == new_early and self.field.overlap == "last"):
            old, new = new, old
        return np.where(np.isnan(old), new, old)

    def in_place(self) -> dict | None:
        part, field = self.parts[0], self.field
        layout, encoding = part.layout, part.layout.encoding
        chunks, dims = encoding.get("chunks") or (), tuple(encoding.get("preferred_chunks", ()))
        band = math.prod(chunks[1:2]) * math.prod(len(index) for index in part.indices[1:])
        suits = (
            len(self.parts) == 1
            and Path(part.path).is_dir()
            and dims == (layout.time_dim, *layout.space_dims)
            and encoding["dtype"] == np.float32
            and not {"scale_factor", "add_offset", "missing_value"} & set(encoding)
            and np.isnan(encoding.get("_FillValue", np.nan))
            and not (field.area or field.stride > 1 or field.missing or field.replace)
            and valid_range(layout) is None
            and len(layout.rows) == len(self.times) == layout.rows[-1] + 1
            and len(self.sites) == layout.points
            and all((np.diff(index) == 1).all() for index in part.indices)
            and (np.diff(layout.times.seconds) > 0).all()
            and CHUNK_VALUES // 16 <= math.prod(chunks[:1]) * band <= 4 * CHUNK_VALUES
            and band * len(self.times) <= 128 * CHUNK_VALUES
        )
        if not suits:
            return None
        return {
            "path": part.path,
            "variable": layout.variable,
            "state": state_of(part.path),
            "sparse": self.sparse,
            "time_dim": layout.time_dim,
            "codes": asdict(self._codes(part)),
        }


def open_files(field: GriddedField, given: Given) -> Source:
    return FilesSource(given.files.get("path", []) + given.downloads, field, given.scratch)
