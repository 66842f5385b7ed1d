"""Users' dask arrays, read piece by piece from within tasks, so that memory stays bounded."""

import sys
from collections.abc import Callable
from typing import Any

from etesian.data.blocks import map_blocks
from etesian.methods.numerics.parallel import ordered_map


def _client_holding(array: Any) -> Any:
    futures = sys.modules["distributed"].futures_of(array) if "distributed" in sys.modules else []
    return futures[0].client if futures else None


def mapper_for(array: Any) -> Callable:
    """Tasks on the user's scheduler; but chunks that were persisted can only be had from their client, here."""
    return ordered_map if _client_holding(array) else map_blocks


def scheduler_for(array: Any) -> Callable:
    """What computes a piece of the array within such a task."""
    import dask

    return client.get if (client := _client_holding(array)) else dask.get


def chunk_reader(array: Any) -> Callable[[tuple[int, ...]], Any]:
    import dask
    from dask.optimization import cull

    if client := _client_holding(array):
        return lambda index: array.blocks[index].compute(scheduler=client)
    # Optimised once, where `blocks` would do it for each chunk.
    (optimized,) = dask.optimize(array)
    graph, name = dict(optimized.dask), optimized.name
    return lambda index: dask.get(cull(graph, [(name, *index)])[0], (name, *index))
