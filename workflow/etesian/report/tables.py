"""Tables of results, written out for a reader."""

import base64
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from isal import igzip

from etesian.methods.statistics.verdicts import Verdict
from etesian.report.columns import TABLES, Column, Form
from etesian.report.study import Node, Study
from etesian.report.style import shown
from etesian.report.wording import decimals_for, moment

_HUNDREDTHS = {Form.PERCENT: "%", Form.POINTS: "points of %"}
MOST_EPISODES = 100
MOST_BYTES = 500_000
"""Of one packed file. A larger one stays in the study's folder."""


class Cell(NamedTuple):
    text: str
    order: str = ""
    """What it sorts by, if that is not its text."""


class Heading(NamedTuple):
    text: str
    meaning: str
    is_text: bool


@dataclass(frozen=True)
class Table:
    title: str
    path: str
    headings: list[Heading]
    rows: list[tuple[Cell, ...]]
    left_out: int
    packed: str
    """The whole CSV file."""


def packed(content: bytes) -> str:
    """As the page's script unpacks it."""
    return base64.b64encode(igzip.compress(content, 3, mtime=0)).decode()


def _units(study: Study, node: Node, table: pd.DataFrame, form: Form) -> str:
    if form is Form.DEFICIT:
        return table.deficit_units.iloc[0]
    if node.kind == "levels":
        return node.maps("levels")["level"].units
    if node.kind in ("links", "events"):
        maps = (node if node.kind == "events" else study.events_of(node)).maps("threshold")
        return maps.attrs["severity_units"] if form is Form.SEVERITY else maps["threshold"].units
    if node.kind == "forecasts":
        return node.table("errors").units.fillna("").iloc[0]
    return node.maps("legend").attrs["units"] if node.kind == "comparisons" else ""


def _content(study: Study, node: Node, stem: str) -> pd.DataFrame:
    table = node.table(stem)
    match stem:
        case "table":
            return table.sort_values(["region", "lift_adjusted"], ascending=False, kind="stable", key=_all_first)
        case "transitions":
            return table[table.verdict.isin([Verdict.MORE, Verdict.FEWER])] if "verdict" in table else table[:0]
        case "spells":
            return table.sort_values("hours", ascending=False, kind="stable")
        case "episodes":
            return table if "sites" in table else table.drop(columns="extent")
        case "spells_by_year":
            return table[table.observed_days >= 1]
        case "persistence":
            return table.assign(description=[words or np.nan for words in study.descriptions(node)])
        case "fields":
            files = (
                table.files.astype(str).fillna("").str.replace(r"[^\s,]*/(?=[^\s,])", "", regex=True)
                if len(table)
                else ""
            )
            return (
                table.assign(
                    units=table.units.fillna("").str.replace("**", ""),
                    origin=(table.source + ": " + files).str.rstrip(": "),
                )
                if len(table)
                else table
            )
    return table


def _all_first(column: pd.Series) -> pd.Series:
    return (
        -pd.Series(pd.factorize(column)[0], column.index).mask(column == "all", -1)
        if column.name == "region"
        else column
    )


def _numbers(values: np.ndarray, column: Column, units: str) -> tuple[list[list[str]], str]:
    """The texts of a column and of its interval's ends, which share their decimals, and their units."""
    if column.form is Form.CHANCE:
        return [["" if np.isnan(q) else "< 0.001" if q < 0.001 else f"{q:.3f}" for q in values[0]]], ""
    if column.form in (Form.VALUE, Form.DIFFERENCE):
        values, units = shown(values, units, column.form is Form.DIFFERENCE)
    elif column.form not in (Form.SEVERITY, Form.DEFICIT):
        values, units = (100 * values, _HUNDREDTHS[column.form]) if column.form in _HUNDREDTHS else (values, "")
    is_count = column.form is Form.COUNT and np.nanmax(np.abs(values), initial=0) >= 1
    decimals = 0 if is_count else min(decimals_for(values[0]), 3 if column.form is Form.NUMBER else 9)
    decimals = 2 if "(°N)" in column.heading or "(°E)" in column.heading else decimals
    decimals = int(np.clip(decimals, 1, 2)) if column.form in _HUNDREDTHS else decimals
    return [["" if np.isnan(value) else f"{value:z,.{decimals}f}" for value in row] for row in values], units


def _text(value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    return "" if pd.isna(value) else f"{value:g}" if isinstance(value, float) else str(value)


def _written(study: Study, node: Node, table: pd.DataFrame, name: str, column: Column) -> dict[Heading, list[Cell]]:
    values = table[name]
    if column.form in (Form.TEXT, Form.TIME, Form.SITE, Form.PATTERN):
        names = study.pattern_names(node) if column.form is Form.PATTERN else []
        write = {
            Form.TIME: moment,
            Form.SITE: study.station,
            Form.PATTERN: lambda number: "" if pd.isna(number) else names[int(number) - 1],
        }.get(column.form, _text)
        return {Heading(column.heading, column.meaning, True): [Cell(write(value)) for value in values]}
    keys = [name, *(column.interval or ())]
    (texts, *ends), units = _numbers(table[keys].to_numpy(float).T, column, _units(study, node, table, column.form))
    orders = ["" if np.isnan(value) else f"{value:.6g}" for value in values]
    heading = Heading(f"{column.heading} ({units})" if units else column.heading, column.meaning, False)
    written = {heading: list(map(Cell, texts, orders, strict=True))}
    if ends:
        intervals = [
            Cell(f"{low} to {high}" if low else "", low.replace(",", "")) for low, high in zip(*ends, strict=True)
        ]
        written[Heading("95% interval", f"Of ‘{column.heading}’.", False)] = intervals
    return written


def tables_of(study: Study, node: Node, most_rows: int) -> dict[str, Table]:
    """By the stems of their files. Columns without any value are left out."""
    found = {}
    for (kind, stem), layout in TABLES.items():
        if kind != node.kind or not node.has(f"{stem}.csv") or (whole := _content(study, node, stem)).empty:
            continue
        table = whole.head(min(most_rows, MOST_EPISODES) if stem == "episodes" else most_rows)
        written: dict[Heading, list[Cell]] = {}
        for name, column in layout.columns.items():
            if name in table and table[name].notna().any() and not (name == "region" and set(table[name]) == {"all"}):
                written |= _written(study, node, table, name, column)
        if written:
            path = node.folder / f"{stem}.csv"
            content, rows = packed(path.read_bytes()), list(zip(*written.values(), strict=True))
            content = content if len(content) <= MOST_BYTES * most_rows // 2000 else ""
            found[stem] = Table(
                layout.title,
                path.relative_to(study.root).as_posix(),
                list(written),
                rows,
                len(whole) - len(table),
                content,
            )
    return found
