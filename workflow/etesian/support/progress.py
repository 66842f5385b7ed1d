"""How far long work has come."""

import logging
import time

log = logging.getLogger(__name__)
PROGRESS_SECONDS = 15


class Progress:
    """Speaks only when the work is long."""

    def __init__(self, what: str, total: int) -> None:
        self.what, self.total, self.done, self.spoken = what, total, 0, time.monotonic()

    def step(self) -> None:
        self.done += 1
        if time.monotonic() - self.spoken > PROGRESS_SECONDS:
            log.info(f"{self.what}: {self.done / self.total:.0%}")
            self.spoken = time.monotonic()
