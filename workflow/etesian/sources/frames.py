"""A DataFrame of time × station as a source, read by the rules that hold for tables."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from etesian.config.fields import TableField
from etesian.data.field import Source
from etesian.data.notes import note
from etesian.data.times import Times
from etesian.errors import StudyError
from etesian.planning.user_files import find_files
from etesian.sources.tables.stations import (
    LAT_NAMES,
    LON_NAMES,
    STATION_NAMES,
    checked_positions,
    located,
    positions_in,
)
from etesian.sources.tables.table import TableSource
from etesian.sources.tables.values import Part, long_rows

ABOUT_FILES = {
    "time",
    "date_order",
    "time_format",
    "columns",
    "sheet",
    "where",
    "encoding",
    "station",
    "decimal",
    "flags",
}


def times_in(index: pd.Index, timezone: str | None = None) -> Times:
    """In UTC. Local midnights are dates, and keep their day."""
    if isinstance(index, xr.CFTimeIndex):
        return Times.from_dates(index.values)
    if isinstance(index, pd.PeriodIndex) and not index.hasnans:
        starts, ends = (times_in(side.to_timestamp(), timezone).seconds for side in (index, index + 1))
        return Times(starts, spans=ends - starts)
    if isinstance(getattr(index, "freq", None), pd.offsets.Week):
        raise StudyError("pandas may date a week by its first day or its last; say which days it has with to_period")
    try:
        if index.dtype.kind in "iufb" or isinstance(index, pd.MultiIndex):
            raise ValueError(f"it holds {index.dtype}")
        stamps = pd.DatetimeIndex(pd.to_datetime(index, format="ISO8601"))
        if stamps.hasnans:
            raise ValueError("some are missing")
    except (ValueError, TypeError) as error:
        raise StudyError(
            f"the index must hold times ({str(error)[:80]}); make it so with set_index and pd.to_datetime"
        ) from None
    if (stamps.tz_localize(None) == stamps.tz_localize(None).normalize()).all():
        return Times.from_dates(stamps.tz_localize(None))
    try:
        stamps = stamps if stamps.tz else stamps.tz_localize(timezone or "UTC", ambiguous="infer")
    except (ValueError, KeyError) as error:
        raise StudyError(f"the times do not fit timezone {timezone} ({error}); localise the index yourself") from None
    return Times.from_dates(stamps.tz_convert(None))


def _positions(sites: pd.DataFrame, field: TableField) -> pd.DataFrame:
    by_lower = {str(name).lower(): name for name in sites}

    def column(key: Any, usual: tuple[str, ...]) -> Any:
        wanted = [field.site_columns[key].lower()] if key in field.site_columns else usual
        return next((sites[by_lower[name]] for name in wanted if name in by_lower), None)

    station, lat, lon = column("station", (*STATION_NAMES, "id")), column("lat", LAT_NAMES), column("lon", LON_NAMES)
    if lat is None or lon is None or not all(map(pd.api.types.is_numeric_dtype, (lat, lon))):
        raise StudyError(f"sites needs the columns lat and lon, in degrees, but has {list(sites)}; rename them")
    names = pd.Index(sites.index if station is None else station).astype(str).rename(None)
    table = pd.DataFrame({"lat": lat.to_numpy(float), "lon": lon.to_numpy(float)}, names)
    return checked_positions(table.dropna(), "sites")


def _values(frame: pd.DataFrame, field: TableField) -> np.ndarray:
    if isinstance(frame.columns, pd.MultiIndex):
        raise StudyError("the columns have several levels; pick one variable, so that each column is a station")
    if text := [name for name, dtype in frame.dtypes.items() if not pd.api.types.is_numeric_dtype(dtype)]:
        raise StudyError(
            f"the column '{text[0]}' holds no numbers, but each must be a station; pivot a long table, or drop it"
        )
    if frame.empty or frame.columns.astype(str).has_duplicates:
        raise StudyError("the table is empty, or has two columns of one name; give each station one column")
    given = frame.to_numpy(float, na_value=np.nan)
    values = np.where(np.isinf(given), np.nan, given)
    if np.isinf(given).any():
        note("infinities are read as missing")
    for old, new in field.replace.items():
        values[given == pd.to_numeric(old, errors="coerce")] = new
    return values


def frame_source(frame: pd.DataFrame, field: TableField, sites: Any) -> Source:
    """`sites` is a DataFrame, a file's path, or None."""
    if keys := field.model_fields_set & ABOUT_FILES:
        raise StudyError(f"{min(keys)} says how to read a file, and this is a DataFrame; remove it")
    times, values = times_in(frame.index, field.timezone), _values(frame, field)
    if times.calendar != "standard":
        raise StudyError(f"a DataFrame cannot be in the {times.calendar} calendar; give a DataArray")
    steps = {
        "time": times.seconds.astype("datetime64[s]"),
        "span": np.zeros(len(times), int) if times.spans is None else times.spans,
        "line": np.arange(len(times)),
    }
    rows = long_rows(steps, list(frame.columns.astype(str)), values, field.path[0])

    def locate(names: pd.Index) -> pd.DataFrame:
        names = names.astype(str)
        if isinstance(sites, pd.DataFrame):
            return located(names, _positions(sites, field), "sites")
        path = find_files(str(sites))[0] if sites else None
        return located(names, positions_in(names, [], path, field), str(path))

    return TableSource([Part(rows, None, str(field.variable))], locate, field)
