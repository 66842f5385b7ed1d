"""A study's results, as xarray and pandas objects."""

import json
import warnings
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from etesian.api.presenting import calendar_of, field_array, figures, with_dates
from etesian.config.kinds import FIGURES, KINDS
from etesian.errors import StudyError, suggest
from etesian.planning.job_types import OUTPUTS
from etesian.planning.outputs import OUTDATED_REPORT, Record
from etesian.storage.field_store import open_field
from etesian.storage.result_files import read_csv


def _holds_results(folder: Path) -> bool:
    """Whether it is a node's folder, or holds one. A job that failed, or the user's files and copies, make no node."""
    record = Record.read(folder, folder.parent.name) if folder.parent.name in OUTPUTS else None
    if record and record.place != f"{folder.parent.name}/{folder.name}":
        return False
    return (folder / "provenance.json").exists() or any(folder.glob("*/provenance.json"))


def check_whole(files: Iterable[Path]) -> None:
    for file in files:
        for stage in OUTPUTS:
            record = Record.read(file.parent, stage)
            if record and file.name in record.files and not record.is_whole(file):
                raise StudyError(f"{file} is not as it was written; run the study again to restore it")


def _field_stores(study: Path) -> dict[str, Path]:
    """The study's own list comes last, and wins. Release 0.2.0 wrote only those of the nodes."""
    lists = [*sorted(study.glob("*/*/provenance.json")), *study.glob("provenance.json")]
    named = (json.loads(path.read_bytes())["inputs"].get("fields", {}) for path in lists)
    return {name: study.parents[1] / manifest for manifests in named for name, manifest in manifests.items()}


def is_synthetic(node: Path) -> bool:
    """Whether a node, or the leaderboard in a study's folder, stems from generated data."""
    study = node if (node / "leaderboard.csv").exists() else node.parents[1]
    inventory = study / "fields.csv"
    return inventory.exists() and "synthetic" in set(read_csv(inventory).get("source", ()))


def _table(path: Path) -> pd.DataFrame:
    def datasets() -> Iterator[xr.Dataset]:
        for file in sorted(path.parent.glob("*.nc")):
            with xr.open_dataset(file, decode_times=False, decode_timedelta=False) as dataset:
                yield dataset

    table = read_csv(path)
    return with_dates(table, calendar_of(datasets())) if {"time", "start"} & set(table) else table


class Fields(Mapping):
    """A study's fields as lazy DataArrays, by name and as attributes."""

    def __init__(self, stores: dict[str, Path]) -> None:
        self._stores = stores

    def __getitem__(self, name: str) -> xr.DataArray:
        if name not in self._stores:
            raise KeyError(f"there is no field '{name}'; {suggest(name, self._stores)}")
        return field_array(open_field(self._stores[name]), name)

    def __getattr__(self, name: str) -> xr.DataArray:
        if name.startswith("_") or name not in self._stores:
            raise AttributeError(name if name.startswith("_") else f"no field '{name}'; {suggest(name, self._stores)}")
        return self[name]

    def __contains__(self, name: object) -> bool:
        return name in self._stores

    def __iter__(self) -> Iterator[str]:
        return iter(self._stores)

    def __len__(self) -> int:
        return len(self._stores)

    def __repr__(self) -> str:
        return f"Fields({', '.join(self)})"


class Results(Mapping):
    """A folder of results. Its folders, CSV and NetCDF files are items and attributes, and are read on use.

    An entry's name wins over that of a method: `.values` is a link's `values.csv`.
    """

    def __init__(self, path: Path) -> None:
        self._path = path.absolute()

    @property
    def path(self) -> Path:
        return self._path

    @property
    def is_one_node(self) -> bool:
        return self._path.parent.name in KINDS and (self._path / "provenance.json").exists()

    def _entries(self) -> dict[str, Path]:
        entries: dict[str, Path] = {}
        for path in sorted(self._path.glob("[!.]*")):
            if _holds_results(path) if path.is_dir() else path.suffix in (".csv", ".nc"):
                # Where a table and a map share a name, the map is `<name>_nc`.
                name = path.name if path.is_dir() else path.stem
                entries[f"{name}_nc" if name in entries else name] = path
        if any(self._path.glob("*/*/provenance.json")) or "fields" in entries:
            entries |= {"fields_csv": entries["fields"]} if "fields" in entries else {}
            entries["fields"] = self._path
        return entries

    def __getitem__(self, name: str) -> Any:
        if name not in (entries := self._entries()):
            raise KeyError(f"{self._path} has no '{name}'; {suggest(name, entries)}")
        path = entries[name]
        if path == self._path:
            return Fields(dict(sorted(_field_stores(path).items())))
        if path.is_dir():
            return Results(path)
        check_whole([path])
        if path.name == "model.nc":
            from etesian.api.loading import load

            return load(path)
        return _table(path) if path.suffix == ".csv" else xr.load_dataset(path)

    def __getattribute__(self, name: str) -> Any:
        if not name.startswith("_") and name in self._entries():
            return self[name]
        return super().__getattribute__(name)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        raise AttributeError(f"{self._path} has no '{name}'; {suggest(name, self._entries())}")

    def __contains__(self, name: object) -> bool:
        return name in self._entries()

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries())

    def __len__(self) -> int:
        return len(self._entries())

    def __repr__(self) -> str:
        return f"Results({self._path}: {', '.join(self)})"

    def plots(self, **settings: Any) -> dict[str, Any]:
        """The report's Matplotlib figures of this node, or of the study's leaderboard, by name.

        The keywords are those of the config's ``figures``.
        """
        kind = "leaderboard" if (self._path / "leaderboard.csv").exists() else self._path.parent.name
        if kind not in FIGURES:
            raise ValueError(f"{self._path} has no figures of its own; pick a node, as in results.links['name']")
        check_whole(self._path.glob("*.*"))
        return figures(kind, self._path, is_synthetic(self._path), settings)


def open_results(path: str | Path) -> Results:
    """Open a finished study.

    Parameters
    ----------
    path : str or Path
        Its folder, ``results/<study>``.

    Returns
    -------
    Results
        Folders, tables (pandas) and maps (xarray) are items and attributes, and so are the ``fields``. A node can
        stand wherever a function takes a result of its kind.

    Examples
    --------
    >>> results = etesian.open_results("results/demo")  # doctest: +SKIP
    >>> results.links["gales-by-som"].table  # doctest: +SKIP
    """
    if not Path(path).is_dir():
        raise FileNotFoundError(f"{path} is no folder of results; give results/<study>")
    if Path(path, OUTDATED_REPORT).exists():
        warnings.warn(f"the latest run of {path} did not reach its report; run it again for all results", stacklevel=2)
    return Results(Path(path))
