"""Bring a field into canonical form, and write its manifest."""

from pathlib import Path

from etesian.data.notes import taking_notes
from etesian.planning.jobs import Job
from etesian.planning.user_files import user_files
from etesian.sources.given import Given
from etesian.sources.opening import open_source
from etesian.sources.storing import store
from etesian.storage.field_store import open_field


def run(job: Job, manifest: Path) -> None:
    field = job.node()
    fields = {name: open_field(Path(path)) for name, path in job.inputs.get("fields", {}).items()}
    with taking_notes() as notes:
        source = open_source(field, Given(user_files(field), list(job.inputs.get("downloads", {}).values()), fields))
    entries = {"label": job.label, "source": field.source, "identity": job.identity, "fetched": job.fetched()}
    store(source, field, notes, manifest, entries, job.check_inputs)
