"""Add each field's mean for each pattern to a classification's folder."""

from pathlib import Path

from etesian.analysis.composites import composites
from etesian.config.patterns import AssignedPatterns
from etesian.planning.jobs import Job
from etesian.stages.stored import opened, pieces_of, write_result


def run(job: Job, out: Path) -> None:
    inputs = opened(job.inputs)
    options = {key: job.settings[key] for key in ("required", "anomalies_from", "examples")}
    patterns, pieces = inputs["patterns"][job.name], pieces_of(job)
    # Fitted patterns change all their labels as the record grows.
    shelves = pieces.shelf if isinstance(patterns.settings, AssignedPatterns) else None
    write_result(composites(patterns, inputs.get("fields", {}), **options, shelves=shelves), out)
    pieces.drop_unused()
