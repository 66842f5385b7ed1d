"""Users' dask arrays, read piece by piece from within our own threads."""

import sys
from collections.abc import Callable
from typing import Any


def scheduler_for(array: Any) -> Callable:
    """The calling thread; but chunks that were persisted on a cluster can only be had from its client."""
    import dask

    futures = sys.modules["distributed"].futures_of(array) if "distributed" in sys.modules else []
    return futures[0].client.get if futures else dask.get


def chunk_reader(array: Any) -> Callable[[tuple[int, ...]], Any]:
    import dask
    from dask.optimization import cull

    if (scheduler := scheduler_for(array)) is not dask.get:
        return lambda index: array.blocks[index].compute(scheduler=scheduler)
    # Optimised once, where `blocks` would do it for each chunk.
    (optimized,) = dask.optimize(array)
    graph = dict(optimized.dask)
    return lambda index: dask.get(cull(graph, [(optimized.name, *index)])[0], (optimized.name, *index))
