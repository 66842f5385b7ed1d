"""Open what a node names, run its analysis, and write the result."""

from functools import partial
from pathlib import Path

from etesian.analysis.running import Workspace, analyse
from etesian.planning.identity import digest
from etesian.planning.jobs import Job
from etesian.planning.places import CHECKPOINTS
from etesian.sources.given import content_of
from etesian.stages.stored import opened, write_result
from etesian.storage.event_store import store_blocks


def run(job: Job, out: Path) -> None:
    settings = job.node()
    scratch = CHECKPOINTS / digest([job.target, job.identity, job.fetched()])
    workspace = Workspace(job.name, partial(store_blocks, out), scratch)
    write_result(analyse(settings, opened(job.inputs), workspace, content_of(settings)), out)
