"""`task=links` on one relation of a graph that has several kinds of node or of edge."""

import logging
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gasser.errors import GasserError
from gasser.features.relations import relation_features, relation_graph, relation_nodes
from gasser.graph import Graph
from gasser.hetero import Hetero
from gasser.reading.keys import as_values, listed
from gasser.reading.shift import summarise
from gasser.support.scaling import Scaling, typical_weight
from gasser.tasks.held_edges import HeldEdges

log = logging.getLogger(__name__)

_LEAKY_OVERLAP = 0.5  # a relation with this share of its rows on the predicted one's pairs may give those away


def in_one_relation(
    graph: Graph, name: str | None, hold_out: Callable[[Graph], tuple[Graph, HeldEdges]]
) -> tuple[Graph, HeldEdges]:
    """Applies `hold_out` to the graph of the relation `name`, or to `graph` itself if it has only one relation."""
    hetero = graph.hetero
    if hetero is None:
        if name is not None:
            raise GasserError("This graph has one relation: leave out task.relation, or set dataset.relation.")
        return hold_out(graph)
    name = _relation_name(hetero, name)
    _check_one_clock(hetero, name)
    rest, held_out = hold_out(_prepared(relation_graph(graph, name), graph.users_directed))
    features = relation_features(_without_leaks(hetero, name, rest), name)
    seen = replace(rest, features=features, scaling=replace(rest.scaling, activity=None))
    return seen.with_activity(rest.scaling.activity), held_out


def _without_leaks(hetero: Hetero, name: str, rest: Graph) -> Hetero:
    """Drops the rows that reveal held-out edges: later rows, and rows on the same pairs, like a purchase's review."""
    assert rest.edge_rows is not None
    known = rest.edge_rows.renumbered(relation_nodes(hetero, name))
    size = len(hetero.ids)
    links = hetero.relations[name].rows.pair_keys(size)
    relations = dict(hetero.relations)
    for other, relation in hetero.relations.items():
        rows = relation.rows
        if rows.times is not None and known.times is not None:
            rows = rows.where(rows.times <= np.nanmax(known.times))
        elif other != name:
            is_link = np.isin(rows.pair_keys(size), links)
            if is_link.mean() >= _LEAKY_OVERLAP:
                log.info("%r joins the pairs that %r does, so the held-out ones are hidden there too.", other, name)
                rows = rows.where(~is_link | np.isin(rows.pair_keys(size), known.pair_keys(size)))
        relations[other] = replace(relation, rows=rows)
    return replace(hetero, relations=relations)


def _prepared(graph: Graph, directed: bool | None) -> Graph:
    """Scales and summarises the graph, as a dataset does on loading."""
    graph = replace(graph, stated_directed=directed, users_directed=directed)
    scaling = Scaling(weight_unit=typical_weight(graph.weights))
    return replace(graph, stated_directed=graph.directed, summary=summarise(graph, scaling)).scaled(scaling)


def _check_one_clock(hetero: Hetero, name: str) -> None:
    """With `dataset.time`, each relation that shares a kind of node with this one must use it, or have no times."""
    if all(relation.rows.times is None for relation in hetero.relations.values()):
        return
    predicted = hetero.relations[name]
    if predicted.rows.times is None:
        raise GasserError(f"{name!r} lacks the column of dataset.time: add it, or set dataset.time=null.")
    clocks = set()
    for other, relation in hetero.relations.items():
        if not set(predicted.kinds) & set(relation.kinds):
            continue
        rows = relation.rows
        dated = [column for column in rows.columns if column.kind in ("date", "time")]
        if rows.times is not None:
            clocks |= {times.kind for times in dated if np.array_equal(times.values, rows.times, equal_nan=True)}
        elif dated:
            column = as_values(dated[0].name)
            raise GasserError(
                f"{other!r} has times in {column}, and would tell of what came after the cut. Give that column the "
                f"name in dataset.time, or if all its rows came before, set 'dataset.ignore=[{column}]'."
            )
    if len(clocks) > 1:
        raise GasserError("dataset.time has dates in one table and numbers in another: write them alike.")


def _relation_name(hetero: Hetero, name: str | None) -> str:
    names = list(hetero.relations)
    predicted = names[0] if name is None and len(names) == 1 else str(name)
    if predicted not in names:
        raise GasserError(f"task=links predicts one relation: set task.relation to one of {listed(names, 60)}.")
    ends = set(hetero.relations[predicted].kinds)
    apart = [other for other in names if not ends & set(hetero.relations[other].kinds)]
    if apart:
        log.info("Left out %s, which touch neither end of %r.", listed(apart), predicted)
    return predicted
