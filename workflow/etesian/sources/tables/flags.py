"""Quality flags: those that the user names, and those of ECA&D, GHCN and NOAA's ISD."""

import numpy as np
import pandas as pd

from etesian.data.notes import note
from etesian.sources.tables.header import Stated
from etesian.sources.tables.sheet import Sheet, bare_name

_FLAGGED_CELL = r"([+-]?\d{4,6}),([0-9A-Z])"
_ISD_BAD = list("2367")
_ISD_UNITS = {"TMP": "degC", "DEW": "degC", "SLP": "hPa"}


def _is_isd(sheet: Sheet, column: int) -> bool:
    """Its cells look like numbers with a decimal comma, but are padded with zeros, signs or nines."""

    def distinct(column: int) -> pd.Index:
        cells = sheet.text(column).cat.categories
        return cells[(cells != "") & (cells != sheet.header[column])]

    if sheet.delimiter != "," or not len(distinct(column)) or not distinct(column).str.fullmatch(_FLAGGED_CELL).all():
        return False
    padded = r"(\+\d{4}|-?0\d{3,5}|9{4,6}),[0-9A-Z]"
    return any(distinct(other).str.fullmatch(padded).any() for other in range(len(sheet.header)))


def isd_units(sheet: Sheet, column: int) -> Stated | None:
    units = _ISD_UNITS.get(sheet.header[column])
    return Stated(units, 0.1) if units and _is_isd(sheet, column) else None


def split_flags(sheet: Sheet, columns: list[int], flags: dict[str, list[str]]) -> None:
    """Where a cell holds a value and its flag, leave the value if it is good, and else nothing."""
    named = {sheet.find(name): good for name, good in flags.items()}
    has_pairs = sheet.columns_with(sheet.distinct.str.fullmatch(_FLAGGED_CELL))
    for column in columns:
        if column in named or (has_pairs[column] and _is_isd(sheet, column)):
            _split(sheet, column, named.get(column))


def _split(sheet: Sheet, column: int, accepted: list[str] | None) -> None:
    cells = sheet.text(column).astype(str)
    value, flag = (part for _, part in cells.str.extract(f"^{_FLAGGED_CELL}$").items())
    is_bad = flag.isin(_ISD_BAD) if accepted is None else ~flag.isin(accepted)
    good = value.mask(is_bad | value.fillna("").str.fullmatch(r"[+-]?9+"), "")
    sheet.replace(column, good.where(value.notna(), cells))
    note("cells hold a value and its flag; those flagged as suspect, wrong or missing are left out")


def _known_flags(sheet: Sheet, column: int) -> dict[int, pd.Series]:
    """For each column of flags whose meaning is known, which rows it calls good."""
    name, found = bare_name(sheet.header[column]), {}
    if (ecad := sheet.find(f"Q_{name}")) is not None and sheet.text(ecad).isin(["0", "1", "9", ""]).all():
        found[ecad] = sheet.text(ecad).isin(["0", ""])
    if (ghcn := sheet.find("Q_FLAG", "QFLAG", "Q-FLAG")) is not None and sheet.find("element") is not None:
        found[ghcn] = sheet.text(ghcn) == ""
    if (ncei := sheet.find(f"{name}_ATTRIBUTES")) is not None:
        # Measurement, quality and source; any quality flag is a failed check.
        found[ncei] = ~sheet.text(ncei).str.match(r"[^,]?,[A-Z],").astype(bool)
    return found


def is_flagged(sheet: Sheet, column: int, values: np.ndarray, flags: dict[str, list[str]]) -> np.ndarray:
    named = {sheet.column(name): good for name, good in flags.items()}
    good = _known_flags(sheet, column) | {
        other: sheet.text(other).isin(accepted) for other, accepted in named.items() if other != column
    }
    flagged = np.zeros(len(values), bool)
    for other, is_good in good.items():
        if (is_bad := ~is_good.to_numpy(bool) & ~np.isnan(values)).any():
            note(f"values that {sheet.header[other]} does not flag as good are left out")
        flagged |= is_bad
    return flagged
