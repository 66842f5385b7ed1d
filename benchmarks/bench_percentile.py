"""The 98th percentile of 525,888 half-hours, from Zarr."""

import numpy as np
import xarray as xr

import etesian
from harness import Row, isolated
from inputs import wind_store

STEPS, CHUNKS = 525_888, (16_384, 250)


def ours(path):
    return etesian.percentile(xr.open_zarr(path).wind, 98).values.tolist()


def with_xarray(path, sites_per_chunk):
    wind = xr.open_zarr(path, chunks={"time": -1, "site": sites_per_chunk}).wind
    return wind.quantile(0.98, "time").values.tolist()


def only_read(path):
    wind = xr.open_zarr(path).wind.data
    return float(wind.map_blocks(lambda block: block[:1, :1].copy(), chunks=(1, 1)).sum().compute())


def run(folder):
    path = str(folder / "wind.zarr")
    for codec, zarr_format in (("Zarr's default codec", 3), ("LZ4", 2)):
        job = f"98th percentile, 525,888 × 1,000, {codec}"
        wind_store(path, STEPS, 1000, CHUNKS, zarr_format)
        seconds, memory, result = isolated(ours, path)
        peer, peer_memory, _ = min(isolated(with_xarray, path, width, repeats=2) for width in (125, 250, 500))
        exact = np.percentile(xr.open_zarr(path, consolidated=False).wind[:, :250].values.astype(float), 98, axis=0)
        quality = f"largest error {np.abs(result[:250] - exact).max():g}; {memory:.2f} GB against {peer_memory:.1f} GB"
        yield Row(job, "xarray + dask, best chunking", seconds, peer, quality)
        yield Row(job, "only reading it", seconds, isolated(only_read, path)[0], "")
    wind_store(path, STEPS, 4000, CHUNKS)
    seconds, memory, _ = isolated(ours, path, repeats=1)
    job = "98th percentile, 525,888 × 4,000, Zarr's default codec"
    yield Row(job, "only reading it", seconds, isolated(only_read, path, repeats=1)[0], f"{memory:.2f} GB")
