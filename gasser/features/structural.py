"""Node features computed from the edges, for a graph that has no features."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from gasser.graph import Graph
from gasser.support.ids import id_ranks
from gasser.support.scaling import typical_weight
from gasser.support.sparse import reciprocal
from gasser.support.tensor_files import tensor_digest
from gasser.view import View

_NUM_SIGNALS = 64
_HOPS = (2, 6)  # the random signals become features after each of these numbers of propagation steps


def structural_features(graph: Graph, by_id: bool = True) -> Tensor:
    """Each node's log degree, its neighbours' mean log degree, and a positional encoding of propagated random signals.

    With `by_id`, they depend neither on the order of the nodes nor on the unit of the weights. It is False only for
    models that were stored in an older format.
    """
    rng = np.random.default_rng(0)
    signals = torch.from_numpy(rng.standard_normal((graph.num_nodes, _NUM_SIGNALS), np.float32))
    if by_id:
        signals = signals[node_ranks(graph)]  # a node's signal follows its id, not its row
        graph = replace(graph, weights=graph.weights / typical_weight(graph.weights))
    view = View(graph)
    log_degrees = graph.degrees.log1p()[:, None]
    neighbour_sums = view.matrix(self_loops=False) @ log_degrees
    columns = [log_degrees, neighbour_sums * reciprocal(graph.degrees)[:, None]]
    for hop in range(1, max(_HOPS) + 1):
        signals = view.adjacency(self_loops=True) @ signals
        if hop in _HOPS:
            columns.append(normalize(signals))
    return torch.cat(columns, 1)


def structure_digest(graph: Graph, by_id: bool = True) -> str:
    """A digest that is equal for two graphs if their non-isolated nodes get the same structural features."""
    if not by_id:
        return graph.structure_fingerprint
    ranked_edges = node_ranks(graph)[graph.edges]  # (2, m)
    lower, higher = ranked_edges.sort(0).values
    edge_keys = lower * graph.num_nodes + higher
    order = edge_keys.argsort()
    return tensor_digest(lower[order], higher[order], graph.weights[order])


def node_ranks(graph: Graph) -> Tensor:
    """Each node's rank when sorted by id. Isolated nodes come last, so adding one does not shift the other nodes."""
    ranks = torch.arange(graph.num_nodes) if graph.node_ids is None else torch.from_numpy(id_ranks(graph.node_ids))
    ranks = ranks.to(graph.device)
    is_isolated = graph.neighbour_counts == 0
    order = torch.where(is_isolated, ranks + graph.num_nodes, ranks).argsort()
    return order.argsort()  # the inverse permutation
