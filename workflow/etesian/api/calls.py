"""From keywords that hold objects to settings that hold names, as a config has them."""

import re
from collections.abc import Callable, Mapping
from datetime import date
from os import PathLike, fspath
from typing import Any, get_args

import numpy as np
import pandas as pd
import xarray as xr

from etesian.config.base import models_in
from etesian.config.kinds import NODE_TYPES
from etesian.config.loading import load_node


def as_name(text: object) -> str:
    return re.sub(r"[^\w.-]+", "_", str(text)).lstrip(".-")[:72]


def plain(value: Any) -> Any:
    """As YAML would give it."""
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | range | np.ndarray | pd.Index) and getattr(value, "ndim", None) != 0:
        return [plain(item) for item in value]
    if isinstance(value, date | np.datetime64):
        return pd.Timestamp(value).isoformat().removesuffix("T00:00:00")
    if isinstance(value, pd.Timedelta | np.timedelta64):
        return f"{pd.Timedelta(value).total_seconds():.0f}s"
    if isinstance(value, PathLike):
        return fspath(value)
    return value.item() if getattr(value, "ndim", None) == 0 else value


def keys_that_refer(kind: str, keywords: Mapping[str, Any]) -> Mapping[str, str]:
    """Those of the method or source that the keywords choose. An unknown one is refused."""
    classes: list[Any] = list(models_in(NODE_TYPES[kind]))
    tag = "source" if kind == "fields" else "method"
    for candidate in classes:
        if len(classes) == 1 or keywords.get(tag) in get_args(candidate.model_fields[tag].annotation):
            return candidate.refers
    return load_node(kind, "call", {tag: keywords.get(tag)}).refers


class Call:
    """Gathers the inputs of one node. `convert` takes a kind, an object and a name, and returns a `Named`."""

    def __init__(self, convert: Callable[[str, Any, str], Any]) -> None:
        self.convert, self.is_synthetic = convert, False
        self.inputs: dict[str, dict[str, Any]] = {}

    def add(self, kind: str, thing: Any, name: str | None = None, fallback: str = "field") -> str:
        """The name that it gets: `name`, its own or the fallback, with a number if another has that already."""
        named = self.convert(kind, thing, name or fallback)
        known, stem = self.inputs.setdefault(kind, {}), name or named.name
        name = stem
        while known.setdefault(name, named.content) is not named.content:
            name = f"{stem}_{len(known) + 1}"
        self.is_synthetic |= named.is_synthetic
        return name

    def names(self, kind: str, things: Any, fallback: str) -> Any:
        """One name for one object, and a list for several. A mapping's keys are their names."""
        if isinstance(things, Mapping) and not (
            isinstance(things, xr.Dataset) or getattr(things, "is_one_node", False)
        ):
            return [self.add(kind, thing, as_name(name)) for name, thing in things.items()]
        if isinstance(things, list | tuple):
            return [self.add(kind, thing, fallback=fallback) for thing in things]
        return self.add(kind, things, fallback=fallback)

    def standing_in(self, things: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
        """For new fields, by the names of those that they stand in for."""
        return {as_name(name): self.add("fields", thing, as_name(f"{prefix}{name}")) for name, thing in things.items()}

    def named(self, kind: str, keywords: Mapping[str, Any]) -> dict[str, Any]:
        refers = keys_that_refer(kind, keywords)
        given = {key: value for key, value in keywords.items() if value is not None}
        return {key: self.names(refers[key], value, key) if key in refers else value for key, value in given.items()}
