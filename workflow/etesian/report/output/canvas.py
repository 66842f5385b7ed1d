"""Draws a figure once, into pixels and a PDF alike.

Matplotlib would lay out and draw it anew for each format, and cut a font down for each PDF.
"""

import io
from collections.abc import Iterator
from itertools import cycle, islice, repeat
from typing import Any, NamedTuple, override

import numpy as np
from matplotlib.backend_bases import FigureCanvasBase, GraphicsContextBase, RendererBase
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.transforms import Affine2D, Transform
from PIL import Image

from etesian.report.output.pdf_font import pdf_font
from etesian.report.output.pdf_page import CLEAR, Paint, PdfPage
from etesian.report.output.typeface import Typeface, can_set, typeface

_HINTED_BELOW = 150
"""At fewer dots per inch, letters are sharper if FreeType fits them to the pixels."""


class Drawn(NamedTuple):
    image: Image.Image
    pdf: bytes


def _paint(gc: GraphicsContextBase, face: Any) -> Paint:
    if face is None:
        face = CLEAR
    elif len(face) == 3 or gc.get_forced_alpha():
        face = (*face[:3], gc.get_alpha())
    offset, dashes = gc.get_dashes()
    return Paint(tuple(face), tuple(gc.get_rgb()), gc.get_linewidth(), _listed(dashes), offset or 0)


def _listed(dashes: Any) -> list[float] | None:
    return None if dashes is None else list(dashes)


def _paints(faces: Any, edges: Any, widths: Any, styles: Any) -> Iterator[Paint]:
    """Those of a collection, whose properties each repeat without end."""
    colours = (cycle(list(map(tuple, np.asarray(own).tolist())) or [CLEAR]) for own in (faces, edges))
    dashes = cycle([(_listed(lengths), offset or 0) for offset, lengths in styles])
    for face, edge, width, dash in zip(*colours, cycle(np.asarray(widths).tolist() or [0]), dashes, strict=False):
        yield Paint(face, edge, width, *dash)


