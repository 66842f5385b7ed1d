"""One sheet's values, as rows of time, station and value, in the units that it states."""

import math
from copy import copy
from dataclasses import dataclass
from datetime import UTC, tzinfo
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

from etesian.config.fields import TableField
from etesian.data.notes import note
from etesian.data.units import conversion
from etesian.errors import StudyError
from etesian.sources.tables.cells import BLANKS, parse_numbers
from etesian.sources.tables.dates import dated_rows, time_columns
from etesian.sources.tables.flags import is_flagged, isd_units, split_flags
from etesian.sources.tables.header import Stated, brackets, missing_code, refuse_other_units, stated_units, trace_code
from etesian.sources.tables.sheet import Sheet, bare_name
from etesian.sources.tables.stations import STATION_NAMES


@dataclass(frozen=True)
class Part:
    """Values that share their units."""

    rows: pd.DataFrame
    """The columns time, span, station, value (as the file has it), path and line."""
    stated: Stated | None
    name: str
    unknown_units: str = ""
    """What the header has in brackets, if that is not known as units."""
    zone: tzinfo = UTC


def long_rows(lines: dict[str, np.ndarray], stations: Any, values: np.ndarray, path: str) -> pd.DataFrame:
    """A `Part`'s rows, from lines × columns. `stations` is a list for the columns, or a Categorical for the lines."""
    if isinstance(stations, list):
        named = pd.Categorical(stations)
        stations = pd.Categorical.from_codes(np.tile(named.codes, len(values)), named.categories, validate=False)
    rows = {key: np.repeat(column, values.shape[1]) for key, column in lines.items()}
    paths = pd.Categorical.from_codes(np.zeros(values.size, np.int8), [path], validate=False)
    return pd.DataFrame({**rows, "station": stations, "value": values.ravel(), "path": paths}, copy=False)


def _hold_only_words(sheet: Sheet) -> np.ndarray:
    """For each column, as one of remarks does. One that is only blank is a station without data."""
    cells = sheet.distinct
    return ~sheet.columns_with(cells.str.contains(r"^\W*\d")) & sheet.columns_with(~cells.str.lower().isin(BLANKS))


def station_column(sheet: Sheet, field: TableField) -> int | None:
    return sheet.column(field.station) if field.station else None if field.wide else sheet.find(*STATION_NAMES)


def value_columns(sheet: Sheet, field: TableField) -> list[int]:
    """All that could hold values, if the field names none."""
    if field.variable is not None and not field.wide:
        return [sheet.column(field.variable)]
    taken = {
        *time_columns(sheet, field.time),
        station_column(sheet, field),
        *map(sheet.find, [*field.where, *field.flags]),
    }
    is_words = _hold_only_words(sheet)
    return [
        column
        for column, name in enumerate(sheet.header)
        if name and column not in taken and not name.endswith("_timestamp") and not is_words[column]
    ]


def _numbers(sheet: Sheet, columns: list[int], field: TableField) -> np.ndarray:
    words = [code for code in field.missing or [] if isinstance(code, str)]
    split_flags(sheet, columns, field.flags)
    values = sheet.parse(
        columns, lambda cells: parse_numbers(cells, field.decimal, sheet.delimiter, words, field.replace)
    )
    for column, series in zip(columns, values.T, strict=True):
        if (trace := trace_code(sheet, column)) is not None and (series == trace).any():
            series[series == trace] = 0
            note(f"{trace:g} stands for a trace, as the table says, and is read as 0")
        if not field.wide or field.flags:
            series[is_flagged(sheet, column, series, field.flags)] = np.nan
    if field.missing != [] and (code := missing_code(sheet)) is not None and (values == code).any():
        values[values == code] = np.nan
        note(f"{code:g} stands for no value, as the table says")
    return values


def _refuse_short_rows(sheet: Sheet) -> None:
    """Between spaces an empty cell leaves no trace, and the cells after it move up."""
    if sheet.delimiter != " " or len(sheet.header) <= 2:
        return
    is_short = sheet.text(np.flatnonzero(~_hold_only_words(sheet)[: len(sheet.header)])[-1]) == ""
    if is_short.any() and not is_short.all():
        raise StudyError(
            f"{sheet.path}, line {is_short.idxmax()}: a cell is lacking, and spaces do not show which; "
            "write NA in its place, or save the table with commas"
        )


