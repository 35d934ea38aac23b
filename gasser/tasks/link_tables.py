"""The tables of a model of links: each node's likeliest missing edges, and the scores of a user's own pairs."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gasser.errors import GasserError
from gasser.graph import Graph
from gasser.tasks.kinds import crossing, two_kinds
from gasser.tasks.rankers import Ranker, known_pairs, sides


def with_kinds(graph: Graph, has_two: bool) -> Graph:
    """With as many kinds of node as the model was trained on."""
    kinds = two_kinds(graph, known_to_have=True) if has_two else torch.zeros(graph.num_nodes, dtype=torch.long)
    if kinds is None:
        raise GasserError(
            "The model was trained on two kinds of node, and this graph has edges within a kind: set "
            "dataset.bipartite=true, or train on this graph."
        )
    return replace(graph, kinds=kinds)


def missing_links(ranker: Ranker, graph: Graph, top: int) -> dict[str, Any]:
    margins = torch.full((graph.num_nodes, top), -torch.inf)
    others = torch.zeros(graph.num_nodes, top, dtype=torch.long)
    known = known_pairs(graph)
    for nodes, targets in sides(graph):
        values, best = ranker.best(nodes, targets, top, known)
        margins[nodes.cpu()], others[nodes.cpu()] = values.cpu(), best.cpu()
    nodes, ranks = margins.isfinite().nonzero(as_tuple=True)
    return {
        "id": graph.ids_of(nodes),
        "other": graph.ids_of(others[nodes, ranks]),
        "rank": ranks.numpy() + 1,
        "score": margins[nodes, ranks].numpy(),
    }


def scored_pairs(ranker: Ranker, graph: Graph, pairs: Tensor) -> dict[str, Any]:
    """For pairs (k, 2), in their order. One that is an edge already gets no score, since it would vouch for itself."""
    kinds = two_kinds(graph)
    _refuse(graph, pairs[pairs[:, 0] == pairs[:, 1]], "one node twice")
    if kinds is not None:
        _refuse(graph, pairs[~crossing(kinds, pairs.T)], "not a node of each of the model's two kinds")
    lower, higher = pairs.sort(1).values.T
    linked = np.isin((lower * graph.num_nodes + higher).numpy(), graph.edge_keys.cpu().numpy())
    margins = ranker.margins(pairs.to(graph.device)).cpu().numpy()
    return {
        "id": graph.ids_of(pairs[:, 0]),
        "other": graph.ids_of(pairs[:, 1]),
        "score": np.where(linked, np.float32("nan"), margins),
        "linked": linked,
    }


def _refuse(graph: Graph, pairs: Tensor, problem: str) -> None:
    if len(pairs):
        first, second = graph.ids_of(pairs[0])
        raise GasserError(f"The pair {first!r} and {second!r} is {problem}: leave out such pairs.")
