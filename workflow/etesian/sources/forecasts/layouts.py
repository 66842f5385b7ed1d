"""Finds the starts in one gridded file, whichever way it arranges starts, leads and members."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import xarray as xr

from etesian.config.fields import GriddedField
from etesian.data.notes import note
from etesian.data.times import Times, unit_length
from etesian.errors import StudyError
from etesian.sources.gridded.layout import Layout, beside_variable, is_member, layout_in, only_one, selected
from etesian.sources.gridded.lazy import PRESENT
from etesian.sources.gridded.time_axis import TIME_NAMES, decoded, is_lead, is_start


@dataclass(frozen=True, eq=False)
class Held:
    """What a file holds of one start."""

    start: int
    template: Layout
    """That of a start like it, which lies `shift` seconds earlier. Kindred starts share one."""
    shift: int = 0
    index: int = 0
    """Along the template's `start_dim`."""
    absent: tuple[str, ...] = ()
    """The file's members that belong to other starts alone."""


def _start_name(beside: dict[str, xr.Variable]) -> str | None:
    if named := [name for name, variable in beside.items() if is_start(name, variable)]:
        return named[0]
    # WeatherBench calls it time. Beside a lead that has its own dimension, that can only be the start.
    leads = [variable for name, variable in beside.items() if is_lead(name, variable) and variable.ndim == 1]
    times = (name for name in beside if name.lower() in TIME_NAMES and name != "valid_time" and beside[name].ndim < 2)
    return next((name for name in times if leads and beside[name].dims != leads[0].dims), None)


def _rows(layout: Layout, rows: np.ndarray, start: int) -> Layout:
    return replace(
        layout,
        times=layout.times[rows],
        rows=layout.rows[rows],
        stamps=layout.stamps[rows],
        preliminary=layout.preliminary[rows],
        forecast_starts=np.full(len(rows), start),
    )


def _named(layout: Layout, dataset: xr.Dataset) -> Layout:
    """A single member, such as a control run, keeps its name."""
    if layout.members:
        return layout
    beside = beside_variable(dataset.isel(layout.fixed, missing_dims="ignore"), layout.variable)
    names = [one.values.astype(str).item() for name, one in beside.items() if is_member(name, one) and one.size == 1]
    return replace(layout, members=names[:1] or ["0"])


def _starts_of_rows(layout: Layout, beside: dict[str, xr.Variable]) -> np.ndarray:
    if layout.forecast_starts is not None:
        return layout.forecast_starts
    for name, lead in beside.items():
        if is_lead(name, lead) and set(lead.dims) <= {layout.time_dim}:
            if length := unit_length(str(lead.attrs.get("units", "months"))):
                leads = np.broadcast_to(lead.values, lead.shape or layout.rows[-1] + 1)[layout.rows]
                return layout.stamps - np.rint(leads * length).astype(np.int64)
            raise StudyError(f"the lead '{name}' needs units of a fixed length, such as hours; give it some")
    if not layout.members:
        raise StudyError(
            f"'{layout.variable}' has no start, lead or members, and so is no forecast; to classify a record, use "
            "method: assign"
        )
    note("the file states no start or lead, so each unbroken stretch is one forecast that starts with its first step")
    is_first = ~layout.times.joined
    return layout.times.seconds[is_first][np.cumsum(is_first) - 1]


def _by_rows(layout: Layout, dataset: xr.Dataset) -> Iterator[Held]:
    """Each step along one dimension has its own start, as GRIB's messages do."""
    starts, named = _starts_of_rows(layout, beside_variable(dataset, layout.variable)), _named(layout, dataset)
    present = dataset[PRESENT].isel(layout.fixed, missing_dims="ignore").values if PRESENT in dataset else None
    order = np.argsort(starts, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(starts[order])) + 1):
        has_values = np.ones(len(named.members), bool)
        if present is not None and layout.time_dim not in layout.fixed:
            has_values &= present[layout.rows[rows]].any(axis=0)
        if has_values.any():
            absent = tuple(np.array(named.members)[~has_values].tolist())
            yield Held(int(starts[rows[0]]), _rows(named, rows, int(starts[rows[0]])), absent=absent)


def _by_dimension(dataset: xr.Dataset, number: int, variable: str, name: str, field: GriddedField) -> Iterator[Held]:
    """The starts have a dimension of their own, or that of the members."""
    dim, starts = str(dataset[name].dims[0]), decoded(name, dataset.variables[name])
    if starts is None:
        raise StudyError(f"'{name}' holds no dates; give it units such as 'days since 1960-01-01'")
    indices = selected(dataset, variable, field.select).get(dim, np.arange(len(starts))).tolist()
    seconds = starts.seconds.tolist()

    def layout_of(index: int) -> Layout:
        one = dataset.isel({dim: index})
        layout = _named(layout_in(one, number, variable, field.level, field.select, field.uses_bounds), one)
        # On an axis of valid times, those before the start are padding.
        return replace(
            _rows(layout, np.flatnonzero(layout.times.ends >= seconds[index]), seconds[index]), start_dim=dim
        )

    first, last = layout_of(indices[0]), layout_of(indices[-1])
    apart = seconds[indices[-1]] - seconds[indices[0]]
    are_kindred = first.members == last.members and np.array_equal(first.times.seconds + apart, last.times.seconds)
    if are_kindred and not _has_odd_times(dataset, variable, dim):
        return (Held(seconds[index], first, seconds[index] - seconds[indices[0]], index) for index in indices)
    return (Held(seconds[index], layout_of(index), index=index) for index in indices)


def _has_odd_times(dataset: xr.Dataset, variable: str, dim: str) -> bool:
    """Whether the valid times of some start keep other distances than those of the rest."""
    for name, times in beside_variable(dataset, variable).items():
        if (
            times.ndim == 2
            and dim in times.dims
            and (" since " in str(times.attrs.get("units")) or is_lead(name, times))
        ):
            gaps = np.diff(times.transpose(dim, ...).values, axis=1)
            if not np.allclose(gaps, gaps[0]):
                return True
    return False


def _held(dataset: xr.Dataset, number: int, variable: str, field: GriddedField) -> list[Held]:
    beside = beside_variable(dataset, variable)
    name = _start_name(beside)
    if name and beside[name].ndim == 1:
        others = [one for key, one in beside.items() if is_lead(key, one) or key.lower() in TIME_NAMES]
        if any(set(one.dims) - set(beside[name].dims) for one in others):
            return list(_by_dimension(dataset, number, variable, name, field))
    return list(_by_rows(layout_in(dataset, number, variable, field.level, field.select, field.uses_bounds), dataset))


def starts_in(datasets: list[xr.Dataset], variable: str | None, field: GriddedField) -> list[Held]:
    return only_one(datasets, variable, lambda number, name: _held(datasets[number], number, name, field))


def latest_start(datasets: list[xr.Dataset]) -> int | None:
    """Of any variable."""
    found: list[int] = []
    for dataset in datasets:
        if (name := _start_name({str(key): one for key, one in dataset.variables.items()})) is not None:
            starts = decoded(name, dataset.variables[name])
            found += [] if starts is None else starts.seconds.tolist()
    return max(found, default=None)


def together(kindred: list[Held]) -> Layout:
    """Reads these starts side by side, on the times of the first."""
    first = kindred[0]
    layout, times = first.template, first.template.times
    return replace(
        layout,
        times=Times(times.seconds + first.shift, times.calendar, times.spans),
        stamps=layout.stamps + first.shift,
        forecast_starts=np.full(len(times), first.start),
        start_indices=np.array([held.index for held in kindred]),
        members=layout.members * len(kindred),
    )
