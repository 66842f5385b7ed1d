"""What a table says above its values: their units, its time zone, and its code for a trace."""

import html
import re
from dataclasses import dataclass
from itertools import pairwise

from etesian.data.units import measure_of
from etesian.sources.tables.sheet import Sheet, bare_name

_SCALED = re.compile(r"(?:in )?(?:(?P<scale>0[.,]0*1) ?|(?P<tenths>tenths of (?:an? )?))?(?P<units>.+)")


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
    entry = re.compile(rf"\W*(?:\d+-\d+\s+)?{re.escape(bare_name(sheet.header[column]))}\s*[:=](.*)")
    return next((match[1] for line in sheet.titles if (match := entry.match(line))), "")


def stated_units(sheet: Sheet, column: int) -> Stated | None:
    """From the column's name, the row below it, its legend, or a line such as `Units: km/h`."""
    texts = re.findall(r"[(\[]([^()\[\]]+)[)\]]", sheet.header[column])[::-1]
    texts += [cell for row in sheet.first_rows if not re.search(r"\d\d", "".join(row)) for cell in [row[column]]]
    for words in re.findall(r"\bin (?=((?:0[.,]0*1 ?)?[^\s(),]+(?: [A-Za-z]+)?))", _legend(sheet, column)):
        texts += [words, words.rsplit(" ", 1)[0], words.rstrip(";.")]
    texts += [match[1] for line in sheet.titles if (match := re.match(r'(?i)\W*units?\s*[:=,;]\s*([^,;"]+)', line))]
    return next(filter(None, map(_as_units, texts)), None)


def trace_code(sheet: Sheet, column: int) -> float | None:
    match = re.search(r"\((-\d+) (?:for|voor) <", _legend(sheet, column))
    return float(match[1]) if match else None


def stated_zone(sheet: Sheet, column: int) -> str | None:
    """From the time column's name, or from the lines above, as Open-Meteo writes them."""
    for text in re.findall(r"[(\[]([^()\[\]]+)[)\]]", sheet.header[column]):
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
