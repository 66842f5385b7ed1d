"""Opens NetCDF, GRIB, Zarr and zips of them, by their content."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from threading import RLock
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from etesian.errors import StudyError
from etesian.sources.archives import members_of
from etesian.sources.gridded.ragged import by_station

if TYPE_CHECKING:
    from etesian.storage.strict_zarr import Guard

RAW = {"decode_times": False, "decode_timedelta": False, "cache": False, "create_default_indexes": False}
_C_LIBRARIES = RLock()
"""netCDF, HDF5 and ecCodes must not be entered by two of a dask worker's threads at once."""


def _magic(path: str) -> bytes:
    if os.path.isdir(path):
        return b""
    with open(path, "rb") as file:
        return file.read(4)


def is_gridded(path: str) -> bool:
    return os.path.isdir(path) or _magic(path).startswith((b"CDF", b"\x89HDF", b"GRIB"))


def unpacked(path: str, folder: Path) -> list[str]:
    """The file itself, or the gridded members of a zip archive, which the CDS also sends under the name .nc."""
    return [member for member in members_of(path, folder) if member == path or is_gridded(member)]


@contextmanager
def opened(path: str, guard: Guard | None = None) -> Iterator[list[xr.Dataset]]:
    """A file's datasets; a GRIB file can hold several. Read errors inside the block name the file."""
    with nullcontext() if os.path.isdir(path) else _C_LIBRARIES, _opened(path, guard) as datasets:
        yield datasets


@contextmanager
def _opened(path: str, guard: Guard | None) -> Iterator[list[xr.Dataset]]:
    datasets: list[xr.Dataset] = []
    try:
        with warnings.catch_warnings(action="ignore"):
            if os.path.isdir(path):
                from etesian.storage.strict_zarr import StrictStore

                datasets = [xr.open_dataset(StrictStore.at(path, guard), engine="zarr", **RAW)]  # type: ignore[arg-type]
            elif _magic(path) == b"GRIB":
                from etesian.sources.gridded.grib import open_grib

                datasets = open_grib(path)
            else:
                datasets = [xr.open_dataset(path, engine="netcdf4", **RAW)]  # type: ignore[arg-type]
                _check_length(path, datasets[0])
            yield [_by_station(path, dataset) for dataset in datasets]
    except StudyError, MemoryError:
        raise
    except Exception as error:  # netCDF, HDF5, ecCodes and Zarr each have their own
        raise StudyError(
            f"{path} cannot be read as NetCDF, GRIB or Zarr ({error}); if it is cut short, fetch it again, "
            "and if it is a table, use source: table"
        ) from None
    finally:
        for dataset in datasets:
            dataset.close()


def _by_station(path: str, dataset: xr.Dataset) -> xr.Dataset:
    try:
        return by_station(dataset)
    except StudyError as error:
        raise StudyError(f"{path}: {error}") from None


def _check_length(path: str, dataset: xr.Dataset) -> None:
    """The netCDF library reads the lost end of a classic file as zeros."""
    if _magic(path)[:3] == b"CDF":
        needed = sum(v.size * np.dtype(v.encoding["dtype"]).itemsize for v in dataset.variables.values())
        if os.path.getsize(path) < needed:
            raise OSError(f"it has {os.path.getsize(path)} of at least {needed} bytes")
