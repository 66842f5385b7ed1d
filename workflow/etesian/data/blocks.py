"""Work on blocks of a field, as dask graphs on the scheduler that the user has set, or else on our threads.

Blocks do not depend on the scheduler, and their results are combined in order, so that all give the same numbers.
"""

import os
import pickle
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import batched
from pathlib import Path
from typing import Any
from uuid import uuid4

from etesian.errors import StudyError
from etesian.methods.numerics.parallel import as_worker, cores, is_worker, one_blas_thread, read_ahead, thread_pool
from etesian.planning.logic import package_digest
from etesian.support.progress import Progress


def users_scheduler() -> Callable | None:
    """The `get` of a client, or of the scheduler in dask's configuration."""
    import dask
    from dask.base import get_scheduler

    # Asking would import distributed, which takes longer than a small job.
    return get_scheduler() if dask.config.get("scheduler", None) or "distributed" in sys.modules else None


def shares_memory() -> bool:
    """Whether tasks are known to run in this process, and so can use what it holds."""
    import dask.threaded

    return users_scheduler() in (None, dask.threaded.get, dask.get)


def require_visible(folder: Path) -> None:
    if not os.path.isdir(folder):
        raise StudyError(f"a dask worker cannot see {folder}; work on a file system that all share")


class Parcel:
    """An object for the workers. It is packed only if it leaves this process, and opened only by this very code."""

    def __init__(self, content: Any) -> None:
        self.content = content

    @cached_property
    def sealed(self) -> dict[str, Any]:
        import cloudpickle

        return {"packed": cloudpickle.dumps(self.content), "code": package_digest()}

    def __getstate__(self) -> dict[str, Any]:
        return {"sealed": self.sealed}

    def open(self) -> Any:
        if "content" in vars(self):
            return self.content
        if self.sealed["code"] != package_digest():
            raise StudyError("a dask worker has another version of Etesian; install this one there, and restart it")
        return pickle.loads(self.sealed["packed"])


def _call(function: Parcel, item: Parcel, is_alone: bool) -> Any:
    with one_blas_thread() if is_alone else as_worker():
        return function.open()(item.open())


def _on_our_threads(graph: dict, keys: list) -> Any:
    import dask.threaded

    return dask.threaded.get(graph, keys, pool=thread_pool())


def _threads_of(get: Callable) -> int:
    client: Any = getattr(get, "__self__", None)
    return max(4, sum(client.nthreads().values())) if hasattr(client, "nthreads") else cores()


def map_blocks[T, R](function: Callable[[T], R], items: Iterable[T], each_thread: int = 16) -> Iterator[R]:
    """Like `map`, for a function that changes nothing outside itself unless `shares_memory`.

    Results wait in memory until their graph is done, so a graph has `each_thread` tasks for each thread. The next one
    runs while the caller takes those results.
    """
    import dask
    from dask.task_spec import Task

    items, parcel = list(items), Parcel(function)
    # A single block stays in this thread, and may use all cores itself.
    is_alone = is_worker() or (len(items) == 1 and shares_memory())
    get = dask.get if is_alone else users_scheduler() or _on_our_threads

    def compute(window: tuple[T, ...]) -> list[R]:
        name = f"block-{uuid4().hex}"
        keys = [(name, number) for number in range(len(window))]
        # Each task holds the function. As a dependency, it would draw them all to one worker.
        graph = {key: Task(key, _call, parcel, Parcel(item), is_alone) for key, item in zip(keys, window, strict=True)}
        return list(get(graph, keys))

    windows = list(batched(items, each_thread * _threads_of(get), strict=False))
    progress = Progress("reading", len(items))
    with one_blas_thread():
        for results in map(compute, windows) if is_alone or len(windows) < 2 else read_ahead(compute, windows, 1):
            while results:
                progress.step()
                yield results.pop(0)
