"""The threads, memory and time that a job asks of a cluster, from the size of the fields behind it."""

import math
from dataclasses import dataclass
from pathlib import Path

from etesian.planning.jobs import Job
from etesian.planning.manifests import whole_manifest

MB = 1e6
SMALL = 50 * MB
"""Jobs on less are mostly start-up, and are better run side by side."""
_ONE_THREAD = ("download", "inventory", "leaderboard", "figures", "report")


@dataclass(frozen=True)
class Need:
    """Memory in MB: `base`, and parts that grow with the data's size up to the limits that the stages keep."""

    base: float
    held: float = 0
    """The most that is held whatever the threads."""
    each_thread: float = 0
    each_site: float = 0
    """In kB, for the maps that it returns."""
    minutes_each_gb: float = 1


NEEDS = {
    "download": Need(2000),
    "fields": Need(600, each_thread=900, minutes_each_gb=2),
    "features": Need(700, held=2500, each_thread=500, each_site=8, minutes_each_gb=5),
    "patterns": Need(900, held=2500, each_thread=200, minutes_each_gb=5),
    "composites": Need(600, each_thread=400, each_site=6),
    "events": Need(600, held=300, each_thread=450, each_site=1),
    "regions": Need(800, held=1200, each_thread=150, each_site=1),
    "links": Need(700, held=300, each_thread=300, each_site=6),
    "levels": Need(600, each_thread=200, each_site=6),
    "comparisons": Need(900, held=1500, each_site=4, minutes_each_gb=5),
    "forecasts": Need(900, held=12_000, minutes_each_gb=30),
    "leaderboard": Need(600, each_site=2, minutes_each_gb=0),
    "inventory": Need(500, minutes_each_gb=0),
    "figures": Need(1000, each_site=6, minutes_each_gb=0.1),
    "report": Need(1000, each_site=2, minutes_each_gb=0),
}
_METHODS = {
    "autoencoder": (2500, 120),
    "sammon": (1000, 5),
    "targeted": (1200, 5),
    "consensus": (800, 10),
    "som": (0, 10),
    "sandra": (0, 10),
}
"""What these take even on small fields: MB, and minutes with as many again for each GB."""


def threads(job: Job) -> int:
    """Snakemake caps this at --cores."""
    is_small = job.size < SMALL and job.settings.get("method") != "autoencoder"
    return 1 if is_small or job.stage in _ONE_THREAD else 8


def _for_method(job: Job) -> tuple[int, int]:
    return _METHODS.get(job.settings.get("method", ""), (0, 0))


def _extent(job: Job) -> tuple[float, int]:
    """MB of values, and the most sites. Snakemake asks when the job is due, and its fields then tell their shapes."""
    stored = [manifest["shape"] for path in job.fields if (manifest := whole_manifest(Path(path)))]
    size = sum(4 * steps * sites for steps, sites in stored)
    if job.stage == "fields" or not stored:
        downloads = (Path(path) for path in job.inputs.get("downloads", {}).values())
        # Files are often packed and compressed.
        size += 4 * (job.size + sum(path.stat().st_size for path in downloads if path.exists()))
    return size / MB, max((sites for _, sites in stored), default=0)


def memory_mb(job: Job, cores: int, attempt: int) -> int:
    need, (size, sites) = NEEDS[job.stage], _extent(job)
    working = min(need.held + cores * need.each_thread, (25 if job.stage == "forecasts" else 8) * size)
    # Tables are parsed whole.
    working += 25 * job.size / MB if job.settings.get("source") == "table" else 0
    working += _for_method(job)[0]
    return math.ceil(need.base + working + need.each_site * sites / 1000) * 2 ** (attempt - 1)


def minutes(job: Job, attempt: int) -> int:
    if job.stage == "download":
        return 24 * 60  # the queue at the service decides
    gb, training = _extent(job)[0] / 1000, _for_method(job)[1]
    return math.ceil(10 + training + (NEEDS[job.stage].minutes_each_gb + training) * gb) * 2 ** (attempt - 1)
