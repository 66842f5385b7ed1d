"""The dask.distributed scheduler that a study names, with its failures as one line each."""

import logging
import os
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from etesian.errors import StudyError
from etesian.support.progress import Progress

log = logging.getLogger(__name__)
CONNECT_SECONDS, WORKER_SECONDS = 10, 1800


class Scheduler:
    """The connection is made on first use, so that jobs with nothing to share out need none."""

    def __init__(self, address: str) -> None:
        self.address = address

    @cached_property
    def client(self) -> Any:
        try:
            from distributed import Client
        except ModuleNotFoundError:
            raise StudyError("cluster.scheduler needs dask.distributed; run `pip install distributed`") from None
        is_file = ":" not in self.address
        if is_file and not os.path.isfile(self.address):
            raise StudyError(
                f"cluster.scheduler: '{self.address}' is neither a file nor an address such as tcp://host:8786"
            )
        try:
            where = {"scheduler_file" if is_file else "address": self.address}
            return Client(**where, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise StudyError(
                f"cluster.scheduler: {self.address} does not answer ({error}); start it, or remove the key"
            ) from None

    def close(self) -> None:
        if "client" in vars(self):
            self.client.close()

    def nthreads(self) -> dict[str, int]:
        return self.client.nthreads()

    def _wait(self, future: Any) -> None:
        """The scheduler gives a dead worker's tasks to the others. Without any worker, the wait has an end."""
        while not future.done():
            try:
                future.exception(CONNECT_SECONDS)
            except TimeoutError:
                if not self.nthreads():
                    log.info(f"waiting for a worker at {self.address}")
                    self.client.wait_for_workers(1, WORKER_SECONDS)
        if future.status != "finished":
            future.result()

    def get(self, graph: Any, keys: Any, **options: Any) -> Any:
        """As dask's schedulers have it."""
        client = self.client
        from distributed import KilledWorker, futures_of

        try:
            results = client.get(graph, keys, sync=False, **options)
            futures = futures_of(results)
            progress = Progress("on the cluster", len(futures))
            for future in futures:
                self._wait(future)
                progress.step()
            return client.gather(results)
        except KilledWorker:
            raise StudyError("dask workers keep dying on one task; give each of their threads 1.5 GB") from None
        except ModuleNotFoundError as error:
            raise StudyError(f"the dask cluster lacks a package ({error}); start it in Etesian's environment") from None
        except (CancelledError, TimeoutError, ConnectionError) as error:
            raise StudyError(f"{self.address} has lost its scheduler or all workers ({error}); restart them") from None


@contextmanager
def on_scheduler(address: str | None) -> Iterator[None]:
    """Without an address, dask's own configuration holds."""
    if address is None:
        yield
        return
    import dask

    scheduler = Scheduler(address)
    try:
        with dask.config.set(scheduler=scheduler.get):
            yield
    finally:
        scheduler.close()
