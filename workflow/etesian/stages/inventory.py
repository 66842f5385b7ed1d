"""What each field is and what its stations are called, from the fields' records."""

from pathlib import Path

import pandas as pd

from etesian.planning.jobs import Job
from etesian.planning.manifests import read_manifest
from etesian.storage.result_files import write_csv


def run(job: Job, out: Path) -> None:
    rows = []
    stations: dict[str, str] = {}
    for name, origin in job.settings.items():
        manifest = read_manifest(job.input("fields", name))
        record = manifest["record"]
        stations |= {site: full for site, full in manifest.get("station_names", {}).items() if site and full}
        rows.append(
            {
                "field": name,
                **{key: origin[key] for key in ("source", "variable", "files", "processing")},
                **record,
                "notes": "; ".join(record["notes"]),
            }
        )
    write_csv(pd.DataFrame(rows, columns=None if rows else ["field"]), out / "fields.csv")
    write_csv(pd.DataFrame(sorted(stations.items()), columns=["site", "name"]), out / "stations.csv")
