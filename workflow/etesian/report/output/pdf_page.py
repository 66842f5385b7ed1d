"""Shapes, images and text as a PDF's operators (ISO 32000-1, section 8). All places are given in pixels."""

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple, cast

import numpy as np
from matplotlib.backend_bases import GraphicsContextBase
from matplotlib.path import Path
from matplotlib.transforms import Affine2D, Transform

from etesian.report.output.pdf_file import PdfFile, stream
from etesian.report.output.pdf_font import PdfFont

UNITS = 50
"""To a point. Places are whole numbers of them, which are short and quick to write."""
_FARTHEST = 2**30
_JOINS, _CAPS = {"miter": 0, "round": 1, "bevel": 2}, {"butt": 0, "round": 1, "projecting": 2}
_OPERATORS = np.full(Path.CLOSEPOLY + 1, "%d %d ", object)
_OPERATORS[[Path.MOVETO, Path.LINETO, Path.CLOSEPOLY]] = "%d %d m ", "%d %d l ", "h "

type Colour = tuple[float, ...]
CLEAR: Colour = (0, 0, 0, 0)


class Paint(NamedTuple):
    """Colours are RGBA, and lengths in points."""

    face: Colour
    edge: Colour = CLEAR
    width: float = 0
    dashes: Sequence[float] | None = None
    dash_offset: float = 0

    @property
    def operator(self) -> str:
        return "nfSB"[bool(self.face[3]) + 2 * bool(self.edge[3] and self.width)]


@lru_cache(4096)
def _rgb(colour: Colour) -> str:
    return " ".join(f"{part:.3f}" for part in colour[:3])


