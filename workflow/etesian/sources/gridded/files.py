"""Gridded files, joined along time into one source."""

import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from etesian.errors import StudyError
from etesian.field import CHUNK_VALUES, Meta, Source, as_slice, finite_or_nan
from etesian.sites import Selection, select_sites
from etesian.sources.gridded.containers import opened, unpacked
from etesian.sources.gridded.layout import Layout, NotInFile, find_layout, find_variable, read_box
from etesian.study.fields import FilesField, GriddedField
from etesian.study.places import UNPACKED
from etesian.study.states import state_of, states_of
from etesian.times import DAY, HOUR, Times
from etesian.units import conversion

_ERA5_PAST_HOUR = {
    *("ssrd", "strd", "ssr", "str", "fdir", "tisr", "ssrdc", "slhf", "sshf"),
    *("tp", "cp", "lsp", "sf", "ro", "sro", "e", "mn2t", "mx2t", "fg10"),
}
_COMPONENTS = {"eastward_wind": "earth", "northward_wind": "earth", "x_wind": "grid", "y_wind": "grid"}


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
    chunk = layout.encoding.get("preferred_chunks", {}).get(layout.time_dim, 1)
    batch = max(chunk, CHUNK_VALUES // box_size // chunk * chunk)
    breaks = np.flatnonzero((np.diff(steps // batch) > 0) | (np.diff(steps // chunk) > 1)) + 1
    for rows in np.split(np.arange(len(steps)), breaks):
        first, last = int(steps[rows[0]]), int(steps[rows[-1]])
        values = read_box(dataset, layout, slice(first, last + 1), box)[as_slice(steps[rows] - first)]
        for axis, (index, side) in enumerate(zip(selection.indices, box, strict=True), start=2):
            values = values[(slice(None),) * axis + (as_slice(index - side.start),)]
        sites = selection.sites
        if sites.grid_lat is not None and len(sites) < sites.grid_lat.size:
            values = values.reshape(*values.shape[:2], -1)[..., sites.cells]
        out[rows[0] : rows[-1] + 1].reshape(values.shape)[...] = values


class FilesSource(Source):
    def __init__(
        self, paths: list[str], field: GriddedField, only_variable: bool = False, unpack_in: Path = UNPACKED
    ) -> None:
        self.field, self.sparse = field, isinstance(field, FilesField) and field.sparse
        self.parts: list[Part] = []
        absent = []
        for path, state in states_of(paths).items():
            for member in unpacked(path, unpack_in):
                with opened(member) as datasets:
                    try:
                        wanted = None if only_variable else field.variable
                        self._add(member, state.digest, find_layout(datasets, wanted, field.level, field.select))
                    except NotInFile as error:
                        absent.append(f"{path}: {error}")
                    except StudyError as error:
                        raise StudyError(f"{path}: {error}") from None
        if not self.parts:
            raise StudyError(absent[-1] if absent else f"{paths[0]} holds no data file")
        seconds = np.concatenate([part.layout.times.seconds for part in self.parts])
        unique, step = np.unique(seconds, return_inverse=True)
        self.times = Times(unique, self.parts[0].layout.times.calendar)
        self._steps = np.split(step, np.cumsum([len(part.layout.times) for part in self.parts])[:-1])
        self.meta = self._describe(self.parts[0].layout)

    def _add(self, path: str, state: str, layout: Layout) -> None:
        selection = select_sites(layout.lat, layout.lon, layout.names, self.field.area, self.field.stride)
        sites, convert = selection.sites, (1.0, 0.0)
        if not self.parts:
            self.sites = sites
        else:
            first, own = self.parts[0], self.sites
            if (
                len(sites) != len(own)
                or layout.members != first.layout.members
                or not np.allclose([sites.lat, sites.lon], [own.lat, own.lon], rtol=0, atol=1e-3, equal_nan=True)
                or not np.array_equal(sites.labels, own.labels)
            ):
                raise StudyError(
                    f"its sites ({sites.describe()}) differ from those of {first.path} ({own.describe()}); "
                    "choose an area that both cover, or make them two fields"
                )
            if layout.times.calendar != first.layout.times.calendar:
                raise StudyError(f"its calendar differs from that of {first.path}; make them two fields")
            if not self.field.source_units:
                convert = conversion(str(layout.attrs.get("units", "")), str(first.layout.attrs.get("units", "")))
        self.parts.append(Part(path, os.path.abspath(path), state, layout, selection.indices, convert))

    def _describe(self, layout: Layout) -> Meta:
        attrs = layout.attrs
        from_ecmwf = "GRIB_paramId" in attrs or "**" in str(attrs.get("units")) or "scale_factor" in layout.encoding
        past_hour = from_ecmwf and layout.variable in _ERA5_PAST_HOUR and self.times.step < DAY
        return Meta(
            units=str(attrs.get("units", "")),
            accumulated=HOUR if past_hour else None,
            stamped_at_end=past_hour,
            components="grid" if "stagger" in attrs else _COMPONENTS.get(attrs.get("standard_name", "")),
            members=layout.members,
        )

    def _holding(self, steps: np.ndarray) -> list[tuple[Part, np.ndarray, np.ndarray]]:
        """Each file with some of the steps: which of its own they are, and their rows in the result."""
        holding = []
        for part, own in zip(self.parts, self._steps, strict=True):
            rows = np.searchsorted(steps, own).clip(max=len(steps) - 1)
            if len(local := np.flatnonzero(steps[rows] == own)):
                holding.append((part, local, rows[local]))
        return holding

    def origin(self, steps: np.ndarray) -> Any:
        return [[part.state, part.convert] for part, _, _ in self._holding(steps)]

    def read(self, steps: np.ndarray) -> np.ndarray:
        out = np.empty((len(steps), self.width), np.float32)
        owners: dict[int, tuple[Part, bool]] = {}
        for part, local, rows in self._holding(steps):
            direct = (np.diff(rows) == 1).all() and owners.keys().isdisjoint(rows.tolist())
            values = out[rows[0] : rows[-1] + 1] if direct else np.empty((len(rows), self.width), np.float32)
            with opened(part.location, part.layout.variable, self.sparse) as datasets:
                dataset, _ = find_variable(datasets, part.layout.variable)
                read_steps(dataset, part.layout, Selection(self.sites, part.indices), local, values)
            for code in self.field.missing:
                values[values == np.float32(code)] = np.nan
            if (blanked := finite_or_nan(values)) is not values:
                values[...] = blanked
            if part.convert != (1.0, 0.0):
                values[...] = values * np.float64(part.convert[0]) + part.convert[1]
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
            and not (field.area or field.stride > 1 or field.missing)
            and len(self.sites) == (layout.lat.size * (layout.lon.size if len(dims) > layout.lat.ndim + 1 else 1))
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
        }
