"""Periodic checkpoints, from which an interrupted job resumes."""

import copy
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from safetensors import SafetensorError

from gasser.support.tensor_files import Bundle

log = logging.getLogger(__name__)


@dataclass
class _WriteBuffer:
    last_write_time: float
    pending: dict[str, Bundle] = field(default_factory=dict)  # the states that are not yet written, by stage


class Checkpoints:
    """Keeps one file for each stage (pretraining, or one split's training). If `folder` is None, nothing is saved."""

    def __init__(self, folder: Path | None = None, every_seconds: float = 120) -> None:
        self._folder = folder
        self._every_seconds = every_seconds
        self._buffer = _WriteBuffer(time.monotonic())
        self._prefix = ""

    def within(self, name: str) -> "Checkpoints":
        """Returns checkpoints for one part of a job, whose stage names are prefixed with `name`."""
        part = copy.copy(self)  # a shallow copy, so all the parts share one buffer
        part._prefix = f"{self._prefix}{name}-"
        return part

    @property
    def is_due(self) -> bool:
        return self._folder is not None and time.monotonic() - self._buffer.last_write_time >= self._every_seconds

    def load(self, stage: str) -> Bundle | None:
        if self._folder is None:
            return None
        path = self._folder / f"{self._prefix}{stage}.safetensors"
        try:
            return Bundle.load(path) if path.exists() else None
        except SafetensorError:
            log.warning("The checkpoint %s is damaged, so that stage starts again.", path)
            return None

    def save_if_due(self, stage: str, state: Bundle) -> None:
        """Holds a stage's state in memory, and writes it only if a checkpoint is due. A short job writes none."""
        if self._folder is None:
            return
        self._buffer.pending[self._prefix + stage] = state
        if self.is_due:
            self.write()

    @contextmanager
    def write_on_interrupt(self) -> Iterator[None]:
        """Writes the pending checkpoints on Ctrl-C, so that no finished stage is lost."""
        try:
            yield
        except KeyboardInterrupt:
            self.write()
            raise

    def write(self) -> None:
        if self._folder is not None:
            for name, bundle in self._buffer.pending.items():
                bundle.save(self._folder / f"{name}.safetensors")
        self._buffer.pending.clear()
        self._buffer.last_write_time = time.monotonic()