class PdfPage:
    def __init__(self, width: float, height: float, dpi: float) -> None:
        """The size is in inches."""
        self._file, self._points = PdfFile(), (72 * width, 72 * height)
        self._scale = UNITS * 72 / dpi
        self._content = [f"{1 / UNITS} 0 0 {1 / UNITS} 0 0 cm"]

    def finished(self) -> bytes:
        return self._file.finished("\n".join(self._content), *self._points)

    def shapes(self, gc: GraphicsContextBase, shapes: Iterable[tuple[Path, Transform, Paint]]) -> None:
        parts = []
        for path, transform, paint in shapes:
            if outline := self._outline(path, transform, simplify=path.should_simplify and not paint.face[3]):
                parts.append(f"{self._state(paint)}{outline}{paint.operator}")
                if gc.get_hatch():
                    parts.append(f"{self._state(Paint((0, 0, 0, 1)))}/Pattern cs{self._hatch(gc)} scn {outline}f")
        self._add(gc, parts)

    def stamps(
        self, gc: GraphicsContextBase, path: Path, transform: Transform, places: np.ndarray, paints: Iterable[Paint]
    ) -> None:
        """One shape in many places, which is stored once."""
        if not (outline := self._outline(path, transform)):
            return
        parts, last, name = [], None, ""
        for (x, y), paint in zip((places * self._scale).tolist(), paints, strict=False):
            if not abs(x) + abs(y) < _FARTHEST:  # or is NaN
                continue
            if paint != last:
                parts.append(self._state(paint))
                last, name = paint, self._form(outline, paint.operator)
            parts.append(f"q 1 0 0 1 {x:.0f} {y:.0f} cm{name} Do Q")
        self._add(gc, parts)

    def image(self, gc: GraphicsContextBase, x: float, y: float, pixels: np.ndarray) -> None:
        """Rows of RGBA from the bottom."""
        rows, columns, _ = pixels.shape
        entries = f"/Type/XObject/Subtype/Image/Width {columns}/Height {rows}/BitsPerComponent 8/ColorSpace"
        planes, mask = [pixels[::-1, :, band] for band in range(4)], ""
        if planes[3].min() < 255:
            # Viewers blend the colours of clear pixels into their neighbours, and black would leave a fringe.
            planes[:3] = [np.where(planes[3], plane, 255) for plane in planes[:3]]
            mask = f"/SMask {self._file.add(stream(planes[3].tobytes(), f'{entries}/DeviceGray'))}"
        body = stream(np.dstack(planes[:3]).tobytes(), f"{entries}/DeviceRGB{mask}")
        name = self._file.resource("XObject", body, lambda: body)
        place = " ".join(f"{value * self._scale:.0f}" for value in (columns, 0, 0, rows, x, y))
        self._add(gc, [f"{place} cm{name} Do"])

    def text(
        self, gc: GraphicsContextBase, x: float, y: float, text: str, font: PdfFont, size: float, degrees: float
    ) -> None:
        name = self._file.resource("Font", font, lambda: font.embed(self._file))
        cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
        place = f"{cos:.4f} {sin:.4f} {-sin:.4f} {cos:.4f} {x * self._scale:.0f} {y * self._scale:.0f} Tm"
        state = self._state(Paint(tuple(gc.get_rgb())))
        self._add(gc, [f"{state}BT{name} {size * UNITS:.1f} Tf {place}{font.spelled(text)}TJ ET"])

    def _add(self, gc: GraphicsContextBase, parts: list[str]) -> None:
        start = f"q {_JOINS[gc.get_joinstyle()]} j {_CAPS[gc.get_capstyle()]} J "
        if (box := gc.get_clip_rectangle()) is not None:
            start += "{:.0f} {:.0f} {:.0f} {:.0f} re W n ".format(*(side * self._scale for side in box.bounds))
        path, transform = gc.get_clip_path()
        if path is not None and transform is not None:
            start += f"{self._outline(cast(Path, path), transform)}W n "
        self._content += [start, *parts, "Q"]

    def _outline(self, path: Path, transform: Transform, simplify: bool = False) -> str:
        # PDF has no quadratic curves, so those become short lines.
        curves = path.codes is not None and Path.CURVE3 not in np.asarray(path.codes)
        path = path.cleaned(transform, remove_nans=True, simplify=simplify, curves=curves)
        codes, points = np.asarray(path.codes)[:-1], np.asarray(path.vertices)[:-1]
        operators = _OPERATORS[codes]
        if curves:
            operators[np.flatnonzero(codes == Path.CURVE4)[2::3]] = "%d %d c "
        numbers = np.rint(points[codes != Path.CLOSEPOLY] * self._scale).clip(-_FARTHEST, _FARTHEST).astype(int)
        return "".join(operators.tolist()) % tuple(numbers.ravel().tolist())

    def _state(self, paint: Paint) -> str:
        alphas = paint.face[3], paint.edge[3]
        opacity = self._file.resource("ExtGState", alphas, lambda: "<</ca {:.3f}/CA {:.3f}>>".format(*alphas))
        state = f"{opacity} gs {_rgb(paint.face)} rg "
        if paint.edge[3]:
            dashes = " ".join(f"{length * UNITS:.1f}" for length in paint.dashes or ())
            state += f"{_rgb(paint.edge)} RG {paint.width * UNITS:.1f} w[{dashes}]{paint.dash_offset * UNITS:.1f} d "
        return state

    def _form(self, outline: str, operator: str) -> str:
        def body() -> bytes:
            reach = round(max(self._points) * UNITS)
            box = f"/BBox[{-reach} {-reach} {reach} {reach}]"
            return stream(f"{outline}{operator}".encode(), f"/Type/XObject/Subtype/Form{box}/Resources<<>>")

        return self._file.resource("XObject", (outline, operator), body)

    def _hatch(self, gc: GraphicsContextBase) -> str:
        """A tile of an inch."""
        colour, width, side = tuple(gc.get_hatch_color()), gc.get_hatch_linewidth(), 72 * UNITS

        def body() -> bytes:
            lines = self._outline(gc.get_hatch_path(), Affine2D().scale(side / self._scale))
            return stream(
                f"/A gs {_rgb(colour)} RG {_rgb(colour)} rg {width * UNITS:.1f} w 2 J {lines}B".encode(),
                f"/Type/Pattern/PatternType 1/PaintType 1/TilingType 1/BBox[0 0 {side} {side}]/XStep {side}"
                f"/YStep {side}/Matrix[{1 / UNITS} 0 0 {1 / UNITS} 0 {self._points[1]:.3f}]"
                f"/Resources<</ExtGState<</A<</ca {colour[3]:.3f}/CA {colour[3]:.3f}>>>>>>",
            )

        return self._file.resource("Pattern", (gc.get_hatch(), colour, width), body)
