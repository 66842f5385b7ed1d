"""What a table says above its values: their units, its time zone, and its code for a trace."""

import html
import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

import pandas as pd

from etesian.data.units import conversion_in_time, measure_of, spelled
from etesian.errors import StudyError
from etesian.sources.tables.sheet import Sheet, bare_name

_SCALED = re.compile(r"(?:in )?(?:(?P<scale>0[.,]0*1) ?|(?P<tenths>tenths of (?:an? )?|1/10 ?))?(?P<units>.+)")


@dataclass(frozen=True)
class Stated:
    units: str
    scale: float = 1
    """As in 0.1 mm."""


def _as_units(text: str) -> Stated | None:
    match = _SCALED.fullmatch(html.unescape(text).strip(" ()[]\t\r\n"))
    if not match or match["units"].isdigit() or measure_of(match["units"]) is None:
        return None
    scale = float(match["scale"].replace(",", ".")) if match["scale"] else 0.1 if match["tenths"] else 1
    return Stated(match["units"], scale)


def _legend(sheet: Sheet, column: int) -> str:
    """The line that explains a column, as ECA&D and KNMI write it: `RH : rain (in 0.1 mm) (-1 for <0.05 mm)`."""
    if not sheet.titles:
        return ""
    entry = re.compile(rf"\W*(?:\d+-\d+\s+)?{re.escape(bare_name(sheet.header[column]))}\s*[:=](.*)")
    return next((match[1] for line in sheet.titles if (match := entry.match(line))), "")


def brackets(name: str) -> list[str]:
    """From the last to the first."""
    return re.findall(r"[(\[]([^()\[\]]+)[)\]]", name)[::-1]


def _ending(name: str) -> str:
    """As in `Temp °F`, `wind in km/h` and `rain_mm`. What could be a word counts only after the quantity's name."""
    *words, last = re.split(r"[ _,]+", name.strip())
    needs = {
        "c|f|k": "temp|dew",
        "in": "prec|rain|snow",
        "m": "height|depth|level",
        "deg(rees?)?": "dir",
        "rad|ms": "$^",
    }
    for ambiguous, quantity in needs.items():
        if re.fullmatch(ambiguous, last.lower()) and not re.search(quantity, " ".join(words).lower()):
            return "m/s" if last.lower() == "ms" and re.search("wind|gust|speed", name.lower()) else ""
    return last if words and not re.search(r"(?i)\b(tenths?|0[.,]0*1|1/10|x?10+|per)\b", " ".join(words)) else ""


def _in_unit_column(sheet: Sheet) -> list[str]:
    column = sheet.find("unit", "units")
    texts = [] if column is None else [text for text in sheet.text(column).unique() if _as_units(text)]
    if len(texts) > 1:
        raise StudyError(
            f"{sheet.path} has rows in {texts[0]} and in {texts[1]}; pick one with where: "
            f"{{{sheet.header[column or 0]}: {texts[0]}}}"
        )
    return texts


def stated_units(sheet: Sheet, column: int, is_station: bool = False, wanted: str | None = None) -> Stated | None:
    """From the column's name, the row below it, its legend, a column of units, or a line such as `Units: km/h`.

    Rare units count only in brackets, and only if they convert to the `wanted` ones.
    """
    name = sheet.header[column]
    texts = brackets(name)
    texts += [row[column] for row in sheet.unit_rows]
    for words in re.findall(r"\bin \(?(?=((?:0[.,]0*1 ?)?[^\s(),]+(?: [A-Za-z]+)?))", _legend(sheet, column)):
        texts += [words, words.rsplit(" ", 1)[0], words.rstrip(";.")]
    texts += _in_unit_column(sheet) + ([] if is_station else [_ending(name)])
    texts += [match[1] for line in sheet.titles if (match := re.match(r'(?i)\W*units?\s*[:=,;]\s*([^,;"]+)', line))]
    if stated := next(filter(None, map(_as_units, texts)), None):
        return stated
    for text in brackets(name) if wanted and not is_station else ():
        with suppress(StudyError):
            if re.search(r"[A-Za-z]", text) and conversion_in_time(text, str(wanted)):
                return Stated(text)
    return None


def refuse_other_units(sheet: Sheet, undated: pd.Series, stated: Stated | None) -> None:
    """Files that were pasted together have a header in their middle. `undated` are one column's cells in such rows."""
    for line, cell in undated[~undated.str.fullmatch(r"[\d\W]*")].drop_duplicates().items():
        other = next(filter(None, map(_as_units, [*brackets(cell), cell])), None)
        if stated and other and (spelled(other.units), other.scale) != (spelled(stated.units), stated.scale):
            raise StudyError(
                f"{sheet.path}, line {line}: the units change from {stated.units} to {other.units}; split the file"
            )


def missing_code(sheet: Sheet) -> float | None:
    """From a line such as `missing value: -88`."""
    entry = re.compile(
        r"(?i)\b(?:missing|no.?data|fill)[ _]?(?:values?|data|code)?\b[a-z :=(]{0,30}(-\d+(?:\.\d+)?)(?![\d-])"
    )
    return next((float(match[1]) for line in sheet.titles if (match := entry.search(line))), None)


def trace_code(sheet: Sheet, column: int) -> float | None:
    match = re.search(r"\((-\d+) (?:for|voor) <", _legend(sheet, column))
    return float(match[1]) if match else None


def stated_zone(sheet: Sheet, column: int) -> str | None:
    """From the time column's name, or from the lines above, as Open-Meteo writes them."""
    if match := re.search(r"(UTC|GMT) ?[+-]\d\d?(:?\d\d)?", sheet.header[column]):
        return match[0]
    for text in brackets(sheet.header[column]):
        if re.fullmatch(
            r"(UTC|GMT).*|[A-Z]{2,4}T(/[A-Z]{3,4})?|(?i:local.*)|[A-Z][a-z]+/[A-Z]\w+|[+-]\d\d?:?(\d\d)?", text
        ):
            return text
    rows = [[cell.strip(' "#\r\n') for cell in line.split(sheet.delimiter)] for line in sheet.titles]
    for names, values in pairwise(rows):
        if re.fullmatch(r"-?\d+", offset := dict(zip(names, values, strict=False)).get("utc_offset_seconds", "")):
            hours, minutes = divmod(abs(int(offset)) // 60, 60)
            return f"{'-' if int(offset) < 0 else '+'}{hours:02}:{minutes:02}"
    labelled = (re.match(r'(?i)\W*time[ _]?zone\s*[:=,;]\s*"?([\w/+:-]+)', line) for line in sheet.titles)
    return next((match[1] for match in labelled if match), None)
