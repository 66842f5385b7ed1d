"""Writes the yearly pieces that a store still lacks, with dask."""

import logging
import os
import pickle
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, nullcontext
from contextvars import ContextVar
from dataclasses import asdict
from multiprocessing import get_context, parent_process
from pathlib import Path
from threading import Thread
from typing import Any, NamedTuple

import dask
import dask.multiprocessing
import numpy as np
from dask.callbacks import Callback

from etesian.data.blocks import Parcel, require_visible, shares_memory
from etesian.data.field import Meta, Source
from etesian.errors import StudyError
from etesian.methods.numerics.parallel import as_worker, cores
from etesian.planning.identity import identity
from etesian.sources.summary import Tally, read_and_tally
from etesian.storage.field_store import SLAB_VALUES, chunk_shape, piece_record, seal_piece, slabs_by_year, write_slab
from etesian.support.atomic import exclusively, publish, remove, scratch_name
from etesian.support.progress import Progress

log = logging.getLogger(__name__)
_SOURCE: ContextVar[Source] = ContextVar("source")
"""What local tasks read. Workers get it once, rather than with every task."""


class Slab(NamedTuple):
    checksums: list[int]
    tally: Tally


def _slab(sent: Parcel | None, folder: Path, row: int, steps: np.ndarray, chunks: tuple[int, int]) -> Slab:
    require_visible(folder.parents[1])
    with as_worker() if sent else nullcontext():
        values, tally = read_and_tally(sent.open() if sent else _SOURCE.get(), steps)
    return Slab(write_slab(folder, row, values, chunks), tally)


def _finish(
    sent: Parcel | None, scratch: Path, target: Path, steps: np.ndarray, chunks: tuple[int, int], *slabs: Slab
) -> None:
    # A worker may have died between publishing the piece and saying so.
    if not target.exists():
        source = sent.open() if sent else _SOURCE.get()
        checksums, tally = [slab.checksums for slab in slabs], sum((slab.tally for slab in slabs), Tally())
        seal_piece(scratch, source, source.times[steps], chunks, checksums, asdict(tally))
        publish(scratch, target)


def _can_pickle(source: Source) -> bool:
    try:
        return bool(pickle.dumps(source))
    except pickle.PicklingError, AttributeError:
        return False


def _compute(tasks: list, source: Source, workers: int) -> None:
    """In processes, because HDF5 decodes in one thread at a time."""
    # Forked workers inherit the source; others would need it pickled, which a derived one cannot be.
    if workers == 1 or (sys.platform != "linux" and not _can_pickle(source)):
        with _SOURCE.set(source):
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

    _SOURCE.set(source)
    Thread(target=leave_with_parent, daemon=True).start()


def convert(
    source: Source, logic: Any, settings: Any, folder: Path, check_inputs: Callable[[], None], in_turn: bool = False
) -> list[dict]:
    """Store a source, and return its pieces' records. `in_turn` keeps the work in this thread."""
    # Only what differs from the defaults, so that a new attribute renames nothing.
    meta = {key: value for key, value in asdict(source.meta).items() if value != getattr(Meta(), key)}
    layout = [source.sites.digest, meta, source.times.calendar, chunk_shape(source, 1)[1]]
    store = identity(logic=logic, settings=settings, reads=layout)
    folder = folder.absolute()
    sent = dask.delayed(Parcel(source), pure=False) if not (in_turn or shares_memory()) else None
    pieces, tasks, slabs, values = [], [], 0, 0
    new: list[Path] = []
    with exclusively(folder / store), ExitStack() as cleanup:
        for year, parts in slabs_by_year(source).items():
            steps = np.concatenate(parts)
            content = identity(logic=logic, settings=store, reads=source.traced(steps))
            pieces.append(f"{store}/{year}-{content}.zarr")
            target = folder / pieces[-1]
            if piece_record(target):
                continue
            remove(target)
            scratch, chunks = scratch_name(target), chunk_shape(source, len(steps))
            cleanup.callback(remove, scratch)
            written = [dask.delayed(_slab)(sent, scratch, row, part, chunks) for row, part in enumerate(parts)]
            tasks.append(dask.delayed(_finish)(sent, scratch, target, steps, chunks, *written))
            new.append(target)
            slabs, values = slabs + len(parts), values + len(steps) * source.width
        log.info(f"converting {len(tasks)} of {len(pieces)} yearly pieces")
        cleanup.callback(_drop_if_changed, new, check_inputs)
        if sent is not None:
            dask.compute(*tasks)
        else:
            progress = Progress("converting", slabs + len(tasks))
            with Callback(posttask=lambda *_: progress.step()):
                _compute(tasks, source, 1 if in_turn or values <= SLAB_VALUES // 100 else cores())
        records = {piece: piece_record(folder / piece) for piece in pieces}
    if None in records.values():
        raise StudyError(f"pieces of {folder / store} were removed while it was written; run again")
    return [{"path": piece, **(record or {})} for piece, record in records.items()]


def _drop_if_changed(pieces: list[Path], check_inputs: Callable[[], None]) -> None:
    """Pieces carry the names of the files as they were at the start."""
    try:
        check_inputs()
    except StudyError:
        for piece in pieces:
            remove(piece)
        raise
