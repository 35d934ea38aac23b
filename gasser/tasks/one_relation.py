"""Link prediction on one relation (edge type) of a heterogeneous graph. The other relations provide node features."""

import logging
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gasser.edge_rows import EdgeRows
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


def hold_out_relation_edges(
    graph: Graph, name: str | None, split_edges: Callable[[Graph], tuple[Graph, HeldEdges]]
) -> tuple[Graph, HeldEdges]:
    """Applies `split_edges` to the graph of the relation `name`, or to `graph` itself if it has only one relation."""
    hetero = graph.hetero
    if hetero is None:
        if name is not None:
            raise GasserError("This graph has one relation: leave out task.relation, or set dataset.relation.")
        return split_edges(graph)
    name = _relation_name(hetero, name)
    _check_comparable_times(hetero, name)
    # The relation's graph is new, so it takes the steps that a dataset takes on loading.
    target_graph = relation_graph(graph, name).with_resolved_direction(graph.user_directed)
    target_graph = _summarised_and_scaled(target_graph)
    train_graph, held_out = split_edges(target_graph)
    features = relation_features(_without_leaks(hetero, name, train_graph), name)
    return train_graph.with_own_features(features), held_out


def _without_leaks(hetero: Hetero, name: str, train_graph: Graph) -> Hetero:
    """Drops the rows of the edge tables that would leak held-out edges of the relation `name` into the features.

    With timestamps, it drops the rows after the last training edge. Without timestamps, it drops the held-out pairs
    from any relation that mostly joins the same pairs as `name`. For example, `reviews` mostly repeats `purchases`.
    """
    assert train_graph.edge_rows is not None
    local_to_global = relation_nodes(hetero, name)  # for each node of `train_graph`, its index in `hetero`
    train_rows = train_graph.edge_rows.renumbered(local_to_global)
    num_nodes = len(hetero.ids)
    target_pairs = hetero.relations[name].rows.pair_keys(num_nodes)
    relations = dict(hetero.relations)
    for other, relation in hetero.relations.items():
        rows = relation.rows
        if rows.times is not None and train_rows.times is not None:
            rows = rows.where(rows.times <= np.nanmax(train_rows.times))
        elif other != name:
            pairs = rows.pair_keys(num_nodes)
            is_target_pair = np.isin(pairs, target_pairs)
            if is_target_pair.mean() >= _LEAKY_OVERLAP:
                log.info("%r joins the pairs that %r does, so the held-out ones are hidden there too.", other, name)
                is_train_pair = np.isin(pairs, train_rows.pair_keys(num_nodes))
                rows = rows.where(~is_target_pair | is_train_pair)
        relations[other] = replace(relation, rows=rows)
    return replace(hetero, relations=relations)


def _summarised_and_scaled(graph: Graph) -> Graph:
    scaling = Scaling(weight_unit=typical_weight(graph.weights))
    graph = replace(graph, summary=summarise(graph, scaling))
    return graph.scaled(scaling)


def _check_comparable_times(hetero: Hetero, name: str) -> None:
    """For a split by time, checks that the relations which share a node kind with this one have comparable times."""
    if all(relation.rows.times is None for relation in hetero.relations.values()):
        return
    target = hetero.relations[name]
    if target.rows.times is None:
        raise GasserError(f"{name!r} lacks the column of dataset.time: add it, or set dataset.time=null.")
    time_formats = set()
    for other, relation in hetero.relations.items():
        if set(target.kinds) & set(relation.kinds):
            time_formats |= _time_formats(other, relation.rows)
    if len(time_formats) > 1:
        raise GasserError("dataset.time has dates in one table and numbers in another: write them alike.")


def _time_formats(name: str, rows: EdgeRows) -> set[str]:
    """How a relation writes `dataset.time`: as "date" (calendar dates) or "time" (plain numbers). Empty without it.

    Raises if the relation has times only in another column, since its rows could not be cut off by time.
    """
    time_columns = [column for column in rows.columns if column.kind in ("date", "time")]
    if rows.times is not None:
        # `rows` does not record which column `dataset.time` named, so that column is found by its values.
        return {column.kind for column in time_columns if np.array_equal(column.values, rows.times, equal_nan=True)}
    if time_columns:
        column_name = as_values(time_columns[0].name)
        raise GasserError(
            f"{name!r} has times in {column_name}, and could leak events from after the training period. Give that "
            f"column the name in dataset.time, or if all its rows came before, set 'dataset.ignore=[{column_name}]'."
        )
    return set()


def _relation_name(hetero: Hetero, name: str | None) -> str:
    """Returns the relation to predict: `name`, which may be None if the graph has only one."""
    names = list(hetero.relations)
    if name is None and len(names) == 1:
        return names[0]
    target = str(name)  # the config gives a name such as 2024 as a number
    if name is None or target not in names:
        raise GasserError(f"task=links predicts one relation: set task.relation to one of {listed(names, limit=60)}.")
    endpoint_kinds = set(hetero.relations[target].kinds)
    unrelated = [other for other in names if not endpoint_kinds & set(hetero.relations[other].kinds)]
    if unrelated:
        log.info("Left out %s, which touch neither end of %r.", listed(unrelated), target)
    return target
