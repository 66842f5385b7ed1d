"""Compressed NetCDF-4 chunks, inflated by ISA-L and put in order by numba, in half of HDF5's time."""

import math
from itertools import product
from typing import Any

import numpy as np
import xarray as xr
from isal import isal_zlib

from etesian.methods.numerics.compiling import compiled

_DEFLATE, _SHUFFLE = 1, 2
"""HDF5's numbers for these filters."""
_PACKING = ("_FillValue", "missing_value", "scale_factor", "add_offset", "_Unsigned")
FEWEST_IN_CHUNK, FEWEST_READ = 2**14, 2**20
"""Values, below which HDF5 is as fast."""


@compiled
def _unshuffle(planes: np.ndarray, words: np.ndarray) -> None:
    """`planes` hold each word's first byte, then each one's second, and so on."""
    lowest = planes[0]
    for i in range(len(words)):
        words[i] = lowest[i]
    for place in range(1, len(planes)):
        plane, factor = planes[place], words.dtype.type(1 << 8 * place)
        for i in range(len(words)):
            words[i] |= words.dtype.type(plane[i] * factor)


def _inflated(stored: Any, corner: tuple[int, ...], is_shuffled: bool) -> np.ndarray | None:
    """None for a chunk that was never written, or not through all filters."""
    place = stored.id.get_chunk_info_by_coord(corner)
    if place.byte_offset is None or place.filter_mask:
        return None
    size, count = stored.dtype.itemsize, math.prod(stored.chunks)
    _, packed = stored.id.read_direct_chunk(corner)
    # Without the spare byte, ISA-L would double its full buffer to find the end.
    raw = np.frombuffer(isal_zlib.decompress(packed, bufsize=size * count + 1), np.uint8)
    if is_shuffled:
        planes, raw = raw.reshape(size, count), np.empty(count, f"<u{size}")
        _unshuffle(planes, raw)
    return raw.view(stored.dtype).reshape(stored.chunks)


def _packed_box(stored: Any, box: list[range]) -> np.ndarray | None:
    settings = stored.id.get_create_plist()
    filters = [settings.get_filter(number)[0] for number in range(settings.get_nfilters())]
    if filters not in ([_DEFLATE], [_SHUFFLE, _DEFLATE]) or not stored.dtype.isnative:
        return None
    values = np.empty([len(side) for side in box], stored.dtype)
    starts = [range(side.start // size * size, side.stop, size) for side, size in zip(box, stored.chunks, strict=True)]
    for corner in product(*starts):
        if (chunk := _inflated(stored, corner, _SHUFFLE in filters)) is None:
            return None
        in_box, in_chunk = [], []
        for side, start, size in zip(box, corner, chunk.shape, strict=True):
            low, high = max(side.start, start), min(side.stop, start + size)
            in_box.append(slice(low - side.start, high - side.start))
            in_chunk.append(slice(low - start, high - start))
        values[tuple(in_box)] = chunk[tuple(in_chunk)]
    return values


def read_deflated(name: str, variable: xr.Variable, index: dict[str, Any]) -> xr.Variable | None:
    """`variable.isel(index)`; None where HDF5 must do it, or does it as well."""
    encoding, keys = variable.encoding, [index.get(str(dim), slice(None)) for dim in variable.dims]
    is_plain = all(isinstance(key, int) or (isinstance(key, slice) and key.step in (None, 1)) for key in keys)
    if not (encoding.get("zlib") and is_plain and math.prod(encoding["chunksizes"]) >= FEWEST_IN_CHUNK):
        return None
    box = [
        range(size)[key if isinstance(key, slice) else slice(key, key + 1)]
        for key, size in zip(keys, variable.shape, strict=True)
    ]
    if math.prod(map(len, box)) < FEWEST_READ:
        return None
    import h5py

    # Through a Python file, since an HDF5 library that netCDF4 shares refuses a second opening by name.
    with open(encoding["source"], "rb") as raw, h5py.File(raw, "r") as file:
        values = _packed_box(file[name], box) if name in file and file[name].shape == variable.shape else None
    if values is None:
        return None
    packed = xr.Variable(variable.dims, values, {key: encoding[key] for key in _PACKING if key in encoding})
    decoded = xr.decode_cf(xr.Dataset({name: packed}), decode_times=False).variables[name].compute()
    return decoded[tuple(slice(None) if isinstance(key, slice) else 0 for key in keys)]
