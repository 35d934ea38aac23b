"""Features for a graph that has none."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from gasser.graph import Graph, tensor_digest
from gasser.support.ids import id_ranks
from gasser.support.scaling import typical_weight
from gasser.support.sparse import reciprocal
from gasser.view import View

_SIGNALS = 64
_HOPS = (2, 6)  # the signals are taken after these many steps of smoothing


def structural_features(graph: Graph, by_id: bool = True) -> Tensor:
    """A node's role (its log degree, and its neighbours' mean) and its place (smoothed random signals).

    With `by_id`, they depend neither on the order of the rows nor on the unit of the weights.
    """
    signals = torch.from_numpy(np.random.default_rng(0).standard_normal((graph.num_nodes, _SIGNALS), np.float32))
    if by_id:
        signals = signals[node_ranks(graph)]
        graph = replace(graph, weights=graph.weights / typical_weight(graph.weights))
    view = View(graph)
    degrees = graph.degrees.log1p()[:, None]
    columns = [degrees, (view.matrix(self_loops=False) @ degrees) * reciprocal(graph.degrees)[:, None]]
    for hop in range(1, max(_HOPS) + 1):
        signals = view.adjacency(self_loops=True) @ signals
        if hop in _HOPS:
            columns.append(normalize(signals))
    return torch.cat(columns, 1)


def structure_digest(graph: Graph, by_id: bool = True) -> str:
    """Equal for graphs whose linked nodes get the same structural features."""
    if not by_id:
        return graph.structure_fingerprint
    lower, higher = node_ranks(graph)[graph.edges].sort(0).values
    order = (lower * graph.num_nodes + higher).argsort()
    return tensor_digest(lower[order], higher[order], graph.weights[order])


def node_ranks(graph: Graph) -> Tensor:
    """Each node's place in the order of the ids. Nodes with no edge come last, so that a new one moves no other."""
    ranks = torch.arange(graph.num_nodes) if graph.node_ids is None else torch.from_numpy(id_ranks(graph.node_ids))
    ranks = ranks.to(graph.device)
    isolated = graph.neighbour_counts == 0
    order = torch.where(isolated, ranks + graph.num_nodes, ranks).argsort()
    return order.argsort()  # the inverse of an order is each node's place in it
