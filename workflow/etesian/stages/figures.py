"""Draw one node's figures as PNG and PDF, with a small copy for the report."""

import json
from pathlib import Path

from etesian.config.figures import Figures
from etesian.planning.jobs import Job
from etesian.report.drawings import drawings
from etesian.report.output.canvas import draw
from etesian.report.output.images import png, small_webp


def run(job: Job, out: Path) -> None:
    kind, settings, index = job.settings["kind"], Figures(**job.settings["look"]), []
    for drawing in drawings(kind, job.input(kind, job.settings["name"]), job.settings["synthetic"], settings):
        image, pdf = draw(drawing.figure, settings.dpi)
        files = {"png": png(image, settings.dpi), "webp": small_webp(image, settings.dpi), "pdf": pdf}
        for suffix, content in files.items():
            (out / f"{drawing.name}.{suffix}").write_bytes(content)
        inches = round(drawing.figure.get_figwidth(), 2)
        index.append({"name": drawing.name, "caption": drawing.caption, "inches": inches})
    (out / "figures.json").write_text(json.dumps(index))
