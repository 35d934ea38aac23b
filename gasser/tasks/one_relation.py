"""`task=links` on one relation of a graph that has several kinds of node or of edge."""

import logging
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gasser.errors import GasserError
from gasser.features.relations import relation_features, relation_graph
from gasser.graph import Graph
from gasser.hetero import Hetero
from gasser.reading.keys import listed
from gasser.reading.shift import summarise
from gasser.support.scaling import Scaling, typical_weight
from gasser.tasks.held_edges import HeldEdges

log = logging.getLogger(__name__)


def in_one_relation(
    graph: Graph, name: str | None, hold_out: Callable[[Graph], tuple[Graph, HeldEdges]]
) -> tuple[Graph, HeldEdges]:
    """Holds edges out of that relation's own graph. A graph that has no others is its own."""
    hetero = graph.hetero
    if hetero is None:
        if name is not None:
            raise GasserError("This graph has one relation: leave out task.relation, or set dataset.relation.")
        return hold_out(graph)
    name = _asked(hetero, name)
    rest, held_out = hold_out(_prepared(relation_graph(graph, name), graph.users_directed))
    if rest.edge_rows is None or rest.edge_rows.times is None:
        return rest, held_out
    features = relation_features(hetero, name, until=np.nanmax(rest.edge_rows.times))
    earlier = replace(rest, features=features, scaling=replace(rest.scaling, activity=None))
    return earlier.with_activity(rest.scaling.activity), held_out


def _prepared(graph: Graph, directed: bool | None) -> Graph:
    """As a dataset prepares its graph."""
    graph = replace(graph, stated_directed=directed, users_directed=directed)
    scaling = Scaling(weight_unit=typical_weight(graph.weights))
    return replace(graph, stated_directed=graph.directed, summary=summarise(graph, scaling)).scaled(scaling)


def _asked(hetero: Hetero, name: str | None) -> str:
    names = list(hetero.relations)
    asked = names[0] if name is None and len(names) == 1 else str(name)
    if asked not in names:
        raise GasserError(f"task=links predicts one relation: set task.relation to one of {listed(names, 60)}.")
    ends = set(hetero.relations[asked].kinds)
    apart = [other for other in names if not ends & set(hetero.relations[other].kinds)]
    if apart:
        log.info("Left out %s, which touch neither end of %r.", listed(apart), asked)
    return asked
