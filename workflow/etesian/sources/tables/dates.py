"""A table's times: from one column or several, as moments or intervals, and in any zone."""

import re
from dataclasses import dataclass
from datetime import UTC, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

from etesian.config.fields import TableTimes
from etesian.data.notes import note
from etesian.errors import StudyError, suggest
from etesian.sources.tables.cells import BLANKS, BadCell, parse_times
from etesian.sources.tables.header import stated_zone
from etesian.sources.tables.sheet import NoRows, Sheet, sheets_in

_SERVICES_NAMES = ("utc timestamp", "mess datum", "yyyymmdd", "mtu")
"""As OPSD, DWD, KNMI and ENTSO-E call their times."""
TIME_NAMES = ("time", "date", "datetime", "date time", "timestamp", "valid time", *_SERVICES_NAMES)
SUMMARY_ROW = r"(grand |sub)?(totals?|sum|mean|average|min(imum)?|max(imum)?):?"
_ZONES = {"CET": "Europe/Brussels", "EET": "Europe/Athens", "WET": "Europe/Lisbon"}
_OFFSETS = {"UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3}
_US_OFFSETS = {"AST": -4, "EST": -5, "CST": -6, "MST": -7, "PST": -8, "AKST": -9, "HST": -10}
_US_OFFSETS |= {name[:-2] + "DT": hours + 1 for name, hours in _US_OFFSETS.items()} | {"UTC": 0, "GMT": 0}
_ZONE = r"(?:\s*\((?P<{}>[A-Z/]+)\))?"
_INTERVAL = (
    rf"^(?P<start>\d[\d./-]{{5,}}\d(?:[T ]+[\d:]+\S*?)?){_ZONE.format('start_zone')}(?:\s+(?:-|–|to)\s+|/(?=\d{{4}}-))"
    rf"(?P<end>\d.*?){_ZONE.format('zone')}$"
)


@dataclass(frozen=True)
class Rows:
    """What a sheet's rows of data are about. Each is indexed by line."""

    time: pd.Series
    """In UTC; missing where the clocks skipped it."""
    span: pd.Series | None
    """In seconds, where the times are intervals."""
    station: pd.Series
    zone: tzinfo


def time_columns(sheet: Sheet, names: list[str]) -> list[int]:
    if names != ["time"]:
        return [sheet.column(name) for name in names]
    date, clock = sheet.find("date", "yyyymmdd"), sheet.find("time", "hour", "hh")
    if date is not None and clock is not None:
        is_whole = sheet.text(clock).str.contains(r"\d[-/]\d").any() or sheet.text(date).str.contains(r"\d:\d").any()
        if not is_whole:
            return [date, clock]
    if sheet.find(*TIME_NAMES) is None and sheet.find("year") is not None and sheet.find("month") is not None:
        parts = [sheet.find(name) for name in ("year", "month", "day", "hour", "minute")] + [None]
        return [column for column in parts[: parts.index(None)] if column is not None]
    return [sheet.column(*TIME_NAMES)]


def open_sheets(path: str, settings: TableTimes) -> list[Sheet]:
    anchors = (*TIME_NAMES, "year") if settings.time == ["time"] else settings.time[:1]
    return sheets_in(path, anchors, settings.encoding, settings.columns, settings.sheet)


def _counts_hours_from_one(sheet: Sheet, columns: list[int]) -> bool:
    """Hour 1 is then the day's first, and ends at 01:00."""
    if len(columns) not in (2, 4):
        return False
    hours = pd.to_numeric(sheet.text(columns[-1]).cat.remove_unused_categories().cat.categories, errors="coerce")
    return 24 in hours and 0 not in hours and 23 in hours


def _time_text(sheet: Sheet, columns: list[int]) -> pd.Series:
    """One column of text from a date and a clock, or from year, month, day, hour and minute."""
    text = sheet.text(columns[0])
    is_month = len(columns) == 2 and text.str.fullmatch(r"\d{4}").any()
    for column, joint in zip(columns[1:], " " if len(columns) == 2 and not is_month else "-- :", strict=False):
        more = sheet.text(column).astype(str)
        # The day on which clocks go back has an hour 25. See `_on_changing_days`.
        more = more.replace("25", "24") if column == columns[-1] and _counts_hours_from_one(sheet, columns) else more
        text = text.astype(str) + joint + (more.str.zfill(2) if joint == ":" or is_month else more)
    return text.astype("category")


def _zone(name: str, where: str) -> tzinfo:
    if match := re.fullmatch(r"(?:UTC|GMT)? ?(?:([+-])(\d\d?):?(\d\d)?)?", name):
        offset = timedelta(hours=int(match[2] or 0), minutes=int(match[3] or 0))
        return timezone(-offset if match[1] == "-" else offset)
    if (name := _ZONES.get(name.split("/")[0], name)) not in available_timezones():
        raise StudyError(f"{where} '{name}' is unknown; set timezone: {suggest(name, available_timezones())}")
    return ZoneInfo(name)


def _to_utc(local: pd.Series, offset: pd.Series, station: pd.Series, zone: tzinfo) -> pd.Series:
    if isinstance(zone, timezone):
        return local - offset.fillna(pd.Timedelta(zone.utcoffset(None)))
    # When clocks go back, an hour comes twice: first in summer time.
    summer = local.groupby([station, local], observed=True).cumcount(local.iloc[0] <= local.iloc[-1]) == 0
    zoned = local.dt.tz_localize(zone, ambiguous=summer.to_numpy(), nonexistent="NaT")
    return (local - offset).fillna(zoned.dt.tz_convert(None))


def _parsed(cells: pd.Series, settings: TableTimes) -> tuple[pd.DataFrame, str | None]:
    """Each distinct cell's `local` time, its `offset` from UTC and its `span`; and the zone that intervals name."""
    order, form = settings.date_order, settings.time_format
    parts = cells[cells.str.contains(r"\s(?:-|–|to)\s|\d{4}-.*/\d{4}-")].str.extract(_INTERVAL).dropna(subset="start")
    is_clock = parts["end"].str.fullmatch(r"\d\d?:\d\d(:\d\d)?")
    # A dash can also stand between a date and its time of day.
    parts = parts[~is_clock | parts["start"].str.contains(":")]
    if parts.empty:
        local, offset = parse_times(cells, order, form)
        return pd.DataFrame({"local": local, "offset": offset, "span": np.nan}), None
    ends = parts["end"].mask(is_clock, parts["start"].str.replace(r"\d\d?:[\d:]+$", "", regex=True) + parts["end"])
    form = form and re.split(r"\s+(?:-|–|to)\s+|/(?=%Y-)|\s*\(", form)[0]
    try:
        local, offset = parse_times(pd.concat([parts["start"], ends], ignore_index=True), order, form)
    except BadCell as error:
        raise BadCell(cells[cells.str.contains(error.cell, regex=False)].iloc[0], error.problem) from None
    if parts["start_zone"].notna().any():
        hours = pd.concat([parts["start_zone"], parts["zone"]], ignore_index=True).map(_OFFSETS)
        offset = offset.fillna(pd.to_timedelta(hours, unit="h"))
    moments = np.split((local - offset.fillna(pd.Timedelta(0))).to_numpy("datetime64[s]"), 2)
    span = (moments[1] - moments[0]) / np.timedelta64(1, "s")
    # An end on the clock alone may lie past midnight, and a range of dates includes its last.
    is_dates = ~parts["start"].str.contains(":").to_numpy(bool)
    includes_end = is_dates.all() and not np.isin(moments[1], moments[0][span > 0]).any()
    span = span + 86400 * ((span <= 0) & is_clock[parts.index].to_numpy(bool) | includes_end)
    found = pd.DataFrame({"local": local[: len(parts)], "offset": offset[: len(parts)], "span": span})
    zones = parts["zone"].dropna()
    return found.set_axis(parts.index).reindex(cells.index), zones.iloc[0] if len(zones) else None


def _refuse_strays(sheet: Sheet, undated: pd.Series, value_columns: list[int]) -> None:
    """Empty rows, notes, units and repeated headers have no figure where one belongs; totals say what they are."""
    stray = undated.str.fullmatch(r"\d[\d\W]{5,}")
    if len(undated):
        cells = sheet.codes(value_columns, undated.index)
        is_figure = sheet.distinct.str.fullmatch(r"[+-]?[\d.,]+") & ~sheet.distinct.isin(BLANKS)
        headings = sheet.distinct.get_indexer([sheet.header[column] for column in value_columns])
        stray |= (is_figure[cells] & (cells != headings)).any(axis=1)
    is_summary = undated.str.fullmatch(SUMMARY_ROW, case=False)
    if (stray & ~is_summary).any():
        raise BadCell(
            undated[stray & ~is_summary].iloc[0], "is not a date; correct it, or set date_order or time_format"
        )
    if (stray & is_summary).any():
        note("rows of totals, which have no date, are left out")


def _offsets_by_row(sheet: Sheet) -> pd.Series:
    """USGS names each row's zone."""
    if (column := sheet.find("tz_cd")) is None:
        return pd.Series(pd.NaT, sheet.lines, "timedelta64[s]")
    names = sheet.text(column).astype(str)
    if (is_unknown := ~names.isin(_US_OFFSETS)).any():
        raise StudyError(
            f"{sheet.path}, line {is_unknown.idxmax()}: the zone '{names[is_unknown].iloc[0]}' is unknown; set timezone"
        )
    return pd.to_timedelta(names.map(_US_OFFSETS), unit="h")


def _on_changing_days(time: pd.Series, local: pd.Series, hour: pd.Series, zone: tzinfo) -> pd.Series:
    """Markets number the hours of such a day from 1 to 23 or 25, whatever the clock shows."""
    day = local.dt.normalize()
    start, end = (
        midnight.dt.tz_localize(zone, ambiguous=True, nonexistent="shift_forward").dt.tz_convert(None)
        for midnight in (day, day + pd.Timedelta("1D"))
    )
    last = hour.groupby(day).transform("max")
    is_numbered = (last != 24) & (last == (end - start) / pd.Timedelta("1h"))
    return time.mask(is_numbered, start + pd.to_timedelta(hour - 1, unit="h"))


def _keep_wanted(sheet: Sheet, where: dict[str, list[str]]) -> None:
    for name, wanted in where.items():
        cells = sheet.text(sheet.column(name))
        is_wanted = cells.str.casefold().isin([value.casefold() for value in wanted])
        if not is_wanted.any():
            raise NoRows(
                f"{sheet.path} has no row whose {name} is '{wanted[0]}'; {suggest(wanted[0], set(cells) - {''})}"
            )
        sheet.keep(is_wanted)


def dated_rows(sheet: Sheet, settings: TableTimes, value_columns: list[int], station_column: int | None = None) -> Rows:
    """Narrow a sheet to its rows of data."""
    when = time_columns(sheet, settings.time)
    _keep_wanted(sheet, settings.where)
    text = _time_text(sheet, when)
    with sheet.blaming(text, sheet.header[when[0]]):
        distinct, zone = _parsed(pd.Series(text.cat.categories, dtype=str), settings)
        rows = distinct.iloc[text.cat.codes].set_axis(text.index)
        _refuse_strays(sheet, text[rows["local"].isna()].astype(str), value_columns)
    if rows["local"].isna().all():
        raise StudyError(f"{sheet.path} has no row with a date in '{sheet.header[when[0]]}'; set time or time_format")
    sheet.keep(rows["local"].notna())
    rows = rows.dropna(subset="local")
    station = pd.Series("series", rows.index, "category") if station_column is None else sheet.text(station_column)
    if (station == "").any():
        raise StudyError(f"{sheet.path}, line {(station == '').idxmax()}: the station is empty; fill it in")
    if (rows["span"] <= 0).any():
        raise StudyError(
            f"{sheet.path}, line {(rows['span'] <= 0).idxmax()}: the interval does not run forward; mend it"
        )
    counts_hours = _counts_hours_from_one(sheet, when) and getattr(settings, "uses_bounds", True)
    if counts_hours:
        note("hours run from 1 to 24, so each is the hour that ends then")
        rows = rows.assign(local=rows["local"] - pd.Timedelta("1h"), span=3600.0)
    time, span = rows["local"], rows["span"] if rows["span"].notna().all() else None
    if (time == time.dt.normalize()).all():  # dates name days, whatever the zone
        return Rows(time, span, station, UTC)
    name = settings.timezone or zone or stated_zone(sheet, when[-1])
    if name and not settings.timezone and name not in ("UTC", "GMT", "+00:00"):
        note(f"times are in {name}, as the table says")
    clock = _zone(name or "UTC", f"{sheet.path}: the time zone")
    offset = rows["offset"] if settings.timezone else rows["offset"].fillna(_offsets_by_row(sheet))
    time = _to_utc(time, offset, station, clock)
    if counts_hours:
        hour = pd.to_numeric(sheet.text(when[-1]).astype(str), errors="coerce")
        time = _on_changing_days(time, rows["local"], hour, clock)
    return Rows(time, span, station, clock)
