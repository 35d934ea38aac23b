"""Detects whether a graph is (nearly) bipartite, and which side each node is on, such as users or items.

`sides` (n,) holds 0, 1 or UNKNOWN_KIND for each node.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from gasser.graph import UNKNOWN_KIND, Graph

_MIN_CONFIRMING_EDGES = 10  # a graph with fewer edges that confirm the sides may be bipartite by chance
_MIN_CROSSING_SHARE = 0.9  # of the edges, for a graph to count as nearly bipartite
_MIN_MEAN_DEGREE = 4  # any sparser graph has a partition that nearly all edges cross
_POWER_STEPS = 50


def bipartite_sides(graph: Graph, accept_trivial: bool = False) -> Tensor | None:
    """Returns each node's side on the CPU, or None if the graph is not bipartite.

    A tiny or tree-like graph is trivially bipartite, and counts only with `accept_trivial`.
    """
    if graph.kinds is not None:  # the sides are already recorded, and all zeros mean "not bipartite"
        return graph.kinds if bool((graph.kinds == 1).any()) else None
    min_confirming = 0 if accept_trivial else _MIN_CONFIRMING_EDGES
    edges = graph.edges.cpu().numpy()
    sides = _sides_by_direction(edges, graph.directions.cpu().numpy(), graph.num_nodes, min_confirming)
    if sides is None:
        sides = _sides_by_colouring(edges, graph.num_nodes, min_confirming)
    return None if sides is None else torch.from_numpy(sides)


def crossing_mask(sides: Any, edges: Any) -> Any:
    """A mask of the edges (2, m) that join side 0 to side 1. It takes tensors or NumPy arrays."""
    first, second = sides[edges[0]], sides[edges[1]]
    return ((first == 0) & (second == 1)) | ((first == 1) & (second == 0))


def _sides_by_direction(edges: np.ndarray, directions: np.ndarray, n: int, min_confirming: int) -> np.ndarray | None:
    """Puts the edges' sources on side 0 and their targets on side 1. Returns None if that is not convincing.

    A node that is both a source and a target gets its commoner role, and side 1 in a tie.
    """
    lower, higher = edges
    is_forward, is_backward = directions  # whether the data listed each edge as lower -> higher, and the reverse
    out_degrees = np.bincount(np.concatenate([lower[is_forward], higher[is_backward]]), minlength=n)
    in_degrees = np.bincount(np.concatenate([higher[is_forward], lower[is_backward]]), minlength=n)
    sides = np.full(n, UNKNOWN_KIND)
    sides[in_degrees > 0] = 1
    sides[out_degrees > in_degrees] = 0
    is_source_and_target = (out_degrees > 0) & (in_degrees > 0)
    if is_source_and_target.any():
        return sides if _is_nearly_bipartite(sides, edges) else None
    # A node's first edge sets its side, and each of its other edges confirms it.
    degrees = out_degrees + in_degrees
    num_confirming = (degrees[degrees > 0] - 1).sum()
    return sides if num_confirming >= min_confirming else None


def _sides_by_colouring(edges: np.ndarray, n: int, min_confirming: int) -> np.ndarray | None:
    """Two-colours the largest component. Other components get UNKNOWN_KIND, since their colours could be swapped.

    A few stray components with odd cycles are ignored. With more odd cycles, the graph must be nearly bipartite.
    """
    from scipy.sparse import csr_array

    lower, higher = edges.astype(np.int32)
    upper_triangle = csr_array((np.ones(len(lower), np.float32), (lower, higher)), (n, n))
    components, colours = _components_and_exact_colours(upper_triangle)
    in_largest = components == np.bincount(components).argmax()
    is_coloured = colours != UNKNOWN_KIND
    num_coloured_edges = np.count_nonzero(is_coloured[lower])
    has_few_odd_cycles = is_coloured[in_largest].all() and num_coloured_edges >= _MIN_CROSSING_SHARE * len(lower)
    if not has_few_odd_cycles:
        sides = np.where(in_largest, _spectral_colours(upper_triangle + upper_triangle.T), UNKNOWN_KIND)
        return sides if _is_nearly_bipartite(sides, edges) else None
    # A spanning forest sets the colours, and each other edge confirms them.
    num_forest_edges = np.count_nonzero(is_coloured) - len(np.unique(components[is_coloured]))
    num_confirming = num_coloured_edges - num_forest_edges
    return np.where(in_largest, colours, UNKNOWN_KIND) if num_confirming >= min_confirming else None


def _components_and_exact_colours(adjacency: Any) -> tuple[np.ndarray, np.ndarray]:
    """Returns each node's component id, and its colour: 0, 1, or UNKNOWN_KIND if its component has an odd cycle.

    In the bipartite double cover, each node has two copies and each edge joins opposite copies. A component with an
    odd cycle stays connected there. A bipartite one splits in two halves, and which half holds a node's first copy
    depends only on the node's colour.
    """
    from scipy.sparse import block_array, csgraph, csr_array

    empty = csr_array(adjacency.shape, dtype=np.float32)
    double_cover = block_array([[empty, adjacency], [adjacency, empty]])
    _, halves = csgraph.connected_components(double_cover, directed=False)
    half_of_first_copy, half_of_second_copy = halves.reshape(2, -1)
    components = np.minimum(half_of_first_copy, half_of_second_copy)  # the lower id of a component's two halves
    has_odd_cycle = half_of_first_copy == half_of_second_copy
    colours = np.where(has_odd_cycle, UNKNOWN_KIND, half_of_first_copy == components)
    return components, colours


def _spectral_colours(adjacency: Any) -> np.ndarray:
    """The signs of the top eigenvector of the random-walk Laplacian L = I - D⁻¹A, by power iteration on L / 2.

    The vector needs no normalising, since the eigenvalues of L / 2 are at most 1.
    """
    degrees = adjacency.sum(1).clip(1)
    vector = np.random.default_rng(0).standard_normal(len(degrees)).astype(np.float32)
    for _ in range(_POWER_STEPS):
        vector = (vector - adjacency @ vector / degrees) / 2
    return vector > 0


def _is_nearly_bipartite(sides: np.ndarray, edges: np.ndarray) -> bool:
    num_crossing = np.count_nonzero(crossing_mask(sides, edges))
    num_nodes = np.count_nonzero(sides != UNKNOWN_KIND)
    is_mostly_crossing = num_crossing >= _MIN_CROSSING_SHARE * edges.shape[1]
    is_dense_enough = 2 * num_crossing >= _MIN_MEAN_DEGREE * num_nodes
    return bool(is_mostly_crossing and is_dense_enough)
