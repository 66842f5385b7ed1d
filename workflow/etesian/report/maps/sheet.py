"""Maps lie on the figure itself, since a pair of axes for each would take most of the time."""

from functools import cached_property
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.image import BboxImage
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.transforms import Affine2D, Bbox, IdentityTransform, TransformedBbox

from etesian.report.maps.frame import Frame

DOT = Path.circle(radius=0.5)
CROSS = Path([(-0.5, -0.5), (0.5, 0.5), (-0.5, 0.5), (0.5, -0.5)], [Path.MOVETO, Path.LINETO] * 2)
_WIDTHS = {" ": 0.318, ".": 0.318, "−": 0.838}
_DIGIT = 0.636
"""In ems of DejaVu Sans."""


class Sheet:
    """A figure, in inches from its lower left corner."""

    def __init__(self, figure: Figure) -> None:
        self.figure, self.inches = figure, figure.dpi_scale_trans

    def text(self, x: float, y: float, text: str, *, zorder: float = 7, **style: Any) -> Text:
        artist = Text(x, y, text, transform=self.inches, zorder=zorder, **style)
        self.figure.add_artist(artist)
        return artist

    def paths(self, paths: list[Path], **style: Any) -> None:
        if paths:
            self.figure.add_artist(PathCollection(paths, **{"transform": self.inches} | style))

    def strokes(self, segments: np.ndarray, width: float) -> None:
        """Black lines, as segments × ends × (x, y)."""
        path = Path(segments.reshape(-1, 2), np.resize([Path.MOVETO, Path.LINETO], 2 * len(segments)))
        self.paths([path] if len(segments) else [], facecolors="none", edgecolors="black", linewidths=width, zorder=6)


class Panel:
    """One map, in its frame's coordinates."""

    def __init__(self, sheet: Sheet, frame: Frame, corner: tuple[float, float], width: float) -> None:
        self.sheet, self.frame, self.corner = sheet, frame, np.array(corner)
        self.size = np.array([width, width * frame.aspect])
        self.to_inches = Affine2D().translate(-frame.xlim[0], -frame.ylim[0]).scale(width / np.ptp(frame.xlim))
        """From the panel's own corner."""
        self.numbers: list[Text] = []
        self._transform = Affine2D(self.to_inches.get_matrix()).translate(*corner) + sheet.inches
        self._box = TransformedBbox(Bbox([self.corner, self.corner + self.size]), sheet.inches)

    @cached_property
    def axes(self) -> Axes:
        """Bare ones over the map, for what Matplotlib draws only on axes."""
        figure = self.sheet.figure
        place = (np.array([self.corner, self.size]) / figure.get_size_inches()).ravel()
        ax = figure.add_axes(tuple(place), xlim=self.frame.xlim, ylim=self.frame.ylim, zorder=5)
        ax.set_axis_off()
        return ax

    def paths(self, paths: list[Path], **style: Any) -> None:
        self.sheet.paths(paths, transform=self._transform, clip_box=self._box, **style)

    def areas(self, paths: list[Path], colours: np.ndarray) -> None:
        # Hard edges in pixels, and thin lines in a PDF, leave no seams between neighbours.
        self.paths(paths, facecolors=colours, edgecolors="face", linewidths=0.1, antialiaseds=False)

    def marks(self, sites: np.ndarray, area: float, shape: Path = DOT, **style: Any) -> None:
        """At the frame's sites of these indices or flags. The area is in square points."""
        if len(places := np.column_stack([self.frame.x[sites], self.frame.y[sites]])):
            placed = {"offsets": places, "offset_transform": self._transform, "transform": IdentityTransform()}
            self.sheet.paths([shape], sizes=[area], clip_box=self._box, **placed, **style)

    def image(self, pixels: np.ndarray) -> None:
        """Rows of RGBA from the top."""
        image = BboxImage(self._box, interpolation="nearest", origin="upper", zorder=0.5)
        image.set_data(pixels)
        self.sheet.figure.add_artist(image)

    def number(self, point: np.ndarray, text: str, size: float, colour: str, degrees: float) -> None:
        """On a white ground, at so many inches from the panel's corner."""
        x, y = self.corner + point
        across = sum(_WIDTHS.get(letter, _DIGIT) for letter in text) + 0.16
        place = Affine2D().translate(-0.5, -0.5).scale(across * size / 72, 1.1 * size / 72).rotate_deg(degrees)
        ground = Path.unit_rectangle().transformed(place.translate(x, y))
        self.sheet.paths([ground], facecolors=[(1, 1, 1, 0.9)], linewidths=0, zorder=6.5)
        style: dict[str, Any] = {"ha": "center", "va": "center_baseline", "rotation_mode": "anchor"}
        self.numbers.append(self.sheet.text(x, y, text, size=size, color=colour, rotation=degrees, **style))
