"""Station or single series in CSV tables, long or wide."""

import logging
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

from etesian.errors import StudyError, suggest
from etesian.field import Meta, Source, array_digest
from etesian.sites import select_sites
from etesian.sources.tables.cells import BLANKS, BadCell, obvious_codes, parse_degrees, parse_numbers, parse_times
from etesian.sources.tables.sheet import Sheet
from etesian.study.fields import TableField, TableTimes
from etesian.times import Times

log = logging.getLogger(__name__)
TIME_NAMES = ("time", "date", "datetime", "date time", "timestamp", "valid time")
STATION_NAMES = ("station", "station id", "site")
SUMMARY_ROW = r"(grand |sub)?(totals?|sum|mean|average|min(imum)?|max(imum)?):?"
LAT_NAMES, LON_NAMES = ("lat", "latitude"), ("lon", "longitude", "long")


def time_columns(sheet: Sheet, names: list[str]) -> list[int]:
    if names != ["time"]:
        return [sheet.column(name) for name in names]
    date, clock = sheet.find("date"), sheet.find("time")
    if date is not None and clock is not None and not sheet.text(clock).str.contains(r"\d[-/]\d").any():
        return [date, clock]
    return [sheet.column(*TIME_NAMES)]


def _time_text(sheet: Sheet, columns: list[int]) -> pd.Series:
    """One column of text from a date and a clock, or from year, month, day, hour and minute."""
    text = sheet.text(columns[0])
    for column, joint in zip(columns[1:], " " if len(columns) == 2 else "-- :", strict=False):
        more = sheet.text(column).astype(str)
        text = text.astype(str) + joint + (more.str.zfill(2) if joint == ":" else more)
    return text.astype("category")


def _to_utc(local: pd.Series, offset: pd.Series, station: pd.Series, zone: str) -> pd.Series:
    if (local == local.dt.normalize()).all():
        return local  # dates name days, whatever the zone
    if zone == "UTC":
        return local - offset.fillna(pd.Timedelta(0))
    if zone not in available_timezones():
        raise StudyError(f"timezone '{zone}' is unknown; {suggest(zone, available_timezones())}")
    # When clocks go back, an hour comes twice: first in summer time.
    summer = local.groupby([station, local], observed=True).cumcount(local.iloc[0] <= local.iloc[-1]) == 0
    zoned = local.dt.tz_localize(ZoneInfo(zone), ambiguous=summer.to_numpy(), nonexistent="NaT")
    return (local - offset).fillna(zoned.dt.tz_convert(None))


def open_sheet(path: str, settings: TableTimes) -> Sheet:
    return Sheet(path, TIME_NAMES if settings.time == ["time"] else settings.time[:1], settings.encoding)


def dated_rows(
    sheet: Sheet, settings: TableTimes, value_columns: list[int], station_column: int | None = None
) -> tuple[pd.Series, pd.Series]:
    """Narrow a sheet to its rows of data, and return their times in UTC and their stations."""
    when = time_columns(sheet, settings.time)
    text = _time_text(sheet, when)
    with sheet.blaming(text, sheet.header[when[0]]):
        local, offset = (
            pd.Series(values.to_numpy()[text.cat.codes], text.index)
            for values in parse_times(
                pd.Series(text.cat.categories, dtype=str), settings.date_order, settings.time_format
            )
        )
        # Empty rows, notes, units and repeated headers have no figure where one belongs; totals say what they are.
        undated = text[local.isna()].astype(str)
        stray = undated.str.fullmatch(r"\d[\d\W]{5,}")
        for column in value_columns if len(undated) else ():
            cell = sheet.text(column)[undated.index].astype(str)
            stray |= cell.str.fullmatch(r"[+-]?[\d.,]+") & ~cell.isin([*BLANKS, sheet.header[column]])
        for cell in undated[stray & ~undated.str.fullmatch(SUMMARY_ROW, case=False)].head(1):
            raise BadCell(cell, "is not a date; correct it, or set date_order or time_format")
    dated = local.notna()
    if not dated.any():
        raise StudyError(f"{sheet.path} has no row with a date in '{sheet.header[when[0]]}'; set time or time_format")
    sheet.keep(dated)
    station = (
        pd.Series("series", sheet.cells.index, "category") if station_column is None else sheet.text(station_column)
    )
    for line in station.index[station == ""][:1]:
        raise StudyError(f"{sheet.path}, line {line}: the station is empty; fill it in")
    return _to_utc(local[dated], offset[dated], station, settings.timezone), station


def _holds_only_words(sheet: Sheet, column: int) -> bool:
    """As a column of remarks does. One that is only blank is a station without data."""
    cells = sheet.text(column).cat.categories
    return not cells.str.contains(r"^\W*\d").any() and not cells.str.lower().isin(BLANKS).all()


