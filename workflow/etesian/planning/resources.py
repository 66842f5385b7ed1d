"""The threads, memory and time that a job asks of a cluster, from the size of the fields behind it."""

import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from etesian.config.definitions import Method, Reader
from etesian.config.scenarios import RUN
from etesian.planning.job_types import DOWNLOAD, FIELD
from etesian.planning.jobs import Job
from etesian.planning.manifests import whole_manifest

MB = 1e6
SMALL = 50 * MB
"""Jobs on less are mostly start-up, and are better run side by side."""
_UNDEMANDING = Method("", "")


class Extent(NamedTuple):
    mb: float
    most_sites: int
    column_mb: float
    """Of all steps of the sites that share a chunk."""


def _method(job: Job) -> Method:
    return job.definition if isinstance(job.definition, Method) else _UNDEMANDING


def threads(job: Job) -> int:
    """Snakemake caps this at --cores."""
    return 1 if job.size < SMALL and not _method(job).is_always_heavy else job.type.need.threads


def _column_mb(manifest: dict) -> float:
    steps, sites = manifest["shape"]
    return 4 * steps * (manifest["pieces"][0]["chunks"][1] if "pieces" in manifest else sites) / MB


def _extent(job: Job) -> Extent:
    """Snakemake asks when the job is due, and its fields then tell their shapes."""
    manifests = [manifest for path in job.fields if (manifest := whole_manifest(Path(path)))]
    stored = [manifest["shape"] for manifest in manifests]
    size = sum(4 * steps * sites for steps, sites in stored)
    if job.type is FIELD or job.stage == RUN or not stored:
        downloads = (Path(path) for path in job.inputs.get("downloads", {}).values())
        # Files are often packed and compressed.
        size += 4 * (job.size + sum(path.stat().st_size for path in downloads if path.exists()))
    return Extent(size / MB, max((sites for _, sites in stored), default=0), max(map(_column_mb, manifests), default=0))


def memory_mb(job: Job, cores: int, attempt: int) -> int:
    need, extent = job.type.need, _extent(job)
    each_thread = max(need.each_thread, min(need.each_thread_on_series, extent.column_mb))
    working = min(need.held + cores * each_thread, need.copies * extent.mb) + _method(job).memory_mb
    if isinstance(job.definition, Reader):
        working += job.definition.memory_factor * job.size / MB
    return math.ceil(need.base + working + need.each_site * extent.most_sites / 1000) * 2 ** (attempt - 1)


def minutes(job: Job, attempt: int) -> int:
    need, gb, training = job.type.need, _extent(job).mb / 1000, _method(job).minutes
    estimate = math.ceil(need.minutes + training + (need.minutes_each_gb + training) * gb)
    return estimate if job.type is DOWNLOAD else estimate * 2 ** (attempt - 1)


def priorities(jobs: Sequence[Job]) -> dict[str, int]:
    """By stamp: the work in the longest chain that a job begins. Figures then fill the gaps, and end no run late."""
    chain: dict[str, int] = defaultdict(int)
    for job in reversed(jobs):
        chain[job.stamp] += 1 + math.ceil(_method(job).minutes)
        for need in job.needs:
            chain[need] = max(chain[need], chain[job.stamp])
    return chain
