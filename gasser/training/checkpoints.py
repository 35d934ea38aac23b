"""Lets a long job go on after a kill."""

import copy
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from safetensors import SafetensorError

from gasser.support.tensor_files import Bundle

log = logging.getLogger(__name__)


class Checkpoints:
    """A file for each stage: pretraining, or one split's training. With no folder it keeps nothing."""

    def __init__(self, folder: Path | None = None, every_seconds: float = 120) -> None:
        self._folder = folder
        self._every = every_seconds
        self._last = time.monotonic()
        self._unwritten: dict[str, Bundle] = {}
        self._prefix = ""

    def within(self, name: str) -> "Checkpoints":
        """The checkpoints of one part of a job. `name` keeps its stages apart from another part's."""
        part = copy.copy(self)  # which shares the unwritten stages
        part._prefix = f"{self._prefix}{name}-"
        return part

    @property
    def due(self) -> bool:
        return self._folder is not None and time.monotonic() - self._last >= self._every

    def load(self, stage: str) -> Bundle | None:
        if self._folder is None:
            return None
        path = self._folder / f"{self._prefix}{stage}.safetensors"
        try:
            return Bundle.load(path) if path.exists() else None
        except SafetensorError:
            log.warning("The checkpoint %s is damaged, so that stage starts again.", path)
            return None

    def offer(self, stage: str, state: Bundle) -> None:
        """Keeps a stage's state, and writes it once a checkpoint is due. So a short job writes none."""
        if self._folder is None:
            return
        self._unwritten[self._prefix + stage] = state
        if self.due:
            self.write()

    @contextmanager
    def kept_on_interrupt(self) -> Iterator[None]:
        """Writes on Ctrl-C, so that no finished stage is lost."""
        try:
            yield
        except KeyboardInterrupt:
            self.write()
            raise

    def write(self) -> None:
        if self._folder is not None:
            for name, bundle in self._unwritten.items():
                bundle.save(self._folder / f"{name}.safetensors")
        self._unwritten.clear()
        self._last = time.monotonic()
