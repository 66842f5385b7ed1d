"""Bring a field into canonical form, and write its manifest."""

import logging
from pathlib import Path

from etesian.methods.parallel import cores
from etesian.sources.convert import convert
from etesian.sources.opening import open_source
from etesian.sources.temporal import unchanged
from etesian.store import write_manifest
from etesian.study.fingerprints import user_files
from etesian.study.jobs import Job

log = logging.getLogger(__name__)


def run(job: Job, manifest: Path) -> None:
    field = job.node()
    source = open_source(field, user_files(field), job.inputs)
    log.info(f"{len(source.times):,} steps, {source.times.span()}; {source.sites.describe()}")
    innermost, steps = unchanged(source)
    if place := innermost.in_place():
        write_manifest(manifest, source, {"in_place": place}, steps=steps)
        return
    # Which files and days a piece holds is in the piece's own name.
    identity = {key: value for key, value in job.settings.items() if key not in ("start", "end", "months", "path")}
    convert(source, [identity, job.depends["code"]], manifest, cores())
