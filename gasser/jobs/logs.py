"""The console's messages, and each job's log file."""

import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gasser.jobs.launch import Launch
from gasser.support.files import digest

log = logging.getLogger(__name__)


class JobLog(logging.Handler):
    """Writes a job's log file, with each warning once. It buffers the lines until `write_to` names the file."""

    def __init__(self) -> None:
        super().__init__()
        self.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
        self.warnings: list[str] = []
        self._lines: list[str] = []
        self._path: Path | None = None

    def write_to(self, path: Path) -> None:
        self._path = path
        self.flush()

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno == logging.WARNING:
            if record.getMessage() in self.warnings:
                return
            self.warnings.append(record.getMessage())
        self._lines.append(self.format(record) + "\n")
        self.flush()

    def flush(self) -> None:
        if self._path is not None and self._lines:
            # On a full disk the job's own writes report the cause.
            with suppress(OSError), self._path.open("a", encoding="utf-8") as file:
                file.writelines(self._lines)
                self._lines.clear()


class _Console(logging.StreamHandler):
    """Prints each warning once for the whole launch, and in a sweep nothing else. Errors are left to the summary."""

    def __init__(self, launch: Launch) -> None:
        super().__init__(sys.stderr)
        self.setLevel(logging.WARNING if launch.is_sweep else logging.INFO)
        self._warning_markers_folder = launch.folder / ".warned"

    def format(self, record: logging.LogRecord) -> str:
        prefix = "Warning: " if record.levelno == logging.WARNING else ""
        return prefix + record.getMessage()

    def emit(self, record: logging.LogRecord) -> None:
        is_new_warning = record.levelno == logging.WARNING and self._is_first_occurrence(record)
        if is_new_warning or record.levelno < logging.WARNING:
            super().emit(record)

    def _is_first_occurrence(self, record: logging.LogRecord) -> bool:
        """Also records the warning as printed, by creating a folder for it, since jobs may run in other processes."""
        try:
            (self._warning_markers_folder / digest(record.getMessage())).mkdir(parents=True)
        except FileExistsError:
            return False
        except OSError:
            pass  # a warning that cannot be recorded is still printed
        return True


@contextmanager
def job_log(launch: Launch) -> Iterator[JobLog]:
    """Sends gasser's messages, and the warnings of libraries and plug-ins, to the console and the job's log file."""
    gasser_logger = logging.getLogger("gasser")
    level_before = gasser_logger.level
    gasser_logger.setLevel(logging.DEBUG)  # the console has a higher level, so only the file gets debug messages
    log_file = JobLog()
    handlers = [_Console(launch), log_file]
    for handler in handlers:
        handler.addFilter(lambda record: record.levelno >= logging.WARNING or record.name.startswith("gasser"))
        logging.root.addHandler(handler)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _log_warning
            yield log_file
    finally:
        gasser_logger.setLevel(level_before)
        for handler in handlers:
            logging.root.removeHandler(handler)


def _log_warning(message: Warning | str, category: type[Warning], *args: object, **kwargs: object) -> None:
    log.warning("%s: %s", category.__name__, message)
