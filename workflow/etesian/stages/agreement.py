"""Set the study's classifications against each other."""

from pathlib import Path

from etesian.analysis.agreement import agreement
from etesian.planning.jobs import Job
from etesian.stages.stored import opened, write_result


def run(job: Job, out: Path) -> None:
    write_result(agreement(opened(job.inputs)["patterns"]), out)
