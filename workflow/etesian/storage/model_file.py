"""A fitted model in one NetCDF file: a group for each of its parts, with groups for their tables and datasets."""

import hashlib
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import pandas as pd
import xarray as xr

from etesian.errors import StudyError, check_format
from etesian.storage.result_files import as_read, writing_netcdf
from etesian.support.atomic import atomically

FORMAT = 1
_SEAL = b"\nsha256 of this Etesian model: "
"""Follows the file's own end, with the checksum of all before it. NetCDF by itself would not notice a flipped bit."""


@dataclass(frozen=True)
class ModelPart:
    kind: str
    name: str
    settings: str
    """As JSON."""
    tables: Mapping[str, pd.DataFrame]
    datasets: Mapping[str, xr.Dataset]


@dataclass(frozen=True)
class ModelFile:
    parts: Sequence[ModelPart]
    """Each after those that it needs."""
    is_synthetic: bool


def _as_dataset(table: pd.DataFrame) -> xr.Dataset:
    def plain(column: pd.Series) -> object:
        if not pd.api.types.is_numeric_dtype(column):
            return column.fillna("").to_numpy(str)
        return column.to_numpy(float) if column.hasnans else column.to_numpy()

    return xr.Dataset({name: ("row", plain(column)) for name, column in table.items()})


def _as_table(dataset: xr.Dataset) -> pd.DataFrame:
    return as_read(pd.DataFrame({name: variable.values for name, variable in dataset.items()}))


def write_model(model: ModelFile, path: Path) -> None:
    kinds = " ".join(part.kind for part in model.parts)
    root = {"Conventions": "CF-1.11", "etesian_model": FORMAT, "parts": kinds, "synthetic": int(model.is_synthetic)}
    groups = {"/": xr.Dataset(attrs=root)}
    for part in model.parts:
        groups[part.kind] = xr.Dataset(attrs={"node": part.name, "settings": part.settings})
        groups |= {f"{part.kind}/tables/{name}": _as_dataset(table) for name, table in part.tables.items()}
        groups |= {f"{part.kind}/datasets/{name}": dataset.drop_encoding() for name, dataset in part.datasets.items()}
    if not path.parent.is_dir() or path.is_dir():
        raise StudyError(f"{path} cannot be written; name a file in a folder that exists")
    tree = xr.DataTree.from_dict(groups)
    encoding = {group.path: _packing(group.dataset) for group in tree.subtree}
    with atomically(path) as scratch, writing_netcdf(path):
        tree.to_netcdf(scratch, engine="netcdf4", encoding=encoding)
        checksum = hashlib.sha256(scratch.read_bytes()).hexdigest()
        with scratch.open("ab") as file:
            file.write(_SEAL + checksum.encode())


def _packing(dataset: xr.Dataset) -> dict[Hashable, dict]:
    return {
        name: {"zlib": True, "complevel": 1, **({"dtype": "S1"} if variable.dtype.kind == "U" else {})}
        for name, variable in dataset.data_vars.items()
        if variable.size >= 500
    }


def _check_seal(path: Path) -> None:
    """A file that another program has rewritten has none."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 200))
        is_sealed = _SEAL in file.read()
    if is_sealed:
        content, _, checksum = path.read_bytes().rpartition(_SEAL)
        if hashlib.sha256(content).hexdigest().encode() != checksum:
            raise StudyError(f"{path} is damaged, or was edited: its checksum differs; copy it again")


def read_model(path: Path) -> ModelFile:
    try:
        _check_seal(path)
        with xr.open_datatree(path, engine="netcdf4", decode_times=False, decode_timedelta=False) as tree:
            if "etesian_model" not in (root := tree.attrs):
                raise StudyError(f"{path} is no model; give the model.nc of patterns or a link, or what `save` wrote")
            check_format(path, root["etesian_model"], FORMAT)
            groups = {PurePosixPath(name): dataset.load() for name, dataset in tree.to_dict().items()}
    except StudyError:
        raise
    except (OSError, RuntimeError, ValueError) as error:
        raise StudyError(f"{path} cannot be read ({error}); check the path, or copy the model again") from None

    def within(kind: str, section: str) -> dict[str, xr.Dataset]:
        return {name.name: group for name, group in groups.items() if name.parent == PurePosixPath("/", kind, section)}

    parts = []
    for kind in root["parts"].split():
        if PurePosixPath("/", kind) not in groups:
            raise StudyError(f"{path} has lost its {kind}, as when a program drops NetCDF's groups; copy it again")
        attrs = groups[PurePosixPath("/", kind)].attrs
        tables = {name: _as_table(group) for name, group in within(kind, "tables").items()}
        parts.append(ModelPart(kind, attrs["node"], attrs["settings"], tables, within(kind, "datasets")))
    return ModelFile(parts, bool(root["synthetic"]))
