"""Contours as paths. Matplotlib's own need axes, and cost several times what the tracing does."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from contourpy import ContourGenerator, contour_generator
from matplotlib.path import Path

from etesian.report.maps.frame import Mesh


def _tracer(mesh: Mesh) -> ContourGenerator:
    return contour_generator(*mesh, line_type="ChunkCombinedCode", fill_type="ChunkCombinedCode")


def isolines(mesh: Mesh, levels: np.ndarray) -> dict[float, Path]:
    """For the levels that occur."""
    tracer = _tracer(mesh)
    traced: dict[float, Any] = {level: tracer.lines(level) for level in levels.tolist()}
    return {level: Path(points[0], codes[0]) for level, (points, codes) in traced.items() if points[0] is not None}


def bands(mesh: Mesh, levels: Sequence[float] | np.ndarray) -> dict[int, Path]:
    """The areas between neighbouring levels that occur, by their number from 0."""
    tracer = _tracer(mesh)
    traced: list[Any] = [tracer.filled(low, high) for low, high in pairwise(levels)]
    return {band: Path(points[0], codes[0]) for band, (points, codes) in enumerate(traced) if points[0] is not None}
