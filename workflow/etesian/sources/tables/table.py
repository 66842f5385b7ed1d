"""Station or single series in tables, long or wide."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from etesian.config.fields import MAX_GENERATED, TableField
from etesian.data.cadence import cadence, most_common, rounded
from etesian.data.codes import Codes
from etesian.data.field import Meta, Source, array_digest
from etesian.data.notes import note
from etesian.data.sites import select_sites
from etesian.data.times import DAY, MONTH, Times, month_starts
from etesian.data.units import conversion
from etesian.errors import StudyError
from etesian.sources.given import Given
from etesian.sources.names import height_in, is_direction, quantity_of
from etesian.sources.tables.dates import open_sheets
from etesian.sources.tables.sheet import NoRows, Sheet
from etesian.sources.tables.stations import located, positions_in
from etesian.sources.tables.values import Part, parts_of, units_and_factor
from etesian.sources.temporal import as_directions

EVEN_SHARE, FEWEST_ROWS = 0.6, 10
"""A station with so many rows, of which fewer follow at its usual step, may be a list of what happened."""


def _read(paths: list[str], field: TableField) -> tuple[list[Part], list[Sheet]]:
    parts, sheets = [], []
    for path in dict.fromkeys(paths):
        found, lacking = open_sheets(path, field), []
        for sheet in found:
            try:
                parts += parts_of(sheet, field)
                sheets.append(sheet)
            except NoRows as error:
                lacking.append(error)
        # An archive holds other tables too. A file that the user has named must not vanish.
        if len(lacking) == len(found):
            raise lacking[0]
        if lacking:
            note(f"{len(lacking)} tables in an archive hold something else and are skipped, such as {lacking[0]}"[:200])
    return parts, sheets


def _joined(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """Without a copy of a single one, and without spelling out the names in each row."""
    if len(tables) == 1:
        return tables[0]
    names = {key: union_categoricals([table[key] for table in tables]) for key in ("station", "path")}
    return pd.concat([table.drop(columns=list(names)) for table in tables], ignore_index=True).assign(**names)


def _in_common_units(parts: list[Part], field: TableField) -> tuple[pd.DataFrame, str]:
    """All rows without their codes, in the first part's units."""
    groups: dict[tuple[str, float], list[pd.DataFrame]] = {}
    for part in parts:
        groups.setdefault(units_and_factor(part, field), []).append(part.rows)
    if len({bool(units) for units, _ in groups}) > 1:
        stating, silent = (
            next(tables[0].path.iloc[0] for key, tables in groups.items() if bool(key[0]) == has)
            for has in (True, False)
        )
        raise StudyError(f"{stating} states its units and {silent} none; add them, or set source_units for both")
    if unknown := sorted({part.unknown_units for part in parts} - {""}):
        if len(unknown) > 1:
            raise StudyError(
                f"the headers say ({unknown[0]}) and ({unknown[1]}), which are not known as units; "
                "set source_units if all files have the same"
            )
        note(f"({unknown[0]}) in the header is not known as units, so nothing is converted from it")
    declared = None if field.missing is None else [code for code in field.missing if not isinstance(code, str)]
    kept = [new for old, new in field.replace.items() if old == f"{new:.10g}"]
    (target, _), tables = next(iter(groups)), []
    for (units, factor), group in groups.items():
        rows = _joined(group)
        values = rows.value.to_numpy(copy=True)
        # Words alone do not say that there are no codes.
        numbers = None if field.missing and not declared else declared
        Codes(
            field.source_units or units or field.units or "", numbers, kept, factor, is_lumpy=field.absent == 0
        ).blank_in_table(values, rows.station.cat.codes.to_numpy(), rows.path[0])
        gain, offset = conversion(units, target)
        values *= factor * gain
        values += offset
        tables.append(rows.assign(value=pd.Series(values, copy=False)))
    return _joined(tables), target


