"""GRIB files as CF datasets in which every message has a place.

cfgrib gives the grid and the attributes. Its own cubes would merge forecasts that are valid at one time, forget where
a step range begins, and part a control run from its perturbed members.
"""

import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache, partial
from typing import Any, NamedTuple

import cfgrib
import numpy as np
import xarray as xr

from etesian.data.times import DAY, EPOCH, HOUR, MINUTE
from etesian.errors import StudyError
from etesian.planning.states import Mark, marks_of
from etesian.sources.gridded.grib_headers import plain_headers
from etesian.sources.gridded.lazy import PRESENT, lazy_variable

_STEP_UNITS = {0: MINUTE, 1: HOUR, 2: DAY, 10: 3 * HOUR, 11: 6 * HOUR, 12: 12 * HOUR, 13: 1}
_RANGES = {"accum": "sum", "avg": "mean", "max": "maximum", "min": "minimum"}


class Step(NamedTuple):
    """In seconds since 1970, and in this order, so that they sort by forecast."""

    forecast: int
    end: int
    start: int


@dataclass(frozen=True)
class Place:
    step: Step
    member: int
    level: float


def _seconds(message: Any, prefix: str) -> int:
    day, clock = divmod(message[f"{prefix}Date:int"] * 10_000 + message[f"{prefix}Time:int"], 10_000)
    moment = datetime(day // 10_000, day // 100 % 100, day % 100, clock // 100, clock % 100)
    return int((moment - datetime(1970, 1, 1)).total_seconds())


def _place(message: Any) -> Place:
    end, length = _seconds(message, "validity"), 0
    if message["stepType"] in _RANGES:
        length = (message["endStep:int"] - message["startStep:int"]) * _STEP_UNITS[message["stepUnits:int"]]
    step = Step(_seconds(message, "data"), end, end - length)
    return Place(step, message.get("number:int") or 0, message["level:float"])


def _described(message: Any) -> tuple[tuple, Place]:
    """Its variable, and its place within that."""
    kind = tuple(message.get(key) for key in ("paramId", "shortName", "typeOfLevel", "stepType", "numberOfPoints"))
    # An ensemble's mean and spread look like one member.
    summary = message.get("dataType") if message.get("dataType") in ("em", "es") else None
    return (*kind, summary), _place(message)


def _messages(stream: Any) -> Iterator[tuple[Any, tuple, Place]]:
    """Each one's offset, variable and place."""
    if (headers := plain_headers(stream.path)) is None:
        yield from ((offset, *_described(message)) for offset, message in stream.items())
        return
    known: dict[bytes, tuple[tuple, Place]] = {}
    for offset, description, member in headers:
        if description not in known:
            known[description] = _described(stream[offset])
        variable, place = known[description]
        yield offset, variable, place if member is None else Place(place.step, member, place.level)


def _index(stream: Any) -> list[dict[Place, list]]:
    """For each variable, the offsets of its messages."""
    found: dict[tuple, dict[Place, list]] = defaultdict(lambda: defaultdict(list))
    for offset, variable, place in _messages(stream):
        found[variable][place].append(offset)
    return [dict(places) for places in found.values()]


def _values(stream: Any, offset: Any, shape: tuple[int, ...]) -> np.ndarray:
    message = stream[offset]
    values = np.asarray(message["values"], np.float32)
    values[values == np.float32(message["missingValue"])] = np.nan
    if len(shape) == 2 and message.get("jPointsAreConsecutive") and message["gridType"].startswith("regular"):
        return values.reshape(shape[::-1]).T
    values = values.reshape(shape)
    if len(shape) == 2 and message.get("alternativeRowScanning"):
        values[1::2] = values[1::2, ::-1]
    return values


def _fetch(
    stream: Any, places: dict[Place, list], axes: list[list], shape: tuple[int, ...], box: tuple[slice, ...]
) -> np.ndarray:
    steps, members, levels = (axis[side] for axis, side in zip(axes, box, strict=False))
    inner = [len(range(size)[side]) for size, side in zip(shape, box[3:], strict=True)]
    out = np.full((len(steps), len(members), len(levels), *inner), np.nan, np.float32)
    for step, member, level in np.ndindex(out.shape[:3]):
        copies = places.get(Place(steps[step], members[member], levels[level]), [])
        for number, offset in enumerate(copies):
            values = _values(stream, offset, shape)[box[3:]]
            if number and not np.array_equal(values, out[step, member, level], equal_nan=True):
                when = np.datetime64(steps[step].end, "s")
                raise StudyError(f"{stream.path} has different messages for {when}; part them with grib_copy")
            out[step, member, level] = values
    return out


def _present(places: dict[Place, list], axes: list[list]) -> np.ndarray:
    steps, members, levels = ({value: index for index, value in enumerate(axis)} for axis in axes)
    present = np.zeros(tuple(map(len, axes)), bool)
    for place in places:
        present[steps[place.step], members[place.member], levels[place.level]] = True
    return present


def _dataset(stream: Any, places: dict[Place, list]) -> xr.Dataset:
    first = stream[next(iter(places.values()))[0]]
    example = cfgrib.open_fieldset([first], errors="raise")
    ((name, template),) = (
        (name, variable) for name, variable in example.variables.items() if "GRIB_paramId" in variable.attributes
    )
    space, shape = template.dimensions, template.data.shape
    axes = [sorted({getattr(place, key) for place in places}) for key in ("step", "member", "level")]
    forecast, end, start = np.array(axes[0]).T
    level_name, level_units = first["typeOfLevel"], {"isobaricInhPa": "hPa", "isobaricInPa": "Pa"}
    time = {"units": EPOCH, "calendar": "proleptic_gregorian"}
    attrs = {key: value for key, value in template.attributes.items() if key != "coordinates"}
    coords = {
        "valid_time": ("record", end, time),
        "time": ("record", forecast, time | {"standard_name": "forecast_reference_time"}),
        "step": ("record", (end - forecast) / HOUR, {"units": "hours", "standard_name": "forecast_period"}),
        "number": axes[1],
        level_name: (level_name, axes[2], {"axis": "Z", "units": level_units.get(level_name, "")}),
        "typeOfLevel": level_name,
        "stepType": first["stepType"],
        "dataType": first.get("dataType", ""),
    }
    coords[PRESENT] = (("record", "number", level_name), _present(places, axes))
    for key in ("latitude", "longitude"):
        coords[key] = (example.variables[key].dimensions, example.variables[key].data)
    if (start < end).any():
        coords["valid_time"] = ("record", end, time | {"bounds": "time_bounds"})
        coords["time_bounds"] = (("record", "side"), np.column_stack([start, end]))
        attrs["cell_methods"] = f"time: {_RANGES[first['stepType']]}"
    fetch = partial(_fetch, stream, places, axes, shape)
    variable = lazy_variable(("record", "number", level_name, *space), (*map(len, axes), *shape), fetch, attrs)
    return xr.Dataset({name: variable}, coords)


@lru_cache(4)
def _datasets(path: str, marks: tuple[Mark, ...]) -> list[xr.Dataset]:
    """The marks tell the cache when the file has changed."""
    stream = cfgrib.FileStream(path, errors="raise")
    return [_dataset(stream, places) for places in _index(stream)]


def open_grib(path: str) -> list[xr.Dataset]:
    return _datasets(os.path.abspath(path), tuple(marks_of(path)))
