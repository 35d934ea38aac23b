"""Speeds up the import of large libraries, and makes sure that a user's edited modules are imported again."""

import gc
import importlib
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.util import cache_from_source
from pathlib import Path

import psutil

from gasser.support.sources import Source


@contextmanager
def pause_gc() -> Iterator[None]:
    """Pauses the garbage collector, which would repeatedly scan the objects that an import creates and free none."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        # Freezing and unfreezing moves all objects to the oldest generation, which the next collection skips.
        gc.freeze()
        gc.unfreeze()
        if was_enabled:
            gc.enable()


@contextmanager
def importable(folders: Sequence[Path]) -> Iterator[None]:
    """Adds the folders to `sys.path` temporarily, since a later call's folders may hold modules of the same names."""
    added = [str(folder.resolve()) for folder in folders if str(folder.resolve()) not in sys.path]
    sys.path += added
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.path[:] = [folder for folder in sys.path if folder not in added]


def unload_if_edited(sources: Sequence[Source]) -> None:
    """If any of these modules was edited, unloads their whole packages.

    A job's id includes a hash of its source files, so a stale module must not run under the edited file's id.
    """
    if not any(map(_may_be_outdated, sources)):
        return
    packages = {source.module.partition(".")[0] for source in sources}
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] not in packages:
            continue
        file = getattr(module, "__file__", None)
        if not file or str(file).endswith(".py"):  # a compiled extension cannot be loaded again
            del sys.modules[name]
    for source in sources:  # Python's own check of its bytecode misses an edit within the same second
        with suppress(OSError):
            Path(cache_from_source(source.path)).unlink()


def _may_be_outdated(source: Source) -> bool:
    if source.module not in sys.modules:
        return False
    if getattr(sys.modules[source.module], "__file__", None) != str(source.path):
        return True
    stat = source.path.stat()
    # True if the file changed after this process started. The 2 seconds allow for differences between the clocks.
    return max(stat.st_mtime, stat.st_ctime) > psutil.Process().create_time() - 2
