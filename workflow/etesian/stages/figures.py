"""Draw one node's figures as PNG and PDF, with a small copy for the report."""

import json
from pathlib import Path

from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

from etesian.config.figures import Figures
from etesian.planning.jobs import Job
from etesian.report.drawings import drawings

PIXELS_PER_INCH = 180
"""Of the small copy."""
MOST_PIXELS = 16_000
"""Along a side of a WebP image."""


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
        figure.set_layout_engine("none")  # the PDF keeps the layout that the PNG has worked out
        figure.savefig(out / f"{drawing.name}.pdf", metadata={"CreationDate": None})
        index.append({"name": drawing.name, "caption": drawing.caption, "inches": round(figure.get_figwidth(), 2)})
        figure.clear()
    (out / "figures.json").write_text(json.dumps(index))
