"""The stored link predictor. It lists each node's likeliest missing edges, and scores pairs that a user gives."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gasser.errors import GasserError
from gasser.graph import Graph
from gasser.reading.keys import Keys
from gasser.tasks.bipartite import bipartite_kinds, crossing_mask
from gasser.tasks.later_graph import LaterGraph
from gasser.tasks.predictor import Columns, Predictor
from gasser.tasks.rankers import Ranker, known_pairs, queries_and_targets, ranker_for


@dataclass(frozen=True, eq=False, kw_only=True)
class LinkPredictor(Predictor):
    top: int  # how many missing edges are listed for each node
    two_kinds: bool = False  # whether the training graph was bipartite

    def table(self, later: LaterGraph) -> Columns:
        ranker, graph = self._ranker_and_graph(later)
        return missing_links(ranker, graph, self.top)

    def pairs_table(self, later: LaterGraph, pairs: Any) -> Columns:
        from gasser.reading.pairs import read_pairs  # imports pandas

        schema = later.trained.schema
        # For one relation of a heterogeneous graph, these are the node kinds of its two endpoints.
        kinds = schema["relations"][schema["relation"]]["kinds"] if "relation" in schema else ()
        node_pairs = read_pairs(pairs, later.graph.ids, Keys().after(schema), kinds)
        ranker, graph = self._ranker_and_graph(later)
        return _scored_pairs(ranker, graph, node_pairs)

    def _ranker_and_graph(self, later: LaterGraph) -> tuple[Ranker, Graph]:
        graph = with_kinds(later.scaled, self.two_kinds)
        ranker = ranker_for(self.scorer.to(later.device), later.trained, graph, embed=lambda: later.embeddings)
        return ranker, graph


def with_kinds(graph: Graph, is_bipartite: bool) -> Graph:
    """Sets `graph.kinds` to each node's side if the model is for bipartite graphs, and otherwise to zeros."""
    kinds = bipartite_kinds(graph, expected=True) if is_bipartite else torch.zeros(graph.num_nodes, dtype=torch.long)
    if kinds is None:
        raise GasserError(
            "The model was trained on two kinds of node, and this graph has edges within a kind: set "
            "dataset.bipartite=true, or train on this graph."
        )
    return replace(graph, kinds=kinds)


def missing_links(ranker: Ranker, graph: Graph, top: int) -> Columns:
    """A table of each node's `top` highest-scoring non-neighbours. The score is the log odds of an edge."""
    margins = torch.full((graph.num_nodes, top), -torch.inf)
    best_targets = torch.zeros(graph.num_nodes, top, dtype=torch.long)
    excluded = known_pairs(graph)
    for nodes, targets in queries_and_targets(graph):
        top_margins, top_targets = ranker.best(nodes, targets, top, excluded)
        margins[nodes.cpu()] = top_margins.cpu()
        best_targets[nodes.cpu()] = top_targets.cpu()
    nodes, ranks = margins.isfinite().nonzero(as_tuple=True)
    return {
        "id": graph.ids_of(nodes),
        "other": graph.ids_of(best_targets[nodes, ranks]),
        "rank": ranks.numpy() + 1,
        "score": margins[nodes, ranks].numpy(),
    }


def _scored_pairs(ranker: Ranker, graph: Graph, pairs: Tensor) -> Columns:
    """A table of the scores of `pairs` (k, 2). An existing edge gets NaN, since it would inflate its own score."""
    kinds = bipartite_kinds(graph)
    _raise_if_any(graph, pairs[pairs[:, 0] == pairs[:, 1]], "one node twice")
    if kinds is not None:
        _raise_if_any(graph, pairs[~crossing_mask(kinds, pairs.T)], "not a node of each of the model's two kinds")
    lower, higher = pairs.sort(1).values.T
    pair_keys = lower * graph.num_nodes + higher
    is_edge = np.isin(pair_keys.numpy(), graph.edge_keys.cpu().numpy())
    margins = ranker.margins(pairs.to(graph.device)).cpu().numpy()
    return {
        "id": graph.ids_of(pairs[:, 0]),
        "other": graph.ids_of(pairs[:, 1]),
        "score": np.where(is_edge, np.float32("nan"), margins),
        "linked": is_edge,
    }


def _raise_if_any(graph: Graph, pairs: Tensor, problem: str) -> None:
    if len(pairs):
        first, second = graph.ids_of(pairs[0])
        raise GasserError(f"The pair {first!r} and {second!r} is {problem}: leave out such pairs.")
