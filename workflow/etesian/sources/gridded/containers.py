"""Opens NetCDF, GRIB, Zarr and zips of them, by their content."""

import os
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from threading import RLock

import numpy as np
import xarray as xr

from etesian.atomic import atomically, remove
from etesian.errors import StudyError
from etesian.study.states import size_of, state_of

RAW = {"decode_times": False, "decode_timedelta": False, "cache": False, "create_default_indexes": False}
_C_LIBRARIES = RLock()
"""netCDF, HDF5 and ecCodes must not be entered by two of a dask worker's threads at once."""


def _magic(path: str) -> bytes:
    if os.path.isdir(path):
        return b""
    with open(path, "rb") as file:
        return file.read(4)


def is_gridded(path: str) -> bool:
    return os.path.isdir(path) or _magic(path).startswith((b"CDF", b"\x89HDF", b"GRIB", b"PK"))


def unpacked(path: str, folder: Path) -> list[str]:
    """The file itself, or the members of a zip archive, which the CDS also sends under the name .nc."""
    if _magic(path) != b"PK\x03\x04":
        return [path]
    target = folder / state_of(path)[:16]
    try:
        with zipfile.ZipFile(path) as archive:
            packed = sum(member.file_size for member in archive.infolist())
            if target.exists() and size_of(target) != packed:
                remove(target)
            if not target.exists():
                with atomically(target) as scratch:
                    archive.extractall(scratch)
    except zipfile.BadZipFile as error:
        raise StudyError(f"{path} is a damaged zip archive ({error}); download it again") from None
    return sorted(str(member) for member in target.rglob("[!.]*") if member.suffix in (".nc", ".grib", ".grb"))


@contextmanager
def opened(path: str, variable: str = "", sparse: bool = False) -> Iterator[list[xr.Dataset]]:
    """A file's datasets; a GRIB file can hold several. Read errors inside the block name the file.

    In a Zarr store, `variable` must have every chunk that is read, unless it is sparse.
    """
    with nullcontext() if os.path.isdir(path) else _C_LIBRARIES, _opened(path, variable, sparse) as datasets:
        yield datasets


@contextmanager
def _opened(path: str, variable: str, sparse: bool) -> Iterator[list[xr.Dataset]]:
    datasets: list[xr.Dataset] = []
    try:
        with warnings.catch_warnings(action="ignore"):
            if os.path.isdir(path):
                from etesian.strict_zarr import StrictStore

                datasets = [xr.open_dataset(StrictStore.at(path, variable, sparse), engine="zarr", **RAW)]  # type: ignore[arg-type]
            elif _magic(path) == b"GRIB":
                import cfgrib

                options = {"indexpath": "", "time_dims": ("valid_time",), "errors": "raise"}
                datasets = cfgrib.open_datasets(path, options, decode_times=False, decode_timedelta=False)
            else:
                datasets = [xr.open_dataset(path, engine="netcdf4", **RAW)]  # type: ignore[arg-type]
                _check_length(path, datasets[0])
            yield datasets
    except (StudyError, MemoryError):
        raise
    except Exception as error:  # netCDF, HDF5, ecCodes and Zarr each have their own
        raise StudyError(
            f"{path} cannot be read as NetCDF, GRIB or Zarr ({error}); if it is cut short, fetch it again"
        ) from None
    finally:
        for dataset in datasets:
            dataset.close()


def _check_length(path: str, dataset: xr.Dataset) -> None:
    """The netCDF library reads the lost end of a classic file as zeros."""
    if _magic(path)[:3] == b"CDF":
        needed = sum(v.size * np.dtype(v.encoding["dtype"]).itemsize for v in dataset.variables.values())
        if os.path.getsize(path) < needed:
            raise OSError(f"it has {os.path.getsize(path)} of at least {needed} bytes")
