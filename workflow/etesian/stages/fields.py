"""Bring a field into canonical form, and write its manifest."""

import logging
from pathlib import Path
from typing import Any

from etesian.config.base import Period
from etesian.data.notes import taking_notes
from etesian.planning.jobs import Job
from etesian.planning.logic import field_logic
from etesian.planning.user_files import user_files
from etesian.sources.opening import open_source
from etesian.sources.summary import Tally, record_of, remarks, sampled_tally, summary
from etesian.sources.temporal import unchanged
from etesian.storage.field_store import open_field, write_manifest

log = logging.getLogger(__name__)


def run(job: Job, manifest: Path) -> None:
    field = job.node()
    inputs = {name: open_field(Path(path), ensemble=True) for name, path in job.inputs.get("fields", {}).items()}
    with taking_notes() as notes:
        source = open_source(field, user_files(field), list(job.inputs.get("downloads", {}).values()), inputs)
    innermost, steps = unchanged(source)
    entries: dict[str, Any] = {
        "label": job.label,
        "source": field.source,
        "identity": job.identity,
        "fetched": job.fetched(),
    }
    if place := innermost.in_place():
        entries["in_place"], tally = place, sampled_tally(source)
        job.check_inputs()
    else:
        from etesian.sources.convert import convert

        # Each piece's own name says which steps it holds.
        settings = {key: value for key, value in field.choices().items() if key not in Period.model_fields}
        entries["pieces"] = convert(source, field_logic(field.source), settings, manifest.parent, job.check_inputs)
        tally = sum((Tally(**piece["tally"]) for piece in entries["pieces"]), Tally())
    entries["record"] = record_of(source, notes, tally)
    log.info(summary(entries["record"]))
    for remark in remarks(entries["record"]):
        log.warning(remark)
    write_manifest(manifest, source, entries, **({"steps": steps} if place else {}))
