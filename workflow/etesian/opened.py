"""A study's results, as xarray and pandas objects."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import xarray as xr

from etesian.errors import suggest
from etesian.results import read_csv


class Results(Mapping):
    """A folder of results. Its folders, CSV and NetCDF files are items and attributes, and are read on use."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def _entries(self) -> dict[str, Path]:
        paths = (path for path in sorted(self.path.glob("[!.]*")) if path.name not in ("figures", "logs"))
        entries: dict[str, Path] = {}
        for path in paths:
            if path.is_dir() or path.suffix in (".csv", ".nc"):
                # Where a table and a map share a name, the map is `<name>_nc`.
                name = path.name if path.is_dir() else path.stem
                entries[f"{name}_nc" if name in entries else name] = path
        return entries

    def __getitem__(self, name: str) -> Any:
        if name not in (entries := self._entries()):
            raise KeyError(f"{self.path} has no '{name}'; {suggest(name, entries)}")
        path = entries[name]
        return Results(path) if path.is_dir() else read_csv(path) if path.suffix == ".csv" else xr.load_dataset(path)

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name] if name != "path" else object.__getattribute__(self, name)
        except KeyError as error:
            raise AttributeError(*error.args) from None

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries())

    def __len__(self) -> int:
        return len(self._entries())

    def __repr__(self) -> str:
        return f"Results({self.path}: {', '.join(self)})"

    def plots(self) -> dict[str, Any]:
        """The report's Matplotlib figures of this node, or of the study's leaderboard, by name."""
        import matplotlib

        from etesian.report.drawings import DRAWINGS
        from etesian.report.style import RC

        kind = "leaderboard" if (self.path / "leaderboard.csv").exists() else self.path.parent.name
        if kind not in DRAWINGS:
            raise ValueError(f"{self.path} has no figures of its own; pick a node, as in results.links['name']")
        with matplotlib.rc_context(RC):
            return {drawing.name: drawing.figure for drawing in DRAWINGS[kind](self.path)}


def open_results(path: str | Path) -> Results:
    """Open `results/<study>`, as in `open_results("results/demo").links["gales-by-som"].table`."""
    if not Path(path).is_dir():
        raise FileNotFoundError(f"{path} is no folder of results; give results/<study>")
    return Results(Path(path))
