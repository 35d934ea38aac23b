"""Tells real directions from the order in which an undirected edge's ends happen to be written.

That order often follows the nodes' ids, which often follow their classes. Taken for a direction, it leaks the labels.
"""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from gasser.support.ids import id_ranks

_MUTUAL = 0.05  # with a smaller share of edges that run both ways, the data may just list each pair once


def looks_directed(edges: Tensor, directions: Tensor, num_nodes: int, node_ids: Sequence[str] | None) -> bool:
    """Whether the edges that are stored one way only form cycles, and follow neither the rows nor the ids."""
    upwards, downwards = directions.cpu().numpy()
    one_way = upwards != downwards
    ends = edges.cpu().numpy()[:, one_way]
    sources, targets = np.where(upwards[one_way], ends, ends[::-1])
    if 1 - one_way.mean() >= _MUTUAL:
        sorted_share, stray_share = 0.95, 0.0
    else:  # rows that were added to a sorted list of pairs may run either way, so ask for more evidence
        sorted_share, stray_share = 0.75, 0.01
    orders = [np.arange(num_nodes)] if node_ids is None else [np.arange(num_nodes), id_ranks(node_ids)]
    for ranks in orders:
        rising = float(np.mean(ranks[sources] < ranks[targets]))
        if max(rising, 1 - rising) >= sorted_share:
            return False
    return _share_in_cycles(sources, targets, num_nodes, int(stray_share * len(sources))) > 5 * stray_share


def _share_in_cycles(sources: np.ndarray, targets: np.ndarray, num_nodes: int, stray: int) -> float:
    """The share of edges that lie on a cycle, once the `stray` ones that run most against the flow are removed."""
    from scipy.sparse import coo_array, csgraph

    incoming, outgoing = np.bincount(targets, minlength=num_nodes), np.bincount(sources, minlength=num_nodes)
    depth = (incoming + 0.5) / (incoming + outgoing + 1)  # near 0 at a source, and near 1 at a sink
    kept = np.argpartition(depth[targets] - depth[sources], stray)[stray:]
    sources, targets = sources[kept], targets[kept]
    matrix = coo_array((np.ones(len(sources), bool), (sources, targets)), (num_nodes, num_nodes))
    _, components = csgraph.connected_components(matrix, connection="strong")
    return float(np.mean(components[sources] == components[targets]))
