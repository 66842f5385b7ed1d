"""Every type of job: one for each kind of node, and those that serve them."""

from etesian.config.definitions import JobType, Need
from etesian.config.kinds import KINDS
from etesian.config.scenarios import BROKEN, RUN

DOWNLOAD = JobType(
    stage="download",
    # The queue at the service decides how long it takes.
    need=Need(2000, minutes=24 * 60, minutes_each_gb=0, threads=1),
    loads_late=(),
)
FIELD = JobType(
    stage="fields",
    need=Need(600, each_thread=900, minutes_each_gb=2),
    loads_late=("etesian.sources.gridded.files", "etesian.sources.convert", "zarr", "h5py"),
)
REPORT = JobType(
    stage="report",
    need=Need(1000, each_site=2, minutes_each_gb=0, threads=1),
    files="report.html summary.txt",
    # It shows this directory's provenance, and is quick.
    is_reusable=False,
)
JOB_TYPES: dict[str, JobType] = {
    "download": DOWNLOAD,
    "fields": FIELD,
    **KINDS,
    "composites": JobType(
        stage="composites", need=Need(600, each_thread=400, each_site=6), files="composites.nc explained.csv"
    ),
    RUN: JobType(
        stage="model_run",
        need=Need(900, held=2000, copies=4, minutes_each_gb=2, threads=1),
        files="run.nc",
        optional_files=BROKEN,
    ),
    "agreement": JobType(
        stage="agreement", need=Need(900, minutes_each_gb=0, threads=1), files="agreement.csv overlaps.csv"
    ),
    "model": JobType(stage="models", need=Need(700, each_site=20, minutes_each_gb=0, threads=1), files="model.nc"),
    "bulletin": JobType(
        stage="bulletin",
        need=Need(1000, each_site=6, minutes_each_gb=0.1, threads=1),
        files="outlook.html",
        loads_late=("etesian.report.preloading:preload", *JobType.loads_late),
    ),
    "inventory": JobType(
        stage="inventory", need=Need(500, minutes_each_gb=0, threads=1), files="fields.csv stations.csv provenance.json"
    ),
    "leaderboard": JobType(
        stage="leaderboard",
        need=Need(600, each_site=2, minutes_each_gb=0, threads=1),
        files="leaderboard.csv differences.csv separation.csv planes.csv",
    ),
    "figures": JobType(
        stage="figures",
        need=Need(1000, each_site=6, minutes_each_gb=0.1, threads=1),
        files="figures.json",
        optional_files=r"[^/]+\.(png|pdf|webp)",
        loads_late=("etesian.report.preloading:preload", *JobType.loads_late),
    ),
    "report": REPORT,
}
OUTPUTS = {name: job_type for name, job_type in JOB_TYPES.items() if job_type.files}
"""Those that write a folder of results."""
