"""Whole jobs of `method=auto` on nodes, by CPU time."""

import os
import subprocess
import tempfile

from benchmarks.tables import TRAIN, header, row
from gasser.errors import GasserError

_JOBS = {
    "Cora": ["dataset=cora"],
    "Cora, with its stored model": ["dataset=cora", "save=true"],
    "Tolokers, one split": ["dataset=tolokers", "dataset.splits=[0]"],
    "Tolokers, one split, with its stored model": ["dataset=tolokers", "dataset.splits=[0]", "save=true"],
    "1,000,000 nodes": ["dataset.num_nodes=1000000", "dataset.degree=20", "dataset.num_features=100"],
}


def whole_jobs() -> None:
    header("`auto` on one thread, imports included", "CPU time", "peak GB")
    for title, overrides in _JOBS.items():
        seconds, gigabytes = _measured(overrides)
        row(title, f"{seconds:.1f} s", f"{gigabytes:.2f}")


def _measured(overrides: list[str]) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as root:
        settings = ["method=auto", "device=cpu", "threads=1", "logger=none", "encoder_cache_gb=0", "save=false"]
        command = [*TRAIN, *settings, *overrides, f"output_root={root}"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as child:
            errors = child.stderr.read() if child.stderr else ""
            _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise GasserError(errors)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9
