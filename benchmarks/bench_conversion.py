"""Many compressed NetCDF files to Zarr. Every side starts in a fresh process, as a job does."""

import os
import shutil
import sys

import numpy as np
import pandas as pd
import xarray as xr

from etesian.config.loading import load_study
from etesian.planning.plan import Plan
from etesian.storage.field_store import open_field
from harness import Row, watched
from inputs import pressure

SHAPE = (81, 101)
WITH_XARRAY = """
import xarray as xr
data = xr.open_mfdataset("files/*.nc", chunks={"time": -1}).drop_encoding()
data.chunk(time=744).to_zarr("peer.zarr", mode="w", zarr_format=2)
"""
ONLY_DECODING = """
import glob, multiprocessing, os, netCDF4
def decode(path):
    with netCDF4.Dataset(path) as file:
        file.set_auto_mask(False)
        file["msl"][:]
multiprocessing.get_context("fork").Pool(len(os.sched_getaffinity(0))).map(decode, glob.glob("files/*.nc"), 1)
"""


def write_months(folder, count):
    """Hourly and compressed, at the 16 bits of precision that ERA5 has."""
    folder.mkdir(exist_ok=True)
    values = (pressure(744, np.prod(SHAPE)) * 4).round().reshape(744, *SHAPE) / 4
    for number, month in enumerate(pd.period_range("2001-01", periods=count, freq="M")):
        times = pd.date_range(month.start_time, month.end_time, freq="h")
        coords = {"time": times, "lat": 60 - np.arange(SHAPE[0]) / 4, "lon": np.arange(SHAPE[1]) / 4}
        if not (path := folder / f"{month}.nc").exists():
            dataset = xr.Dataset({"msl": (list(coords), values[: len(times)] + number, {"units": "Pa"})}, coords)
            dataset.to_netcdf(path, encoding={"msl": {"zlib": True, "complevel": 1, "chunksizes": (168, 41, 51)}})


def convert(folder):
    shutil.rmtree(folder / "resources", ignore_errors=True)
    field = {"source": "files", "path": str(folder / "files/*.nc"), "variable": "msl"}
    (job,) = Plan(load_study({"name": "bench", "fields": {"msl": field}})).jobs("fields")
    seconds, memory, _ = watched([sys.executable, "-m", "etesian.runtime.launch", job.label, job.log, job.spec], folder)
    return seconds, memory, folder / job.target


def run(folder):
    for months in (24, 240):
        write_months(folder / "files", months)
        repeats = range(3 if months == 24 else 1)
        os.sync()
        seconds, memory, manifest = min(convert(folder) for _ in repeats)
        first = xr.load_dataset(folder / "files/2001-01.nc").msl.values[:, ::-1].reshape(744, -1)
        equal = np.array_equal(open_field(manifest).read(np.arange(744)), first)
        shutil.rmtree(folder / "resources")
        job = f"convert {months} monthly NetCDF files, {months * first.nbytes / 1e9:.1f} GB decoded"
        for peer, code in (
            ("open_mfdataset, to_zarr", WITH_XARRAY),
            ("only decoding", ONLY_DECODING),
        ):
            theirs, their_memory, _ = min(watched([sys.executable, "-c", code], folder) for _ in repeats)
            quality = f"values {'equal' if equal else 'DIFFER'}; {memory:.2f} GB against {their_memory:.2f} GB"
            yield Row(job, peer, seconds, theirs, quality)
