"""Prints measurements as Markdown tables, and measures a whole process."""

import os
import subprocess
import sys
import time
from pathlib import Path

from gasser.errors import GasserError

TRAIN = [sys.executable, str(Path(__file__).resolve().parent.parent / "train.py")]


def process(command: list[str], cpu_time: bool = False) -> tuple[float, float]:
    """Its seconds, and its peak of resident gigabytes."""
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as child:
        errors = child.stderr.read() if child.stderr else ""
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise GasserError(errors)
    seconds = usage.ru_utime + usage.ru_stime if cpu_time else time.perf_counter() - started
    return seconds, usage.ru_maxrss * 1024 / 1e9


def header(*titles: str) -> None:
    print()
    row(*titles)
    row(*["---"] * len(titles))


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)
