"""Bring a field into canonical form, and write its manifest."""

import logging
from pathlib import Path

from etesian.sources.opening import open_source
from etesian.sources.temporal import unchanged
from etesian.store import write_manifest
from etesian.study.inputs import user_files
from etesian.study.jobs import Job

log = logging.getLogger(__name__)


def run(job: Job, manifest: Path) -> None:
    field = job.node()
    source = open_source(field, user_files(field), job.inputs)
    log.info(f"{len(source.times):,} steps, {source.times.span()}; {source.sites.describe()}")
    innermost, steps = unchanged(source)
    about = {"label": job.label, "source": field.source}
    if place := innermost.in_place():
        job.check_inputs()
        write_manifest(manifest, source, about | {"in_place": place}, steps=steps)
        return
    from etesian.sources.convert import convert

    # Which files and days a piece holds is in the piece's own name.
    identity = {key: value for key, value in job.settings.items() if key not in ("start", "end", "months", "path")}
    pieces = convert(source, [identity, job.depends["code"]], manifest.parent, job.check_inputs)
    write_manifest(manifest, source, about | {"pieces": pieces})
