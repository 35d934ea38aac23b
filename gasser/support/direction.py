"""Decides whether edges are really directed, or are undirected and merely stored in one order.

That order often follows the node ids, which often follow the classes. Treating it as a direction would leak labels.
"""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from gasser.support.ids import id_ranks

_MIN_MUTUAL_SHARE = 0.05  # if fewer edges are stored in both directions, the data may just list each pair once


def looks_directed(edges: Tensor, directions: Tensor, num_nodes: int, node_ids: Sequence[str] | None) -> bool:
    """Whether the one-way edges form cycles, and follow neither the order of the rows nor that of the ids.

    `edges` (2, m) has the lower node first. `directions` (2, m) says if lower→higher and higher→lower were stored.
    """
    has_forward, has_backward = directions.cpu().numpy()
    is_one_way = has_forward != has_backward
    one_way_edges = edges.cpu().numpy()[:, is_one_way]
    sources, targets = np.where(has_forward[is_one_way], one_way_edges, one_way_edges[::-1])
    has_mutual_edges = 1 - is_one_way.mean() >= _MIN_MUTUAL_SHARE
    # Without mutual edges, this may be a sorted list of pairs with a few unsorted rows, so more evidence is required.
    max_sorted_share = 0.95 if has_mutual_edges else 0.75
    node_orders = [np.arange(num_nodes)] if node_ids is None else [np.arange(num_nodes), id_ranks(node_ids)]
    if any(_sorted_share(ranks[sources], ranks[targets]) >= max_sorted_share for ranks in node_orders):
        return False
    if has_mutual_edges:
        return _share_in_cycles(sources, targets, num_nodes, num_outliers=0) > 0
    return _share_in_cycles(sources, targets, num_nodes, num_outliers=int(0.01 * len(sources))) > 0.05


def _sorted_share(sources: np.ndarray, targets: np.ndarray) -> float:
    ascending_share = float(np.mean(sources < targets))
    return max(ascending_share, 1 - ascending_share)


def _share_in_cycles(sources: np.ndarray, targets: np.ndarray, num_nodes: int, num_outliers: int) -> float:
    """The share of edges that lie on a cycle, without the `num_outliers` that lead most from a sink to a source."""
    from scipy.sparse import coo_array, csgraph

    in_degrees, out_degrees = np.bincount(targets, minlength=num_nodes), np.bincount(sources, minlength=num_nodes)
    in_share = (in_degrees + 0.5) / (in_degrees + out_degrees + 1)  # near 0 at a source, and near 1 at a sink
    kept = np.argpartition(in_share[targets] - in_share[sources], num_outliers)[num_outliers:]
    sources, targets = sources[kept], targets[kept]
    adjacency = coo_array((np.ones(len(sources), bool), (sources, targets)), (num_nodes, num_nodes))
    _, components = csgraph.connected_components(adjacency, connection="strong")
    return float(np.mean(components[sources] == components[targets]))
