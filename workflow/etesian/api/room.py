"""Where Python keeps what is too large for memory: in dask's temporary directory, for as long as it is in use."""

import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from pathlib import Path

from etesian.methods.events.exceedances import Exceedances
from etesian.storage.event_store import store_blocks

HELD_BYTES = 2**28
"""The most that one field, or one record of events, takes of memory."""
SENT_BYTES = 2**22
"""The most of a field that travels to other processes with its tasks."""


def new_folder() -> Path:
    import dask

    return Path(tempfile.mkdtemp(prefix="etesian-", dir=dask.config.get("temporary-directory", None)))


def in_own_folder[T](make: Callable[[Path], T]) -> T:
    """The folder goes when what was made in it does."""
    folder = new_folder()
    try:
        made = make(folder)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    weakref.finalize(made, shutil.rmtree, folder, ignore_errors=True)
    return made


def keep_blocks(blocks: Iterable[Exceedances]) -> Sequence[Exceedances]:
    held, size, remaining = [], 0, iter(blocks)
    for block in remaining:
        held.append(block)
        size += sum(array.nbytes for array in vars(block).values())
        if size > HELD_BYTES:
            return in_own_folder(lambda folder: store_blocks(folder, chain(held, remaining)))
    return held
