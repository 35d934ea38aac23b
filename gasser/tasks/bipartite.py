"""Detects whether a graph is (nearly) bipartite, and which kind each node is, such as user or item."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from gasser.graph import UNKNOWN_KIND, Graph

_MIN_EVIDENCE = 10  # a graph with fewer repeated endpoints or independent cycles may be bipartite by chance
_MIN_CROSSING_SHARE = 0.9  # of the edges, for a graph to count as nearly bipartite
_MIN_MEAN_DEGREE = 4  # any sparser graph has a partition that nearly all edges cross
_POWER_STEPS = 50


def bipartite_kinds(graph: Graph, expected: bool = False) -> Tensor | None:
    """Returns each node's kind (0, 1 or UNKNOWN_KIND) on the CPU, or None if the graph is not bipartite.

    If two kinds are `expected`, even a tiny or tree-like graph is accepted.
    """
    if graph.kinds is not None:
        return graph.kinds if bool((graph.kinds == 1).any()) else None
    min_evidence = 0 if expected else _MIN_EVIDENCE
    edges = graph.edges.cpu().numpy()
    kinds = _kinds_by_direction(edges, graph.directions.cpu().numpy(), graph.num_nodes, min_evidence)
    if kinds is None:
        kinds = _kinds_by_colouring(edges, graph.num_nodes, min_evidence)
    return None if kinds is None else torch.from_numpy(kinds)


def crossing_mask(kinds: Any, edges: Any) -> Any:
    """A mask of the edges (2, m) that join kind 0 to kind 1. It takes tensors or NumPy arrays."""
    return kinds[edges[0]] + kinds[edges[1]] == 1


def _kinds_by_direction(edges: np.ndarray, directions: np.ndarray, n: int, min_evidence: int) -> np.ndarray | None:
    """Assigns kind 0 to the edges' sources and kind 1 to their targets. Returns None if that is not convincing.

    `directions` (2, m) says whether the data listed each edge as (lower, higher), and whether as (higher, lower).
    """
    out_degrees = np.bincount(edges[directions], minlength=n)
    in_degrees = np.bincount(edges[::-1][directions], minlength=n)
    kinds = np.select([out_degrees > in_degrees, in_degrees > 0], [0, 1], UNKNOWN_KIND)
    is_source_and_target = (out_degrees > 0) & (in_degrees > 0)
    if is_source_and_target.any():
        return kinds if _is_nearly_bipartite(kinds, edges) else None
    repeated_endpoints = 2 * edges.shape[1] - np.count_nonzero(kinds != UNKNOWN_KIND)
    return kinds if repeated_endpoints >= min_evidence else None


def _kinds_by_colouring(edges: np.ndarray, n: int, min_evidence: int) -> np.ndarray | None:
    """Two-colours the largest component. Other components get UNKNOWN_KIND, since their colours could be swapped."""
    from scipy.sparse import block_array, csgraph, csr_array

    one_way = csr_array((np.ones(edges.shape[1], np.float32), tuple(edges.astype(np.int32))), (n, n))
    # In the bipartite double cover, each node has two copies and each edge joins opposite copies. A node's two copies
    # are connected exactly if its component has an odd cycle.
    empty = csr_array((n, n), dtype=np.float32)
    double_cover = block_array([[empty, one_way], [one_way, empty]])
    _, copy_components = csgraph.connected_components(double_cover, directed=False)
    first_copy, second_copy = copy_components.reshape(2, n)
    components = np.minimum(first_copy, second_copy)
    sizes = np.bincount(components)
    in_largest = components == sizes.argmax()
    has_odd_cycle = (first_copy == second_copy).any()
    if not has_odd_cycle:
        num_cycles = edges.shape[1] - n + np.count_nonzero(sizes)
        return np.where(in_largest, first_copy < second_copy, UNKNOWN_KIND) if num_cycles >= min_evidence else None
    # With odd cycles, colour by the signs of the Laplacian's top eigenvector, found by power iteration.
    adjacency = one_way + one_way.T
    degrees = adjacency.sum(1).clip(1)
    vector = np.random.default_rng(0).standard_normal(n).astype(np.float32)
    for _ in range(_POWER_STEPS):
        vector = (vector - adjacency @ vector / degrees) / 2
    kinds = np.where(in_largest, vector > 0, UNKNOWN_KIND)
    return kinds if _is_nearly_bipartite(kinds, edges) else None


def _is_nearly_bipartite(kinds: np.ndarray, edges: np.ndarray) -> bool:
    num_crossing = np.count_nonzero(crossing_mask(kinds, edges))
    num_nodes = np.count_nonzero(kinds != UNKNOWN_KIND)
    is_mostly_crossing = num_crossing >= _MIN_CROSSING_SHARE * edges.shape[1]
    is_dense_enough = 2 * num_crossing >= _MIN_MEAN_DEGREE * num_nodes
    return bool(is_mostly_crossing and is_dense_enough)
