"""The two kinds of node, such as users and items, of a graph whose edges hardly ever join two of a kind."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from gasser.graph import UNKNOWN_KIND, Graph

_EVIDENCE = 10  # a graph must have this many repeated ends, or cycles, or it may look bipartite by chance
_NEARLY_ALL = 0.9  # of the edges
_LEAST_DEGREE = 4  # in a sparser graph, some division of the nodes is crossed by nearly all edges anyway
_POWER_STEPS = 50


def two_kinds(graph: Graph, known_to_have: bool = False) -> Tensor | None:
    """0, 1 or UNKNOWN_KIND for each node, on the CPU. None for a graph of one kind."""
    if graph.kinds is not None:
        return graph.kinds if bool((graph.kinds == 1).any()) else None
    evidence = 0 if known_to_have else _EVIDENCE
    edges = graph.edges.cpu().numpy()
    kinds = _by_ends(edges, graph.directions.cpu().numpy(), graph.num_nodes, evidence)
    if kinds is None:
        kinds = _by_colouring(edges, graph.num_nodes, evidence)
    return None if kinds is None else torch.from_numpy(kinds)


def crossing(kinds: Any, edges: Any) -> Any:
    """Which of the edges (2, m) join a node of each kind."""
    return kinds[edges[0]] + kinds[edges[1]] == 1


def _by_ends(edges: np.ndarray, directions: np.ndarray, n: int, evidence: int) -> np.ndarray | None:
    """Takes sources and targets as the two kinds, if hardly any node is both."""
    as_source = np.bincount(edges[directions], minlength=n)
    as_target = np.bincount(edges[::-1][directions], minlength=n)
    kinds = np.select([as_source > as_target, as_target > 0], [0, 1], UNKNOWN_KIND)
    repeated_ends = 2 * edges.shape[1] - np.count_nonzero(kinds != UNKNOWN_KIND)
    if ((as_source > 0) & (as_target > 0)).any():
        return kinds if _nearly_all_cross(kinds, edges) else None
    return kinds if repeated_ends >= evidence else None


def _by_colouring(edges: np.ndarray, n: int, evidence: int) -> np.ndarray | None:
    """Two-colours a (nearly) bipartite graph. Only the largest component gets kinds: another's could be swapped."""
    from scipy.sparse import block_array, csgraph, csr_array

    one_way = csr_array((np.ones(edges.shape[1], np.float32), tuple(edges.astype(np.int32))), (n, n))
    # Each node gets two copies, and each edge joins opposite ones. An odd cycle connects a node's own two.
    empty = csr_array((n, n), dtype=np.float32)
    doubled = block_array([[empty, one_way], [one_way, empty]])
    _, copy_components = csgraph.connected_components(doubled, directed=False)
    first, second = copy_components.reshape(2, n)
    components = np.minimum(first, second)
    sizes = np.bincount(components)
    largest = components == sizes.argmax()
    if not (first == second).any():
        cycles = edges.shape[1] - n + np.count_nonzero(sizes)
        return np.where(largest, first < second, UNKNOWN_KIND) if cycles >= evidence else None
    # With odd cycles, colour by the signs of the Laplacian's top eigenvector, found by power iteration.
    adjacency = one_way + one_way.T
    degrees = adjacency.sum(1).clip(1)
    signal = np.random.default_rng(0).standard_normal(n).astype(np.float32)
    for _ in range(_POWER_STEPS):
        signal = (signal - adjacency @ signal / degrees) / 2
    kinds = np.where(largest, signal > 0, UNKNOWN_KIND)
    return kinds if _nearly_all_cross(kinds, edges) else None


def _nearly_all_cross(kinds: np.ndarray, edges: np.ndarray) -> bool:
    across = np.count_nonzero(crossing(kinds, edges))
    nodes = np.count_nonzero(kinds != UNKNOWN_KIND)
    return bool(across >= _NEARLY_ALL * edges.shape[1] and 2 * across >= _LEAST_DEGREE * nodes)
