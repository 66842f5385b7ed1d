"""What a file holds, as a digest that any edit changes. A file is read for this only once."""

import hashlib
import json
import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from etesian.errors import StudyError
from etesian.planning.identity import digest
from etesian.planning.places import DOWNLOADS, MEMORY
from etesian.support.atomic import atomically

READ_WHOLE_BYTES = 2 * 10**9
"""Beyond this, a study often needs only a small part of its files, and planning must not wait for all of them."""
_notes: dict[str, dict] = {}


class Mark(NamedTuple):
    """What the system says of a file. `changed` moves with every write, and no program can set it."""

    name: str
    size: int
    modified: int
    changed: int
    inode: int


@dataclass(frozen=True)
class State:
    digest: str
    size: int


def members(path: str | Path) -> list[str]:
    """The file itself, or all that a folder holds."""
    if not os.path.isdir(path):
        return [str(path)]
    return sorted(os.path.join(root, name) for root, _, names in os.walk(path, followlinks=True) for name in names)


def size_of(path: str | Path) -> int:
    return sum(map(os.path.getsize, members(path)))


def marks_of(path: str) -> list[Mark]:
    return [
        Mark(file[len(path) :], status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)
        for file in members(path)
        for status in [os.stat(file)]
    ]


def _has_settled(marks: list[Mark]) -> bool:
    """Whether the next write will move the time of change, which ticks in milliseconds or in whole seconds."""
    newest = max((mark.changed for mark in marks), default=0)
    tick = 0.05 if newest % 10**9 else 2
    wait = newest / 1e9 + tick - time.time()
    if 0 < wait <= 0.05 and sum(mark.size for mark in marks) > 10**8:
        time.sleep(wait)  # quicker than reading it twice
        return True
    return wait <= 0


def remembered(
    what: str, path: str, compute: Callable[[], Any], marks: list[Mark] | None = None, folder: Path | None = None
) -> Any:
    """`compute()` of a file or folder, kept until the system says that it has changed.

    Without a `folder`, the note lies in the working directory, if Snakemake has been there.
    """
    marks = marks_of(path) if marks is None else marks
    name, expected = digest([what, os.path.abspath(path)]), digest(marks)
    note = (folder or MEMORY / "digests") / name
    if _notes.get(name, {}).get("marks") != expected:
        with suppress(OSError, ValueError):
            _notes[name] = json.loads(note.read_bytes())
    if _notes.get(name, {}).get("marks") == expected:
        return _notes[name]["value"]
    has_settled, value = _has_settled(marks), compute()
    if has_settled:
        _notes[name] = {"marks": expected, "value": value}
        if folder or MEMORY.parent.is_dir():
            with suppress(OSError), atomically(note) as scratch:
                scratch.write_text(json.dumps(_notes[name]))
    return value


def file_digest(file: str | Path) -> str:
    with open(file, "rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()[:32]


def _in_threads(function: Callable[[str], str], paths: Sequence[str]) -> list[str]:
    if len(paths) < 2:
        return list(map(function, paths))
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(function, paths))


def content_digest(path: str, marks: list[Mark] | None = None) -> str:
    """Of every byte, wherever the file or folder lies."""

    def compute() -> str:
        if not os.path.isdir(path):
            return file_digest(path)
        files = members(path)
        return digest([[file[len(path) :] for file in files], _in_threads(file_digest, files)])

    return remembered("content", path, compute, marks)


def states_of(paths: Sequence[str]) -> dict[str, State]:
    """The state of each file or folder behind one key of a node.

    It is the content, so that a copy or a new date changes nothing. Only where the user's files are too large to
    read for this is it their marks, which change with every edit, and with a copy too.
    """
    try:
        marks = {path: marks_of(path) for path in paths}
        sizes = {path: sum(mark.size for mark in marks[path]) for path in marks}
        users = [path for path in marks if not Path(path).is_relative_to(DOWNLOADS)]
        unread = set(users) if sum(sizes[path] for path in users) > READ_WHOLE_BYTES else set()

        def state(path: str) -> str:
            return digest(marks[path]) if path in unread else content_digest(path, marks[path])

        digests = _in_threads(state, list(marks))
    except OSError as error:
        raise StudyError(f"{error.filename} cannot be read ({error.strerror}); mend that, then run again") from None
    return {path: State(found, sizes[path]) for path, found in zip(marks, digests, strict=True)}


def state_of(path: str) -> str:
    return states_of([path])[path].digest