class _Renderer(RendererBase):
    """Hands each call to Agg and to the page. `is_whole` tells whether the page could take them all."""

    def __init__(self, figure: Figure) -> None:
        super().__init__()
        self.dpi, self.size = figure.dpi, figure.canvas.get_width_height()
        self.agg = RendererAgg(*self.size, self.dpi)
        self.page = PdfPage(figure.get_figwidth(), figure.get_figheight(), self.dpi)
        self.is_whole, self._wants_pixels = True, False
        self._typefaces: dict[int, Typeface | None] = {}

    def _typeface(self, text: str, properties: FontProperties, is_math: Any) -> Typeface | None:
        """None if the text is beyond it."""
        # Properties change in place, and so are no keys themselves.
        if (key := hash(properties)) not in self._typefaces:
            self._typefaces[key] = typeface(properties)
        return self._typefaces[key] if can_set(text) and not is_math else None

    @override
    def get_canvas_width_height(self) -> tuple[float, float]:
        return self.size

    @override
    def points_to_pixels(self, points: Any) -> Any:
        return points * self.dpi / 72

    @override
    def option_image_nocomposite(self) -> bool:
        return True

    @override
    def get_text_width_height_descent(self, s: str, prop: FontProperties, ismath: Any) -> tuple[float, float, float]:
        if face := self._typeface(s, prop, ismath):
            size, (across, height, depth) = self.points_to_pixels(prop.get_size_in_points()), face.extent(s)
            return size * across, size * height, size * depth
        return self.agg.get_text_width_height_descent(s, prop, ismath)

    @override
    def start_rasterizing(self) -> None:
        self._wants_pixels = True

    @override
    def stop_rasterizing(self) -> None:
        self._wants_pixels = False

    @override
    def draw_path(self, gc: GraphicsContextBase, path: Path, transform: Transform, rgbFace: Any = None) -> None:
        self.agg.draw_path(gc, path, transform, rgbFace)
        self.page.shapes(gc, [(path, transform, _paint(gc, rgbFace))])

    @override
    def draw_markers(
        self,
        gc: GraphicsContextBase,
        marker_path: Path,
        marker_trans: Transform,
        path: Path,
        trans: Transform,
        rgbFace: Any = None,
    ) -> None:
        self.agg.draw_markers(gc, marker_path, marker_trans, path, trans, rgbFace)
        self.is_whole &= not self._wants_pixels
        if self.is_whole:
            places = trans.transform(path.vertices)
            self.page.stamps(gc, marker_path, marker_trans, places, repeat(_paint(gc, rgbFace)))

    @override
    def draw_path_collection(self, gc: GraphicsContextBase, *arguments: Any, **hatches: Any) -> None:
        self.agg.draw_path_collection(gc, *arguments, **hatches)
        master, paths, matrices, offsets, offset_transform, faces, edges, widths, styles, *_ = arguments
        self.is_whole &= not self._wants_pixels
        if not (self.is_whole and len(paths)):
            return
        if gc.get_hatch() and len(colours := hatches.get("hatchcolors", ())):
            gc.set_hatch_color(colours[0])
        places = offset_transform.transform(np.ma.filled(offsets, np.nan)) if len(offsets) else np.zeros((1, 2))
        matrices = master.get_matrix() @ (matrices if len(matrices) else np.eye(3)[None])
        paints = _paints(faces, edges, widths, styles)
        if len(paths) == len(matrices) == 1 < len(places) and not gc.get_hatch():
            self.page.stamps(gc, paths[0], Affine2D(matrices[0]), places, paints)
            return
        members = islice(zip(cycle(paths), cycle(matrices), cycle(places), paints), max(len(paths), len(places)))
        self.page.shapes(
            gc, ((path, Affine2D(matrix).translate(*place), paint) for path, matrix, place, paint in members)
        )

    @override
    def draw_quad_mesh(self, gc: GraphicsContextBase, transform: Transform, *arguments: Any) -> None:
        self.agg.draw_quad_mesh(gc, transform, *arguments)
        _, _, nodes, _, _, faces, *_ = arguments
        quads = np.stack([nodes[:-1, :-1], nodes[:-1, 1:], nodes[1:, 1:], nodes[1:, :-1], nodes[:-1, :-1]], axis=2)
        # Edges of their own colour close the seams that viewers show between cells.
        cells = zip(quads.reshape(-1, 5, 2), _paints(faces, faces, [0.3], [(0, None)]), strict=False)
        self.page.shapes(gc, ((Path(quad), transform, paint) for quad, paint in cells))

    @override
    def draw_image(self, gc: GraphicsContextBase, x: float, y: float, im: Any, transform: Any = None) -> None:
        self.agg.draw_image(gc, x, y, im)
        if im.size:
            self.page.image(gc, x, y, im)

    @override
    def draw_text(
        self,
        gc: GraphicsContextBase,
        x: float,
        y: float,
        s: str,
        prop: FontProperties,
        angle: float,
        ismath: Any = False,
        mtext: Any = None,
    ) -> None:
        face, size, up = self._typeface(s, prop, ismath), prop.get_size_in_points(), self.size[1] - y
        if face:
            self.page.text(gc, x, up, s, pdf_font(face), size, angle)
        else:
            self.is_whole = False
        if face and self.dpi >= _HINTED_BELOW:
            gc.set_linewidth(0)
            gc.set_snap(False)
            place = Affine2D().scale(self.points_to_pixels(size)).rotate_deg(angle).translate(x, up)
            self.agg.draw_path(gc, face.outline(s), place, gc.get_rgb())
        else:
            self.agg.draw_text(gc, x, y, s, prop, angle, ismath, mtext)


class _Canvas(FigureCanvasBase):
    renderer: _Renderer

    def get_renderer(self) -> _Renderer:
        """The layout measures text with it."""
        return self.renderer


def draw(figure: Figure, dpi: int) -> Drawn:
    figure.set_dpi(dpi)
    canvas = _Canvas(figure)
    canvas.renderer = renderer = _Renderer(figure)
    figure.draw(renderer)
    # Agg's buffer is not copied. The figure's ground is opaque, so its fourth band means nothing.
    image = Image.frombuffer("RGBX", renderer.size, renderer.agg.buffer_rgba(), "raw", "RGBX", 0, 1)
    # A figure refers to itself, and would hold the buffer until the next collection of garbage.
    renderer.agg = RendererAgg(1, 1, dpi)
    if renderer.is_whole:
        return Drawn(image, renderer.page.finished())
    # Other scripts and clouds of points are left to Matplotlib. Any layout engine, even "none", would draw twice.
    figure.set_layout_engine(None)
    figure.savefig(buffer := io.BytesIO(), format="pdf", metadata={"CreationDate": None})
    return Drawn(image, buffer.getvalue())
