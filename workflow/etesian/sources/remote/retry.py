"""Bounded patience with services that fail now and then."""

import logging
import os
import time
from collections.abc import Callable

from etesian.errors import StudyError

log = logging.getLogger(__name__)
ATTEMPTS = 4


class Transient(StudyError):
    """Worth another try."""


def pause() -> float:
    """The unit of waiting between tries, and the longest wait between polls, in seconds."""
    return float(os.environ.get("ETESIAN_RETRY_SECONDS", 30))


def with_retries[T](action: Callable[[], T]) -> T:
    for attempt in range(1, ATTEMPTS):
        try:
            return action()
        except Transient as error:
            log.warning(f"{error}; trying again")
            time.sleep(pause() * attempt / 2)
    try:
        return action()
    except Transient as error:
        raise StudyError(
            f"{error}, in {ATTEMPTS} tries. Check the connection and the service, then run again: "
            "finished pieces and queued requests are kept"
        ) from None
