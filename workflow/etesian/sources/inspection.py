"""What a file holds, and a field entry that reads it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import xarray as xr
import yaml

from etesian.errors import StudyError
from etesian.sites import select_sites
from etesian.sources.gridded.containers import is_gridded, opened, unpacked
from etesian.sources.gridded.layout import data_variables, find_layout, find_levels
from etesian.sources.tables.sheet import Sheet
from etesian.sources.tables.table import LAT_NAMES, LON_NAMES, STATION_NAMES, TIME_NAMES, TableSource, time_columns
from etesian.study.fields import TableField
from etesian.times import DAY, HOUR, MONTH, Times

Finding = tuple[str, dict[str, Any] | None]
"""A line to show, and the settings that read what it describes."""


def _period(times: Times) -> str:
    step = times.step
    pace = "monthly" if step >= MONTH else f"every {step / DAY:g} d" if step >= DAY else f"every {step / HOUR:g} h"
    calendar = "" if times.calendar == "standard" else f", {times.calendar} calendar"
    return f"{len(times):,} steps, {times.span()}" + (f", {pace}" if len(times) > 1 else "") + calendar


def _variable(dataset: xr.Dataset, name: str) -> Finding:
    attrs, entry = dataset[name].attrs, {"variable": name}
    line = f"{name} [{attrs.get('units', 'no units')}] {attrs.get('long_name', attrs.get('description', ''))}".strip()
    level = None
    if (levels := find_levels(dataset, name)) and len(levels[1]) > 1:
        level = float(levels[1][0])
        line += f"\n  levels: {', '.join(f'{value:g}' for value in levels[1])}"
    try:
        layout = find_layout([dataset], name, level, {})
    except StudyError as error:
        return f"{line}\n  needs more settings, or is no field: {error}", None
    sites = select_sites(layout.lat, layout.lon, layout.names, None).sites
    line += f"\n  {_period(layout.times[layout.times.seconds.argsort()])}; {sites.describe()}"
    return line + (f"; {len(layout.members)} members" if layout.members else ""), entry | (
        {} if level is None else {"level": level}
    )


def _gridded(path: str) -> Iterator[Finding]:
    with TemporaryDirectory() as folder:
        for member in unpacked(path, Path(folder)):
            with opened(member) as datasets:
                yield from (_variable(dataset, name) for dataset in datasets for name in data_variables(dataset))


def _table(path: str, encoding: str) -> Iterator[Finding]:
    more = {} if encoding == "utf-8-sig" else {"encoding": encoding}
    try:
        sheet = Sheet(path, TIME_NAMES, encoding)
    except StudyError as error:
        raise StudyError(
            f"{error}. With another time column, write the entry by hand: see `time` in the docs"
        ) from None
    taken = {*time_columns(sheet, ["time"]), *(sheet.find(*names) for names in (STATION_NAMES, LAT_NAMES, LON_NAMES))}
    for name in (name for column, name in enumerate(sheet.header) if name and column not in taken):
        entry = {"variable": name, **more}
        try:
            source = TableSource([path], None, TableField.model_validate({"source": "table", "path": path, **entry}))
            yield f"{name}\n  {_period(source.times)}; {source.sites.describe()}", entry
        except StudyError as error:
            yield f"{name}\n  needs more settings, or is no field: {error}", entry


def inspect(path: str, encoding: str) -> list[str]:
    if not os.path.exists(path):
        raise StudyError(f"there is no file {path}")
    gridded = is_gridded(path)
    found = list(_gridded(path) if gridded else _table(path, encoding))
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
