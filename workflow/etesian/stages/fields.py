"""Bring a field into canonical form, and write its manifest."""

from pathlib import Path
from typing import Any

from etesian.config.fields import TableField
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
    entries: dict[str, Any] = {
        "label": job.label,
        "source": field.source,
        "identity": job.identity,
        "fetched": job.fetched(),
    }
    if isinstance(field, TableField) and (sites := user_files(field).get("sites")):
        from etesian.sources.tables.stations import full_names

        entries["station_names"] = full_names(sites[0], field)
    store(source, field, notes, manifest, entries, job.check_inputs)
