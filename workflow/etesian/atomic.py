"""Files and folders that appear whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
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


def publish(scratch: Path, target: Path) -> None:
    try:
        os.replace(scratch, target)
    except OSError:
        # Folders are named by their content: if another run got there first, its copy serves.
        if not (scratch.is_dir() and target.is_dir()):
            raise


@contextmanager
def atomically(target: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `target` if the block succeeds."""
    scratch = scratch_name(target)
    try:
        yield scratch
        publish(scratch, target)
    finally:
        remove(scratch)