def _stated(sheet: Sheet, columns: list[int], field: TableField, before: Sheet) -> list[Stated | None]:
    """`before` is the sheet with its rows that hold no data."""
    if field.source_units:
        return [None] * len(columns)
    each = (stated_units(sheet, column, field.wide, field.units) or isd_units(sheet, column) for column in columns)
    if len(stated := list(takewhile(bool, each))) < len(columns):
        return [None] * len(columns)  # a bracket after some stations' names holds no units
    before.keep(~before.lines.isin(sheet.lines))
    for column, units in zip(columns, stated, strict=True) if len(before.lines) else ():
        refuse_other_units(sheet, before.text(column).astype(str), units)
    return stated


def _refuse_hidden_percent(sheet: Sheet, stated: list[Stated | None], values: np.ndarray) -> None:
    """A spreadsheet stores a cell that it shows as 45% as 0.45."""
    if sheet.is_workbook and Stated("%") in stated and 0 < np.fmax.reduce(np.abs(values), axis=None) <= 1:
        raise StudyError(
            f"{sheet.path} states %, but no value passes 1, as when cells are only formatted as percent; "
            "set source_units to '1' if 0.45 means 45%, and else to '%'"
        )


def parts_of(sheet: Sheet, field: TableField) -> list[Part]:
    columns = value_columns(sheet, field)
    if field.wide and not columns:
        raise StudyError(f"{sheet.path} has no column of numbers beside the time; check the file")
    if not field.wide and len(columns) != 1:
        choices = ", ".join(sheet.header[column] for column in columns[:30]) + ", …" * (len(columns) > 30)
        raise StudyError(f"{sheet.path}: set variable to one of {choices}, or wide: true if these are stations")
    before = copy(sheet)
    dated = dated_rows(sheet, field, columns, station_column(sheet, field))
    _refuse_short_rows(sheet)
    stated, values = _stated(sheet, columns, field, before), _numbers(sheet, columns, field)
    _refuse_hidden_percent(sheet, stated, values)
    if (skipped := dated.time.isna() & ~np.isnan(values).all(axis=1)).any():
        raise StudyError(f"{sheet.path}, line {skipped.idxmax()}: the clocks skipped this time; check timezone")
    is_dated = dated.time.notna().to_numpy()
    lines = {
        "time": dated.time.to_numpy("datetime64[s]"),
        "span": np.zeros(len(values), np.int8) if dated.span is None else dated.span.to_numpy(int),
        "line": dated.time.index.to_numpy(np.uint32),
    }
    lines, parts = {key: column[is_dated] for key, column in lines.items()}, []
    for units in dict.fromkeys(stated):
        places = [place for place, other in enumerate(stated) if other == units]
        headers = [sheet.header[columns[place]] for place in places]
        own = values if is_dated.all() and len(places) == len(columns) else values[np.ix_(is_dated, places)]
        table = long_rows(lines, headers if field.wide else dated.station.array[is_dated], own, sheet.path)
        unknown = "" if units or field.wide or field.source_units else ", ".join(brackets(headers[0]))
        name = field.variable or bare_name(headers[0])
        parts.append(Part(table, units, name, unknown, dated.zone))
    return parts


def units_and_factor(part: Part, field: TableField) -> tuple[str, float]:
    """The units of a part's values once the factor has multiplied them."""
    stated, path = part.stated, part.rows.path.iloc[0]
    if stated is None:
        return "", field.factor
    if field.factor == 1 or math.isclose(field.factor, stated.scale):
        if field.factor != stated.scale:
            note(f"the table gives its values in {stated.scale:g} {stated.units}")
        return stated.units, stated.scale
    gain, offset = conversion(stated.units, field.units or "")
    if offset or not (gain == 1 or math.isclose(gain * stated.scale, field.factor, rel_tol=0.01)):
        raise StudyError(
            f"{path} states {stated.units}, and factor may or may not convert that to {field.units}; "
            "set source_units to the units that the values have after the factor"
        )
    return "", field.factor
