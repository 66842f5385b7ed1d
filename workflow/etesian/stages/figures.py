"""Draw one node's figures as PNG and PDF, with a small copy for the report."""

import json
from pathlib import Path

from fontTools import subset
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

from etesian.config.figures import Figures
from etesian.planning.jobs import Job
from etesian.report.drawings import drawings

PIXELS_PER_INCH = 180
"""Of the small copy."""
MOST_PIXELS = 16_000
"""Along a side of a WebP image."""

# A PDF places each glyph itself. Cutting the font's tables of kerning and ligatures down to those glyphs is wasted,
# and takes half the time of a simple PDF.
subset.Options._drop_tables_default += ["GDEF", "GPOS", "GSUB", "MATH", "kern"]


def run(job: Job, out: Path) -> None:
    kind, settings, index = job.settings["kind"], Figures(**job.settings["look"]), []
    for drawing in drawings(kind, job.input(kind, job.settings["name"]), job.settings["synthetic"], settings):
        figure, canvas = drawing.figure, FigureCanvasAgg(drawing.figure)
        figure.set_dpi(settings.dpi)
        canvas.draw()
        image = Image.frombuffer("RGBA", canvas.get_width_height(), bytes(canvas.buffer_rgba())).convert("RGB")
        image.save(out / f"{drawing.name}.png", dpi=(settings.dpi, settings.dpi), compress_level=3)
        image.thumbnail((round(figure.get_figwidth() * PIXELS_PER_INCH), MOST_PIXELS), reducing_gap=1.5)
        image.save(out / f"{drawing.name}.webp", quality=80, method=1)
        # The PDF keeps the layout that the PNG has worked out. Any engine, even "none", would have it drawn twice.
        figure.set_layout_engine(None)
        figure.savefig(out / f"{drawing.name}.pdf", metadata={"CreationDate": None})
        index.append({"name": drawing.name, "caption": drawing.caption, "inches": round(figure.get_figwidth(), 2)})
        figure.clear()
    (out / "figures.json").write_text(json.dumps(index))
