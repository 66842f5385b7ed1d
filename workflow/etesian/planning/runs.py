"""Which runs are alive in this directory, so that the lock of a killed one can be taken over."""

import fcntl
import json
import socket
import uuid
from contextlib import ExitStack
from pathlib import Path
from typing import IO

from etesian.planning.places import MEMORY

_SNAKEMAKE_LOCKS = Path(".snakemake/locks")
_held: dict[Path, IO[str]] = {}


def ticket(study: str) -> Path:
    """An input of every job of the study. It is new whenever a job is due, which makes Snakemake run that job."""
    return MEMORY / f"{study}.ticket"


def renew_ticket(study: str) -> None:
    ticket(study).parent.mkdir(parents=True, exist_ok=True)
    ticket(study).write_text(uuid.uuid4().hex)


def note_latest_starts(study: str, settled: dict[str, str]) -> None:
    if settled:
        (MEMORY / f"{study}.latest").write_text(json.dumps(settled))


def latest_starts(study: str) -> dict[str, str]:
    note = MEMORY / f"{study}.latest"
    return json.loads(note.read_bytes()) if note.exists() else {}


def _owner_file(study: str) -> Path:
    """Names the machine of the latest run. Each run holds a lock on it, which ends with its process."""
    return (MEMORY / f"{study}.owner").absolute()


def _try_lock(file: IO[str]) -> bool | None:
    """None on a file system without locks."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:
        return None
    return True


def _leave(study: str) -> None:
    """One process can start several runs, one after the other."""
    if earlier := _held.pop(_owner_file(study), None):
        earlier.close()


def is_running(study: str) -> bool:
    """Whether another process runs this study now."""
    _leave(study)
    if not _owner_file(study).exists():
        return False
    with _owner_file(study).open() as file:
        return _try_lock(file) is False


def enter(study: str) -> None:
    _leave(study)
    path = _owner_file(study)
    path.parent.mkdir(parents=True, exist_ok=True)
    _held[path] = path.open("a")
    path.write_text(socket.gethostname())
    if _try_lock(_held[path]) is not None:
        fcntl.flock(_held[path], fcntl.LOCK_SH)


def take_over_locks() -> bool:
    """Do what `snakemake --unlock` does, if every lock is that of an Etesian run that has died on this machine."""
    locks = list(_SNAKEMAKE_LOCKS.glob("*.input.lock"))
    outputs = list(_SNAKEMAKE_LOCKS.glob("*.output.lock"))
    if not locks or len(outputs) > len(locks):
        return False
    studies = set()
    for lock in locks:
        inputs = map(Path, lock.read_text().splitlines() if lock.exists() else [])
        named = {path.stem for path in inputs if path == ticket(path.stem)}
        if not named:
            return False
        studies |= named
    with ExitStack() as stack:
        for study in studies:
            if not _owner_file(study).exists():
                return False
            owner = stack.enter_context(_owner_file(study).open("r+"))
            # Some cluster file systems lock only within one machine.
            if not (_try_lock(owner) and owner.read() == socket.gethostname()):
                return False
        for lock in locks + outputs:
            lock.unlink(missing_ok=True)
    return True
