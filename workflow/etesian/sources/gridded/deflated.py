"""Compressed NetCDF-4 chunks, inflated by ISA-L in about half of HDF5's time."""

from itertools import product
from typing import Any

import h5py
import numpy as np
import xarray as xr
from isal import isal_zlib

_PIPELINES = ([h5py.h5z.FILTER_DEFLATE], [h5py.h5z.FILTER_SHUFFLE, h5py.h5z.FILTER_DEFLATE])
_PACKING = ("_FillValue", "missing_value", "scale_factor", "add_offset", "_Unsigned")
_WORTHWHILE = 2**14
"""Values in a chunk, below which HDF5's own loop is faster than ours."""


def _inflate(stored: Any, corner: tuple[int, ...]) -> np.ndarray | None:
    """None for a chunk that was never written, or not through all filters."""
    place = stored.id.get_chunk_info_by_coord(corner)
    if place.byte_offset is None or place.filter_mask:
        return None
    size = stored.dtype.itemsize
    packed = stored.id.read_direct_chunk(corner)[1]
    raw = np.frombuffer(isal_zlib.decompress(packed, bufsize=size * int(np.prod(stored.chunks))), np.uint8)
    if stored.shuffle:
        planes = raw.reshape(size, -1)
        raw = planes[-1].astype(f"<u{size}")
        for plane in planes[-2::-1]:
            raw <<= 8
            raw |= plane
    return raw.view(stored.dtype).reshape(stored.chunks)


def read_deflated(name: str, variable: xr.Variable, index: dict[str, Any]) -> xr.Variable | None:
    """`variable.isel(index)` for integers and plain slices; None where HDF5 must do it."""
    encoding = variable.encoding
    if not encoding.get("zlib") or np.prod(encoding["chunksizes"]) < _WORTHWHILE:
        return None
    keys = [index.get(str(dim), slice(None)) for dim in variable.dims]
    ranges = [
        range(size)[k if isinstance(k, slice) else slice(k, k + 1)]
        for k, size in zip(keys, variable.shape, strict=True)
    ]
    # Through a Python file, since an HDF5 library that netCDF4 shares refuses a second opening by name.
    with open(encoding["source"], "rb") as raw, h5py.File(raw, "r") as file:
        stored = file[name]
        settings = stored.id.get_create_plist()
        filters = [settings.get_filter(i)[0] for i in range(settings.get_nfilters())]
        if filters not in _PIPELINES or stored.shape != variable.shape:
            return None
        values = np.empty([len(wanted) for wanted in ranges], stored.dtype)
        starts = (range(r.start // size * size, r.stop, size) for r, size in zip(ranges, stored.chunks, strict=True))
        for corner in product(*starts):
            if (chunk := _inflate(stored, corner)) is None:
                return None
            sides = [
                (max(r.start, c), min(r.stop, c + n), r.start, c)
                for r, c, n in zip(ranges, corner, chunk.shape, strict=True)
            ]
            inside = chunk[tuple(slice(low - c, high - c) for low, high, _, c in sides)]
            values[tuple(slice(low - start, high - start) for low, high, start, _ in sides)] = inside
    packed = xr.Variable(variable.dims, values, {key: encoding[key] for key in _PACKING if key in encoding})
    decoded = xr.decode_cf(xr.Dataset({name: packed}), decode_times=False).variables[name].compute()
    return decoded[tuple(slice(None) if isinstance(key, slice) else 0 for key in keys)]
