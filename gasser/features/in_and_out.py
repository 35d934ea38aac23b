"""Learns a graph's activity, and decides for each relation whether incoming and outgoing edges count apart."""

from dataclasses import replace
from functools import partial

import torch

from gasser.activity import Activity, learn_activity
from gasser.graph import Graph


def activity_of(graph: Graph) -> Activity | None:
    return learn_activity(graph.activity_sources, partial(_tells_in_from_out, graph))


def _tells_in_from_out(graph: Graph, relation: str) -> bool:
    sources = graph.activity_sources
    rows, hetero = sources.rows[relation], sources.hetero
    users_directed = graph.users_directed
    if hetero is not None:
        if len(set(hetero.relations[relation].kinds)) == 2:
            return True
        graph = Graph.build(torch.ones(len(hetero.ids), 1), torch.from_numpy(rows.ends), node_ids=hetero.ids)
        graph = replace(graph, stated_directed=users_directed)
    # Even where every pair is stored both ways, each way may have values of its own, as payments do.
    flows = bool(graph.directions.all()) and users_directed is not False and not rows.mirrored
    return graph.directed or flows
