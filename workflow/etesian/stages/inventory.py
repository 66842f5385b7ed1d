"""One table of what each field is, from the fields' records."""

from pathlib import Path

import pandas as pd

from etesian.planning.jobs import Job
from etesian.planning.manifests import read_manifest
from etesian.storage.result_files import write_csv


def run(job: Job, out: Path) -> None:
    rows = []
    for name, origin in job.settings.items():
        record = read_manifest(job.input("fields", name))["record"]
        rows.append(
            {
                "field": name,
                **{key: origin[key] for key in ("source", "variable", "files")},
                **record,
                "notes": "; ".join(record["notes"]),
            }
        )
    write_csv(pd.DataFrame(rows, columns=None if rows else ["field"]), out / "fields.csv")
