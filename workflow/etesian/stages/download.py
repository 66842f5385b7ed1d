"""Fetch one piece from outside."""

from pathlib import Path

from etesian.planning.jobs import Job


def run(job: Job, target: Path) -> None:
    if job.settings["service"] == "cds":
        from etesian.sources.remote.cds import download

        download(job.settings, target)
        return
    if job.settings["service"] == "ecmwf":
        from etesian.sources.remote import ecmwf

        ecmwf.download(job.settings, target)
        return
    from etesian.sources.remote.web import download_file, download_zarr

    if job.settings["service"] == "zarr":
        download_zarr(job.settings, target)
    else:
        download_file(job.settings["url"], target)
