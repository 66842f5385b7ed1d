"""Short digests of settings, files and code, for what Snakemake does not notice by itself."""

import glob
import hashlib
import json
import os
import re
from functools import cache
from pathlib import Path
from typing import Any

from etesian.errors import StudyError
from etesian.study.base import Node
from etesian.study.fields import BaseField, FilesField, is_url

PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(r"^\s*from (etesian[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"))


def digest(value: Any) -> str:
    return hashlib.sha256(canonical(value).encode()).hexdigest()[:16]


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


def file_state(path: str) -> list:
    """Path, size and time of last change; for a Zarr folder, of all that it holds."""
    if not os.path.isdir(path):
        status = os.stat(path)
        return [path, status.st_size, status.st_mtime_ns]
    members = sorted(file_state(os.path.join(root, name)) for root, _, names in os.walk(path) for name in names)
    return [path, sum(member[1] for member in members), digest(members)]


def _module_file(module: str) -> Path | None:
    path = PACKAGE.joinpath(*module.split(".")[1:])
    return next((file for file in (path.with_suffix(".py"), path / "__init__.py") if file.is_file()), None)


@cache
def _module(module: str) -> tuple[str, list[str]]:
    """A module's digest, and the package's modules that it imports."""
    file = _module_file(module)
    assert file, module
    source = file.read_text(encoding="utf-8")
    imported = []
    for parent, names in _IMPORT.findall(source):
        for name in re.findall(r"\w+", names):
            imported.append(f"{parent}.{name}" if _module_file(f"{parent}.{name}") else parent)
    templates = [path.read_text(encoding="utf-8") for path in sorted(file.parent.glob(f"{file.stem}.html*"))]
    return digest([source, templates]), imported


@cache
def code_digest(module: str) -> str:
    """Covers a module and all that it imports, but for the schema: resolved settings stand for that."""
    digests, waiting = {}, [module]
    while waiting:
        current = waiting.pop()
        if current not in digests and current != "etesian" and not current.startswith("etesian.study"):
            digests[current], imported = _module(current)
            waiting += imported
    return digest(digests)
