"""The figures of a node or of the leaderboard, drawn from its folder of results."""

from collections.abc import Iterator
from pathlib import Path

from etesian.config.definitions import code_named
from etesian.config.figures import Figures
from etesian.config.kinds import FIGURES
from etesian.report.glyphs import mend_glyphs
from etesian.report.look import looking
from etesian.report.style import Drawing


def drawings(kind: str, folder: Path, is_synthetic: bool, settings: Figures) -> Iterator[Drawing]:
    """The style holds until the last one has been taken."""
    with looking(settings):
        for drawing in code_named(FIGURES[kind])(folder):
            if is_synthetic:
                drawing.figure.text(0.997, 0.002, "synthetic data", ha="right", va="bottom", color="#8a6500", size=6)
            mend_glyphs(drawing.figure)
            yield drawing
