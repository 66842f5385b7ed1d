"""Fields from DataArrays, DataFrames, files and other fields."""

import shutil
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from etesian.api import room
from etesian.api.calls import Call, as_name, plain
from etesian.api.presenting import FILTER, field_array
from etesian.config.fields import BaseField, is_url
from etesian.config.loading import load_node
from etesian.data import field as canonical
from etesian.data.blocks import shares_memory
from etesian.data.notes import taking_notes
from etesian.errors import StudyError, naming
from etesian.methods.numerics.parallel import one_blas_thread
from etesian.planning.user_files import user_files
from etesian.sources.finishing import finish
from etesian.sources.given import Given
from etesian.sources.opening import open_source
from etesian.sources.storing import hold, store
from etesian.sources.summary import remarks, summary
from etesian.sources.temporal import unchanged
from etesian.storage.field_store import open_field


class Field:
    """A variable over time on sites, read and checked. `etesian.field` makes one.

    Attributes
    ----------
    name : str
    record : dict
        What was read: units, kind, period, sites, the share missing, and notes on what was dropped or decoded.
    """

    def __init__(self, name: str, content: canonical.Field, record: dict[str, Any]) -> None:
        self.name, self.content, self.record = name, content, record
        self.is_synthetic = content.meta.synthetic

    @property
    def data(self) -> xr.DataArray:
        """The values as a lazy DataArray, with each step stamped at its start."""
        return field_array(self.content, self.name)

    def __repr__(self) -> str:
        label = " (synthetic data)" if self.is_synthetic else ""
        return "\n".join([f"Field '{self.name}'{label}: {summary(self.record)}", *remarks(self.record)])


def _kept(name: str, settings: BaseField, opening: Callable[[], canonical.Source], in_turn: bool = False) -> Field:
    """A copy in memory or on disk, so that later changes to the user's data do not reach it."""
    with naming(f"field '{name}'"), one_blas_thread():
        with taking_notes() as notes:
            source = opening()
        limit = room.HELD_BYTES if shares_memory() else room.SENT_BYTES
        if 4 * len(source.times) * source.width <= limit and not unchanged(source)[0].in_place():
            return Field(name, *hold(source, notes))

        def stored(folder: Path) -> Any:
            store(source, settings, notes, folder / "field.json", {}, in_turn=in_turn)
            return open_field(folder / "field.json")

        content = room.in_own_folder(stored)
        return Field(name, content, content.manifest["record"])


def array_settings(data: xr.DataArray | xr.Dataset, name: str, keywords: dict[str, Any]) -> tuple[xr.Dataset, Any]:
    from etesian.sources.gridded.layout import data_variables

    if isinstance(data, xr.DataArray):
        variable = next(
            text for text in (data.name, name, "values") if isinstance(text, str) and text not in data.coords
        )
        keywords.pop("variable", None)
    elif len(variables := data_variables(data)) == 1 or "variable" in keywords:
        variable = variables[0] if variables else ""
    else:
        raise StudyError(f"the Dataset holds {variables}; pick one, as in etesian.field(dataset, variable=...)")
    settings = load_node("fields", name, plain({"variable": variable, **keywords, "source": "files", "path": name}))
    return data.to_dataset(name=variable) if isinstance(data, xr.DataArray) else data, settings


def _of_array(data: xr.DataArray | xr.Dataset, name: str, keywords: dict[str, Any]) -> Field:
    from etesian.sources.arrays import ArraySource, with_bounds

    whole, settings = array_settings(data, name, keywords)

    def opening() -> canonical.Source:
        dataset, stamped = with_bounds(whole, settings)
        source = ArraySource(dataset, stamped)
        attrs = source.parts[0].layout.attrs
        if attrs.get("comment") == "synthetic data" or FILTER in attrs:
            source.meta = replace(
                source.meta, synthetic=attrs.get("comment") == "synthetic data", filter=attrs.get(FILTER)
            )
        return finish(source, stamped)

    return _kept(name, settings, opening, in_turn=True)


