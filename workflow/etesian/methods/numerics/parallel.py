"""Threads that do not change results.

Work is cut into pieces that do not depend on the number of cores, each piece uses one BLAS thread, and
results are combined in order. So rounding, and with it every label, is the same on any core count.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache

import numpy  # noqa: F401  (loads the BLAS that the controller must find)
from threadpoolctl import ThreadpoolController

_thread = threading.local()


def cores() -> int:
    """OMP_NUM_THREADS, which Snakemake sets to the job's share, or else all that we may use."""
    if (limit := os.environ.get("OMP_NUM_THREADS", "")).isdigit() and int(limit):
        return int(limit)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()


def one_blas_thread() -> AbstractContextManager:
    return _controller().limit(limits=1, user_api="blas")


def become_worker() -> None:
    """For a thread of another pool, such as dask's: from now on it keeps to one core."""
    _controller().limit(limits=1, user_api="blas")
    _thread.is_worker = True


def ordered_map[T, R](function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Like `map`, on all cores. Calls from within such a map run in turn."""
    items = list(items)
    workers = min(cores(), len(items))
    if getattr(_thread, "is_worker", False):
        yield from map(function, items)
        return
    with one_blas_thread():
        if workers < 2:
            yield from map(function, items)
        else:
            yield from _ahead(_pool(cores()), function, items, workers)


@cache
def _pool(workers: int) -> ThreadPoolExecutor:
    """Kept, since starting threads would cost as much as one pass of a small SOM."""
    return ThreadPoolExecutor(workers, "etesian", setattr, (_thread, "is_worker", True))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def in_order[T](futures: Iterable[T], depth: int) -> Iterator[T]:
    """Draws `depth` futures ahead of the one that it yields, so that so many are at work and no more."""
    waiting: deque[T] = deque()
    for future in futures:
        waiting.append(future)
        if len(waiting) > depth:
            yield waiting.popleft()
    while waiting:
        yield waiting.popleft()


def _ahead[T, R](pool: ThreadPoolExecutor, function: Callable[[T], R], items: Iterable[T], depth: int) -> Iterator[R]:
    return map(Future.result, in_order((pool.submit(function, item) for item in items), depth))


def read_ahead[T, R](function: Callable[[T], R], items: Iterable[T], readers: int) -> Iterator[R]:
    """Like `map`, in threads of its own, for work that mostly waits."""
    with ThreadPoolExecutor(readers) as pool:
        yield from _ahead(pool, function, items, readers)


def slices(total: int, size: int) -> list[slice]:
    """Nearly equal ranges of at most `size`."""
    size = -(-total // -(-total // max(1, size))) if total else 1
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]
