"""The two kinds of node, such as users and items, of a graph whose edges never join two of a kind."""

import numpy as np
import torch
from torch import Tensor

from gasser.graph import UNKNOWN_KIND, Graph

_EVIDENCE = 10  # chances to show one kind that a graph must have passed up


def two_kinds(graph: Graph, known_to_have: bool = False) -> Tensor | None:
    """0, 1 or UNKNOWN_KIND for each node, on the CPU. None for a graph of one kind."""
    if graph.kinds is not None:
        return graph.kinds if bool((graph.kinds == 1).any()) else None
    evidence = 0 if known_to_have else _EVIDENCE
    kinds = _by_ends(graph, evidence)
    if kinds is None:
        kinds = _by_colouring(graph, evidence)
    return None if kinds is None else torch.from_numpy(kinds)


def _by_ends(graph: Graph, evidence: int) -> np.ndarray | None:
    """Where no node is both a source and a target."""
    edges, directions = graph.edges.cpu().numpy(), graph.directions.cpu().numpy()
    sources, targets = edges[directions], edges[::-1][directions]
    kinds = np.full(graph.num_nodes, UNKNOWN_KIND)
    kinds[targets] = 1
    if (kinds[sources] == 1).any():
        return None
    kinds[sources] = 0
    repeated_ends = 2 * len(sources) - np.count_nonzero(kinds != UNKNOWN_KIND)
    return kinds if repeated_ends >= evidence else None


def _by_colouring(graph: Graph, evidence: int) -> np.ndarray | None:
    """Where every cycle is even. Only the largest component's kinds can be told, as any other's could be swapped."""
    from scipy.sparse import coo_array, csgraph

    n, (lower, higher) = graph.num_nodes, graph.edges.cpu().numpy()
    # Each node has two copies, and each edge joins opposite ones. An odd cycle connects a node's own two.
    ends = np.concatenate([lower, higher]), np.concatenate([higher, lower]) + n
    doubled = coo_array((np.ones(len(ends[0]), bool), ends), (2 * n, 2 * n))
    count, components = csgraph.connected_components(doubled, directed=False)
    first, second = components.reshape(2, n)
    cycles = graph.num_edges - n + count // 2
    if (first == second).any() or cycles < evidence:
        return None
    largest = np.bincount(components).argmax()
    return np.select([first == largest, second == largest], [0, 1], UNKNOWN_KIND)