def _one_value_each(rows: pd.DataFrame, duplicates: str, is_circular: bool) -> pd.DataFrame:
    if not (is_repeated := rows.duplicated(["step", "column"], keep=False)).any():
        return rows
    if duplicates != "refuse" and is_circular:
        if duplicates != "mean":
            raise StudyError(f"directions have no {duplicates}; set duplicates: mean, or circular: false")
        angles = pd.Series(np.radians(as_directions(rows.value.to_numpy())), rows.index)
        vectors = np.exp(1j * angles).groupby([rows.step, rows.column]).sum()
        degrees = np.where(vectors.abs() < 1e-9, np.nan, np.degrees(np.angle(vectors)).round(9) % 360)
        return pd.Series(degrees, vectors.index, name="value").reset_index()
    if duplicates != "refuse":
        return rows.groupby(["step", "column"], as_index=False).value.agg(duplicates)
    distinct = (
        rows[is_repeated].drop_duplicates(["step", "column", "value"]).sort_values(["step", "column"], kind="stable")
    )
    if len(clash := distinct[distinct.duplicated(["step", "column"], keep=False)]):
        one, other = clash.iloc[0], clash.iloc[1]
        raise StudyError(
            f"{one.path}, line {one.line} and {other.path}, line {other.line} give different values for {one.time}; "
            "set station if they are different stations, where if they are different variables, timezone if the times "
            "are local, duplicates if they add up, or else remove one"
        )
    note("rows that stand twice with one value are read once")
    return rows.drop_duplicates(["step", "column"])


def _in_order(rows: pd.DataFrame, columns: int, duplicates: str, is_circular: bool) -> pd.DataFrame:
    """One row for each step and column that has any, by step and column."""
    place = rows.step.to_numpy() * np.int64(columns)
    place += rows.column.to_numpy()
    if (place[1:] > place[:-1]).all():
        return rows
    order, kept = np.argsort(place), rows[["step", "column", "value"]]
    if (is_new := np.diff(place[order]) > 0).all():
        return kept.take(order)
    is_shared = np.zeros(len(rows), bool)
    is_shared[order[1:][~is_new]] = is_shared[order[:-1][~is_new]] = True
    shared = rows[is_shared]
    known = _one_value_each(shared.dropna(subset="value"), duplicates, is_circular)
    # A row with an empty cell stays unknown.
    merged = pd.concat([known, shared[shared.value.isna()]]).drop_duplicates(["step", "column"])
    return _in_order(pd.concat([kept[~is_shared], merged[kept.columns]]), columns, duplicates, is_circular)


def _steps_of(stamps: np.ndarray, field: TableField) -> tuple[np.ndarray, np.ndarray]:
    """The seconds of the steps, and each row's step. Rows often share their stamp with the one before."""
    starts = np.flatnonzero(np.append(True, stamps[1:] != stamps[:-1]))
    step, listed = pd.factorize(stamps[starts], sort=True)
    seconds = _every_step(listed, field) if field.absent == 0 else listed
    return seconds, np.searchsorted(seconds, listed).astype(np.int32)[step].repeat(np.diff(starts, append=len(stamps)))


def _is_uneven(seconds: np.ndarray) -> bool:
    """A record may change its step, or keep to uneven hours each day. A list of what happened does neither."""
    gaps = rounded(np.diff(seconds))
    is_due = gaps == cadence(seconds, most_common(gaps))[:-1]
    is_daily_round = (gaps < DAY) & np.isin(seconds[:-1] + DAY, seconds)
    return bool(np.mean(is_due | is_daily_round) < EVEN_SHARE)


def _is_list(seconds: np.ndarray, column: np.ndarray) -> bool:
    """By the first hundred stations."""
    first = np.flatnonzero(column < 100)
    stations = (np.unique(stamps) for _, stamps in pd.Series(seconds[first]).groupby(column[first]))
    verdicts = [_is_uneven(stamps) for stamps in stations if len(stamps) >= FEWEST_ROWS]
    return 2 * sum(verdicts) > len(verdicts)


def _every_step(listed: np.ndarray, field: TableField) -> np.ndarray:
    """All stamps at the table's own step, over the field's period or else from its first row to its last."""
    times = Times(listed)
    is_monthly = len(listed) > 2 and (times.day == 1).all() and not (listed % DAY).any()
    step = MONTH if is_monthly else int(np.gcd.reduce(np.append(listed - listed[0], DAY)))
    first, last = listed[0], listed[-1]
    if field.start:
        first -= max(0, first - (np.datetime64(field.start[:7], "s").astype(np.int64))) // step * step
    if field.end:
        last = max(
            last, (np.datetime64(field.end[:7]) + np.timedelta64(1, "M")).astype("datetime64[s]").astype(np.int64) - 1
        )
    if is_monthly:
        ends = Times(np.array([first, last]))
        months = 12 * ends.year + ends.month - 1
        return month_starts(np.arange(months[0], months[1] + 1), "standard")
    if (last - first) // step > MAX_GENERATED:
        raise StudyError(f"absent: 0 would fill in a step every {step} s; give the table dates or whole hours")
    return np.arange(first, last + 1, step)


