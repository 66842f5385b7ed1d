"""Settings of the figures, for a journal's rules."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from etesian.config.base import Settings

_INCHES = {"cm": 1 / 2.54, "mm": 1 / 25.4, "in": 1, "pt": 1 / 72}
NARROWEST, WIDEST = 7.5, 40
"""In cm."""


def inches(width: str) -> float:
    match = re.fullmatch(r"(\d+(?:[.,]\d+)?) *(cm|mm|in|pt)", width.strip().lower())
    if not match:
        raise ValueError(f"write {width[:40]!r} as a length with its unit, such as 8.3cm, 83mm or 3.3in")
    return float(match[1].replace(",", ".")) * _INCHES[match[2]]


def _width(value: Any) -> str:
    if not NARROWEST <= round(2.54 * inches(str(value)), 6) <= WIDEST:
        raise ValueError(f"{value} is not from {NARROWEST} to {WIDEST} cm")
    return str(value)


def _colour_map(name: str) -> str:
    from matplotlib import colormaps

    if name not in colormaps:
        raise ValueError(f"Matplotlib has no colour map {name[:40]!r}; take one such as viridis or RdBu_r")
    return name


ColourMap = Annotated[str, AfterValidator(_colour_map)]


class Colours(Settings):
    anomaly: ColourMap | None = Field(None, description="For departures; RdBu_r by default.")
    value: ColourMap | None = Field(None, description="For values; viridis by default.")
    rate: ColourMap | None = Field(None, description="For event rates; YlOrRd by default.")
    lift: ColourMap | None = Field(None, description="For lifts; PuOr_r by default.")


class Figures(Settings):
    width: Annotated[str, BeforeValidator(_width)] = Field("18cm", description="In cm, mm, in or pt.")
    font_size: float = Field(8, ge=5, le=14, description="In points.")
    dpi: int = Field(300, ge=72, le=600, description="Of the PNG files.")
    projection: Literal["auto", "conic", "polar", "cylindrical"] = Field("auto", description="Of all maps.")
    colours: Colours = Field(Colours(), description="Matplotlib's colour maps.")
