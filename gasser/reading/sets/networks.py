"""A set as a list of networkx graphs. A graph's own attributes hold its label, its split and its id."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import networkx as nx
import numpy as np

from gasser.errors import GasserError
from gasser.reading.formats.columnar import read_frame
from gasser.reading.formats.networks import frame_of
from gasser.reading.header import Wanted
from gasser.reading.keys import Keys
from gasser.reading.sets.tables import TableColumns, TableSet, ids_in, weights_of
from gasser.reading.table import Table

_PLACE = "(place)"  # a column that is never empty, so that no row is dropped


def read_networks(graphs: Sequence[Any], keys: Keys) -> TableSet:
    nodes: list[dict[Any, Any]] = []
    edges, ends = [], []
    for place, graph in enumerate(graphs):
        if not isinstance(graph, nx.Graph) or not len(graph):
            raise GasserError(f"Graph {place} is no networkx graph with nodes, unlike the first: leave it out.")
        numbers = {node: len(nodes) + number for number, node in enumerate(graph)}
        nodes += graph.nodes.values()
        for source, target, attributes in graph.edges(data=True):
            pairs = [(source, target)] if graph.is_directed() else [(source, target), (target, source)]
            ends += [(numbers[first], numbers[second]) for first, second in pairs]
            edges += [attributes] * len(pairs)
    if any(keys.weight in attributes for attributes in edges):
        edges = [{keys.weight: 1} | attributes for attributes in edges]  # as networkx takes them
    described = [{"label": graph.graph.get("y")} | graph.graph for graph in graphs]

    edge_table, graph_table = table_of_records(edges, "edge", keys), table_of_records(described, "graph", keys)
    weights, weight_names = weights_of(edge_table, keys)
    return TableSet(
        name="The set",
        keys=keys,
        sizes=np.array([len(graph) for graph in graphs]),
        ends=np.array(ends, np.int64).reshape(-1, 2).T,
        weights=weights,
        node_columns=TableColumns.of(table_of_records(nodes, "node", keys), [], keys),
        edge_columns=TableColumns.of(edge_table, weight_names, keys) if keys.edge_features else None,
        ids=ids_in(graph_table, keys.id) or None,
        graphs=graph_table,
    )


def table_of_records(records: list[dict[Any, Any]], unit: str, keys: Keys) -> Table:
    frame = frame_of(records, {}).dropna(axis=1, how="all")
    frame[_PLACE] = range(len(records))
    table = read_frame(frame, f"The set's {unit}s", Wanted(required=(), textual=(), header=True, of_nodes=True), keys)
    return replace(table, unit=unit, columns={name: cells for name, cells in table.columns.items() if name != _PLACE})
