"""The study's `figures` settings, as they hold while something is drawn."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import matplotlib
from matplotlib.rcsetup import cycler

from etesian.config.figures import Figures, inches

PALETTE = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#777777", "#C8C8C8"]
"""Okabe and Ito's colours and two greys, which stay apart in colour blindness."""
COLOUR_MAPS = {"anomaly": "RdBu_r", "value": "viridis", "rate": "YlOrRd", "lift": "PuOr_r"}
_RC: dict[Any, Any] = {
    "axes.titlesize": "medium",
    "axes.titlepad": 3,
    "axes.formatter.useoffset": False,  # it would lie on the axis's label
    "axes.linewidth": 0.6,
    "axes.prop_cycle": cycler(color=PALETTE),
    "hatch.linewidth": 0.35,
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "text.parse_math": False,  # names and units are users' text
}
_current: ContextVar[Figures] = ContextVar("figures")


def look() -> Figures:
    return _current.get(Figures())


@contextmanager
def looking(settings: Figures) -> Iterator[None]:
    before = look()
    _current.set(settings)
    try:
        with matplotlib.rc_context(_RC | {"font.size": settings.font_size, "savefig.dpi": settings.dpi}):
            yield
    finally:
        _current.set(before)


def width() -> float:
    """In inches."""
    return inches(look().width)


def type_size(share: float) -> float:
    """In points."""
    return share * look().font_size


def lines_of_type(count: float) -> float:
    """In inches."""
    return type_size(count) / 72


def colour_map(role: str) -> str:
    """For a role in `COLOUR_MAPS`; any other name is Matplotlib's own."""
    return getattr(look().colours, role, None) or COLOUR_MAPS.get(role, role)
