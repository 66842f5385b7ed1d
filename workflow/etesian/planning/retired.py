"""Results that no longer hold. Each place keeps its last ones, and a job takes them back if they hold again."""

import shutil
from pathlib import Path

from etesian.planning.jobs import Job
from etesian.planning.outputs import Record, written_by
from etesian.planning.places import RESOURCES, RESULTS, RETIRED
from etesian.planning.states import file_digest
from etesian.support.atomic import remove, remove_if_empty


def _home(folder: Path, stage: str, identity: str) -> Path:
    return RETIRED / folder.relative_to(RESULTS) / f"{stage}-{identity}"


def retired_folder(job: Job) -> Path:
    return _home(Path(job.target), job.stage, job.identity)


def remove_retired(folder: Path, stage: str) -> None:
    for file in reversed(written_by(folder, stage)):
        remove(file)
    remove_if_empty(folder, up_to=RESOURCES)


def retire(files: list[Path], folder: Path, stage: str, successor: Job | None) -> Path:
    """Move one job's files out of their folder of results, and return where they are now."""
    record = Record.read(folder, stage)
    home = _home(folder, stage, record.identity if record else "unrecorded")
    for earlier in list(home.parent.glob(f"{stage}-*/")):
        if earlier == home or not (successor and earlier == retired_folder(successor)):
            remove_retired(earlier, stage)
    home.mkdir(parents=True, exist_ok=True)
    edited = record.damaged(folder) if record else []
    # The stamps and the record go last, so that a kill leaves no file behind without them.
    for file in reversed(files):
        # Under a name that no record has, so that it is never removed.
        name = f"{file.stem}.edited-{file_digest(file)[:8]}{file.suffix}" if file in edited else file.name
        shutil.move(file, home / name)
    return home
