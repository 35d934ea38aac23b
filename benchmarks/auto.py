"""Whole jobs of `method=auto` on nodes, by CPU time."""

import tempfile

from benchmarks.tables import TRAIN, header, process, row

_JOBS = {
    "Cora": ["dataset=cora"],
    "Cora, with its stored model": ["dataset=cora", "save=true"],
    "Tolokers, one split": ["dataset=tolokers", "dataset.splits=[0]"],
    "Tolokers, one split, with its stored model": ["dataset=tolokers", "dataset.splits=[0]", "save=true"],
    "1,000,000 nodes": ["dataset.num_nodes=1000000", "dataset.degree=20", "dataset.num_features=100"],
}


def whole_jobs() -> None:
    header("`auto` on one thread, imports included", "CPU time", "peak GB")
    usual = ["method=auto", "device=cpu", "threads=1", "logger=none", "encoder_cache_gb=0", "save=false"]
    for title, overrides in _JOBS.items():
        with tempfile.TemporaryDirectory() as root:
            seconds, gigabytes = process([*TRAIN, *usual, *overrides, f"output_root={root}"], cpu_time=True)
        row(title, f"{seconds:.1f} s", f"{gigabytes:.2f}")
