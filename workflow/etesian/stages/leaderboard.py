"""Rank the study's links."""

from pathlib import Path

from etesian.analysis.leaderboard import leaderboard
from etesian.planning.jobs import Job
from etesian.stages.stored import opened, write_result


def run(job: Job, out: Path) -> None:
    links = opened(job.inputs)["links"]
    write_result(leaderboard(links, lambda name: links[name].patterns.tables["explained"]), out)
