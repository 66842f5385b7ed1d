"""Writes the yearly pieces that a store still lacks, with dask."""

import logging
import os
import pickle
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict
from multiprocessing import get_context, parent_process
from pathlib import Path
from threading import Thread
from typing import Any
from zlib import crc32

import dask
import dask.multiprocessing
import numpy as np

from etesian.atomic import publish, remove, scratch_name
from etesian.store import (
    SLAB_VALUES,
    Source,
    chunk_shape,
    piece_record,
    seal_piece,
    write_manifest,
    write_slab,
)
from etesian.study.fingerprints import digest

log = logging.getLogger(__name__)
_source: Source
"""What the tasks read. Workers get it once, rather than with every task."""


def _hold(source: Source) -> None:
    global _source
    _source = source


def _slab(folder: Path, row: int, steps: np.ndarray, chunks: tuple[int, int]) -> list[int]:
    return write_slab(folder, row, _source.read(steps), chunks)


def _finish(scratch: Path, target: Path, steps: np.ndarray, chunks: tuple[int, int], *checksums: list[int]) -> None:
    seal_piece(scratch, _source, _source.times[steps], chunks, list(checksums))
    publish(scratch, target)


def _can_pickle(source: Source) -> bool:
    try:
        return bool(pickle.dumps(source))
    except (pickle.PicklingError, AttributeError):
        return False


def _compute(tasks: list, source: Source, workers: int) -> None:
    """In processes, because HDF5 decodes in one thread at a time."""
    _hold(source)
    # Forked workers inherit the source; others would need it pickled, which a derived one cannot be.
    if workers == 1 or (sys.platform != "linux" and not _can_pickle(source)):
        dask.compute(*tasks, scheduler="synchronous")
        return
    import zarr  # noqa: F401  (once, before the workers fork)

    context = get_context("fork" if sys.platform == "linux" else "spawn")
    with ProcessPoolExecutor(workers, context, _start_worker, (source,)) as pool:
        try:
            dask.compute(*tasks, scheduler="processes", pool=pool, chunksize=1)
        except dask.multiprocessing.RemoteException as error:
            raise error.exception from error


def _start_worker(source: Source) -> None:
    """A worker must not outlive a job that was killed."""

    def leave_with_parent() -> None:
        parent = parent_process()
        assert parent
        parent.join()
        os._exit(1)

    _hold(source)
    Thread(target=leave_with_parent, daemon=True).start()


def convert(source: Source, identity: Any, manifest: Path, workers: int) -> None:
    """Store a source. `identity` is all that decides its values apart from the period and their origin."""
    store = digest([identity, source.sites.digest, asdict(source.meta), chunk_shape(source, 1)[1]])
    years = source.times.year
    pieces, tasks, values = [], [], 0
    with ExitStack() as cleanup:
        for year in np.unique(years).tolist():
            steps = np.flatnonzero(years == year)
            content = digest([crc32(source.times.seconds[steps].tobytes()), source.origin(steps)])
            pieces.append(f"{store}/{year}-{content}.zarr")
            target = manifest.parent / pieces[-1]
            if piece_record(target):
                continue
            remove(target)
            scratch, chunks = scratch_name(target), chunk_shape(source, len(steps))
            cleanup.callback(remove, scratch)
            slabs = np.split(steps, range(chunks[0], len(steps), chunks[0]))
            written = [dask.delayed(_slab)(scratch, row, part, chunks) for row, part in enumerate(slabs)]
            tasks.append(dask.delayed(_finish)(scratch, target, steps, chunks, *written))
            values += len(steps) * source.width
        log.info(f"converting {len(tasks)} of {len(pieces)} yearly pieces")
        _compute(tasks, source, workers if values > SLAB_VALUES // 100 else 1)
    records = [{"path": piece, **(piece_record(manifest.parent / piece) or {})} for piece in pieces]
    write_manifest(manifest, source, {"pieces": records})
