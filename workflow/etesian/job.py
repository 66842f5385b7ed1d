"""Runs one job of the workflow: `python -m etesian.job LABEL LOG SPEC`."""

import errno
import json
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module, metadata
from pathlib import Path

from etesian.atomic import remove, scratch_name
from etesian.errors import StudyError, error_line
from etesian.methods import UnfitInput
from etesian.study.jobs import Job

log = logging.getLogger("etesian")
_LIBRARIES = ("numpy", "scipy", "pandas", "xarray", "zarr", "dask", "numba", "eofs", "minisom", "matplotlib")


@contextmanager
def _results_folder(job: Job) -> Iterator[Path]:
    """Files move into place only after the stage has succeeded, and the stamp comes last."""
    target, stamp = Path(job.target), Path(job.stamp)
    for earlier in target.glob(f".{job.stage}-*"):
        # A stamp lists its files, so that none outlives the settings that made it.
        for name in earlier.read_text().splitlines():
            remove(target / Path(name).name)
        earlier.unlink()
    for abandoned in target.glob(f".{job.stage}.*.partial"):
        remove(abandoned)
    scratch = scratch_name(target / job.stage)
    scratch.mkdir()
    try:
        yield scratch
        names = sorted(path.name for path in scratch.iterdir())
        (scratch / stamp.name).write_text("\n".join(names))
        for name in [*names, stamp.name]:
            os.replace(scratch / name, target / name)
    finally:
        remove(scratch)


def _provenance(job: Job) -> str:
    versions = {name: metadata.version(name) for name in ("etesian", *(n for n in _LIBRARIES if n in sys.modules))}
    record = {
        "settings": job.settings,
        "inputs": job.inputs,
        "fingerprints": job.depends,
        "versions": versions,
    }
    return json.dumps(record, indent=1)


def run(job: Job) -> None:
    stage = import_module(f"etesian.stages.{job.stage}")
    if job.stamp == job.target:
        stage.run(job, Path(job.target))
        return
    with _results_folder(job) as folder:
        stage.run(job, folder)
        if job.label.startswith(f"{job.stage}."):
            (folder / "provenance.json").write_text(_provenance(job))


def _cause(error: Exception, job: Job) -> str:
    if isinstance(error, StudyError | UnfitInput):
        return str(error)
    if isinstance(error, OSError) and error.errno:
        advice = "free some space" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "mend that"
        return f"{error}; {advice}, then run again"
    if isinstance(error, MemoryError):
        return "out of memory; use fewer cores, a smaller area or a larger stride"
    return f"unexpected {type(error).__name__}: {error}. Please report it, with the details in {job.log}"


def main(label: str, log_path: str, spec: str) -> int:
    job = Job(label=label, log=log_path, **json.loads(spec))
    Path(log_path).parent.mkdir(parents=True, exist_ok=True)
    terminal, file = logging.StreamHandler(), logging.FileHandler(log_path, "w", encoding="utf-8")
    terminal.setLevel(logging.INFO)
    terminal.setFormatter(logging.Formatter(f"{label}: %(message)s"))
    log.handlers, log.propagate = [terminal, file], False
    log.setLevel(logging.DEBUG)
    # Libraries' own messages go to the log alone.
    logging.root.handlers = [file]
    logging.captureWarnings(True)
    try:
        run(job)
    except Exception as error:
        line = error_line(f"{label}: {_cause(error, job)}")
        log.debug(line, exc_info=not isinstance(error, StudyError | UnfitInput))
        print(line, file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    status = main(*sys.argv[1:])
    logging.shutdown()
    os._exit(status)  # all is written; unloading the libraries would take another quarter of a second
