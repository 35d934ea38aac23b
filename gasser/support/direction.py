"""Decides whether edges are really directed, or are undirected and merely stored in one order.

That order often follows the node ids, which often follow the classes. Treating it as a direction would leak labels.
"""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from gasser.support.ids import id_ranks

_MIN_MUTUAL_SHARE = 0.05  # if fewer edges are mutual (stored both ways), the data may just list each pair once
# If at least this share of the one-way edges follow a node order, they are a sorted list of undirected pairs.
# Without mutual edges such a list is likelier, so a lower share is enough.
_SORTED_SHARE_WITH_MUTUAL = 0.95
_SORTED_SHARE_WITHOUT_MUTUAL = 0.75
# Without mutual edges, a few reversed rows must not make the edges count as directed.
_OUTLIER_SHARE = 0.01  # this share of the edges is ignored
_MIN_CYCLE_SHARE = 0.05  # more than this share of the other edges must lie on cycles


def looks_directed(edges: Tensor, directions: Tensor, num_nodes: int, node_ids: Sequence[str] | None) -> bool:
    """Whether the one-way edges form cycles, and follow the order of neither the node indices nor the ids.

    `edges` (2, m) has the lower node first. `directions` (2, m) says if lower→higher and higher→lower were stored.
    """
    has_forward, has_backward = directions.cpu().numpy()
    is_one_way = has_forward != has_backward
    one_way_edges = edges.cpu().numpy()[:, is_one_way]
    reversed_edges = one_way_edges[::-1]
    edges_as_stored = np.where(has_forward[is_one_way], one_way_edges, reversed_edges)
    sources, targets = edges_as_stored
    mutual_share = 1 - is_one_way.mean()
    has_mutual_edges = mutual_share >= _MIN_MUTUAL_SHARE

    node_orders = [np.arange(num_nodes)] if node_ids is None else [np.arange(num_nodes), id_ranks(node_ids)]
    threshold = _SORTED_SHARE_WITH_MUTUAL if has_mutual_edges else _SORTED_SHARE_WITHOUT_MUTUAL
    if any(_sorted_share(ranks[sources], ranks[targets]) >= threshold for ranks in node_orders):
        return False
    if has_mutual_edges:
        return _share_in_cycles(sources, targets, num_nodes) > 0
    sources, targets = _drop_outliers(sources, targets, num_nodes)
    return _share_in_cycles(sources, targets, num_nodes) > _MIN_CYCLE_SHARE


def _sorted_share(sources: np.ndarray, targets: np.ndarray) -> float:
    ascending_share = float(np.mean(sources < targets))
    return max(ascending_share, 1 - ascending_share)


def _drop_outliers(sources: np.ndarray, targets: np.ndarray, num_nodes: int) -> tuple[np.ndarray, np.ndarray]:
    """Drops the edges that run most against the overall flow, since a few would create cycles in an acyclic graph.

    Such an edge leads from a node that has mostly incoming edges to one that has mostly outgoing edges.
    """
    in_degrees = np.bincount(targets, minlength=num_nodes)
    out_degrees = np.bincount(sources, minlength=num_nodes)
    incoming_share = (in_degrees + 0.5) / (in_degrees + out_degrees + 1)  # smoothed by half an edge each way
    flow_agreement = incoming_share[targets] - incoming_share[sources]
    num_outliers = int(_OUTLIER_SHARE * len(sources))
    kept = np.argpartition(flow_agreement, num_outliers)[num_outliers:]  # all but the lowest
    return sources[kept], targets[kept]


def _share_in_cycles(sources: np.ndarray, targets: np.ndarray, num_nodes: int) -> float:
    """The share of edges that lie on a cycle, which are those within a strongly connected component."""
    from scipy.sparse import coo_array, csgraph

    adjacency = coo_array((np.ones(len(sources), bool), (sources, targets)), (num_nodes, num_nodes))
    _, components = csgraph.connected_components(adjacency, connection="strong")
    return float(np.mean(components[sources] == components[targets]))
