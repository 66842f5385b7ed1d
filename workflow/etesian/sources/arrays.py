"""A DataArray or Dataset as a source, read by the rules that hold for files."""

from pathlib import Path

import cftime
import numpy as np
import pandas as pd
import xarray as xr

from etesian.config.fields import GriddedField
from etesian.data.notes import note
from etesian.data.sites import Selection
from etesian.data.times import DAY, EPOCH, MONTH, Times
from etesian.errors import StudyError
from etesian.sources.frames import times_in
from etesian.sources.gridded.attributes import stated_kind
from etesian.sources.gridded.files import FilesSource, Part, read_steps
from etesian.sources.gridded.layout import find_layout

SPAN = "time_span"
"""A coordinate that says how long each step lasts. Unlike CF's bounds, it fits in a DataArray."""
_RANGE = ("valid_range", "valid_min", "valid_max")
_PACKING = {"scale_factor", "add_offset", "_FillValue", "missing_value"}


def _in_seconds(variable: xr.Variable) -> xr.Variable:
    """Dates and durations, as a file would hold them."""
    is_zoned = isinstance(variable.dtype, pd.DatetimeTZDtype)
    if not variable.size or not (is_zoned or variable.dtype.kind in "MmO"):
        return variable
    values = times_in(pd.DatetimeIndex(variable.data)).seconds.astype("M8[s]") if is_zoned else variable.values
    if values.dtype.kind == "m":
        return xr.Variable(variable.dims, values / np.timedelta64(1, "s"), variable.attrs | {"units": "seconds"})
    if values.dtype.kind == "O" and not isinstance(values.flat[0], cftime.datetime):
        return variable
    times = Times.from_dates(values.ravel())
    seconds = np.where(pd.isna(values), np.nan, times.seconds.reshape(values.shape))
    attrs = {key: variable.encoding[key] for key in ("bounds",) if key in variable.encoding} | variable.attrs
    calendar = "proleptic_gregorian" if times.calendar == "standard" else times.calendar
    return xr.Variable(variable.dims, seconds, attrs | {"units": EPOCH, "calendar": calendar})


def _bounds_in_file(data: xr.DataArray, time: str, name: str) -> xr.Variable | None:
    """From the file that the array was opened from, if that has all its steps."""
    if not Path(data.encoding.get("source", "")).is_file():
        return None
    with xr.open_dataset(data.encoding["source"]) as file:
        if name not in file.variables or time not in file.indexes or not file.indexes[time].is_unique:
            return None
        rows = file.indexes[time].get_indexer(data.indexes[time])
        return file.variables[name].isel({time: rows}).load() if (rows >= 0).all() else None


def _lies_mid_step(times: Times) -> bool:
    if times.pace >= MONTH:
        return bool(np.isin(times.day, (14, 15, 16, 17)).all())
    return times.step <= DAY and bool((times.seconds % times.step == times.step // 2).all())


def _with_spans(dataset: xr.Dataset, field: GriddedField) -> xr.Dataset:
    """Where the step has changed since the spans were given, the values may have been merged or picked."""
    span, time, plain = dataset[SPAN], dataset["time"], dataset.drop_vars(SPAN)
    if span.dims != ("time",) or not field.uses_bounds or field.accumulated:
        return plain
    times = Times.from_dates(time.values)
    if len(times) > 1 and times.pace != span.attrs.get("step"):
        if stated_kind(dataset[field.variable].attrs) == "total":
            raise StudyError(
                "these totals no longer have the step that they were read with; say how long each is and where its "
                "time lies, with accumulated and stamp"
            )
        return plain
    lengths = pd.to_timedelta(span.values).to_pytimedelta() if time.dtype.kind == "O" else span.values
    return plain.assign(time_bnds=(("time", "side"), np.column_stack([time.values, time.values + lengths])))


def with_bounds(dataset: xr.Dataset, field: GriddedField) -> tuple[xr.Dataset, GriddedField]:
    """A DataArray has lost its time bounds, which say whether a stamp is the start of its step or the end."""
    if field.variable not in dataset:
        return dataset, field
    data = dataset[field.variable]
    if SPAN in data.coords:
        return _with_spans(dataset, field), field
    for time in map(str, data.indexes):
        name = data[time].attrs.get("bounds") or data[time].encoding.get("bounds")
        is_time = " since " in str(_in_seconds(data[time].variable).attrs.get("units"))
        is_settled = not field.uses_bounds or field.accumulated or stated_kind(data.attrs) == "instant"
        if not (name and is_time) or name in dataset.variables or is_settled:
            continue
        if (bounds := _bounds_in_file(data, time, name)) is not None:
            return dataset.assign({name: bounds}), field
        if data[time].dtype.kind in "MO" and _lies_mid_step(Times.from_dates(data[time].values)):
            return dataset, field.model_copy(update={"stamp": "middle"})
        raise StudyError(
            f"its times name the bounds '{name}', which are not with it; give etesian.field a Dataset that has them, "
            "or say where each time lies in its step, with stamp='start' or stamp='end'"
        )
    return dataset, field


def _as_if_opened(dataset: xr.Dataset, name: str) -> xr.Dataset:
    """Undo what a notebook may have done, or left undone."""
    dataset = dataset.unstack()
    if name not in dataset:
        return dataset
    data = dataset[name]
    if _PACKING & set(data.attrs) and "source" in data.encoding:
        data = xr.decode_cf(dataset[[name]], decode_times=False, decode_timedelta=False)[name]
    if set(_RANGE) & set(data.attrs) and "source" not in data.encoding:
        note("valid_range is not applied, since the array was computed and may have left it behind")
        data = data.copy(deep=False)
        data.attrs = {key: value for key, value in data.attrs.items() if key not in _RANGE}
    return dataset.assign({name: (data.astype(np.float32) if data.dtype == bool else data).variable})


def as_in_a_file(dataset: xr.Dataset, name: str) -> xr.Dataset:
    dataset = _as_if_opened(dataset, name)
    variables = {key: _in_seconds(variable).copy(deep=False) for key, variable in dataset.variables.items()}
    for variable in variables.values():
        # The values may no longer be those in the file.
        variable.encoding = {key: value for key, value in variable.encoding.items() if key != "zlib"}
        if variable.chunks:
            variable.encoding["preferred_chunks"] = {dim: max(sizes) for dim, sizes in variable.chunksizes.items()}
    coords = xr.Coordinates({key: variables.pop(key).to_base_variable() for key in dataset.coords}, indexes={})
    return xr.Dataset(variables, coords, dataset.attrs)


class ArraySource(FilesSource):
    """Lazy values are computed slab by slab, on the scheduler that the user has set."""

    def __init__(self, dataset: xr.Dataset, field: GriddedField) -> None:
        self.dataset = as_in_a_file(dataset, field.variable)
        super().__init__([], field)

    def _find_parts(self, paths: list[str], scratch: Path | None) -> None:
        field = self.field
        layout = find_layout([self.dataset], field.variable, field.level, field.select, field.uses_bounds)
        self._add(f"'{field.variable}'", "", layout)

    def _read_part(self, part: Part, steps: np.ndarray, out: np.ndarray) -> np.ndarray:
        read_steps(self.dataset, part.layout, Selection(self.sites, part.indices), steps, out)
        return out

    def in_place(self) -> None:
        return None
