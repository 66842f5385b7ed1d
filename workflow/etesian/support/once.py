"""Work that is repeated for many parts of an input says each thing once."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def each_message_once() -> Iterator[None]:
    said: dict[str, logging.LogRecord] = {}

    def is_new(record: logging.LogRecord) -> bool:
        return said.setdefault(record.getMessage(), record) is record

    loggers = [logging.getLogger(name) for name in list(logging.root.manager.loggerDict) if name.startswith("etesian.")]
    for logger in loggers:
        logger.addFilter(is_new)
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeFilter(is_new)
