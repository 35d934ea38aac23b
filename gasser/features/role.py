"""Features of a node's structural role, which do not depend on its position in the graph."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from gasser.features.base import Block, Inputs
from gasser.features.neighbours import neighbour_mean
from gasser.graph import Graph
from gasser.support.sparse import reciprocal
from gasser.view import View

_DAMPING = 0.85
_PAGE_RANK_STEPS = 20
_PATHS_AT_ONCE = 1 << 24


class Role(Block):
    """Log degree, clustering coefficient and log PageRank, with their means over one and two hops."""

    reads_features = False

    def applies_to(self, graph: Graph) -> bool:
        return graph.members is None

    def transform(self, inputs: Inputs) -> Tensor:
        graph = inputs.graph
        averaging = neighbour_mean(inputs.view)
        # The factor 4 gives the clustering coefficient about the same variance as the logarithms.
        statistics = torch.stack([graph.degrees.log1p(), 4 * clustering(graph), _page_rank(inputs.view).log()], 1)
        one_hop = averaging @ statistics
        return torch.cat([statistics, one_hop, averaging @ one_hop], 1)

    def rms_norm(self, inputs: Inputs, name: str) -> Tensor:
        return inputs.graph.weights.new_tensor(2.0)  # a constant estimate, since counting triangles is costly


def clustering(graph: Graph) -> Tensor:
    """Each node's local clustering coefficient: the share of its pairs of neighbours that are linked."""
    degrees = graph.neighbour_counts.cpu().numpy()
    triangles = _count_triangles(graph.edges.cpu().numpy(), degrees)
    neighbour_pairs = degrees * (degrees - 1) / 2
    return torch.from_numpy(triangles / neighbour_pairs.clip(1)).float().to(graph.device)


def _count_triangles(edges: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """The number of triangles at each node."""
    from scipy.sparse import csr_array

    n = len(degrees)
    # Orient each edge towards its end of higher degree, so that no product passes through a hub. Each triangle then
    # has a low, a middle and a high corner, with the edges low→middle, middle→high and low→high.
    is_ascending = degrees[edges[0]] <= degrees[edges[1]]
    sources, targets = np.where(is_ascending, edges, edges[::-1]).astype(np.int32)
    upward = csr_array((np.ones(len(sources), np.float32), (sources, targets)), (n, n))
    downward = upward.T.tocsr()
    out_degrees = np.diff(upward.indptr)
    # To bound the memory, rows are multiplied in batches with about `_PATHS_AT_ONCE` two-step paths.
    paths_per_row = upward @ out_degrees + downward @ out_degrees
    cumulative_paths = np.cumsum(paths_per_row)
    boundaries = np.searchsorted(cumulative_paths, np.arange(_PATHS_AT_ONCE, cumulative_paths[-1], _PATHS_AT_ONCE))
    triangles = np.zeros(n)
    for start, end in pairwise([0, *np.unique(boundaries), n]):
        rows = upward[start:end]
        # Entry (i, j) counts the triangles with i as the low (or middle) corner and j as the high corner.
        # The elementwise product with `rows` keeps only the two-step paths that an edge i→j closes.
        by_low_and_high = (rows @ upward) * rows
        by_middle_and_high = (downward[start:end] @ upward) * rows
        triangles[start:end] += by_low_and_high.sum(1) + by_middle_and_high.sum(1)  # as the low or middle corner
        triangles += by_low_and_high.sum(0)  # as the high corner
    return triangles


def _page_rank(view: View) -> Tensor:
    """PageRank times the number of nodes, so that its scale does not depend on the graph's size."""
    adjacency = view.matrix(self_loops=False)
    inverse_degrees = reciprocal(adjacency.row_sums())[:, None]
    ranks = torch.ones_like(inverse_degrees)
    for _ in range(_PAGE_RANK_STEPS):
        ranks = _DAMPING * (adjacency @ (ranks * inverse_degrees)) + 1 - _DAMPING
    return ranks.squeeze(1)
