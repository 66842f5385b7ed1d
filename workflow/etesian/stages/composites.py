"""Add each field's mean for each pattern to a classification's folder."""

from pathlib import Path

from etesian.analysis.composites import composites
from etesian.planning.jobs import Job
from etesian.stages.stored import opened, write_result


def run(job: Job, out: Path) -> None:
    inputs = opened(job.inputs)
    options = {key: job.settings[key] for key in ("required", "anomalies_from", "examples")}
    write_result(composites(inputs["patterns"][job.name], inputs.get("fields", {}), **options), out)
