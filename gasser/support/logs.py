"""Collecting or hushing what a stretch of work logs."""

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
    """Each warning that is logged inside, once. Use it only where logging has a handler that prints."""
    collector = _Collector()
    logging.root.addHandler(collector)
    try:
        yield collector.messages
    finally:
        logging.root.removeHandler(collector)


@contextmanager
def hushed(least: int = logging.WARNING) -> Iterator[None]:
    """Drops gasser's messages below the level `least`, so that repeated work does not repeat them."""
    logger = logging.getLogger("gasser")
    level = logger.level
    logger.setLevel(least)
    try:
        yield
    finally:
        logger.setLevel(level)
