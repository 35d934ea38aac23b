"""Imports large libraries faster, and finds the latest version of a user's modules."""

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
def uncollected() -> Iterator[None]:
    """Pauses the garbage collector, which would walk an import's many objects again and again, and free none."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        # Together these two make every object old, so that the next collection does not walk them either.
        gc.freeze()
        gc.unfreeze()
        if was_enabled:
            gc.enable()


@contextmanager
def importable(folders: Sequence[Path]) -> Iterator[None]:
    """Puts the folders on `sys.path` for a while only: a later call may name another with the same modules."""
    added = [str(folder.resolve()) for folder in folders if str(folder.resolve()) not in sys.path]
    sys.path += added
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.path[:] = [folder for folder in sys.path if folder not in added]


def forget_if_edited(sources: Sequence[Source]) -> None:
    """Unloads these modules if any was edited. Otherwise the old code's results would get the new code's id."""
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
    written = source.path.stat()
    # The margin is for the two clocks, which differ by up to a second.
    return max(written.st_mtime, written.st_ctime) > psutil.Process().create_time() - 2
