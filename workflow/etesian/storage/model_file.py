"""A fitted model in one NetCDF file: a group for each of its parts, with groups for their tables and datasets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import pandas as pd
import xarray as xr

from etesian.errors import StudyError, check_format
from etesian.storage.result_files import as_read, writing_netcdf
from etesian.support.atomic import atomically

FORMAT = 1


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
    with atomically(path) as scratch, writing_netcdf(path):
        xr.DataTree.from_dict(groups).to_netcdf(scratch, engine="netcdf4")


def read_model(path: Path) -> ModelFile:
    try:
        with xr.open_datatree(path, engine="netcdf4", decode_times=False, decode_timedelta=False) as tree:
            groups = {PurePosixPath(name): dataset.load() for name, dataset in tree.to_dict().items()}
    except (OSError, RuntimeError) as error:
        raise StudyError(f"{path} cannot be read ({error}); check the path, or save the model again") from None
    root = groups[PurePosixPath("/")].attrs
    if "etesian_model" not in root:
        raise StudyError(f"{path} is no model; give a file that `save` wrote, or a node's folder of results")
    check_format(path, root["etesian_model"], FORMAT)

    def within(kind: str, section: str) -> dict[str, xr.Dataset]:
        return {name.name: group for name, group in groups.items() if name.parent == PurePosixPath("/", kind, section)}

    parts = []
    for kind in root["parts"].split():
        attrs = groups[PurePosixPath("/", kind)].attrs
        tables = {name: _as_table(group) for name, group in within(kind, "tables").items()}
        parts.append(ModelPart(kind, attrs["node"], attrs["settings"], tables, within(kind, "datasets")))
    return ModelFile(parts, bool(root["synthetic"]))
