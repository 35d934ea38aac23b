"""Importing: a large library without the collector's pauses, and a user's code as it now is."""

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
    """An import makes many objects and no garbage, and the collector would walk them again and again."""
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
    """Only for a while: a later call from the same notebook may name another folder with the same modules."""
    added = [str(folder.resolve()) for folder in folders if str(folder.resolve()) not in sys.path]
    sys.path += added
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.path[:] = [folder for folder in sys.path if folder not in added]


def forget_if_edited(sources: Sequence[Source]) -> None:
    """A notebook or a worker may hold an older version of these modules, whose results would get the new one's id."""
    if not any(map(_may_be_outdated, sources)):
        return
    packages = {source.module.partition(".")[0] for source in sources}
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] in packages and str(getattr(module, "__file__", None) or ".py").endswith(".py"):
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
