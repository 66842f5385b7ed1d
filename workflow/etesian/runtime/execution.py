"""Runs one job of the workflow, so that its outputs appear whole or a single line says why not."""

import argparse
import errno
import json
import logging
import os
import shutil
import sys
from concurrent.futures import BrokenExecutor
from importlib import import_module, metadata
from pathlib import Path

from etesian.errors import StudyError, error_line
from etesian.methods import UnfitInput
from etesian.methods.numerics.parallel import one_blas_thread
from etesian.planning.job_types import DOWNLOAD, REPORT
from etesian.planning.jobs import Job
from etesian.planning.outputs import OUTDATED_REPORT, Record, place_of, written_by
from etesian.planning.retired import remove_retired, retired_folder
from etesian.planning.states import file_digest
from etesian.runtime.cache import LIBRARIES, Entry, libraries
from etesian.runtime.scheduler import on_scheduler
from etesian.support.atomic import exclusively, remove, scratch_name

log = logging.getLogger("etesian")


def _publish(job: Job, scratch: Path, fetched: str) -> None:
    """Move a job's files into place. The record comes first and names them all, and the stamp comes last."""
    target, stamp = Path(job.target), Path(job.stamp)
    files = {path.name: file_digest(path) for path in sorted(scratch.iterdir())}
    assert all(map(job.type.allows, files)), f"the definitions must name all of {list(files)}"
    for file in reversed(written_by(target, job.stage)):
        remove(file)
    Record(place_of(target), stamp.name, job.identity, fetched, libraries(), files).write(target, job.stage)
    # Snakemake takes an input whose content is the same for unchanged.
    (scratch / stamp.name).write_text("".join(f"{name} {found}\n" for name, found in files.items()))
    for name in [*files, stamp.name]:
        os.replace(scratch / name, target / name)
    if job.type is REPORT:
        remove(target / OUTDATED_REPORT)


def _take_back(job: Job, out: Path, fetched: str) -> bool:
    """Whether this very result had been retired, as when a node is commented out for a while."""
    folder = retired_folder(job)
    record = Record.read(folder, job.stage)
    if not record or (record.fetched, record.libraries) != (fetched, libraries()) or not job.type.is_reusable:
        return False
    if record.damaged(folder):
        return False
    for name in record.files:
        shutil.move(folder / name, out / name)
    remove_retired(folder, job.stage)
    log.info("taken back from the retired results")
    return True


def _provenance(job: Job) -> str:
    record = {
        "settings": job.settings,
        "inputs": job.inputs,
        "fingerprints": {"identity": job.identity, "files": job.files},
        "versions": {name: metadata.version(name) for name in ("etesian", *LIBRARIES)},
    }
    return json.dumps(record, indent=1)


def _make(job: Job, out: Path, cache: Path | None) -> None:
    entry = Entry(cache, job, out) if cache and job.type.is_reusable else None
    job.check_inputs()
    if entry and entry.fetch():
        return
    try:
        with one_blas_thread():
            import_module(f"etesian.stages.{job.type.stage}").run(job, out)
    finally:
        job.check_inputs()
    if entry:
        entry.store()


def run(job: Job, scheduler: str | None = None, cache: Path | None = None) -> None:
    target = Path(job.target)
    with exclusively(target if job.is_shared else target / job.stage), on_scheduler(scheduler):
        if job.is_shared:
            # Another study may have fetched it in the meantime.
            if job.type is not DOWNLOAD or not target.exists():
                _make(job, target, cache)
            return
        fetched, scratch = job.fetched(), scratch_name(target / job.stage)
        scratch.mkdir()
        try:
            if not _take_back(job, scratch, fetched):
                _make(job, scratch, cache)
            if "provenance.json" in job.type.declared:
                (scratch / "provenance.json").write_text(_provenance(job))
            _publish(job, scratch, fetched)
        finally:
            remove(scratch)


def _cause(error: Exception, job: Job) -> str:
    if isinstance(error, StudyError | UnfitInput):
        return str(error)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"{error}; free some space (see `etesian stores`), then run again"
    if isinstance(error, OSError) and error.errno:
        return f"{error}; mend that, then run again"
    if isinstance(error, MemoryError | BrokenExecutor):
        return "out of memory, or a process was killed; use fewer cores, a smaller area or a larger stride"
    return f"unexpected {type(error).__name__}: {error}. Please report it, with the details in {job.log}"


def _start_log(job: Job) -> None:
    terminal = logging.StreamHandler()
    terminal.setLevel(logging.INFO)
    terminal.setFormatter(logging.Formatter("%(label)s: %(message)s", defaults={"label": job.label}))
    log.handlers, log.propagate = [terminal], False
    log.setLevel(logging.DEBUG)
    logging.raiseExceptions = False  # on a full disk, each message would bring a traceback
    Path(job.log).parent.mkdir(parents=True, exist_ok=True)
    # Libraries' own messages go to the log alone.
    logging.root.handlers = [logging.FileHandler(job.log, "w", encoding="utf-8")]
    log.handlers += logging.root.handlers
    logging.captureWarnings(True)


def parse(argv: list[str]) -> tuple[Job, argparse.Namespace]:
    parser = argparse.ArgumentParser()
    parser.add_argument("--scheduler")
    parser.add_argument("--cache", type=Path)
    for name in ("label", "log", "spec"):
        parser.add_argument(name)
    parser.add_argument("needs", nargs="*")
    given = parser.parse_args(argv)
    return Job(label=given.label, log=given.log, needs=given.needs, **json.loads(given.spec)), given


def main(argv: list[str]) -> int:
    job, given = parse(argv)
    try:
        _start_log(job)
        run(job, given.scheduler, given.cache)
    except Exception as error:
        line = error_line(f"{job.label}: {_cause(error, job)}")
        log.debug(line, exc_info=not isinstance(error, StudyError | UnfitInput))
        print(line, file=sys.stderr)
        return 1
    return 0
