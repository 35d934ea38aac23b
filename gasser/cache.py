"""A folder of computed tensors that parallel jobs share."""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from safetensors import SafetensorError

from gasser.support.tensor_files import Bundle

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Cache:
    """With no folder it keeps nothing. Past `limit_gb`, the least recently used entries are deleted."""

    folder: Path | None = None
    limit_gb: float = 8.0

    def get(self, key: str, compute: Callable[[], Bundle]) -> Bundle:
        """Loads the entry to the CPU, or else computes and stores it, and returns it wherever `compute` left it."""
        if self.folder is None or self.limit_gb == 0:
            return compute()
        self.folder.mkdir(parents=True, exist_ok=True)
        path = self.folder / f"{key}.safetensors"
        with FileLock(self.folder / f".{key}.lock"):
            with suppress(FileNotFoundError, SafetensorError):
                os.utime(path)
                return Bundle.load(path)
            for left_by_a_kill in self.folder.glob(f".{path.name}.*.part"):
                left_by_a_kill.unlink()
            bundle = compute()
            try:
                bundle.save(path)
            except OSError as error:
                log.warning("Could not cache %s (%s); going on without.", path, error.strerror)
        self._trim(self.folder)
        return bundle

    def _trim(self, folder: Path) -> None:
        with FileLock(folder / ".trim.lock"):
            entries = [(path.stat(), path) for path in folder.glob("*.safetensors")]
            kept = 0
            for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime_ns):
                if kept + status.st_size > self.limit_gb * 1e9:
                    path.unlink()
                else:
                    kept += status.st_size
