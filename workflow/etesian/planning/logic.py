"""The version of the code behind each stored thing.

Fields can be terabytes, so their versions are declared: an upgrade converts again only what it reads differently.
Results are quick to make, so theirs follow the code itself.
"""

import ast
import os
import sys
from functools import cache
from pathlib import Path

from etesian.config.fields import BaseField
from etesian.planning.identity import digest
from etesian.planning.states import remembered

PACKAGE = Path(__file__).parents[1]
_NOTES = PACKAGE / "__pycache__" if os.access(PACKAGE, os.W_OK) else None
"""Parsing the package takes a second, which no new working directory should pay again."""

SHARED_STEPS = 2
"""Of what every field passes through: sites, times, units, daily values and filters."""


def field_logic(field: BaseField) -> list[str | int]:
    return [field.source, field.definition.version, SHARED_STEPS]


@cache
def package_digest() -> str:
    return digest([path.read_text(encoding="utf-8") for path in sorted(PACKAGE.rglob("*.py"))])


def _module_file(module: str) -> Path | None:
    path = PACKAGE.joinpath(*module.split(".")[1:])
    return next((file for file in (path.with_suffix(".py"), path / "__init__.py") if file.is_file()), None)


def _parse(file: Path) -> dict:
    """A digest of the code without its comments and docstrings, and what it may import of the package."""
    tree, imports = ast.parse(file.read_bytes()), []
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value.value = None
        elif isinstance(node, ast.Import):
            imports += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            imports += [str(node.module), *(f"{node.module}.{alias.name}" for alias in node.names)]
    modules = {name for name in imports if name.startswith("etesian.") and _module_file(name)}
    return {"code": digest(ast.dump(tree)), "imports": sorted(modules)}


def _templates(file: Path) -> list[Path]:
    return [path for suffix in (".html", ".css", ".js") if (path := file.with_suffix(suffix)).exists()]


@cache
def _module(module: str) -> dict:
    file = _module_file(module)
    assert file, module
    parsed = remembered(f"code {sys.version}", str(file), lambda: _parse(file), folder=_NOTES)
    templates = [path.read_text(encoding="utf-8") for path in _templates(file)]
    return parsed | {"code": digest([parsed["code"], templates])}


@cache
def stage_logic(*modules: str) -> str:
    """Covers these modules, the code that runs them, and all that they import, the settings' own logic included."""
    digests, waiting = {}, [*modules, "etesian.runtime.execution"]
    while waiting:
        if (module := waiting.pop()) not in digests:
            digests[module] = _module(module)["code"]
            waiting += _module(module)["imports"]
    return digest(digests)
