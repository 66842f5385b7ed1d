"""Draw one node's figures, as PNG and PDF."""

import json
from pathlib import Path

from etesian.planning.jobs import Job
from etesian.report.drawings import drawings

DPI = 140


def run(job: Job, out: Path) -> None:
    kind, index = job.settings["kind"], []
    for drawing in drawings(kind, job.input(kind, job.settings["name"]), job.settings["synthetic"]):
        drawing.figure.savefig(out / f"{drawing.name}.png", dpi=DPI)
        drawing.figure.set_layout_engine("none")  # the PDF keeps the layout that the PNG has worked out
        drawing.figure.savefig(out / f"{drawing.name}.pdf", dpi=DPI, metadata={"CreationDate": None})
        boxes = [ax.get_position().bounds for ax in drawing.figure.axes] if drawing.by_pattern else []
        index.append({"name": drawing.name, "caption": drawing.caption, "boxes": boxes})
    (out / "figures.json").write_text(json.dumps(index))
