"""Reading a large edge table, against pyarrow's own time to parse it and to dictionary-encode its ids."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from gasser.datasets.file import File


def reading(edges: int = 5_000_000, nodes: int = 500_000) -> dict[str, float]:
    """CPU seconds, each the least of three.

    `read` is the whole of `File.read` with a node table: both files, the checks and the merging of repeated edges.
    `read_alone` has no node table, and so includes making 130 structural features.
    """
    with tempfile.TemporaryDirectory() as name:
        edge_path, node_path = Path(name, "edges.csv"), Path(name, "nodes.csv")
        _write(edge_path, node_path, edges, nodes)
        table = pyarrow.csv.read_csv(edge_path)
        ends = pa.chunked_array([*table["source"].chunks, *table["target"].chunks])
        return {
            "pyarrow": _seconds(lambda: pyarrow.csv.read_csv(edge_path)),
            "dictionary": _seconds(lambda: pc.dictionary_encode(ends)),
            "read": _seconds(lambda: File(path=edge_path, nodes=node_path).read(Path())),
            "read_alone": _seconds(lambda: File(path=edge_path).read(Path())),
        }


def _write(edge_path: Path, node_path: Path, edges: int, nodes: int) -> None:
    rng, plain = np.random.default_rng(0), pyarrow.csv.WriteOptions(quoting_style="none")
    ids = pa.array([f"user{number}" for number in rng.permutation(nodes)])
    source, target = (ids.take(ends) for ends in rng.integers(nodes, size=(2, edges)))
    pyarrow.csv.write_csv(pa.table({"source": source, "target": target}), edge_path, plain)
    pyarrow.csv.write_csv(pa.table({"id": ids, "age": rng.normal(40, 10, nodes).round(1)}), node_path, plain)


def _seconds(work: Callable[[], object]) -> float:
    spans = []
    for _ in range(3):
        start = time.process_time()
        work()
        spans.append(time.process_time() - start)
    return min(spans)
