"""Fits a graph's activity features, which aggregate each node's edge attributes: see `gasser.activity`."""

from dataclasses import replace
from functools import partial

import torch

from gasser.activity import Activity, learn_activity
from gasser.graph import Graph


def activity_of(graph: Graph) -> Activity | None:
    return learn_activity(graph.activity_sources, partial(_is_directed, graph))


def _is_directed(graph: Graph, relation: str) -> bool:
    """Whether the relation's incoming and outgoing edges are aggregated separately."""
    rows = graph.activity_sources.rows[relation]
    hetero = graph.activity_sources.hetero
    users_directed = graph.users_directed
    if hetero is not None:
        source_kind, target_kind = hetero.relations[relation].kinds
        if source_kind != target_kind:
            return True
        # The test below needs a graph of this relation alone.
        graph = Graph.build(torch.ones(len(hetero.ids), 1), torch.from_numpy(rows.ends), node_ids=hetero.ids)
        graph = replace(graph, stated_directed=users_directed)
    # Even if every pair is stored in both directions, the two may have different attributes, as payments do.
    has_asymmetric_attributes = bool(graph.directions.all()) and users_directed is not False and not rows.mirrored
    return graph.directed or has_asymmetric_attributes
