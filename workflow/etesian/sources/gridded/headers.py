"""Each file's layout, remembered so that one more file does not mean opening all the others again."""

import base64
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields, replace
from typing import Any

import numpy as np

from etesian.data.field import array_digest
from etesian.data.notes import note, taking_notes
from etesian.data.times import Times
from etesian.planning.identity import digest
from etesian.planning.logic import stage_logic
from etesian.planning.states import remembered
from etesian.sources.gridded.layout import Layout

_CLASSES = {"Layout": Layout, "Times": Times}


def _as_json(value: Any) -> Any:
    """Each container and NumPy type becomes a list that begins with its kind."""
    match value:
        case np.ndarray() | np.generic() if not value.dtype.hasobject:
            content = base64.b64encode(value.tobytes()).decode()
            return ["array" if isinstance(value, np.ndarray) else "scalar", value.dtype.str, value.shape, content]
        case np.dtype():
            return ["dtype", value.str]
        case Layout() | Times():
            return [type(value).__name__, *(_as_json(getattr(value, part.name)) for part in fields(value))]
        case list() | tuple():
            return ["list" if isinstance(value, list) else "tuple", *map(_as_json, value)]
        case dict():
            return ["dict", *map(_as_json, value.items())]
        case None | str() | int() | float():
            return value
    raise TypeError(type(value))


def _from_json(value: Any) -> Any:
    match value:
        case ["array" | "scalar" as kind, dtype, shape, content]:
            array = np.frombuffer(bytearray(base64.b64decode(content)), dtype).reshape(shape)
            return array if kind == "array" else array[()]
        case ["dtype", name]:
            return np.dtype(name)
        case ["list" | "tuple" | "dict" as kind, *items]:
            return {"list": list, "tuple": tuple, "dict": dict}[kind](map(_from_json, items))
        case [kind, *parts]:
            return _CLASSES[kind](*map(_from_json, parts))
    return value


class Headers:
    """Of one field's files. Sites can be many, so a note only names its grid, and one file of each grid is opened."""

    def __init__(self, choices: Any) -> None:
        self._what = digest([stage_logic(__name__, "etesian.sources.gridded.files"), choices])
        self._grids: dict[str, dict[str, Any]] = {}

    def layout(self, path: str, find: Callable[[], Layout]) -> Layout:
        found: list[Layout] = []

        def described() -> dict[str, Any]:
            with taking_notes() as notes:
                found.append(find())
            sites = {key: getattr(found[0], key) for key in ("lat", "lon", "names")}
            arrays = [np.asarray(own, str if key == "names" else None) for key, own in sites.items()]
            grid = digest([array_digest(*arrays), [[array.shape, array.dtype.str] for array in arrays]])
            self._grids.setdefault(grid, sites)
            without_sites = replace(found[0], lat=np.empty(0), lon=np.empty(0), names=None)
            with suppress(TypeError):  # as for Zarr's codecs
                return {"grid": grid, "notes": notes, "layout": _as_json(without_sites)}
            return {"grid": grid, "notes": notes}

        known = remembered(self._what, path, described)
        if not found and not ("layout" in known and known["grid"] in self._grids):
            known = described()
        for text in known["notes"]:
            note(text)
        return replace(found[0] if found else _from_json(known["layout"]), **self._grids[known["grid"]])
