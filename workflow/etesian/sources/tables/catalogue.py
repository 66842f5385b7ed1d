"""A classification of the user's own, from a table."""

import numpy as np
import pandas as pd

from etesian.config.patterns import MAX_CLASSES, TablePatterns
from etesian.data.times import Times
from etesian.errors import StudyError
from etesian.sources.tables.dates import dated_rows, open_sheets


def read_catalogue(path: str, node: TablePatterns) -> tuple[Times, np.ndarray, list[str]]:
    """Times, labels from 0, and class names. Classes that are numbered from 1 keep their numbers."""
    sheet, *others = open_sheets(path, node)
    if others:
        raise StudyError(f"{path} holds several tables; unpack it, and name one")
    column = sheet.column(node.variable)
    time = dated_rows(sheet, node, [column]).time
    name = sheet.text(column).astype(str).str.replace(r"^(-?\d+)[.,]0+$", r"\1", regex=True)
    # NA and none are names of weather types, so fewer words than elsewhere mean no value.
    rows = pd.DataFrame({"time": time, "name": name})[~name.isin(["", "NaN", "nan", "#N/A", *node.missing])]
    rows = rows.dropna().drop_duplicates().sort_values("time", kind="stable")
    for line in rows.index[rows.time.duplicated()][:1]:
        raise StudyError(f"{path}, line {line}: {rows.time[line]} already has another class; keep one")
    rows = rows[Times.from_dates(rows.time).within(node)]
    names = sorted(rows.name.unique())
    if not 0 < len(names) <= MAX_CLASSES:
        raise StudyError(f"{path} has {len(names)} classes in '{node.variable}' for the period; check variable")
    if rows.name.str.fullmatch(r"-?(0|[1-9]\d*)").all():
        names.sort(key=int)
        if int(names[0]) > 0 and int(names[-1]) <= min(2 * len(names), MAX_CLASSES):
            names = [str(number + 1) for number in range(int(names[-1]))]
    return Times.from_dates(rows.time), pd.Index(names).get_indexer(rows.name), names