def _of_frame(data: pd.DataFrame | pd.Series, name: str, keywords: dict[str, Any]) -> Field:
    from etesian.sources.frames import frame_source

    if isinstance(data, pd.DataFrame) and keywords.get("variable") in list(data):
        data = data[keywords["variable"]]
    frame, sites = data.to_frame("series") if isinstance(data, pd.Series) else data, keywords.pop("sites", None)
    keywords = {"variable": name, **keywords, "source": "table", "path": "the DataFrame", "wide": True}
    settings = load_node("fields", name, plain(keywords))
    return _kept(name, settings, lambda: finish(frame_source(frame, settings, sites), settings), in_turn=True)


def _of_source(name: str, keywords: dict[str, Any]) -> Field:
    call = Call(lambda _, thing, fallback: as_field(thing, fallback))
    if isinstance(terms := keywords.get("terms"), Mapping):
        keywords["terms"] = {call.add("fields", term): factor for term, factor in terms.items()}
    settings = load_node("fields", name, plain(call.named("fields", keywords)))
    if settings.is_only_forecast:
        raise StudyError(f"source {settings.source} has starts and leads; give it to etesian.ensemble")
    if settings.is_remote or any(is_url(path) for _, path in settings.file_patterns()):
        raise StudyError("downloads are the workflow's; take this field from etesian.run(study).fields")
    scratch = room.new_folder()
    try:
        given = Given(user_files(settings), [], call.inputs.get("fields", {}), scratch)
        return _kept(name, settings, lambda: open_source(settings, given))
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def field(data: Any = None, /, *, name: str | None = None, **settings: Any) -> Field:
    """Read and check a variable once, for any number of analyses.

    Every function that takes a field also takes a DataArray, a DataFrame or a Series, and calls this one on it.
    Call it yourself to give settings, or to read data only once.

    Parameters
    ----------
    data : DataArray, Dataset, DataFrame, Series or Field, optional
        An array, lazy or not, needs times and its sites' coordinates. A DataFrame has times as its index and a
        column for each station. Without `data`, `source` says what to read, as in a config.
    name : str, optional
        Names it in tables and figures. By default the array's name, or the variable.
    **settings
        A field's keys in the config, such as ``units``, ``area``, ``daily`` or ``missing``. Where the config names
        another field, give that field. For a DataFrame, ``sites`` is a DataFrame or a CSV with lat and lon.

    Returns
    -------
    Field
        Its ``data`` are the values, and its ``record`` says what was read.

    Examples
    --------
    >>> wind = etesian.field(source="synthetic", variable="wind_speed", step="6h", end=2002)
    >>> daily = etesian.field(wind.data, daily="max", units="km/h")
    >>> daily.record["steps"], daily.record["units"]
    (730, 'km/h')
    """
    carried = data.name if isinstance(data, Field | xr.DataArray | pd.Series) else None
    name = as_name(name or carried or settings.get("variable") or settings.get("source") or "") or "field"
    if data is None:
        return _of_source(name, settings)
    if clash := {"source", "path"} & set(settings):
        raise StudyError(f"give data or {clash.pop()}, not both")
    if isinstance(data, Field):
        if not settings:
            return Field(name, data.content, data.record)
        return _of_source(name, {"source": "field", "field": data, **settings})
    if isinstance(data, xr.DataArray | xr.Dataset):
        return _of_array(data, name, settings)
    if isinstance(data, pd.DataFrame | pd.Series):
        return _of_frame(data, name, settings)
    raise StudyError(
        f"a field needs times and sites, which a {type(data).__name__} lacks; give a DataArray or a DataFrame, "
        "or a file as etesian.field(source='files', path=..., variable=...)"
    )


def as_field(thing: Any, fallback: str) -> Field:
    if isinstance(thing, Field):
        return thing
    has_name = isinstance(thing, xr.DataArray | pd.Series) and thing.name is not None
    return field(thing, name=None if has_name else fallback)
