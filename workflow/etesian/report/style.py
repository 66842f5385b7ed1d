"""What all figures share: type, colours, and the units that meteorologists use."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import BoundaryNorm, Colormap, ListedColormap
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.rcsetup import cycler
from matplotlib.ticker import LogLocator, MaxNLocator

from etesian.data.units import GRAVITY, spelled

WIDTH = 7.2
"""Inches: two columns of a journal."""
PALETTE = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#777777", "#C8C8C8"]
"""Okabe and Ito's colours and two greys, which stay apart in colour blindness."""
MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
RC: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.titlepad": 3,
    "axes.linewidth": 0.6,
    "axes.prop_cycle": cycler(color=PALETTE),
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "text.parse_math": False,  # names and units are users' text
}
_SHOWN = {
    "Pa": ("hPa", 0.01, 0.0),
    "m**2 s**-2": ("m", 1 / GRAVITY, 0.0),
    "K": ("°C", 1.0, -273.15),
    "degC": ("°C", 1.0, 0.0),
    "m s**-1": ("m/s", 1.0, 0.0),
    "W m**-2": ("W/m²", 1.0, 0.0),
    "dimensionless": ("", 1.0, 0.0),
}


@dataclass(frozen=True)
class Drawing:
    name: str
    caption: str
    figure: Figure
    by_pattern: bool = False
    """Whether its axes are one for each pattern, and then the colour bar."""


def shown(values: np.ndarray, units: str, difference: bool = False) -> tuple[np.ndarray, str]:
    label, factor, offset = _SHOWN.get(spelled(units), (units, 1.0, 0.0))
    # No air is as cold as 100 K, so such values are differences.
    difference = difference or np.fmax.reduce(values, axis=None, initial=0) < 100
    return values * factor + (0 if difference else offset), label


def shown_units(units: str) -> str:
    _, label = shown(np.zeros(1), units)
    return label


def labelled(what: str, units: str) -> str:
    return f"{what} ({units})" if units else what


def charts(count: int = 1, height: float = 2.4, stacked: bool = False) -> tuple[Figure, list[Axes]]:
    figure = Figure(
        figsize=(WIDTH, height), layout=ConstrainedLayoutEngine(rect=(0, 0.1 / height, 1, 1 - 0.1 / height))
    )
    axes = list(figure.subplots(*((count, 1) if stacked else (1, count)), sharex=stacked, squeeze=False).ravel())
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes


def whole_ticks(ax: Axes, most: int = 12) -> None:
    ax.xaxis.set_major_locator(MaxNLocator(most, integer=True, min_n_ticks=1))


def plain_logarithms(*axes: Axis) -> None:
    """Matplotlib labels logarithmic axes in math text, which is switched off for the sake of users' names."""
    for axis in axes:
        decades = np.ptp(np.log10(axis.get_view_interval()))
        axis.set_major_locator(LogLocator(subs=(1,) if decades > 2.5 else (1, 2, 5) if decades > 0.8 else "all"))
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter("")


def label_patterns(axis: Axis, names: list[str], most: int = 30) -> None:
    every = -(-len(names) // most)
    axis.set_ticks(
        range(1, len(names) + 1, every), [name[:8] for name in names[::every]], size=8 if len(names) < 16 else 6
    )
    if axis.axis_name == "x" and len(names[::every]) > 15:  # type: ignore[attr-defined]
        axis.set_tick_params(rotation=90)


def month_labels(months: Sequence[int] | np.ndarray) -> list[str]:
    """For a third of a figure's width."""
    return [MONTHS[month - 1][: 3 if len(months) < 7 else 1] for month in months]


def category_colours(count: int) -> list:
    """Viridis stays ordered in colour blindness; without its dark end, black marks show on it."""
    many = matplotlib.colormaps["viridis"](np.linspace(0.2, 1, count))
    return PALETTE[:count] if count <= len(PALETTE) else list(many)


@dataclass(frozen=True)
class Scale:
    """Colours in steps, shared by all panels of a figure."""

    colours: Colormap
    norm: BoundaryNorm
    ticks: list[str] | None = None

    @classmethod
    def of(cls, values: np.ndarray, colours: str = "viridis", centred: bool = False) -> Scale:
        finite = values[np.isfinite(values)]
        low, high = np.percentile(finite, [0.2, 99.8]) if len(finite) else (0, 1)
        if centred:
            low, high = -max(abs(low), abs(high)), max(abs(low), abs(high))
        levels = MaxNLocator(12, steps=[1, 2, 2.5, 5, 10], symmetric=centred).tick_values(low, high)
        beyond = [len(finite) and finite.min() < levels[0], len(finite) and finite.max() > levels[-1]]
        extend = ["neither", "min", "max", "both"][3 if centred else int(beyond[0]) + 2 * int(beyond[1])]
        return cls.stepped(levels, colours, extend)

    @classmethod
    def stepped(cls, levels: Sequence[float], colours: str, extend: str) -> Scale:
        # Without their darkest ends, so that coastlines and marks stay visible.
        darkest = 0.65 if colours == "YlGnBu" else 0.92  # it lies under arrows
        lighter = ListedColormap(matplotlib.colormaps[colours](np.linspace(0.08, darkest, 256)))
        return cls(lighter, BoundaryNorm(levels, 256, extend=extend))  # type: ignore[arg-type]

    @classmethod
    def categories(cls, names: list[str]) -> Scale:
        """For the numbers 1 to n."""
        return cls(
            ListedColormap(category_colours(len(names))),
            BoundaryNorm(np.arange(len(names) + 1) + 0.5, len(names)),
            names,
        )
