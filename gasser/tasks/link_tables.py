"""The stored link predictor. It lists each node's likeliest missing edges, and scores pairs that a user gives."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gasser.errors import GasserError
from gasser.graph import Graph
from gasser.reading.keys import Keys
from gasser.tasks.bipartite import bipartite_sides, crossing_mask
from gasser.tasks.inference_graph import InferenceGraph
from gasser.tasks.predictor import Columns, Predictor
from gasser.tasks.rankers import Ranker, known_pairs, queries_and_targets, ranker_for


@dataclass(frozen=True, eq=False, kw_only=True)
class LinkPredictor(Predictor):
    top: int  # how many missing edges are listed for each node
    two_kinds: bool = False  # whether the training graph was bipartite; the name is a stored key

    def table(self, data: InferenceGraph) -> Columns:
        ranker, graph = self._ranker_and_graph(data)
        return missing_links(ranker, graph, self.top)

    def pairs_table(self, data: InferenceGraph, pairs: Any) -> Columns:
        from gasser.reading.pairs import read_pairs  # imports pandas

        schema = data.trained.schema
        endpoint_types = ()
        if "relation" in schema:  # the model predicts one relation of a heterogeneous graph
            endpoint_types = schema["relations"][schema["relation"]]["kinds"]
        reading_settings = Keys().with_stored_defaults(schema)  # the settings with which the training data was read
        node_pairs = read_pairs(pairs, data.graph.ids, reading_settings, endpoint_types)
        ranker, graph = self._ranker_and_graph(data)
        return _scored_pairs(ranker, graph, node_pairs)

    def _ranker_and_graph(self, data: InferenceGraph) -> tuple[Ranker, Graph]:
        graph = with_sides(data.scaled_graph, is_bipartite=self.two_kinds)
        ranker = ranker_for(self.scorer.to(data.device), data.trained, graph, embed=lambda: data.embeddings)
        return ranker, graph


def with_sides(graph: Graph, is_bipartite: bool) -> Graph:
    """Records in `graph.kinds` which side each node is on. Unless `is_bipartite`, all nodes are on side 0."""
    if not is_bipartite:
        return replace(graph, kinds=torch.zeros(graph.num_nodes, dtype=torch.long))
    sides = bipartite_sides(graph, accept_trivial=True)  # the model expects two sides, so even a tiny graph counts
    if sides is None:
        raise GasserError(
            "The model was trained on two kinds of node, and this graph has edges within a kind: set "
            "dataset.bipartite=true, or train on this graph."
        )
    return replace(graph, kinds=sides)


def missing_links(ranker: Ranker, graph: Graph, top: int) -> Columns:
    """A table of each node's `top` highest-scoring non-neighbours. The score is the log odds of an edge."""
    scores = torch.full((graph.num_nodes, top), -torch.inf)
    best_targets = torch.zeros(graph.num_nodes, top, dtype=torch.long)
    excluded = known_pairs(graph)
    for nodes, targets in queries_and_targets(graph):
        top_scores, top_targets = ranker.top_k(nodes, targets, top, excluded)
        scores[nodes.cpu()] = top_scores.cpu()
        best_targets[nodes.cpu()] = top_targets.cpu()
    row_nodes, ranks = scores.isfinite().nonzero(as_tuple=True)  # a node may have fewer than `top` non-neighbours
    return {
        "id": graph.ids_of(row_nodes),
        "other": graph.ids_of(best_targets[row_nodes, ranks]),
        "rank": ranks.numpy() + 1,
        "score": scores[row_nodes, ranks].numpy(),
    }


def _scored_pairs(ranker: Ranker, graph: Graph, pairs: Tensor) -> Columns:
    """A table of the scores of `pairs` (k, 2). An existing edge gets NaN, since it would inflate its own score."""
    sides = bipartite_sides(graph)
    _raise_if_any(graph, pairs[pairs[:, 0] == pairs[:, 1]], "one node twice")
    if sides is not None:
        _raise_if_any(graph, pairs[~crossing_mask(sides, pairs.T)], "not a node of each of the model's two kinds")
    lower, higher = pairs.amin(1), pairs.amax(1)
    pair_keys = lower * graph.num_nodes + higher
    is_edge = np.isin(pair_keys.numpy(), graph.edge_keys.cpu().numpy())
    scores = ranker.log_odds(pairs.to(graph.device)).cpu().numpy()
    return {
        "id": graph.ids_of(pairs[:, 0]),
        "other": graph.ids_of(pairs[:, 1]),
        "score": np.where(is_edge, np.float32("nan"), scores),
        "linked": is_edge,
    }


def _raise_if_any(graph: Graph, pairs: Tensor, problem: str) -> None:
    if len(pairs):
        first, second = graph.ids_of(pairs[0])
        raise GasserError(f"The pair {first!r} and {second!r} is {problem}: leave out such pairs.")
