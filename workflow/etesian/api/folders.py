"""A study's results, as xarray and pandas objects."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import xarray as xr

from etesian.errors import StudyError, suggest
from etesian.planning.outputs import OUTDATED_REPORT, OUTPUTS, Record
from etesian.storage.result_files import read_csv


def _holds_results(folder: Path) -> bool:
    """Whether it is a node's folder, or holds one. A job that failed, or the user's files and copies, make no node."""
    record = Record.read(folder, folder.parent.name) if folder.parent.name in OUTPUTS else None
    if record and record.place != f"{folder.parent.name}/{folder.name}":
        return False
    return (folder / "provenance.json").exists() or any(folder.glob("*/provenance.json"))


def _check_whole(files: Iterable[Path]) -> None:
    for file in files:
        for stage in OUTPUTS:
            record = Record.read(file.parent, stage)
            if record and file.name in record.files and not record.is_whole(file):
                raise StudyError(f"{file} is not as it was written; run the study again to restore it")


class Results(Mapping):
    """A folder of results. Its folders, CSV and NetCDF files are items and attributes, and are read on use.

    An entry's name wins over that of a method: `.values` is a link's `values.csv`.
    """

    def __init__(self, path: Path) -> None:
        self._path = path

    @property
    def path(self) -> Path:
        return self._path

    def _entries(self) -> dict[str, Path]:
        entries: dict[str, Path] = {}
        for path in sorted(self._path.glob("[!.]*")):
            if _holds_results(path) if path.is_dir() else path.suffix in (".csv", ".nc"):
                # Where a table and a map share a name, the map is `<name>_nc`.
                name = path.name if path.is_dir() else path.stem
                entries[f"{name}_nc" if name in entries else name] = path
        return entries

    def __getitem__(self, name: str) -> Any:
        if name not in (entries := self._entries()):
            raise KeyError(f"{self._path} has no '{name}'; {suggest(name, entries)}")
        path = entries[name]
        if path.is_dir():
            return Results(path)
        _check_whole([path])
        return read_csv(path) if path.suffix == ".csv" else xr.load_dataset(path)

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

    def plots(self) -> dict[str, Any]:
        """The report's Matplotlib figures of this node, or of the study's leaderboard, by name."""
        import matplotlib

        from etesian.report.drawings import DRAWINGS
        from etesian.report.style import RC

        kind = "leaderboard" if (self._path / "leaderboard.csv").exists() else self._path.parent.name
        if kind not in DRAWINGS:
            raise ValueError(f"{self._path} has no figures of its own; pick a node, as in results.links['name']")
        _check_whole(self._path.glob("*.*"))
        with matplotlib.rc_context(RC):
            return {drawing.name: drawing.figure for drawing in DRAWINGS[kind](self._path)}


def open_results(path: str | Path) -> Results:
    """Open `results/<study>`, as in `open_results("results/demo").links["gales-by-som"].table`."""
    if not Path(path).is_dir():
        raise FileNotFoundError(f"{path} is no folder of results; give results/<study>")
    if Path(path, OUTDATED_REPORT).exists():
        warnings.warn(f"the latest run of {path} did not reach its report; run it again for all results", stacklevel=2)
    return Results(Path(path))
