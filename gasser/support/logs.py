"""Context managers that collect or suppress log messages."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager


class _Collector(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno == logging.WARNING and record.getMessage() not in self.messages:
            self.messages.append(record.getMessage())


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Collects the distinct warnings logged in the block. They are printed only if logging has another handler."""
    collector = _Collector()
    logging.root.addHandler(collector)
    try:
        yield collector.messages
    finally:
        logging.root.removeHandler(collector)


@contextmanager
def suppress_logs(min_level: int = logging.WARNING) -> Iterator[None]:
    """Suppresses gasser's messages below `min_level`, so that repeated work does not repeat them."""
    logger = logging.getLogger("gasser")
    previous_level = logger.level
    logger.setLevel(min_level)
    try:
        yield
    finally:
        logger.setLevel(previous_level)
