"""Fits the aggregation of a graph's edge attributes into node features. See `gasser.edge_aggregation`."""

from functools import partial

import numpy as np
import torch

from gasser.edge_aggregation import EdgeAggregation, learn_edge_aggregation
from gasser.graph import Graph


def fit_edge_aggregation(graph: Graph) -> EdgeAggregation | None:
    """Chooses the aggregates and their scales.

    Returns None if there is nothing to aggregate, as when no edge attribute varies and few edges are listed repeatedly.
    """
    return learn_edge_aggregation(graph.edge_tables, partial(_separates_directions, graph))


def _separates_directions(graph: Graph, relation: str) -> bool:
    """Whether the relation's incoming and outgoing edges are aggregated separately."""
    edge_table = graph.edge_tables.rows[relation]
    hetero = graph.edge_tables.hetero
    user_directed = graph.user_directed  # None if the user has not set `dataset.directed`
    if hetero is None:
        relation_graph = graph
    else:
        source_kind, target_kind = hetero.relations[relation].kinds
        if source_kind != target_kind:  # two node types, as in user→item
            return True
        relation_graph = _graph_of_edges(edge_table.ends, hetero.ids).with_resolved_direction(user_directed)
    if relation_graph.directed:
        return True
    if user_directed is False:  # the user asked for undirected edges
        return False
    if not relation_graph.is_symmetric:
        # The graph was judged undirected, so an edge that is listed one way only has an arbitrary direction.
        return False
    # Every edge is listed both ways, but u→v and v→u may have different attributes, as payments do.
    directions_have_equal_attributes = edge_table.is_mirrored
    return not directions_have_equal_attributes


def _graph_of_edges(edge_index: np.ndarray, node_ids: tuple[str, ...]) -> Graph:
    dummy_features = torch.ones(len(node_ids), 1)
    return Graph.build(dummy_features, torch.from_numpy(edge_index), node_ids=node_ids)
