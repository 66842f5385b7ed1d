"""The user's own files: where they are, and whether they have changed."""

import glob
import hashlib
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from etesian.atomic import atomically
from etesian.errors import StudyError
from etesian.study.base import Node
from etesian.study.fields import BaseField, FilesField, is_url
from etesian.study.fingerprints import digest

MEMORY = Path(".snakemake/etesian")
SAMPLES, SAMPLE_BYTES = 16, 2**16


def find_files(pattern: str, years: range | None = None) -> list[str]:
    """The files that a path, glob or `{year}` template names. Each of `years` must be there."""
    pattern = os.path.expanduser(pattern)
    if "{year}" in pattern and years:
        return [path for year in years for path in find_files(pattern.replace("{year}", str(year)))]
    if os.path.exists(pattern):
        found = [pattern]
    else:
        found = sorted(glob.glob(pattern.replace("{year}", "[0-9]" * 4), recursive=True))
    if not found:
        raise StudyError(f"no file matches {pattern}; relative paths start in {os.getcwd()}")
    return [os.path.normpath(path) for path in found]


def user_files(node: Node) -> dict[str, list[str]]:
    """The local files behind each of a node's keys."""
    years = node.years if isinstance(node, BaseField) else None
    files: dict[str, list[str]] = {}
    for key, pattern in node.file_patterns():
        if not (is_url(pattern) and isinstance(node, FilesField)):
            try:
                files.setdefault(key, []).extend(find_files(pattern, years))
            except StudyError as error:
                raise StudyError(f"{key}: {error}") from None
    return files


def user_paths(node: Node) -> list[str]:
    return [path for paths in user_files(node).values() for path in paths]


def members(path: str | Path) -> list[str]:
    """The file itself, or all that a folder holds."""
    if not os.path.isdir(path):
        return [str(path)]
    return sorted(os.path.join(root, name) for root, _, names in os.walk(path, followlinks=True) for name in names)


def size_of(path: str | Path) -> int:
    return sum(map(os.path.getsize, members(path)))


def _sample(file: str, count: int) -> str:
    """Evenly spaced pieces, which are all of a small file."""
    found = hashlib.sha256()
    with open(file, "rb", buffering=0) as opened:
        size = os.fstat(opened.fileno()).st_size
        for start in range(0, size, max(SAMPLE_BYTES, -(-size // count))):
            opened.seek(start)
            found.update(opened.read(SAMPLE_BYTES))
    return found.hexdigest()


def file_state(path: str) -> str:
    """A digest of the path, size and time. Samples of the content tell files apart that archives gave one time."""
    files = members(path)
    marks = [(file, status.st_size, status.st_mtime_ns) for file in files for status in [os.stat(file)]]
    sampled = files[:: len(files) // SAMPLES + 1]
    return digest([marks, [_sample(file, SAMPLES // len(sampled)) for file in sampled]])


def _remembered(what: str, paths: Sequence[str], compute: Callable[[], str]) -> str:
    """Files are opened again only when the system's own time of change has moved, which no program can set."""
    marks = [
        (file, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)
        for path in paths
        for file in members(path)
        for status in [os.stat(file)]
    ]
    note = MEMORY / digest([what, marks])
    with suppress(OSError):
        return note.read_text()
    found = compute()
    if MEMORY.parent.is_dir():
        with suppress(OSError), atomically(note) as scratch:
            scratch.write_text(found)
    return found


def files_state(paths: Sequence[str]) -> str:
    """One digest, because thousands of paths would not fit on a command line."""
    try:
        return _remembered("state", paths, lambda: digest(list(map(file_state, paths)))) if paths else ""
    except OSError as error:
        raise StudyError(f"{error.filename} cannot be read ({error.strerror}); mend that, then run again") from None


def file_digest(file: str | Path) -> str:
    with open(file, "rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()


def content_digest(path: str) -> str:
    """Of every byte, wherever the file or folder lies."""
    return _remembered(
        "content", [path], lambda: digest([(os.path.relpath(file, path), file_digest(file)) for file in members(path)])
    )
