"""Bring a field into canonical form, and write its manifest."""

import logging
from pathlib import Path

from etesian.sources.opening import open_source
from etesian.sources.temporal import unchanged
from etesian.store import write_manifest
from etesian.study.base import Period
from etesian.study.inputs import user_files
from etesian.study.jobs import Job
from etesian.study.logic import field_logic

log = logging.getLogger(__name__)


def run(job: Job, manifest: Path) -> None:
    field = job.node()
    source = open_source(field, user_files(field), job.inputs)
    log.info(f"{len(source.times):,} steps, {source.times.span()}; {source.sites.describe()}")
    innermost, steps = unchanged(source)
    about = {"label": job.label, "source": field.source, "identity": job.identity, "fetched": job.fetched()}
    if place := innermost.in_place():
        job.check_inputs()
        write_manifest(manifest, source, about | {"in_place": place}, steps=steps)
        return
    from etesian.sources.convert import convert

    # Each piece's own name says which steps it holds.
    settings = {key: value for key, value in field.choices().items() if key not in Period.model_fields}
    pieces = convert(source, field_logic(field.source), settings, manifest.parent, job.check_inputs)
    write_manifest(manifest, source, about | {"pieces": pieces})
