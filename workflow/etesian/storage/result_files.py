"""Results on disk: CF NetCDF and plain CSV."""

import io
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from etesian.errors import StudyError, check_format
from etesian.storage.migrations import migrated_maps, migrated_table
from etesian.support.lazy import LazyMapping

FORMAT = 1
_FORMULA = r"(?!-\d+(?:\.\d+)?\Z)'*[=+\-@\t\r]"
_TEXT_COLUMNS = [
    "region",
    "site",
    "field",
    "name",
    "time",
    "link",
    "rival",
    "series",
    "start",
    "end",
    "peak_time",
    "worst_time",
    "stratum",
    "without",
    "leading",
    "deficit_units",
    "model",
    "patterns",
    "units",
    "member",
    "previous",
    "from_name",
    "to_name",
    "other",
    "other_name",
    "experiment",
    "period",
]


@contextmanager
def writing_netcdf(path: Path) -> Iterator[None]:
    """The netCDF library reports a full disk as an HDF error, or as a lack of permission."""
    try:
        yield
    except (RuntimeError, PermissionError) as error:
        raise StudyError(
            f"{path.name} could not be written ({error}); free some space (see `etesian stores`), then run again"
        ) from None


def write_netcdf(dataset: xr.Dataset, path: Path) -> None:
    dataset = dataset.assign_attrs(Conventions="CF-1.11", etesian_format=FORMAT)
    with writing_netcdf(path):
        dataset.to_netcdf(path, engine="netcdf4", encoding={name: {"_FillValue": None} for name in dataset.coords})


def read_netcdf(path: Path) -> xr.Dataset:
    dataset = xr.load_dataset(path, engine="netcdf4", decode_times=False, decode_timedelta=False)
    check_format(path, dataset.attrs["etesian_format"], FORMAT)
    return migrated_maps(dataset)


def _as_text(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula. `read_csv` takes the apostrophe off again."""
    return f"'{value}" if isinstance(value, str) and re.match(_FORMULA, value) else value


def write_csv(table: pd.DataFrame, path: Path) -> None:
    table = table.copy(deep=False)
    for name in table.select_dtypes(exclude=["number", "bool"]):
        if any(_as_text(value) is not value for value in table[name].unique()):
            table[name] = table[name].map(_as_text)
    for name in table.select_dtypes("floating"):
        # pandas would format each cell in Python, and long tables repeat a few values.
        codes, distinct = pd.factorize(table[name] + 0.0)
        table[name] = np.array([*(f"{value:.9g}" for value in distinct.tolist()), ""], object)[codes]
    table.to_csv(path, index=False, lineterminator="\n")


def as_read(table: pd.DataFrame) -> pd.DataFrame:
    """With names as text and empty ones missing, as `read_csv` would give it."""
    whole = {name: float if table[name].hasnans else int for name in table if table[name].dtype == "Int64"}
    table = table.astype(whole)
    text = [name for name in table if name in _TEXT_COLUMNS or not pd.api.types.is_numeric_dtype(table[name])]
    return table.assign(**{name: table[name].astype(str).replace("", np.nan) for name in text if len(table)})


def _header_and_tail(path: Path, first_cell: str) -> io.BytesIO:
    content = path.read_bytes()
    begins = content.find(f"\n{first_cell},".encode())
    return io.BytesIO(content[: content.index(b"\n")] + (content[begins:] if begins >= 0 else b"\n"))


def read_csv(path: Path, last: str | None = None) -> pd.DataFrame:
    """Names stay text, even `NA` or `0076`. With `last`, it begins at the first row whose first cell is that."""
    # In the leaderboard's tables `events` holds names, and elsewhere counts.
    text = _TEXT_COLUMNS + (["events"] if path.name in ("leaderboard.csv", "differences.csv") else [])
    table = pd.read_csv(
        _header_and_tail(path, last) if last else path,
        dtype=dict.fromkeys(text, str),
        keep_default_na=False,
        na_values=[""],
    )
    for name in table:
        if pd.api.types.infer_dtype(table[name]) == "string":
            table[name] = table[name].str.replace(r"^'(?='*[=+\-@\t\r])", "", regex=True)
    return migrated_table(table)


def files_in[T](folder: Path, suffix: str, read: Callable[[Path], T], but: str = "") -> LazyMapping[T]:
    """By their names without the suffix."""
    paths = sorted(folder.glob(f"*{suffix}"))
    return LazyMapping({path.stem: partial(read, path.absolute()) for path in paths if path.stem != but})


def write_files(folder: Path, tables: Mapping[str, pd.DataFrame], datasets: Mapping[str, xr.Dataset]) -> None:
    for name, table in tables.items():
        write_csv(table, folder / f"{name}.csv")
    for name, dataset in datasets.items():
        write_netcdf(dataset, folder / f"{name}.nc")
