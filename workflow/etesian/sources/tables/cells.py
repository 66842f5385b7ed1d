"""Numbers, positions and times as people type them into tables.

Each parser takes a column's distinct cells and raises `BadCell` for one that it cannot be sure of.
"""

import re
import warnings
from collections.abc import Collection, Mapping
from datetime import date

import numpy as np
import pandas as pd

from etesian.errors import StudyError

BLANKS = {
    "",
    "na",
    "n/a",
    "#n/a",
    "nan",
    "null",
    "none",
    "nil",
    "missing",
    "-",
    "--",
    "---",
    "–",
    "—",
    ".",
    "?",
}
_CLOCK = r"(?:[T\s,_]+(?P<clock>\d.*))?"
_NUMERIC_DATE = r"^(?P<a>\d{1,4})[-/. ]+(?P<b>\d\d?)[-/. ]+(?P<c>\d{1,4})\.?" + _CLOCK + "$"
_OFFSET = (
    r"(?i)^(?P<local>.*\d:?\d\d(?:\.\d+)?(?:\s*[ap]m)?)\s*"
    r"(?:Z|UTC|GMT|(?:UTC|GMT)?(?P<sign>[+-])(?P<h>\d\d?):?(?P<m>\d\d)?)$"
)


class BadCell(StudyError):
    def __init__(self, cell: str, problem: str) -> None:
        super().__init__(f"'{cell}' {problem}")
        self.cell, self.problem = cell, problem


