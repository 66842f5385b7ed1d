"""What a gridded variable is, by its attributes and its name."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from etesian.config.era5 import past_kind
from etesian.data.field import Meta, extremes_of
from etesian.data.notes import note
from etesian.sources.gridded.layout import Layout
from etesian.sources.names import height_in, is_direction, quantity_of

_COMPONENTS = {"eastward_wind": "earth", "northward_wind": "earth", "x_wind": "grid", "y_wind": "grid"}
_CELL_METHODS = {"point": "instant", "mean": "mean", "sum": "total", "maximum": "max", "minimum": "min"}
_STEP_TYPES = {"accum": "total", "avg": "mean", "max": "max", "min": "min"}
_ECMWF_NAMES = {
    "total": r"ssrd?c?|strd?c?|[t][st]rc?|tisr|fdir|cdir|uvb|s[ls]hf|tp|cp|lspf?|[cl]?sf|smlt|(s?s)?ro|p?ev?|es"
    r"|ewss|nsss|[lm]gws|gwd|bld|vimd",
    "mean": r"avg_\w+|m(tp|cp|lsp|s|cs|lss|e|pe|se|sm|ro|sro|ssro)r|m[st](n|dw|dr)[sl]wrf(cs)?|msdwuvrf|ms[ls]hf",
    "max": r"mx2t|mxtpr|fg10|10fg|p10fg",
    "min": r"mn2t|mntpr",
}
_DEFAULT_FILLS = {"int16": -32767, "int32": -2147483647, "uint16": 65535, "uint32": 4294967295}


def stated_kind(attrs: dict) -> str | None:
    """The last of several methods is the one that the steps have, as in a monthly mean of daily minima."""
    methods = re.findall(r"\b(?:valid_)?time:(?:\s*\w+:)*\s*(\w+)", str(attrs.get("cell_methods", "")))
    return _CELL_METHODS.get(methods[-1]) if methods else None


def ecmwf_kind(layout: Layout) -> str | None:
    """ECMWF stamps totals, means and extremes at their end, and its NetCDF files have no bounds."""
    attrs = layout.attrs
    if kind := _STEP_TYPES.get(attrs.get("GRIB_stepType", "")) or past_kind(layout.variable):
        return kind if "_" in layout.variable or "GRIB_stepType" in attrs else None
    if (
        layout.is_from_ecmwf
        or "GRIB_paramId" in attrs
        or "**" in str(attrs.get("units"))
        or "scale_factor" in layout.encoding
    ):
        return kind_by_short_name(layout.variable)
    return None


def kind_by_short_name(variable: str) -> str | None:
    return next((kind for kind, names in _ECMWF_NAMES.items() if re.fullmatch(names, variable)), None)


def describe(layout: Layout) -> Meta:
    attrs, units = layout.attrs, str(layout.attrs.get("units", ""))
    words = " ".join(str(attrs.get(key, "")) for key in ("standard_name", "long_name", "description"))
    kind = stated_kind(attrs) or (
        "total" if "accumulated" in words.lower() and layout.times.spans is not None else None
    )
    return Meta(
        units=units,
        kind=kind,
        circular=is_direction(f"{layout.variable} {words}", units),
        quantity=quantity_of(layout.variable, words, units),
        height=layout.height or height_in(layout.variable, words),
        level=layout.level,
        components="grid" if "stagger" in attrs else _COMPONENTS.get(attrs.get("standard_name", "")),
        members=layout.members,
    )


def grain_of(layout: Layout) -> float:
    """The distance between packed values."""
    is_packed = np.dtype(layout.encoding.get("dtype", "f4")).kind in "iu"
    return abs(float(layout.encoding.get("scale_factor", 0))) if is_packed else 0


def _unpacked(layout: Layout, raw: np.ndarray) -> np.ndarray:
    return raw * float(layout.encoding.get("scale_factor", 1)) + float(layout.encoding.get("add_offset", 0))


def _as_stored(layout: Layout, raw: Any) -> np.ndarray:
    """Under `_Unsigned`, attributes hold the upper half of the numbers as negative ones."""
    raw, dtype = np.asarray(raw, float), np.dtype(layout.encoding.get("dtype", "f4"))
    is_unsigned = str(layout.encoding.get("_Unsigned")).lower() == "true" and dtype.kind == "i"
    return np.where(np.isfinite(raw) & (raw < 0), raw + 2.0 ** (8 * dtype.itemsize), raw) if is_unsigned else raw


def _missed_codes(layout: Layout) -> list[float]:
    """Those that xarray leaves in the data: text, and negative ones of unsigned numbers."""
    codes = []
    for key in ("missing_value", "_FillValue"):
        given = layout.encoding.get(key, layout.attrs.get(key))
        with suppress(ValueError):
            if isinstance(given, str):
                codes.append(float(given.rstrip("fF")))
            elif given is not None:
                stored = np.ravel(_as_stored(layout, given))
                codes += stored[stored > np.ravel(given)].tolist()
    return codes


def unpacked_nines(layout: Layout) -> list[float]:
    if not grain_of(layout) or {"_FillValue", "missing_value"} & set(layout.encoding):
        return []
    return [float(f"{code:.7g}") for code in _unpacked(layout, np.array([-9999, -999, 9999]))]


def valid_range(layout: Layout) -> tuple[float, float] | None:
    """In the unpacked values. CF gives it packed, unless its type says otherwise."""
    attrs = layout.attrs
    given = [*np.ravel(attrs.get("valid_range", [])), attrs.get("valid_min"), attrs.get("valid_max")][:2]
    if all(bound is None or isinstance(bound, str) for bound in given):
        return None
    bounds = np.array(
        [open_end if bound is None else bound for bound, open_end in zip(given, (-np.inf, np.inf), strict=True)], float
    )
    if grain_of(layout) and all(bound is None or isinstance(bound, int | np.integer) for bound in given):
        bounds = np.sort(_unpacked(layout, _as_stored(layout, bounds)))
    slack = grain_of(layout) / 2 + 1e-6 * np.abs(bounds)
    return float(bounds[0] - slack[0]), float(bounds[1] + slack[1])


def blank_invalid(values: np.ndarray, layout: Layout, sample: Callable[[], np.ndarray]) -> None:
    """In place: what the file itself calls invalid, and NetCDF's fill value where the file names none."""
    encoding = layout.encoding
    for code in _missed_codes(layout):
        values[np.abs(values - np.float32(_unpacked(layout, np.array(code)))) <= grain_of(layout) / 2] = np.nan
    fill = _DEFAULT_FILLS.get(np.dtype(encoding.get("dtype", "f4")).name)
    if fill and "_FillValue" not in encoding and "compressors" not in encoding:
        is_fill = np.abs(values - np.float32(_unpacked(layout, np.array(fill)))) <= grain_of(layout) / 2
        if is_fill.any():
            values[is_fill] = np.nan
            note(f"NetCDF's default fill value, {fill}, is read as missing")
    if (valid := valid_range(layout)) is None:
        return
    low, high = extremes_of(values)
    if low < valid[0] or high > valid[1]:
        distinct = np.unique(sample())
        distinct = distinct[np.isfinite(distinct)]
        if len(distinct) > 2 and np.mean((distinct < valid[0]) | (distinct > valid[1])) > 0.5:
            # As after a change of units that left the attribute behind.
            note(f"valid_range, {valid[0]:.5g} to {valid[1]:.5g}, fits under half of the values, and is not applied")
            return
        values[(values < valid[0]) | (values > valid[1])] = np.nan
        note(f"values outside valid_range, {valid[0]:.5g} to {valid[1]:.5g}, are read as missing")
