"""What all figures share: type, colours, and the units that meteorologists use."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from string import ascii_lowercase

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.colors import BoundaryNorm, Colormap, ListedColormap
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import LogLocator, MaxNLocator

from etesian.data.units import GRAVITY, spelled
from etesian.report.look import PALETTE, colour_map, lines_of_type, type_size, width

NARROWEST_CHART = 15
"""In lines of type."""
MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
_SHOWN = {
    "Pa": ("hPa", 0.01, 0.0),
    "m**2 s**-2": ("m", 1 / GRAVITY, 0.0),
    "K": ("°C", 1.0, -273.15),
    "degC": ("°C", 1.0, 0.0),
    "m s**-1": ("m/s", 1.0, 0.0),
    "W m**-2": ("W/m²", 1.0, 0.0),
    "dimensionless": ("", 1.0, 0.0),
}
_DARKEST = {"YlGnBu": 0.65, "YlGn": 0.5, "Spectral_r": 0.82}
"""These colour maps lie under arrows or red isotherms, and so stop early."""


@dataclass(frozen=True)
class Drawing:
    name: str
    caption: str
    figure: Figure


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


def plain_number(value: float) -> str:
    return f"{round(value, 10) + 0:g}".replace("-", "−")


def shortened(text: str, letters: int) -> str:
    return text if len(text) <= letters else f"{text[: letters - 1]}…"


def charts(
    count: int = 1, height: float = 2.4, stacked: bool = False, ratios: list[float] | None = None
) -> tuple[Figure, list[Axes]]:
    """Side by side, in as many rows as the study's width needs; or stacked on one x axis. `height` is that of a row."""
    rows = math.ceil(count / max(1, int(width() / lines_of_type(NARROWEST_CHART))))
    columns = 1 if stacked else math.ceil(count / rows)
    if rows > 1 and not stacked:
        height = rows * min(height, max(lines_of_type(17), 0.7 * height))
    layout = ConstrainedLayoutEngine(rect=(0, 0.1 / height, 1, 1 - 0.1 / height))
    figure = Figure(figsize=(width(), height), layout=layout)
    shape = (count if stacked else rows, columns)
    axes = list(figure.subplots(*shape, sharex=stacked, squeeze=False, height_ratios=ratios).ravel())
    for spare in axes[count:]:
        spare.remove()
    for ax, letter in zip(axes[:count], cycle(ascii_lowercase)):
        ax.spines[["top", "right"]].set_visible(False)
        if count > 1:
            ax.set_title(letter, loc="left", weight="bold")
    return figure, axes[:count]


def legend_below(figure: Figure, title: str | None = None) -> None:
    handles = {
        label: handle for ax in figure.axes for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)
    }
    labels = [shortened(label, 28) for label in handles]
    columns = max(1, int(width() / lines_of_type(0.62 * max(map(len, labels), default=0) + 3.5)))
    figure.legend(
        handles.values(),
        labels,
        loc="outside lower center",
        ncols=columns,
        title=title,
        handletextpad=0.3,
        handlelength=1.4,
        columnspacing=1.2,
    )


def whole_ticks(ax: Axes, most: int = 8) -> None:
    ax.xaxis.set_major_locator(MaxNLocator(most, integer=True, min_n_ticks=1))


def plain_logarithms(*axes: Axis) -> None:
    """Matplotlib labels logarithmic axes in math text, which is switched off for the sake of users' names."""
    for axis in axes:
        decades = np.ptp(np.log10(axis.get_view_interval()))
        axis.set_major_locator(LogLocator(subs=(1,) if decades > 2.5 else (1, 2, 5) if decades > 0.8 else "all"))
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter("")


def label_patterns(axis: Axis, names: list[str], most: int = 30) -> None:
    grid = axis.axes.get_gridspec()
    is_across, size = isinstance(axis, XAxis), 1 if len(names) < 16 else 0.75
    room = (width() / (grid.ncols if grid else 1) - lines_of_type(5)) / lines_of_type(size)
    every = math.ceil(len(names) / (max(2, min(most, int(room / 1.15))) if is_across else most))
    labels = [shortened(name, 9) for name in names[::every]]
    axis.set_ticks(range(1, len(names) + 1, every), labels, size=type_size(size))
    if is_across and len(labels) * (0.65 * max(map(len, labels)) + 0.7) > room:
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

    def shades(self, values: np.ndarray) -> np.ndarray:
        """RGBA, and clear where a value is missing."""
        return np.where(np.isfinite(values)[:, None], self.colours(self.norm(values)), 0)

    def bands(self) -> tuple[np.ndarray, np.ndarray]:
        """The levels, and the colours between them. A first or last band takes all that lies beyond."""
        given, extend = self.norm.boundaries, self.norm.extend
        step = np.ptp(given)
        levels = np.r_[[given[0] - step] * (extend in ("min", "both")), given]
        levels = np.r_[levels, [given[-1] + step] * (extend in ("max", "both"))]
        colours = self.shades((levels[1:] + levels[:-1]) / 2)
        return np.r_[-np.inf, levels[1:-1], np.inf], colours

    @classmethod
    def of(cls, values: np.ndarray, colours: str = "value", centred: bool = False) -> Scale:
        finite = values[np.isfinite(values)]
        low, high = np.percentile(finite, [0.2, 99.8]) if len(finite) else (0, 1)
        if centred:
            low, high = -max(abs(low), abs(high)), max(abs(low), abs(high))
        levels = MaxNLocator(14 if centred else 12, steps=[1, 2, 2.5, 5, 10], symmetric=centred).tick_values(low, high)
        beyond = [len(finite) and finite.min() < levels[0], len(finite) and finite.max() > levels[-1]]
        extend = ["neither", "min", "max", "both"][3 if centred else int(beyond[0]) + 2 * int(beyond[1])]
        return cls.stepped(levels, colours, extend)

    @classmethod
    def stepped(cls, levels: Sequence[float], colours: str, extend: str) -> Scale:
        # Without their darkest ends, so that coastlines and marks stay visible.
        darkest = _DARKEST.get(colours, 0.92)
        lighter = ListedColormap(matplotlib.colormaps[colour_map(colours)](np.linspace(0.08, darkest, 256)))
        return cls(lighter, BoundaryNorm(levels, 256, extend=extend))  # type: ignore[arg-type]

    @classmethod
    def categories(cls, names: list[str]) -> Scale:
        """For the numbers 1 to n."""
        return cls(
            ListedColormap(category_colours(len(names))),
            BoundaryNorm(np.arange(len(names) + 1) + 0.5, len(names)),
            names,
        )