class TableSource(Source):
    def __init__(self, parts: list[Part], locate: Callable[[pd.Index], pd.DataFrame], field: TableField) -> None:
        """`locate` gives the `station`, `lat` and `lon` behind each name."""
        rows, units = _in_common_units(parts, field)
        spelling = rows.station.cat.codes.to_numpy()
        used = pd.unique(spelling)
        positions = locate(rows.station.cat.categories[used].astype(str))
        station, _ = pd.factorize(positions.station)
        positions = positions.drop_duplicates("station")
        selection = select_sites(
            positions.lat, positions.lon, positions.station.to_numpy(str), field.area, field.stride
        )
        self.sites, self.zone = selection.sites, parts[0].zone
        column = np.full(len(positions), -1, np.int32)
        column[selection.indices[0]] = np.arange(len(self.sites))
        column_of = np.empty(used.max() + 1, np.int32)
        column_of[used] = column[station]
        rows = rows.assign(column=pd.Series(column_of[spelling], copy=False))
        rows = rows[rows.column >= 0] if column.min() < 0 else rows
        stamps = rows.time.to_numpy("datetime64[s]").view(np.int64)
        seconds, step = _steps_of(stamps, field)
        rows = rows.assign(step=pd.Series(step, rows.index, copy=False))
        self.times = Times(seconds, spans=self._spans(rows, len(seconds)) if field.uses_bounds else None)
        name, declared = parts[0].name, field.source_units or units or field.units or ""
        self.meta = Meta(
            units=units,
            circular=is_direction(name, declared),
            quantity=quantity_of(name, "", declared),
            height=height_in(name, ""),
            is_list=field.absent is None and _is_list(stamps, rows.column.to_numpy()),
            is_zero_filled=field.absent == 0,
        )
        is_circular = self.meta.circular if field.circular is None else field.circular
        self._unlisted = 0.0 if field.absent == 0 else np.nan
        rows = _in_order(rows, len(self.sites), field.duplicates, is_circular)
        step, column, value = (rows[key].to_numpy() for key in ("step", "column", "value"))
        kept = slice(None) if field.absent == 0 or not np.isnan(value).any() else ~np.isnan(value)
        self._step, self._column = step[kept], column[kept]
        self._value = value[kept].astype(np.float32)

    @staticmethod
    def _spans(rows: pd.DataFrame, steps: int) -> np.ndarray | None:
        """None unless every row has one, and the stations agree on it."""
        if not rows.span.all():
            return None
        spans = np.full(steps, most_common(rows.span.to_numpy()[:1000]))
        spans[rows.step] = rows.span
        return spans if (spans[rows.step] == rows.span).all() else None

    def origin(self, steps: np.ndarray) -> Any:
        """The values themselves, so that new rows leave the earlier years as they are stored."""
        held = slice(*np.searchsorted(self._step, [steps[0], steps[-1] + 1]))
        return array_digest(
            self.times.seconds[self._step[held]], self._column[held].astype(np.int64), self._value[held]
        )

    def read(self, steps: np.ndarray) -> np.ndarray:
        if len(self._value) == len(self.times) * self.width:
            return self._value.reshape(-1, self.width).take(steps, axis=0)
        out = np.full((len(steps), self.width), self._unlisted, np.float32)
        bounds = np.searchsorted(self._step, np.array([steps, steps + 1], self._step.dtype))
        sizes = bounds[1] - bounds[0]
        held = np.repeat(bounds[0] - np.cumsum(sizes) + sizes, sizes) + np.arange(sizes.sum())
        out[np.repeat(np.arange(len(steps)), sizes), self._column[held]] = self._value[held]
        return out


def open_table(field: TableField, given: Given) -> Source:
    parts, sheets = _read(given.files["path"], field)
    sites_path = given.files["sites"][0] if field.sites else None

    def locate(names: pd.Index) -> pd.DataFrame:
        return located(names, positions_in(names, sheets, sites_path, field), sites_path or sheets[0].path)

    return TableSource(parts, locate, field)
