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

_ECHO = 0.5  # of a relation's rows: with so many on the predicted one's pairs, it may follow from that one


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
    _check_one_clock(hetero, name)
    rest, held_out = hold_out(_prepared(relation_graph(graph, name), graph.users_directed))
    features = relation_features(_as_seen(hetero, name, rest), name)
    seen = replace(rest, features=features, scaling=replace(rest.scaling, activity=None))
    return seen.with_activity(rest.scaling.activity), held_out


def _as_seen(hetero: Hetero, name: str, rest: Graph) -> Hetero:
    """Without the rows that tell of what `rest` lacks: the later ones, and echoes, as reviews are of purchases."""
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
            if is_link.mean() >= _ECHO:
                log.info("%r joins the pairs that %r does, so the held-out ones are hidden there too.", other, name)
                rows = rows.where(~is_link | np.isin(rows.pair_keys(size), known.pair_keys(size)))
        relations[other] = replace(relation, rows=rows)
    return replace(hetero, relations=relations)


def _prepared(graph: Graph, directed: bool | None) -> Graph:
    """As a dataset prepares its graph."""
    graph = replace(graph, stated_directed=directed, users_directed=directed)
    scaling = Scaling(weight_unit=typical_weight(graph.weights))
    return replace(graph, stated_directed=graph.directed, summary=summarise(graph, scaling)).scaled(scaling)


def _check_one_clock(hetero: Hetero, name: str) -> None:
    """With `dataset.time`, each relation that tells of this one's ends must be cut at the same time, or have none."""
    if all(relation.rows.times is None for relation in hetero.relations.values()):
        return
    asked = hetero.relations[name]
    if asked.rows.times is None:
        raise GasserError(f"{name!r} lacks the column of dataset.time: add it, or set dataset.time=null.")
    clocks = set()
    for other, relation in hetero.relations.items():
        if not set(asked.kinds) & set(relation.kinds):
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
