"""Put the figures and tables on one page."""

from pathlib import Path

from etesian.report.page import render
from etesian.study.jobs import Job


def run(job: Job, out: Path) -> None:
    nodes = {kind: list(names) for kind, names in job.inputs.items()}
    (out / "report.html").write_text(render(Path(job.target), nodes, **job.settings), encoding="utf-8")
