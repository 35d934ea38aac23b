"""Link prediction on one relation (edge type) of a heterogeneous graph. The other relations provide node features."""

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

# Another relation leaks held-out edges if this fraction of its rows join pairs that the target relation joins.
_LEAKY_OVERLAP = 0.5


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
    _check_comparable_times(hetero, name)
    train_graph, held_out = hold_out(_scale_and_summarise(relation_graph(graph, name), graph.users_directed))
    features = relation_features(_without_leaks(hetero, name, train_graph), name)
    with_features = replace(train_graph, features=features, scaling=replace(train_graph.scaling, activity=None))
    return with_features.with_activity(train_graph.scaling.activity), held_out


def _without_leaks(hetero: Hetero, name: str, train_graph: Graph) -> Hetero:
    """Drops the rows of the edge tables that would leak held-out edges of the relation `name` into the features.

    With timestamps, those are the rows after the last training edge. Without, they are the rows on held-out pairs, in
    a relation that mostly duplicates this one, as reviews do purchases.
    """
    assert train_graph.edge_rows is not None
    train_rows = train_graph.edge_rows.renumbered(relation_nodes(hetero, name))
    num_nodes = len(hetero.ids)
    target_pairs = hetero.relations[name].rows.pair_keys(num_nodes)
    relations = dict(hetero.relations)
    for other, relation in hetero.relations.items():
        rows = relation.rows
        if rows.times is not None and train_rows.times is not None:
            rows = rows.where(rows.times <= np.nanmax(train_rows.times))
        elif other != name:
            is_target_pair = np.isin(rows.pair_keys(num_nodes), target_pairs)
            if is_target_pair.mean() >= _LEAKY_OVERLAP:
                log.info("%r joins the pairs that %r does, so the held-out ones are hidden there too.", other, name)
                is_train_pair = np.isin(rows.pair_keys(num_nodes), train_rows.pair_keys(num_nodes))
                rows = rows.where(~is_target_pair | is_train_pair)
        relations[other] = replace(relation, rows=rows)
    return replace(hetero, relations=relations)


def _scale_and_summarise(graph: Graph, directed: bool | None) -> Graph:
    """Prepares the graph as a dataset does on loading: infers its directedness, summarises it and scales it."""
    graph = replace(graph, stated_directed=directed, users_directed=directed)
    scaling = Scaling(weight_unit=typical_weight(graph.weights))
    return replace(graph, stated_directed=graph.directed, summary=summarise(graph, scaling)).scaled(scaling)


def _check_comparable_times(hetero: Hetero, name: str) -> None:
    """For a split by time, checks that the relations which share a node kind with this one have comparable times."""
    if all(relation.rows.times is None for relation in hetero.relations.values()):
        return
    target = hetero.relations[name]
    if target.rows.times is None:
        raise GasserError(f"{name!r} lacks the column of dataset.time: add it, or set dataset.time=null.")
    time_formats = set()  # "date" for calendar dates, "time" for plain numbers
    for other, relation in hetero.relations.items():
        if not set(target.kinds) & set(relation.kinds):
            continue
        rows = relation.rows
        time_columns = [column for column in rows.columns if column.kind in ("date", "time")]
        if rows.times is not None:
            for time_column in time_columns:
                if np.array_equal(time_column.values, rows.times, equal_nan=True):
                    time_formats.add(time_column.kind)
        elif time_columns:
            column = as_values(time_columns[0].name)
            raise GasserError(
                f"{other!r} has times in {column}, and would tell of what came after the cut. Give that column the "
                f"name in dataset.time, or if all its rows came before, set 'dataset.ignore=[{column}]'."
            )
    if len(time_formats) > 1:
        raise GasserError("dataset.time has dates in one table and numbers in another: write them alike.")


def _relation_name(hetero: Hetero, name: str | None) -> str:
    """Returns the relation to predict: `name`, which may be None if the graph has only one."""
    names = list(hetero.relations)
    target = names[0] if name is None and len(names) == 1 else str(name)
    if target not in names:
        raise GasserError(f"task=links predicts one relation: set task.relation to one of {listed(names, 60)}.")
    endpoint_kinds = set(hetero.relations[target].kinds)
    unrelated = [other for other in names if not endpoint_kinds & set(hetero.relations[other].kinds)]
    if unrelated:
        log.info("Left out %s, which touch neither end of %r.", listed(unrelated), target)
    return target
