"""A classification of the user's own, from a table."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from etesian.config.patterns import MAX_CLASSES, TablePatterns
from etesian.data.times import Times
from etesian.errors import StudyError
from etesian.sources.tables.dates import dated_rows, open_sheets


class Catalogue(NamedTuple):
    times: Times
    labels: np.ndarray
    """From 0."""
    names: list[str]


def catalogue_of(times: Times, classes: pd.Series, settings: TablePatterns) -> Catalogue:
    """From each row's time and class, indexed by line. Classes that are numbered from 1 keep their numbers."""
    name = classes.astype(str).str.replace(r"^(-?\d+)[.,]0+$", r"\1", regex=True)
    rows = pd.DataFrame({"second": times.seconds, "name": name})
    # NA and none are names of weather types, so fewer words than elsewhere mean no value.
    rows = rows[~name.isin(["", "NaN", "nan", "#N/A", *settings.missing])]
    rows = rows.dropna().drop_duplicates().sort_values("second", kind="stable")
    times = Times(rows.second.to_numpy(), times.calendar)
    if len(repeated := np.flatnonzero(rows.second.duplicated())):
        (when,) = times[repeated[:1]].text(with_clock=True)
        raise StudyError(f"{settings.path}, line {rows.index[repeated[0]]}: {when} already has another class; keep one")
    is_within = times.within(settings)
    name = rows.name[is_within]
    names = sorted(name.unique())
    if not 0 < len(names) <= MAX_CLASSES:
        raise StudyError(
            f"{settings.path} has {len(names)} classes in '{settings.variable}' for the period; check variable"
        )
    if name.str.fullmatch(r"-?(0|[1-9]\d*)").all():
        names.sort(key=int)
        if int(names[0]) > 0 and int(names[-1]) <= min(2 * len(names), MAX_CLASSES):
            names = [str(number + 1) for number in range(int(names[-1]))]
    return Catalogue(times[is_within], pd.Index(names).get_indexer(name), names)


def read_catalogue(path: str, settings: TablePatterns) -> Catalogue:
    sheet, *others = open_sheets(path, settings)
    if others:
        raise StudyError(f"{path} holds several tables; unpack it, and name one")
    column = sheet.column(settings.variable)
    time = dated_rows(sheet, settings, [column]).time.dropna()
    return catalogue_of(Times.from_dates(time), sheet.text(column)[time.index], settings)
