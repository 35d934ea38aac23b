"""Times gasser beside plain versions of the same work. `scripts/benchmark` runs it."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pkgutil import resolve_name
from typing import Any


def in_fresh_process(function: str, *arguments: Any) -> Any:
    """Calls a function by its dotted name, so that the parent, whose peak memory a child inherits, loads no torch."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
        return worker.submit(_call, function, *arguments).result()


def _call(function: str, *arguments: Any) -> Any:
    return resolve_name(function)(*arguments)
