"""The figures of a node or of the leaderboard, drawn from its folder of results."""

from collections.abc import Iterator
from pathlib import Path

import matplotlib

from etesian.config.definitions import code_named
from etesian.config.kinds import FIGURES
from etesian.report.style import RC, Drawing


def drawings(kind: str, folder: Path, is_synthetic: bool) -> Iterator[Drawing]:
    """The style holds until the last one has been taken."""
    with matplotlib.rc_context(RC):
        for drawing in code_named(FIGURES[kind])(folder):
            if is_synthetic:
                drawing.figure.text(0.997, 0.005, "synthetic data", ha="right", va="bottom", color="#8a6500", size=6.5)
            yield drawing
