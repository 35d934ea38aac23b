"""A stored model of links: it lists each node's likeliest missing edges, and scores a user's own pairs."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gasser.errors import GasserError
from gasser.graph import Graph
from gasser.reading.keys import Keys
from gasser.tasks.kinds import crossing, two_kinds
from gasser.tasks.later_graph import LaterGraph
from gasser.tasks.predictor import Columns, Predictor
from gasser.tasks.rankers import Ranker, known_pairs, ranker_for, sides


@dataclass(frozen=True, eq=False, kw_only=True)
class LinkPredictor(Predictor):
    top: int  # links for each node
    two_kinds: bool = False  # whether links join only nodes of different kinds

    def table(self, later: LaterGraph) -> Columns:
        ranker, graph = self._ranker_and_graph(later)
        return missing_links(ranker, graph, self.top)

    def pairs_table(self, later: LaterGraph, pairs: Any) -> Columns:
        from gasser.reading.pairs import read_pairs  # imports pandas

        schema = later.trained.schema
        kinds = schema["relations"][schema["relation"]]["kinds"] if "relation" in schema else ()
        asked = read_pairs(pairs, later.graph.ids, Keys().after(schema), kinds)
        ranker, graph = self._ranker_and_graph(later)
        return _scored_pairs(ranker, graph, asked)

    def _ranker_and_graph(self, later: LaterGraph) -> tuple[Ranker, Graph]:
        graph = with_kinds(later.scaled, self.two_kinds)
        return ranker_for(self.scorer.to(later.device), later.trained, graph, lambda: later.embeddings), graph


def with_kinds(graph: Graph, has_two: bool) -> Graph:
    """The graph with as many kinds of node as the model was trained on."""
    kinds = two_kinds(graph, known_to_have=True) if has_two else torch.zeros(graph.num_nodes, dtype=torch.long)
    if kinds is None:
        raise GasserError(
            "The model was trained on two kinds of node, and this graph has edges within a kind: set "
            "dataset.bipartite=true, or train on this graph."
        )
    return replace(graph, kinds=kinds)


def missing_links(ranker: Ranker, graph: Graph, top: int) -> Columns:
    margins = torch.full((graph.num_nodes, top), -torch.inf)
    others = torch.zeros(graph.num_nodes, top, dtype=torch.long)
    known = known_pairs(graph)
    for nodes, targets in sides(graph):
        values, best = ranker.best(nodes, targets, top, known)
        margins[nodes.cpu()] = values.cpu()
        others[nodes.cpu()] = best.cpu()
    nodes, ranks = margins.isfinite().nonzero(as_tuple=True)
    return {
        "id": graph.ids_of(nodes),
        "other": graph.ids_of(others[nodes, ranks]),
        "rank": ranks.numpy() + 1,
        "score": margins[nodes, ranks].numpy(),
    }


def _scored_pairs(ranker: Ranker, graph: Graph, pairs: Tensor) -> Columns:
    """A row for each of `pairs` (k, 2). An existing edge gets no score, since the edge itself would raise it."""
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
