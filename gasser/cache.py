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
    """Keeps the most recently used entries that fit in `limit_gb`. It is off if that is 0, or `folder` is None."""

    folder: Path | None = None
    limit_gb: float = 8.0

    def get(self, key: str, compute: Callable[[], Bundle]) -> Bundle:
        """Loads the entry onto the CPU. If it is missing, computes and stores it, and leaves it on its device."""
        bundle, _ = self.get_with_hit(key, compute)
        return bundle

    def get_with_hit(self, key: str, compute: Callable[[], Bundle]) -> tuple[Bundle, bool]:
        """As `get`, and also returns whether the entry was already in the cache."""
        if self.folder is None or self.limit_gb == 0:
            return compute(), False
        self.folder.mkdir(parents=True, exist_ok=True)
        path = self.folder / f"{key}.safetensors"
        with FileLock(self.folder / f".{key}.lock"):
            with suppress(FileNotFoundError, SafetensorError):  # if it is missing or corrupt, it is computed below
                os.utime(path)  # marks it as recently used
                return Bundle.load(path), True
            for partial_file in self.folder.glob(f".{path.name}.*.part"):  # left by a process that was killed
                partial_file.unlink()
            bundle = compute()
            try:
                bundle.save(path)
            except OSError as error:
                log.warning("Could not cache %s (%s); going on without.", path, error.strerror)
        self._trim(self.folder)
        return bundle, False

    def _trim(self, folder: Path) -> None:
        with FileLock(folder / ".trim.lock"):
            stats = {path: path.stat() for path in folder.glob("*.safetensors")}
            newest_first = sorted(stats, key=lambda path: -stats[path].st_mtime_ns)
            kept_bytes = 0
            for path in newest_first:
                if kept_bytes + stats[path].st_size > self.limit_gb * 1e9:
                    path.unlink()
                else:
                    kept_bytes += stats[path].st_size