def _read_rows(path: str, field: TableField) -> tuple[pd.DataFrame, Sheet]:
    """A row for each value: its time, station, value and line."""
    sheet = open_sheet(path, field)
    when = time_columns(sheet, field.time)
    where = sheet.column(field.station) if field.station else None if field.wide else sheet.find(*STATION_NAMES)
    columns = [i for i, name in enumerate(sheet.header) if name and i not in (*when, where)]
    if field.wide or field.variable is None:
        columns = [column for column in columns if not _holds_only_words(sheet, column)]
    if field.wide and not columns:
        raise StudyError(f"{path} has no column of numbers beside the time; check the file")
    if not field.wide and field.variable is None and len(columns) != 1:
        choices = ", ".join(sheet.header[i] for i in columns)
        raise StudyError(f"{path}: set variable to one of {choices}, or wide: true if these are stations")
    if not field.wide and field.variable is not None:
        columns = [sheet.column(field.variable)]
    time, station = dated_rows(sheet, field, columns, where)
    values = sheet.parse(columns, lambda cells: parse_numbers(cells, field.missing, field.decimal, sheet.delimiter))
    for line in time.index[time.isna() & ~np.isnan(values).all(axis=1)][:1]:
        raise StudyError(f"{path}, line {line}: clocks in {field.timezone} skipped this time; check timezone")
    rows = {"time": time.to_numpy("datetime64[s]"), "line": time.index.to_numpy()}
    rows = {key: np.repeat(column, len(columns)) for key, column in rows.items()}
    names = np.tile([sheet.header[i] for i in columns], len(time)) if field.wide else station.to_numpy()
    return pd.DataFrame({**rows, "station": names, "value": values.ravel(), "path": path}).dropna(subset="time"), sheet


def _positions(sheet: Sheet, names: dict) -> pd.DataFrame:
    station, lat, lon = (
        sheet.column(*([names[key]] if names.get(key) else usual))
        for key, usual in (("station", (*STATION_NAMES, "id")), ("lat", LAT_NAMES), ("lon", LON_NAMES))
    )
    sheet.keep((sheet.text(station) != "") & sheet.text(lat).str.contains(r"\d"))
    table = pd.DataFrame(sheet.parse([lat, lon], parse_degrees), sheet.text(station).astype(str), ["lat", "lon"])
    table = table[~table.reset_index().duplicated().to_numpy()]
    for name in table.index[table.index.duplicated()][:1]:
        raise StudyError(f"{sheet.path} gives station '{name}' two positions; keep one")
    for name in table.index[(table.lat.abs() > 90) | (table.lon.abs() > 360)][:1]:
        raise StudyError(f"{sheet.path} puts station '{name}' off the globe; give lat and lon in degrees")
    return table


def _refuse_conflicts(rows: pd.DataFrame) -> None:
    repeated = rows[rows.duplicated(["time", "station"], keep=False)].drop_duplicates(["time", "station", "value"])
    for _, clash in repeated.groupby(["time", "station"]):
        if len(clash) > 1:
            one, other = clash.iloc[0], clash.iloc[1]
            raise StudyError(
                f"{one.path}, line {one.line} and {other.path}, line {other.line} give different values for "
                f"{one.time}; set station if they are different stations, timezone if the times are local, "
                "or else remove one"
            )


class TableSource(Source):
    def __init__(self, paths: list[str], sites_path: str | None, field: TableField) -> None:
        read = [_read_rows(path, field) for path in dict.fromkeys(paths)]
        rows = pd.concat([rows for rows, _ in read], ignore_index=True)
        for code in obvious_codes(rows.value.unique()):
            log.warning(f"{paths[0]}: {code:g} lies far outside all other values, and is read as missing")
            rows.loc[rows.value == code, "value"] = np.nan
        station, names = pd.factorize(rows.station)
        positions = pd.DataFrame({"lat": np.nan, "lon": np.nan}, names)
        if sites_path:
            anchors = [field.site_columns["lat"]] if "lat" in field.site_columns else LAT_NAMES
            positions = _positions(Sheet(sites_path, anchors, field.encoding), field.site_columns)
        elif all(sheet.find(*LAT_NAMES) is not None for _, sheet in read) and list(names) != ["series"]:
            positions = pd.concat([_positions(sheet, {"station": field.station}) for _, sheet in read])
            positions = positions[~positions.index.duplicated()]
        for name in names.difference(positions.index)[:1]:
            raise StudyError(f"{sites_path or paths[0]} gives no position for station '{name}'; add its lat and lon")
        positions = positions.loc[names]
        selection = select_sites(positions.lat, positions.lon, names.to_numpy(str), field.area, field.stride)
        self.sites, self.meta = selection.sites, Meta()
        column = np.full(len(names), -1)
        column[selection.indices[0]] = np.arange(len(self.sites))
        rows = rows.assign(column=column[station]).query("column >= 0")
        seconds, step = np.unique(rows.time.to_numpy("datetime64[s]").astype(np.int64), return_inverse=True)
        rows = rows.assign(step=step).dropna(subset="value").sort_values("step", kind="stable")
        _refuse_conflicts(rows)
        self.times, self._step, self._column = Times(seconds), rows.step.to_numpy(), rows.column.to_numpy()
        self._value = (rows.value.to_numpy() * field.factor).astype(np.float32)

    def origin(self, steps: np.ndarray) -> Any:
        """The values themselves, so that new rows leave the earlier years as they are stored."""
        held = slice(*np.searchsorted(self._step, [steps[0], steps[-1] + 1]))
        return array_digest(self.times.seconds[self._step[held]], self._column[held], self._value[held])

    def read(self, steps: np.ndarray) -> np.ndarray:
        out = np.full((len(steps), self.width), np.nan, np.float32)
        held = np.arange(*np.searchsorted(self._step, [steps[0], steps[-1] + 1]))
        rows = np.searchsorted(steps, self._step[held])
        wanted = steps[rows] == self._step[held]
        out[rows[wanted], self._column[held[wanted]]] = self._value[held[wanted]]
        return out
