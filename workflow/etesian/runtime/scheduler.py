"""Work on a dask.distributed scheduler, if the study names one, and else on this machine's cores."""

import logging
import os
import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from etesian.errors import StudyError
from etesian.methods.numerics.parallel import become_worker, in_order, ordered_map
from etesian.planning.logic import package_digest
from etesian.support.progress import Progress

log = logging.getLogger(__name__)
CONNECT_SECONDS, WORKER_SECONDS = 10, 1800
_scheduler: str | None = None


@contextmanager
def using(scheduler: str | None) -> Iterator[None]:
    """The connection is made on first use, so that jobs with nothing to share out need none."""
    global _scheduler
    _scheduler = scheduler
    try:
        yield
    finally:
        if _client.cache_info().currsize:
            _client().close()
            _client.cache_clear()
        _scheduler = None


def is_named() -> bool:
    return _scheduler is not None


@cache
def _client() -> Any:
    try:
        from distributed import Client
    except ModuleNotFoundError:
        raise StudyError("cluster.scheduler needs dask.distributed; run `pip install distributed`") from None
    assert _scheduler
    is_file = ":" not in _scheduler
    if is_file and not os.path.isfile(_scheduler):
        raise StudyError(f"cluster.scheduler: '{_scheduler}' is neither a file nor an address such as tcp://host:8786")
    try:
        where = {"scheduler_file" if is_file else "address": _scheduler}
        return Client(**where, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise StudyError(
            f"cluster.scheduler: {_scheduler} does not answer ({error}); start it, or remove the key"
        ) from None


class Parcel:
    """An object on its way to the workers, which must run this very code and see this working directory."""

    def __init__(self, content: Any) -> None:
        import cloudpickle

        self.packed, self.code, self.directory = cloudpickle.dumps(content), package_digest(), os.getcwd()

    def open(self) -> Any:
        if package_digest() != self.code:
            raise StudyError("a dask worker has another version of Etesian; install this one there, and restart it")
        if not os.path.isdir(self.directory):
            raise StudyError(f"a dask worker cannot see {self.directory}; work on a file system that all share")
        become_worker()
        return pickle.loads(self.packed)


def _result(future: Any) -> Any:
    """The scheduler gives a dead worker's tasks to the others. Without any worker, the wait has an end."""
    from concurrent.futures import CancelledError

    from distributed import KilledWorker

    try:
        while not future.done():
            try:
                future.exception(CONNECT_SECONDS)
            except TimeoutError:
                if not _client().nthreads():
                    log.info(f"waiting for a worker at {_scheduler}")
                    _client().wait_for_workers(1, WORKER_SECONDS)
        return future.result()
    except KilledWorker:
        raise StudyError("dask workers keep dying on one task; give each of their threads 1.5 GB") from None
    except ModuleNotFoundError as error:
        raise StudyError(f"the dask cluster lacks a package ({error}); start it in Etesian's environment") from None
    except (CancelledError, TimeoutError, ConnectionError) as error:
        raise StudyError(f"{_scheduler} has lost its scheduler or all workers ({error}); restart them") from None


def compute(tasks: list, what: str) -> None:
    """Run dask's delayed tasks on the scheduler."""
    progress = Progress(what, len(tasks))
    for future in _client().compute(tasks):
        _result(future)
        progress.step()


def _call(function: Parcel, item: Parcel) -> Any:
    return function.open()(item.open())


def _remote_map[T, R](function: Callable[[T], R], items: list[T]) -> Iterator[R]:
    client, packed = _client(), Parcel(function)
    # Only so many tasks are ahead, since their results wait in the workers' memory.
    ahead = max(8, 3 * sum(client.nthreads().values()))
    return map(_result, in_order((client.submit(_call, packed, Parcel(item), pure=False) for item in items), ahead))


def shared_map[T, R](function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Like `ordered_map`, with the same results, for a function that changes nothing outside itself."""
    items = list(items)
    progress = Progress("reading", len(items))
    for result in (_remote_map if _scheduler else ordered_map)(function, items):
        progress.step()
        yield result
