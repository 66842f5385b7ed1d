"""Short digests of settings and code, for what Snakemake does not notice by itself."""

import hashlib
import json
import re
from functools import cache
from pathlib import Path
from typing import Any

PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(r"^\s*from (etesian[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"))


def digest(value: Any) -> str:
    return hashlib.sha256(canonical(value).encode()).hexdigest()[:16]


@cache
def folder_digest(folder: Path) -> str:
    return digest([path.read_text(encoding="utf-8") for path in sorted(folder.rglob("*.py"))])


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
