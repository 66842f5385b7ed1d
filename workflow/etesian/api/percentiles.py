"""Exact percentiles of labelled arrays, lazy or in memory."""

import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise, product
from operator import getitem
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from etesian.api.dask_chunks import chunk_reader, mapper_for
from etesian.methods.events.tails import Rows, Scan, block_width, tail_length
from etesian.methods.numerics.parallel import cores, ordered_map, read_ahead, slices

Percentiles = Callable[[int, Rows], np.ndarray]


def _in_memory(values: np.ndarray, width: int, percentiles: Percentiles) -> np.ndarray:
    table = values.reshape(len(values), -1)

    def block(columns: slice) -> np.ndarray:
        return percentiles(columns.stop - columns.start, iter([(slice(0, len(table)), table[:, columns])]))

    found = list(ordered_map(block, slices(table.shape[1], min(width, 512))))
    return np.concatenate([np.empty(0), *found]).reshape(values.shape[1:])


class Column(NamedTuple):
    """Some sites of one column of chunks."""

    chunks: tuple[int, ...]
    sites: slice


def _chunk_by_chunk(array: Any, width: int, percentiles: Percentiles) -> np.ndarray:
    """A task folds one column of chunks along time, which no dask reduction can do in bounded memory."""
    chunk = chunk_reader(array)
    rows, *sides = ([slice(*pair) for pair in pairwise(np.cumsum([0, *sizes]).tolist())] for sizes in array.chunks)
    boxes = {
        index: tuple(map(getitem, sides, index, strict=True)) for index in product(*map(range, array.numblocks[1:]))
    }
    sizes = {index: math.prod(side.stop - side.start for side in box) for index, box in boxes.items()}
    columns = [Column(index, sites) for index, size in sizes.items() for sites in slices(size, 2 * width)]
    tasks = max(1, len(columns))

    def read(column: Column, row: int) -> tuple[slice, np.ndarray]:
        values = np.asarray(chunk((row, *column.chunks)))
        return rows[row], values.reshape(len(values), sizes[column.chunks])[:, column.sites]

    def fold(column: Column) -> np.ndarray:
        # With fewer tasks than cores, the others decode.
        chunks = read_ahead(partial(read, column), range(len(rows)), max(1, cores() // tasks))
        return percentiles(column.sites.stop - column.sites.start, chunks)

    flat, out = {index: np.empty(size) for index, size in sizes.items()}, np.empty(array.shape[1:])
    for column, values in zip(columns, mapper_for(array)(fold, columns), strict=True):
        flat[column.chunks][column.sites] = values
    for index, box in boxes.items():
        out[box] = flat[index].reshape(out[box].shape)
    return out


def percentile(data: xr.DataArray | np.ndarray, q: float, dim: str = "time") -> xr.DataArray | np.ndarray:
    """The exact percentile along time, by NumPy's linear rule, ignoring NaN.

    Parameters
    ----------
    data : DataArray or array
        A lazy one is read chunk by chunk, on the dask scheduler that is set. A plain array's time is its first axis.
    q : float
        From 0 to 100.
    dim : str
        The name of a DataArray's time.

    Returns
    -------
    DataArray or array
        In memory, without `dim`.

    Examples
    --------
    >>> etesian.percentile(wind.data, 98).dims
    ('lat', 'lon')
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
