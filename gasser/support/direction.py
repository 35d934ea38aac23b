"""Tells real directions from the order in which an undirected edge's ends happen to be written.

That order often follows the nodes' ids, which often follow their classes. Taken for a direction, it leaks the labels.
"""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from gasser.support.ids import id_ranks

_MUTUAL = 0.05  # of the edges


def looks_directed(edges: Tensor, directions: Tensor, num_nodes: int, node_ids: Sequence[str] | None) -> bool:
    """Whether the edges that are stored one way only form cycles, and follow neither the rows nor the ids."""
    upwards, downwards = directions.cpu().numpy()
    one_way = upwards != downwards
    ends = edges.cpu().numpy()[:, one_way]
    sources, targets = np.where(upwards[one_way], ends, ends[::-1])
    # A list of each pair once has no mutual edges, and rows added to it later may run either way.
    most, stray = (0.95, 0.0) if 1 - one_way.mean() >= _MUTUAL else (0.75, 0.01)
    orders = [np.arange(num_nodes)] if node_ids is None else [np.arange(num_nodes), id_ranks(node_ids)]
    for ranks in orders:
        rising = float(np.mean(ranks[sources] < ranks[targets]))
        if max(rising, 1 - rising) >= most:
            return False
    return _share_in_cycles(sources, targets, num_nodes, int(stray * len(sources))) > 5 * stray


def _share_in_cycles(sources: np.ndarray, targets: np.ndarray, num_nodes: int, stray: int) -> float:
    """Of the edges, without the `stray` ones that run furthest against the others' flow."""
    from scipy.sparse import coo_array, csgraph

    incoming, outgoing = np.bincount(targets, minlength=num_nodes), np.bincount(sources, minlength=num_nodes)
    depth = (incoming + 0.5) / (incoming + outgoing + 1)
    kept = np.argpartition(depth[targets] - depth[sources], stray)[stray:]
    sources, targets = sources[kept], targets[kept]
    matrix = coo_array((np.ones(len(sources), bool), (sources, targets)), (num_nodes, num_nodes))
    _, components = csgraph.connected_components(matrix, connection="strong")
    return float(np.mean(components[sources] == components[targets]))
