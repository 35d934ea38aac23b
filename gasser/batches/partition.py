"""Divides a graph into parts with few edges between them."""

import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from gasser.cache import Cache
from gasser.errors import GasserError
from gasser.graph import Graph
from gasser.support.files import digest
from gasser.support.progress import estimated
from gasser.support.sparse import take_rows
from gasser.support.tensor_files import Bundle

_EDGES_A_SECOND = 500_000  # on a graph without communities, which is METIS's slowest case


def partition(graph: Graph, count: int, cache: Cache) -> Tensor:
    """Each node's part, by METIS (Karypis and Kumar 1998). It depends on the edges alone, and is cached."""
    stored = cache.get("parts-" + digest(graph.structure_fingerprint, count), lambda: _run_metis(graph, count))
    return stored.tensors["parts"].to(graph.device)


def _run_metis(graph: Graph, count: int) -> Bundle:
    if find_spec("pymetis") is None:
        raise GasserError(
            "batches=clusters needs pymetis, which has no wheel for this platform. Install it from conda-forge or "
            "build it with pip, or use method=auto, which needs no batches."
        )
    layout, _ = graph.layout
    starts = layout.pointers - torch.arange(graph.num_nodes + 1, device=graph.device)  # without the diagonal
    with tempfile.TemporaryDirectory() as folder, estimated("Partitioning", graph.num_edges / _EDGES_A_SECOND):
        path = Path(folder, "graph.npz")
        np.savez(path, starts=starts.cpu(), ends=layout.columns[layout.rows != layout.columns].cpu())
        command = [sys.executable, "-P", str(Path(__file__).with_name("metis.py")), str(path), str(count)]
        finished = subprocess.run(command, capture_output=True, text=True)
        if finished.returncode:
            cause = finished.stderr.strip().rpartition("\n")[2] or "it ran out of memory"
            raise GasserError(f"METIS could not partition the graph: {cause}. Use method=auto, which needs no batches.")
        return Bundle({"parts": torch.from_numpy(np.load(path.with_suffix(".npy")))})


class Parts:
    """The parts as graphs of their own, and the edges between any two of them."""

    def __init__(self, graph: Graph, owners: Tensor) -> None:
        self.graph = graph
        _, owners, sizes = owners.unique(return_inverse=True, return_counts=True)  # METIS may leave a part empty
        self.count = len(sizes)
        order = owners.argsort(stable=True)
        self.nodes = order.split(sizes.tolist())
        starts = sizes.cumsum(0) - sizes
        self._places = torch.empty_like(order)  # each node's number within its part
        self._places[order] = torch.arange(len(order), device=graph.device) - starts[owners[order]]
        keys = owners[graph.edges[0]] * self.count + owners[graph.edges[1]]  # each edge's pair of parts
        self._keys, self._edges = keys.sort(stable=True)

    def between(self, first: int, second: int) -> tuple[Tensor, Tensor]:
        """The edges from a lower end in `first` to a higher one in `second`, and their ends' places in those parts."""
        key = first * self.count + second
        start, end = torch.searchsorted(self._keys, self._keys.new_tensor([key, key + 1])).tolist()
        edges = self._edges[start:end]
        return edges, self._places[self.graph.edges[:, edges]]

    def subgraph(self, part: int) -> Graph:
        edges, ends = self.between(part, part)
        return self.excerpt(self.nodes[part], edges, ends)

    def excerpt(self, nodes: Tensor, edges: Tensor, ends: Tensor) -> Graph:
        """These nodes and edges of the whole graph. `ends` are the edges' ends, as places in `nodes`."""
        graph = self.graph
        features = take_rows(graph.features, nodes)
        return Graph(features, ends, graph.weights[edges], graph.directions[:, edges], batch_nodes=nodes)
