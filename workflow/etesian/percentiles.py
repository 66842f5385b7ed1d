"""Exact percentiles of labelled arrays, lazy or in memory."""

import math
from itertools import pairwise, product

import numpy as np
import xarray as xr

from etesian.methods.parallel import cores, ordered_map, slices
from etesian.methods.tails import Scan, block_width, tail_length

_READ_VALUES = 2**21


def _chunk_edges(variable: xr.Variable, dim: str) -> list[int]:
    if variable.chunks:
        return np.cumsum([0, *variable.chunksizes[dim]]).tolist()
    size = variable.sizes[dim]
    chunk = variable.encoding.get("preferred_chunks", {}).get(dim)
    return [*range(0, size, chunk if isinstance(chunk, int) else size), size]


def _boxes(edges: list[list[int]], max_sites: int) -> list[tuple[slice, ...]]:
    """The chunks of space, halved until each has at most `max_sites`."""
    waiting = [tuple(slice(*side) for side in box) for box in product(*map(pairwise, edges))]
    boxes = []
    while waiting:
        box = waiting.pop()
        if _sites_in(box) <= max_sites:
            boxes.append(box)
            continue
        axis = next(axis for axis, side in enumerate(box) if side.stop - side.start > 1)
        start, stop = box[axis].start, box[axis].stop
        for half in pairwise((start, (start + stop) // 2, stop)):
            waiting.append((*box[:axis], slice(*half), *box[axis + 1 :]))
    return boxes


def _sites_in(box: tuple[slice, ...]) -> int:
    return math.prod(side.stop - side.start for side in box)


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
    variable, length, upper = data.variable, data.sizes[dim], q >= 50
    space = [str(name) for name in data.dims if name != dim]
    keep, dtype = tail_length(length, q, upper), np.result_type(data.dtype, np.float32)
    edges, width = [_chunk_edges(variable, name) for name in space], block_width(keep * dtype.itemsize // 8)
    # Wide chunks are decoded in parallel for one large scan, rather than once for each of several small ones.
    widest = math.prod(max(np.diff(own), default=0) for own in edges)
    lazy = bool(variable.chunks) or not variable._in_memory
    shared = lazy and (widest > width or math.prod(len(own) - 1 for own in edges) < cores())
    boxes = _boxes(edges, 2 * width if shared else width if lazy else min(width, 512))
    time_edges = _chunk_edges(variable, dim)

    def scan(box: tuple[slice, ...]) -> np.ndarray:
        sites = _sites_in(box)

        def read(rows: slice) -> tuple[slice, np.ndarray]:
            block = variable.isel({dim: rows, **dict(zip(space, box, strict=True))}).compute(
                scheduler="synchronous"
            )
            return rows, block.transpose(dim, *space).values.reshape(-1, sites).astype(dtype, copy=False)

        rows = slices(length, _READ_VALUES // sites)
        if len(time_edges) > 2:
            joined = max(1, _READ_VALUES // (sites * time_edges[1]))
            rows = [slice(*pair) for pair in pairwise([*time_edges[:-1:joined], length])]
        return (
            Scan(sites, length, upper, dtype, keep=keep, timed=False)
            .feed(ordered_map(read, rows))
            .percentile(q)
        )

    out = np.empty([data.sizes[name] for name in space])
    for box, values in zip(boxes, map(scan, boxes) if shared else ordered_map(scan, boxes), strict=True):
        out[box] = values.reshape(np.shape(out[box]))
    coords = {name: coord for name, coord in data.coords.items() if dim not in coord.dims}
    return xr.DataArray(out, dims=space, coords=coords, attrs=data.attrs, name=data.name)
