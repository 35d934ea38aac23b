"""Whole jobs on large generated graphs, and what a user would run in their place."""

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.tables import TRAIN, header, process, row
from gasser.support.files import read_json

_COLUMNS = ("nodes", "before training", "training", "embedding and scores", "whole job", "peak GB", "its estimate")
# Past these sizes, one takes over ten minutes and the other does not fit in 24 GB.
_NODE2VEC_NODES, _PLAIN_NODES = 10_000, 100_000


def _graph(nodes: int, degree: float = 20) -> list[str]:
    return [f"dataset.num_nodes={nodes}", f"dataset.degree={degree}", "dataset.num_features=100"]


def _job(title: str, nodes: int, *overrides: str) -> None:
    """With empty caches. The time before training includes generating the graph."""
    with tempfile.TemporaryDirectory() as root:
        seconds, peak = process(
            [*TRAIN, *overrides, "logger=none", f"output_root={root}", f"data_root={root}", "save=false"]
        )
        result = read_json(next(Path(root).glob("jobs/*/result.json")))
    stages = [f"{spent:.1f} s" for spent in (*result["seconds"].values(), seconds)]
    row(title, f"{nodes:,}", *stages, f"{peak:.2f}", f"{result['estimated_gb']:.2f}")


def whole_jobs(sizes: list[int], epochs: int, device: str) -> None:
    header("degree 20, 100 features", *_COLUMNS)
    batched = ["method=gasser", "batches=clusters", f"framework.epochs={epochs}"]
    for title, method in (("`auto`", ["method=auto"]), (f"`gasser`, {epochs} epochs", batched)):
        for nodes in sizes:
            _job(title, nodes, *method, *_graph(nodes), f"device={device}")


def products(device: str) -> None:
    header("the size of ogbn-products", *_COLUMNS)
    _job("`auto`", 2_400_000, "method=auto", *_graph(2_400_000, 62 / 1.2), f"device={device}")


def peers(sizes: list[int], side: Callable[..., dict[str, Any]]) -> None:
    header("on the same graphs", "nodes", "seconds", "peak GB")
    for nodes in [size for size in sizes if size <= _PLAIN_NODES]:
        plain = side("plain_epoch", *_graph(nodes), "augmentation=random")
        row("plain PyTorch Geometric, one epoch", f"{nodes:,}", f"{plain['seconds']:.1f}", f"{plain['gigabytes']:.2f}")
    pecanpy = shutil.which("pecanpy")
    if pecanpy is None:
        row("PecanPy's node2vec: put `pecanpy` on the PATH", "", "", "")
        return
    for nodes in [size for size in sizes if size <= _NODE2VEC_NODES]:
        with tempfile.TemporaryDirectory() as root:
            side("edge_list", *_graph(nodes), f"output_root={root}")
            files = ["--input", f"{root}/edges.edg", "--output", f"{root}/embeddings.npz"]
            seconds, peak = process([pecanpy, *files, "--mode", "FirstOrderUnweighted"])
        row("PecanPy's node2vec, its defaults", f"{nodes:,}", f"{seconds:.1f}", f"{peak:.2f}")
