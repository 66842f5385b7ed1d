"""Tables, maps and fields as a notebook wants them: with dates for times."""

import io
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import cftime
import numpy as np
import pandas as pd
import xarray as xr

from etesian.config.loading import load_study
from etesian.data.field import Field
from etesian.data.labelled import on_sites
from etesian.data.times import EPOCH, Times

_CELL_METHODS = {"instant": "point", "mean": "mean", "total": "sum", "max": "maximum", "min": "minimum"}
FILTER = "etesian_filter"
_TIME_COLUMNS = ("time", "start", "end", "peak_time", "worst_time", "previous", "episode_start", "episode_end")


def dates(times: Times) -> pd.Index:
    if times.calendar == "standard":
        return pd.DatetimeIndex(times.seconds.astype("datetime64[s]"), name="time")
    return xr.CFTimeIndex(cftime.num2date(times.seconds, EPOCH, times.calendar), name="time")


def calendar_of(datasets: Iterable[xr.Dataset]) -> str:
    """From datasets whose times are not decoded."""
    stated = ((dataset["time"] if "time" in dataset.coords else dataset).attrs.get("calendar") for dataset in datasets)
    return next(filter(None, stated), "standard")


def _parsed(text: pd.Series, calendar: str) -> Any:
    if calendar in ("standard", "proleptic_gregorian"):
        return pd.to_datetime(text, format="ISO8601").dt.as_unit("s")
    numbers: dict[str, Any] = {
        one: map(int, one.replace("T", "-").replace(":", "-").split("-")) for one in text.unique()
    }
    make = partial(cftime.datetime, calendar=calendar)
    return text.map({one: make(*parts) for one, parts in numbers.items()})


def with_dates(table: pd.DataFrame, calendar: str) -> pd.DataFrame:
    table = table.copy()
    for name in table.columns.intersection(_TIME_COLUMNS):
        with suppress(ValueError):  # the table of fields can mix calendars
            table[name] = _parsed(table[name], calendar)
    return table


def decoded(dataset: xr.Dataset) -> xr.Dataset:
    return xr.decode_cf(dataset.copy(deep=True), decode_timedelta=False)


def _slab(field: Field, steps: np.ndarray) -> np.ndarray:
    values = field.read(steps).reshape(len(steps), -1, len(field.sites))
    return values if field.sites.names is not None else field.sites.on_grid(values)


def field_array(field: Field, name: str) -> xr.DataArray:
    """Lazy, with each step stamped at its start."""
    import dask
    import dask.array

    from etesian.sources.arrays import SPAN

    meta, one_map, held = field.meta, on_sites(np.zeros(len(field.sites)), field.sites), dask.delayed(field, pure=False)
    shape = (max(1, len(meta.members)), *one_map.shape)
    slabs = [
        dask.array.from_delayed(dask.delayed(_slab)(held, steps), (len(steps), *shape), np.float32)
        for steps in np.split(np.arange(len(field.times)), field.row_edges[1:-1])
    ]
    coords: dict[Any, Any] = {"time": dates(field.times), **one_map.coords}
    if field.times.spans is not None:
        coords[SPAN] = ("time", field.times.spans.astype("timedelta64[s]"), {"step": field.times.pace})
    attrs = {"units": meta.units} if meta.units else {}
    if meta.kind:
        attrs["cell_methods"] = f"time: {_CELL_METHODS[meta.kind]}"
    if meta.filter:
        attrs[FILTER] = meta.filter
    if meta.synthetic:
        attrs["comment"] = "synthetic data"
    array = xr.DataArray(dask.array.concatenate(slabs), coords, ("time", "member", *one_map.dims), name, attrs)
    return array.assign_coords(member=meta.members) if meta.members else array.squeeze("member")


def _png(figure: Any) -> bytes:
    figure.savefig(buffer := io.BytesIO(), format="png", dpi=130)
    return buffer.getvalue()


def figures(kind: str, folder: Path, is_synthetic: bool, settings: dict[str, Any]) -> dict[str, Any]:
    from etesian.report.drawings import drawings

    look = load_study({"name": "plots", "figures": settings}).figures
    found: dict[str, Any] = {drawing.name: drawing.figure for drawing in drawings(kind, folder, is_synthetic, look)}
    for figure in found.values():
        figure.set_dpi(look.dpi)
        # A notebook would show it only once pyplot has been used.
        figure._repr_png_ = partial(_png, figure)
    return found
