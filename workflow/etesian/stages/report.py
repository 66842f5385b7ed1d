"""Put the findings, figures and tables on one page."""

from pathlib import Path

from etesian.config.figures import Figures
from etesian.config.kinds import NODE_TYPES
from etesian.planning.jobs import Job
from etesian.report.findings import findings
from etesian.report.look import looking
from etesian.report.page import render
from etesian.report.study import Study


def run(job: Job, out: Path) -> None:
    study = Study(Path(job.target), {kind: list(names) for kind, names in job.inputs.items() if kind in NODE_TYPES})
    found, synthetic = findings(study), job.settings["synthetic"]
    lines = ["These results come from synthetic data."] if synthetic else []
    lines += found
    (out / "summary.txt").write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    with looking(Figures(**job.settings["look"])):
        (out / "report.html").write_text(render(study, found, job.settings["title"], synthetic), encoding="utf-8")
