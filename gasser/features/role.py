"""A node's structural role, whatever its place in the graph."""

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
    """Log degree, clustering coefficient and log PageRank, with their means one and two steps away."""

    reads_features = False

    def applies_to(self, graph: Graph) -> bool:
        return graph.members is None

    def transform(self, inputs: Inputs) -> Tensor:
        graph, mean = inputs.graph, neighbour_mean(inputs.view)
        # Times 4, the clustering coefficient varies about as much as the logarithms do.
        own = torch.stack([graph.degrees.log1p(), 4 * clustering(graph), _page_rank(inputs.view).log()], 1)
        near = mean @ own
        return torch.cat([own, near, mean @ near], 1)

    def typical_length(self, inputs: Inputs, name: str) -> Tensor:
        return inputs.graph.weights.new_tensor(2.0)


def clustering(graph: Graph) -> Tensor:
    """The share of each node's pairs of neighbours that are linked."""
    from scipy.sparse import csr_array

    n, edges = graph.num_nodes, graph.edges.cpu().numpy()
    degrees = graph.neighbour_counts.cpu().numpy()
    # Each edge points to its end of higher degree, so that no product passes through a hub.
    sources, targets = np.where(degrees[edges[0]] <= degrees[edges[1]], edges, edges[::-1]).astype(np.int32)
    upward = csr_array((np.ones(len(sources), np.float32), (sources, targets)), (n, n))
    downward = upward.T.tocsr()
    fan_out = np.diff(upward.indptr)
    # Rows are multiplied in runs that hold a bounded number of two-step paths.
    paths = np.cumsum(upward @ fan_out + downward @ fan_out)
    cuts = np.searchsorted(paths, np.arange(_PATHS_AT_ONCE, paths[-1], _PATHS_AT_ONCE))
    triangles = np.zeros(n)
    for start, end in pairwise([0, *np.unique(cuts), n]):
        rows = upward[start:end]
        lowest_to_highest = (rows @ upward) * rows  # how many triangles have this edge between those corners
        middle_to_highest = (downward[start:end] @ upward) * rows
        triangles[start:end] += lowest_to_highest.sum(1) + middle_to_highest.sum(1)
        triangles += lowest_to_highest.sum(0)
    pairs = degrees * (degrees - 1) / 2
    return torch.from_numpy(triangles / pairs.clip(1)).float().to(graph.device)


def _page_rank(view: View) -> Tensor:
    """PageRank times the number of nodes, so that it means the same in a graph of any size."""
    edges = view.matrix(self_loops=False)
    shares = reciprocal(edges.row_sums())[:, None]
    ranks = torch.ones_like(shares)
    for _ in range(_PAGE_RANK_STEPS):
        ranks = _DAMPING * (edges @ (ranks * shares)) + 1 - _DAMPING
    return ranks.squeeze(1)
