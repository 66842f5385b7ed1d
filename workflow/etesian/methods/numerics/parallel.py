"""Threads that do not change results.

Work is cut into pieces that do not depend on the number of cores, each piece uses one BLAS thread, and
results are combined in order. So rounding, and with it every label, is the same on any core count.
"""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import cache

import numpy  # noqa: F401  (loads the BLAS that the controller must find)
from threadpoolctl import OpenBLASController, ThreadpoolController

_thread = threading.local()


def cores() -> int:
    """OMP_NUM_THREADS, which Snakemake sets to the job's share, or else all that we may use."""
    if (limit := os.environ.get("OMP_NUM_THREADS", "")).isdigit() and int(limit):
        return int(limit)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _controller(has_scipy: bool) -> ThreadpoolController:
    """It knows only the libraries that are loaded, and SciPy brings a BLAS of its own."""
    return ThreadpoolController()


class _BlasLimit:
    """The limit is the whole process's. It holds from the first thread's entry to the last one's exit."""

    def __init__(self) -> None:
        self.lock, self.users = threading.Lock(), 0

    def __enter__(self) -> None:
        with self.lock:
            if not self.users:
                self.limit = _controller("scipy.linalg" in sys.modules).limit(limits=1, user_api="blas")
                # Else only this thread could ever change the limit, and another's attempt would pass in silence.
                OpenBLASController.clear_controlling_thread()
            self.users += 1

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.users -= 1
            if not self.users:
                self.limit.restore_original_limits()
                OpenBLASController.clear_controlling_thread()


_blas_limit = _BlasLimit()


def one_blas_thread() -> AbstractContextManager:
    return _blas_limit


def is_worker() -> bool:
    return getattr(_thread, "is_worker", False)


@contextmanager
def as_worker() -> Iterator[None]:
    """For a task in another pool, such as dask's, which must keep to one core."""
    was_worker, _thread.is_worker = is_worker(), True
    try:
        with one_blas_thread():
            yield
    finally:
        _thread.is_worker = was_worker


def ordered_map[T, R](function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Like `map`, on all cores. Calls from within such a map run in turn."""
    items = list(items)
    workers = min(cores(), len(items))
    if is_worker():
        yield from map(function, items)
        return
    with one_blas_thread():
        if workers < 2:
            yield from map(function, items)
        else:
            yield from _ahead(thread_pool(), function, items, workers)


def thread_pool() -> ThreadPoolExecutor:
    return _pool(cores())


@cache
def _pool(workers: int) -> ThreadPoolExecutor:
    """Kept, since starting threads would cost as much as one pass of a small SOM."""
    return ThreadPoolExecutor(workers, "etesian", setattr, (_thread, "is_worker", True))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def _in_order[T](futures: Iterable[T], depth: int) -> Iterator[T]:
    """Draws `depth` futures ahead of the one that it yields, so that so many are at work and no more."""
    waiting: deque[T] = deque()
    for future in futures:
        waiting.append(future)
        if len(waiting) > depth:
            yield waiting.popleft()
    while waiting:
        yield waiting.popleft()


def _ahead[T, R](pool: ThreadPoolExecutor, function: Callable[[T], R], items: Iterable[T], depth: int) -> Iterator[R]:
    return map(Future.result, _in_order((pool.submit(function, item) for item in items), depth))


def read_ahead[T, R](function: Callable[[T], R], items: Iterable[T], readers: int) -> Iterator[R]:
    """Like `map`, in threads of its own, for work that mostly waits."""
    with ThreadPoolExecutor(readers) as pool:
        yield from _ahead(pool, function, items, readers)


def slices(total: int, size: int) -> list[slice]:
    """Nearly equal ranges of at most `size`."""
    size = -(-total // -(-total // max(1, size))) if total else 1
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]
