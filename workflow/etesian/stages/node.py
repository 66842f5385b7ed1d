"""Open what a node names, run its analysis, and write the result."""

from functools import partial
from pathlib import Path

from etesian.analysis.running import Workspace, analyse
from etesian.config.base import FORECAST_FIELDS
from etesian.config.scenarios import RUN
from etesian.planning.identity import digest
from etesian.planning.jobs import Job
from etesian.planning.places import CHECKPOINTS
from etesian.sources.given import content_of
from etesian.stages.stored import missing_runs, opened, pieces_of, write_result
from etesian.storage.event_store import store_blocks


def run(job: Job, out: Path) -> None:
    settings, inputs = job.node(), opened(job.inputs)
    scratch = CHECKPOINTS / digest([job.target, job.identity, job.fetched()])
    pieces = pieces_of(job)
    if job.forecasts:
        from etesian.sources.forecasts.opening import open_forecasts

        inputs = {**inputs, FORECAST_FIELDS: open_forecasts(job.forecasts, inputs.get("fields", {}))}
    if job.missing:
        inputs = {**inputs, RUN: {**inputs.get(RUN, {}), **missing_runs(job.missing)}}
    workspace = Workspace(job.name, partial(store_blocks, out), scratch, pieces.get, pieces.shelf)
    write_result(analyse(settings, inputs, workspace, content_of(settings)), out)
    pieces.drop_unused()
