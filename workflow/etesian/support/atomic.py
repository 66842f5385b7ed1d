"""Files and folders that appear whole or not at all."""

import fcntl
import glob
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def scratch_name(target: Path) -> Path:
    """A hidden, unique name beside `target`, from which a rename is atomic."""
    target.parent.mkdir(parents=True, exist_ok=True)
    return target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.partial")


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def remove_if_empty(folder: Path, up_to: Path) -> None:
    """And so its parents, below `up_to`."""
    with suppress(OSError):
        while folder != up_to:
            folder.rmdir()
            folder = folder.parent


def publish(scratch: Path, target: Path) -> None:
    try:
        os.replace(scratch, target)
    except OSError:
        # Folders are named by their content: if another run got there first, its copy serves.
        if not (scratch.is_dir() and target.is_dir()):
            raise


@contextmanager
def exclusively(target: Path) -> Iterator[None]:
    """One writer at a time, who first clears what killed writers left. The lock ends with its process."""
    lock = target.with_name(f".{target.name}.lock")
    lock.parent.mkdir(parents=True, exist_ok=True)
    while True:
        with lock.open("a") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX)
            except OSError:
                # Some cluster file systems have no locks. Renames keep the results whole even so.
                abandoned = []
            else:
                if not _is_file_at(file.fileno(), lock):
                    continue  # the writer before us has removed it
                abandoned = [*lock.parent.glob(f".{glob.escape(target.name)}.*.partial"), *target.glob(".*.partial")]
            try:
                for path in abandoned:
                    remove(path)
                yield
            finally:
                lock.unlink(missing_ok=True)
            return


def _is_file_at(descriptor: int, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), path.stat())
    except FileNotFoundError:
        return False


@contextmanager
def atomically(target: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `target` if the block succeeds."""
    scratch = scratch_name(target)
    try:
        yield scratch
        publish(scratch, target)
    finally:
        remove(scratch)