def _decimal_mark(text: pd.Series, delimiter: str) -> str:
    marked = text[text.str.contains(r"\d[.,]|[.,]\d")]
    unsure = marked.str.fullmatch(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
    if not unsure.all():
        cell = marked[~unsure].iloc[0]
        last = max(".,", key=cell.rfind)
        return last if cell.count(last) == 1 else ".,".replace(last, "")
    # 1.234 is taken as it stands, unless semicolons suggest a language in which it means 1234.
    if len(marked) and (delimiter == ";" or marked.str.contains(",").any()):
        raise BadCell(marked.iloc[0], "may have a decimal or a thousands mark; set decimal to '.' or ','")
    return "."


def parse_numbers(
    cells: pd.Series,
    decimal: str | None,
    delimiter: str,
    missing: Collection[str] = (),
    replace: Mapping[str, float] | None = None,
) -> np.ndarray:
    """`missing` are further words for no value. `replace` reads words or numbers as others."""
    replaced = (
        cells.str.lower().map({old.lower(): new for old, new in (replace or {}).items()}).to_numpy(float, copy=True)
    )
    blank = cells.str.lower().isin(BLANKS | {word.lower() for word in missing}) | ~np.isnan(replaced)
    text = cells.mask(blank, "")
    mark = decimal or _decimal_mark(text, delimiter)
    groups = "[,'’ \u00a0\u202f]" if mark == "." else "[.'’ \u00a0\u202f]"
    text = text.str.replace("−", "-")
    grouped = text.str.fullmatch(rf"[+-]?[1-9]\d{{0,2}}({groups}\d{{3}})+(\{mark}\d*)?")
    text = text.mask(grouped, text[grouped].str.replace(groups, "", regex=True))
    if mark == ",":
        text = text.str.replace(".", "!").str.replace(",", ".")
    numbers = pd.to_numeric(text, errors="coerce").to_numpy(float, na_value=np.nan, copy=True)
    if len(words := cells[np.isnan(numbers) & ~blank]):
        cell = words.iloc[0]
        raise BadCell(
            cell,
            f"is not a number with decimal mark '{mark}'; if it means no value, list it under missing, "
            f"and if it means a trace, set replace: {{{cell}: 0}}",
        )
    for old, new in (replace or {}).items():
        replaced[numbers == pd.to_numeric(old, errors="coerce")] = new
    return np.where(np.isnan(replaced), np.where(np.isinf(numbers), np.nan, numbers), replaced)


def parse_degrees(cells: pd.Series) -> np.ndarray:
    """Decimal degrees, or degrees, minutes and seconds such as 43°18'25"N and 431825N."""
    is_decimal = cells.str.fullmatch(r"-?[0-9]+(\.[0-9]+)?")
    degrees = cells.where(is_decimal).to_numpy(float, na_value=np.nan, copy=True)
    for row, cell in zip(np.flatnonzero(~is_decimal), cells[~is_decimal], strict=True):
        text = cell.upper().replace(",", ".").replace("−", "-")
        text = re.sub(r"^(\d{2,3})(\d\d)(\d\d)([NSEW])$", r"\1 \2 \3\4", text)
        parts = re.findall(r"\d*\.?\d+", text)
        if re.fullmatch(r"[+-]?[\d.]+E[+-]?\d+", text):
            degrees[row] = float(text)
        elif re.fullmatch(r"[NSEW+-]?[\d.\s°º'\"′″:]+[NSEW]?", text) and 1 <= len(parts) <= 3:
            sign = -1 if re.search("[SW-]", text) else 1
            degrees[row] = sign * sum(float(part) / 60**place for place, part in enumerate(parts))
        elif cell.lower() not in BLANKS:
            raise BadCell(cell, "is not a latitude or longitude; write decimal degrees, such as -3.68")
    return degrees


def _dates_in_order(parts: pd.DataFrame, order: str) -> pd.Series:
    year, month, day = (parts["abc"[order.index(letter)]] for letter in "ymd")
    number = year.astype(int)
    # Tables hold the past, so a two-digit year is the latest one that has begun.
    number = number.where(year.str.len() > 2, date.today().year - (date.today().year - number) % 100)
    dates = pd.to_datetime({"year": number, "month": month.astype(int), "day": day.astype(int)}, errors="coerce")
    return dates.where((day.str.len() <= 2) & (month.str.len() <= 2))


def _numeric_dates(parts: pd.DataFrame, cells: pd.Series, order: str | None) -> pd.Series:
    year_first = parts["a"].str.len() == 4
    readings = {
        name: _dates_in_order(parts, name).mask(year_first, _dates_in_order(parts, "ymd"))
        for name in ([order] if order else ["ymd"] if year_first.all() else ["dmy", "mdy", "ymd"])
    }
    fewest = min(dates.isna().sum() for dates in readings.values())
    best, *others = (dates for dates in readings.values() if dates.isna().sum() == fewest)
    for other in others if not fewest else ():
        if len(ambiguous := cells[best.index][best != other]):
            raise BadCell(
                ambiguous.iloc[0], "can be read with day and month in either order; set date_order to dmy, mdy or ymd"
            )
    clock = (
        parts["clock"].fillna("0").str.extract(r"(?i)^(\d\d?)(?:[:.h]?(\d\d))?(?:[:.]?(\d\d)(?:\.\d+)?)?\s*([ap]m)?$")
    )
    hour, half = pd.to_numeric(clock[0]), clock[3].str.lower()
    hour = hour.where(half.isna(), hour % 12 + 12 * (half == "pm"))
    minute, second = (pd.to_numeric(clock[column]).fillna(0) for column in (1, 2))
    since_midnight = (hour * 3600 + minute * 60 + second).where((hour <= 24) & (minute < 60))
    return best + pd.to_timedelta(since_midnight, unit="s")


def _by_format(text: pd.Series, form: str) -> pd.Series:
    try:
        times = pd.to_datetime(text, format=form, errors="coerce")
    except (ValueError, re.error) as error:
        raise StudyError(f"time_format '{form}' cannot be used ({error}); correct it") from None
    if "%H" not in form:
        return times
    # strptime knows no hour 24.
    midnights = pd.to_datetime(text[times.isna()], format=form.replace("%H", "24"), errors="coerce")
    return times.fillna(midnights + pd.Timedelta(days=1))


def parse_times(cells: pd.Series, order: str | None, time_format: str | None) -> tuple[pd.Series, pd.Series]:
    """Clock times (NaT where a cell is none), and each cell's own offset from UTC (NaT without one)."""
    zoned = cells[cells.str.contains(r":|T\d")].str.extract(_OFFSET).reindex(cells.index)
    minutes = pd.to_numeric(zoned["h"]).fillna(0) * 60 + pd.to_numeric(zoned["m"]).fillna(0)
    minutes = (minutes * np.where(zoned["sign"] == "-", -1, 1)).where(zoned["local"].notna())
    text, offset = zoned["local"].fillna(cells).astype(str), pd.to_timedelta(minutes, unit="min")
    if time_format:
        return _by_format(text, time_format.replace("%z", "").strip()), offset
    text = text.str.replace(r"^(\d{4})(\d\d)(\d\d)[T ]*([\d:]*)$", r"\1-\2-\3 \4", regex=True).str.strip()
    text = text.str.replace(r"^(\d{4}-\d\d)$", r"\1-01", regex=True)
    times = pd.Series(pd.NaT, cells.index, "datetime64[s]")
    iso = text.str.fullmatch(r"\d{4}-\d\d-\d\d([T ]([01]\d|2[0-3]):\d\d(:\d\d)?)?")
    times[iso] = pd.to_datetime(text[iso], format="ISO8601", errors="coerce").astype("datetime64[s]")
    parts = text[~iso].str.extract(_NUMERIC_DATE).dropna(subset="a")
    if len(parts):
        times[parts.index] = _numeric_dates(parts, cells, order).astype("datetime64[s]")
    worded = text[times.isna() & text.str.contains(r"[A-Za-z]{3}") & (text.str.count(r"\d+") >= 2)]
    with warnings.catch_warnings(action="ignore"):
        dates = pd.to_datetime(worded, format="mixed", dayfirst=order != "mdy", errors="coerce")
    if dates.dtype.kind != "M" or dates.dt.tz is not None:
        raise BadCell(cells[worded.index[0]], "names a time zone; write an offset such as +01:00, or set timezone")
    future = (dates.dt.year > date.today().year) & ~worded.str.contains(r"\d{4}")
    times[worded.index] = dates.mask(future, dates - pd.DateOffset(years=100)).astype("datetime64[s]")
    return times, offset
