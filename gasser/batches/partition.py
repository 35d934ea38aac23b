"""Divides a graph into parts with few edges between them."""

import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from gasser.batches.base import group_items
from gasser.cache import Cache
from gasser.errors import GasserError
from gasser.graph import Graph
from gasser.support.files import digest
from gasser.support.progress import estimated
from gasser.support.sparse import take_rows
from gasser.support.tensor_files import Bundle

_EDGES_PER_SECOND = 500_000  # for the progress bar, from METIS's slowest case: a graph without communities


def partition(graph: Graph, num_parts: int, cache: Cache) -> Tensor:
    """Each node's part, by METIS (Karypis and Kumar 1998). It depends on the edges alone, and is cached."""
    stored = cache.get("parts-" + digest(graph.structure_fingerprint, num_parts), lambda: _run_metis(graph, num_parts))
    return stored.tensors["parts"].to(graph.device)


def _run_metis(graph: Graph, num_parts: int) -> Bundle:
    if find_spec("pymetis") is None:
        raise GasserError(
            "batches=clusters needs pymetis, which has no wheel for this platform. Install it from conda-forge or "
            "build it with pip, or use method=auto, which needs no batches."
        )
    layout, _ = graph.layout
    # The layout has a self-loop in every row, which METIS must not get. Without them, row i starts i entries earlier.
    indptr = layout.pointers - torch.arange(graph.num_nodes + 1, device=graph.device)
    with tempfile.TemporaryDirectory() as folder, estimated("Partitioning", graph.num_edges / _EDGES_PER_SECOND):
        path = Path(folder, "graph.npz")
        np.savez(path, indptr=indptr.cpu(), indices=layout.columns[layout.rows != layout.columns].cpu())
        # `metis.py` runs as a script, and writes graph.npy. `-P` keeps that script's folder off `sys.path`.
        command = [sys.executable, "-P", str(Path(__file__).with_name("metis.py")), str(path), str(num_parts)]
        process = subprocess.run(command, capture_output=True, text=True)
        if process.returncode:
            _, _, last_error_line = process.stderr.strip().rpartition("\n")
            cause = last_error_line or "it ran out of memory"
            raise GasserError(f"METIS could not partition the graph: {cause}. Use method=auto, which needs no batches.")
        return Bundle({"parts": torch.from_numpy(np.load(path.with_suffix(".npy")))})


class Parts:
    """A partitioned graph. `nodes[p]` holds the indices of the nodes in part p."""

    def __init__(self, graph: Graph, part_of: Tensor) -> None:
        self.graph = graph
        # The parts are renumbered, since METIS may leave one empty.
        nonempty_parts, part_of = part_of.unique(return_inverse=True)
        self.count = len(nonempty_parts)
        self.nodes, self._position_in_part = group_items(part_of, self.count)
        pair_keys = part_of[graph.edges[0]] * self.count + part_of[graph.edges[1]]  # each edge's pair of parts
        self._sorted_pair_keys, self._edge_order = pair_keys.sort(stable=True)

    def edges_between(self, part_a: int, part_b: int) -> tuple[Tensor, Tensor]:
        """The edges whose lower node is in `part_a` and whose higher node is in `part_b`.

        Returns their indices (k,), and their edge index (2, k) with each node numbered within its own part.
        """
        key = part_a * self.count + part_b
        bounds = self._sorted_pair_keys.new_tensor([key, key + 1])
        start, end = torch.searchsorted(self._sorted_pair_keys, bounds).tolist()
        edges = self._edge_order[start:end]
        return edges, self._position_in_part[self.graph.edges[:, edges]]

    def subgraph(self, part: int) -> Graph:
        edges, edge_index = self.edges_between(part, part)
        return self.extract(self.nodes[part], edges, edge_index)

    def extract(self, nodes: Tensor, edges: Tensor, edge_index: Tensor) -> Graph:
        """The subgraph of these node and edge indices. `edge_index` (2, k) gives the edges as positions in `nodes`."""
        graph = self.graph
        features = take_rows(graph.features, nodes)
        return Graph(features, edge_index, graph.weights[edges], graph.directions[:, edges], batch_examples=nodes)
