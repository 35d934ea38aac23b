"""Importing a large library without the collector's pauses. Imports nothing heavy."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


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
