"""Runs one job of the workflow, so that its outputs appear whole or a single line says why not."""

import argparse
import errno
import json
import logging
import os
import sys
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from importlib import import_module, metadata
from pathlib import Path

from etesian import cluster
from etesian.atomic import exclusively, remove, scratch_name
from etesian.cache import LIBRARIES, Entry
from etesian.errors import StudyError, error_line
from etesian.methods import UnfitInput
from etesian.methods.parallel import one_blas_thread
from etesian.study.jobs import Job, stamped_files

log = logging.getLogger("etesian")


@contextmanager
def _results_folder(job: Job) -> Iterator[Path]:
    """Files move into place only after the stage has succeeded, and the stamp comes last."""
    target, stamp = Path(job.target), Path(job.stamp)
    for earlier in target.glob(f".{job.stage}-*"):
        # A stamp lists its files, so that none outlives the settings that made it.
        for file in [earlier, *stamped_files(earlier)]:
            remove(file)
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


def _provenance(job: Job, from_cache: bool) -> str:
    libraries = (name for name in LIBRARIES if from_cache or name in sys.modules)
    record = {
        "settings": job.settings,
        "inputs": job.inputs,
        "fingerprints": job.depends,
        "versions": {name: metadata.version(name) for name in ("etesian", *libraries)},
    }
    return json.dumps(record, indent=1)


def _make(job: Job, out: Path, cache: Path | None) -> bool:
    """Returns whether the cache served it."""
    # The report shows this directory's provenance, and is quick.
    entry = Entry(cache, job, out) if cache and job.stage != "report" else None
    job.check_inputs()
    if entry and entry.fetch():
        return True
    try:
        with one_blas_thread():
            import_module(f"etesian.stages.{job.stage}").run(job, out)
    finally:
        job.check_inputs()
    if entry:
        entry.store()
    return False


def run(job: Job, scheduler: str | None = None, cache: Path | None = None) -> None:
    target = Path(job.target)
    with exclusively(target if job.is_shared else target / job.stage), cluster.using(scheduler):
        if job.is_shared:
            # Another study may have fetched it in the meantime.
            if job.stage != "download" or not target.exists():
                _make(job, target, cache)
            return
        with _results_folder(job) as folder:
            from_cache = _make(job, folder, cache)
            if job.label.startswith(f"{job.stage}."):
                (folder / "provenance.json").write_text(_provenance(job, from_cache))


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
