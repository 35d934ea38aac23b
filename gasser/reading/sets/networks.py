"""Reads a list of networkx graphs as a set. Each one's `graph.graph` dict holds its label, split and id."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import networkx as nx
import numpy as np

from gasser.errors import GasserError
from gasser.reading.formats.columnar import read_frame
from gasser.reading.formats.networks import frame_of
from gasser.reading.header import TableSpec
from gasser.reading.keys import Keys
from gasser.reading.sets.tables import TableColumns, TableSet, read_graph_ids, read_weights
from gasser.reading.table import Table

_DUMMY_COLUMN = "(row number)"


def read_networks(graphs: Sequence[Any], keys: Keys) -> TableSet:
    node_records: list[dict[Any, Any]] = []
    edge_records, edges = [], []
    for index, graph in enumerate(graphs):
        if not isinstance(graph, nx.Graph) or not len(graph):
            raise GasserError(f"Graph {index} is empty, or is not a networkx graph: leave it out.")
        index_of = {node: len(node_records) + position for position, node in enumerate(graph)}
        node_records += graph.nodes.values()
        for source, target, attributes in graph.edges(data=True):
            pairs = [(source, target)] if graph.is_directed() else [(source, target), (target, source)]
            edges += [(index_of[first], index_of[second]) for first, second in pairs]
            edge_records += [attributes] * len(pairs)
    if any(keys.weight in attributes for attributes in edge_records):  # networkx treats a missing weight as 1.
        edge_records = [{keys.weight: 1} | attributes for attributes in edge_records]
    # A graph's `label` defaults to its `y`.
    graph_records = [{"label": graph.graph.get("y")} | graph.graph for graph in graphs]

    edge_table = table_of_records(edge_records, "edge", keys)
    graph_table = table_of_records(graph_records, "graph", keys)
    weights, weight_names = read_weights(edge_table, keys)
    return TableSet(
        name="The set",
        keys=keys,
        sizes=np.array([len(graph) for graph in graphs]),
        edge_index=np.array(edges, np.int64).reshape(-1, 2).T,
        weights=weights,
        node_columns=TableColumns.of(table_of_records(node_records, "node", keys), excluded=[], keys=keys),
        edge_columns=TableColumns.of(edge_table, weight_names, keys) if keys.edge_features else None,
        ids=read_graph_ids(graph_table, keys.id) or None,
        graphs=graph_table,
    )


def table_of_records(records: list[dict[Any, Any]], unit: str, keys: Keys) -> Table:
    """A table with one row per attribute dict. `unit` is "node", "edge" or "graph", for messages."""
    frame = frame_of(records, defaults={}).dropna(axis=1, how="all")
    frame[_DUMMY_COLUMN] = range(len(records))  # The reader drops empty rows. This keeps records with no attributes.
    spec = TableSpec(required=(), textual=(), header=True, is_node_table=True)
    table = read_frame(frame, f"The set's {unit}s", spec, keys)
    columns = {name: cells for name, cells in table.columns.items() if name != _DUMMY_COLUMN}
    return replace(table, unit=unit, columns=columns)
