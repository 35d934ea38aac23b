"""Tells real directions from the order in which an undirected edge's ends happen to be written.

That order often follows the nodes' ids, which often follow their classes. Taken for a direction, it leaks the labels.
"""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from gasser.support.ids import id_ranks

_NEARLY_ALL = 0.95


def looks_directed(edges: Tensor, directions: Tensor, num_nodes: int, node_ids: Sequence[str] | None) -> bool:
    """Whether the edges that are stored one way only form a directed cycle, and follow neither the rows nor the ids."""
    upwards, downwards = directions.cpu().numpy()
    one_way = upwards != downwards
    ends = edges.cpu().numpy()[:, one_way]
    sources, targets = np.where(upwards[one_way], ends, ends[::-1])
    if _one_order(sources, targets):
        return False
    if node_ids is not None:
        ranks = id_ranks(node_ids)
        if _one_order(ranks[sources], ranks[targets]):
            return False
    return _has_cycle(sources, targets, num_nodes)


def _one_order(sources: np.ndarray, targets: np.ndarray) -> bool:
    rising = float(np.mean(sources < targets))
    return max(rising, 1 - rising) >= _NEARLY_ALL


def _has_cycle(sources: np.ndarray, targets: np.ndarray, num_nodes: int) -> bool:
    from scipy.sparse import coo_array, csgraph

    matrix = coo_array((np.ones(len(sources), bool), (sources, targets)), (num_nodes, num_nodes))
    return csgraph.connected_components(matrix, connection="strong", return_labels=False) < num_nodes
