"""Put an outlook's latest start on one page."""

from pathlib import Path

from etesian.config.figures import Figures
from etesian.planning.jobs import Job
from etesian.report.bulletin import bulletin


def run(job: Job, out: Path) -> None:
    settings = job.settings
    page = bulletin(
        job.input("outlooks", job.name), settings["title"], settings["synthetic"], Figures(**settings["look"])
    )
    (out / "outlook.html").write_text(page, encoding="utf-8")
