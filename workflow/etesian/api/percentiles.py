"""Exact percentiles of labelled arrays, lazy or in memory."""

import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise, product
from typing import Any

import numpy as np
import xarray as xr

from etesian.api.dask_chunks import chunk_reader
from etesian.methods.events.tails import Rows, Scan, block_width, tail_length
from etesian.methods.numerics.parallel import cores, ordered_map, read_ahead, slices

Percentiles = Callable[[int, Rows], np.ndarray]


def _in_memory(values: np.ndarray, width: int, percentiles: Percentiles) -> np.ndarray:
    table = values.reshape(len(values), -1)

    def block(columns: slice) -> np.ndarray:
        return percentiles(columns.stop - columns.start, iter([(slice(0, len(table)), table[:, columns])]))

    found = list(ordered_map(block, slices(table.shape[1], min(width, 512))))
    return np.concatenate([np.empty(0), *found]).reshape(values.shape[1:])


def _chunk_by_chunk(array: Any, width: int, percentiles: Percentiles) -> np.ndarray:
    """Each column of chunks is folded along time, which no dask reduction can do in bounded memory."""
    chunk = chunk_reader(array)
    sides = [[slice(*pair) for pair in pairwise(np.cumsum([0, *sizes]).tolist())] for sizes in array.chunks]
    # Wide or few columns are decoded in parallel for one large scan, rather than again for each small one.
    shared = math.prod(array.chunksize[1:]) > width or math.prod(array.numblocks[1:]) < cores()
    readers = cores() if shared else 1

    def read(index: tuple[int, ...], columns: slice, row: int) -> tuple[slice, np.ndarray]:
        values = np.asarray(chunk((row, *index)))
        return sides[0][row], values.reshape(len(values), math.prod(values.shape[1:]))[:, columns]

    def column(index: tuple[int, ...]) -> tuple[tuple[slice, ...], np.ndarray]:
        box = tuple(side[i] for side, i in zip(sides[1:], index, strict=True))
        shape = [side.stop - side.start for side in box]
        found = [
            percentiles(part.stop - part.start, read_ahead(partial(read, index, part), range(len(sides[0])), readers))
            for part in slices(math.prod(shape), 2 * width)
        ]
        return box, np.concatenate([np.empty(0), *found]).reshape(shape)

    out, indices = np.empty(array.shape[1:]), product(*map(range, array.numblocks[1:]))
    for box, values in map(column, indices) if shared else ordered_map(column, indices):
        out[box] = values
    return out


def percentile(data: xr.DataArray | np.ndarray, q: float, dim: str = "time") -> xr.DataArray | np.ndarray:
    """The q-th percentile (0 to 100) along time, or along a plain array's first axis.

    Exact, by NumPy's linear rule, ignoring NaN. A lazy array is read chunk by chunk, and the result is in memory.
    """
    if not isinstance(data, xr.DataArray):
        return np.asarray(percentile(xr.DataArray(data), q, "dim_0"))
    if not 0 <= q <= 100:
        raise ValueError(f"q is {q}, but a percentile lies between 0 and 100")
    if not data.sizes.get(dim):
        raise ValueError(f"the data have no steps along '{dim}'; set dim to one of {data.dims}")
    length, upper, variable = data.sizes[dim], q >= 50, data.variable
    keep, dtype = tail_length(length, q, upper), np.result_type(data.dtype, np.float32)
    width = block_width(keep * dtype.itemsize // 8)

    def percentiles(sites: int, rows: Rows) -> np.ndarray:
        return Scan(sites, length, upper, dtype, keep=keep, timed=False).feed(rows).percentile(q)

    if not variable.chunks and not variable._in_memory:
        variable = variable.chunk(variable.encoding.get("preferred_chunks") or {dim: "auto"})
    variable = variable.transpose(dim, ...)
    out = (_chunk_by_chunk if variable.chunks else _in_memory)(variable.data, width, percentiles)
    coords = {name: coord for name, coord in data.coords.items() if dim not in coord.dims}
    return xr.DataArray(out, dims=variable.dims[1:], coords=coords, attrs=data.attrs, name=data.name)
