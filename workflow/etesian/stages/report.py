"""Put the figures and tables on one page."""

from pathlib import Path

from etesian.config.kinds import NODE_TYPES
from etesian.planning.jobs import Job
from etesian.report.findings import findings
from etesian.report.page import render


def run(job: Job, out: Path) -> None:
    nodes = {kind: list(names) for kind, names in job.inputs.items() if kind in NODE_TYPES}
    root, generated = Path(job.target), ["These results come from synthetic data."] if job.settings["synthetic"] else []
    sentences = findings(root, nodes)
    (out / "summary.txt").write_text("".join(f"{line}\n" for line in generated + sentences), encoding="utf-8")
    (out / "report.html").write_text(render(root, nodes, sentences, **job.settings), encoding="utf-8")
