"""What a file holds, and a field entry that reads it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import xarray as xr
import yaml

from etesian.config.fields import TableField
from etesian.data.sites import select_sites
from etesian.data.times import Times, pace_text
from etesian.errors import StudyError
from etesian.sources.archives import is_zip
from etesian.sources.given import Given
from etesian.sources.gridded.attributes import describe
from etesian.sources.gridded.containers import is_gridded, opened, unpacked
from etesian.sources.gridded.layout import data_variables, find_layout, find_levels
from etesian.sources.tables.dates import TIME_NAMES, time_columns
from etesian.sources.tables.sheet import NoRows, Sheet, sheets_in
from etesian.sources.tables.stations import LAT_NAMES, LON_NAMES, STATION_NAMES
from etesian.sources.tables.table import open_table

Finding = tuple[str, dict[str, Any] | None]
"""A line to show, and the settings that read what it describes."""
MOST_COLUMNS = 40
"""Each is read on its own."""
_NOT_VALUES = r"(?i)q_.*|qn(_.*)?|.*_attributes|.*flag|souid|eor|.*timestamp"
"""Flags, and the other columns that come with the values of DWD, ECA&D, NOAA and OPSD."""


def _period(times: Times) -> str:
    calendar = "" if times.calendar == "standard" else f", {times.calendar} calendar"
    pace = f", {pace_text(times.pace)}" if len(times) > 1 else ""
    return f"{len(times):,} steps, {times.span()}{pace}{calendar}"


def _variable(dataset: xr.Dataset, name: str) -> Finding:
    attrs = dataset[name].attrs
    entry: dict[str, Any] = {"variable": name}
    line = f"{name} [{attrs.get('units', 'no units')}] {attrs.get('long_name', attrs.get('description', ''))}".strip()
    if (levels := find_levels(dataset, name)) and len(levels.values) > 1:
        first = float(levels.values[0])
        entry |= {"select": {levels.name: first}} if levels.are_numbered else {"level": first}
        line += f"\n  {'model ' * levels.are_numbered}levels: {', '.join(f'{value:g}' for value in levels.values)}"
    try:
        layout = find_layout([dataset], name, entry.get("level"), entry.get("select", {}))
    except StudyError as error:
        return f"{line}\n  needs more settings, or is no field: {error}", None
    stamps = Times(np.unique(layout.stamps), layout.times.calendar)
    facts = [
        _period(stamps),
        f"kind: {kind}" if (kind := describe(layout).kind) else "",
        select_sites(layout.lat, layout.lon, layout.names, None).sites.describe(),
        f"{len(layout.members)} members" if layout.members else "",
    ]
    return f"{line}\n  {'; '.join(filter(None, facts))}", entry


def _gridded(paths: list[str]) -> Iterator[Finding]:
    for path in paths:
        with opened(path) as datasets:
            yield from (_variable(dataset, name) for dataset in datasets for name in data_variables(dataset))


def _value_names(sheet: Sheet) -> list[str]:
    taken = {*time_columns(sheet, ["time"]), *(sheet.find(*names) for names in (STATION_NAMES, LAT_NAMES, LON_NAMES))}
    names = (name for column, name in enumerate(sheet.header) if name and column not in taken)
    return [name for name in names if not re.fullmatch(_NOT_VALUES, name)]


def _table(path: str, encoding: str) -> Iterator[Finding]:
    try:
        sheets = sheets_in(path, (*TIME_NAMES, "year"), encoding)
        names = list(dict.fromkeys(name for sheet in sheets for name in _value_names(sheet)))
    except NoRows as error:
        raise StudyError(f"{error}. Write the entry by hand, with `time` or `columns`") from None
    for name in names[:MOST_COLUMNS]:
        entry = {"variable": name} | ({} if encoding == "utf-8-sig" else {"encoding": encoding})
        try:
            source = open_table(
                TableField.model_validate({"source": "table", "path": path, **entry}), Given({"path": [path]})
            )
            units = f" [{source.meta.units}]" if source.meta.units and source.meta.units not in name else ""
            is_placeless = len(source.sites) > 1 and np.isnan(source.sites.lat).all()
            hint = ", whose positions need `sites`" if is_placeless else ""
            yield f"{name}{units}\n  {_period(source.times)}; {source.sites.describe()}{hint}", entry
        except StudyError as error:
            yield f"{name}\n  needs more settings, or is no field: {error}", entry
    if others := names[MOST_COLUMNS:]:
        yield f"and {len(others)} more columns, to {others[-1]}; if the columns are stations, set wide: true", None


def inspect(path: str, encoding: str) -> list[str]:
    if not os.path.exists(path):
        raise StudyError(f"there is no file {path}")
    with TemporaryDirectory() as folder:
        gridded = unpacked(path, Path(folder)) if is_zip(path) or is_gridded(path) else []
        found = list(_gridded(gridded) if gridded else _table(path, encoding))
    lines = [line for line, _ in found]
    entries = [entry for line, entry in sorted(found, key=lambda f: "needs more" in f[0]) if entry]
    if not entries:
        raise StudyError(f"{path} holds no variable over time. {' '.join(lines[:1])}")
    name = re.sub(r"\W+", "_", entries[0]["variable"]).strip("_").lower() or "field"
    entry = {"source": "files" if gridded else "table", "path": path, **entries[0]}
    text = yaml.safe_dump(
        {"fields": {name: entry}}, default_flow_style=None, sort_keys=False, allow_unicode=True, width=999
    )
    return [*lines, "", text.rstrip()]
