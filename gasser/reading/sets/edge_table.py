"""Reads a set of graphs from an edge table with a column of graph ids, and optional tables of nodes and of graphs."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from gasser.errors import GasserError
from gasser.reading.formats.choose import load_source
from gasser.reading.header import TableSpec
from gasser.reading.ids import check_edge_ids, indices_in, normalise_numeric_ids
from gasser.reading.keys import Column, Keys, listed, path_of
from gasser.reading.sets.tables import TableColumns, TableSet, read_graph_ids, read_weights
from gasser.reading.table import Table, as_text, blank, distinct


@dataclass(frozen=True, eq=False)
class _NodeColumn:
    """A column of node ids: an edge table's sources or targets, or a node table's ids."""

    table: Table
    name: str
    graph_of_row: np.ndarray

    def check(self, is_valid: np.ndarray, problem: str) -> None:
        rows = np.flatnonzero(~is_valid)
        if len(rows):
            raise self.table.error_at(rows, f"the node {self.table.cell(self.name, rows[0])!r} {problem}")


@dataclass(frozen=True, eq=False)
class _Nodes:
    """The nodes of all graphs.

    A node is packed into one integer: graph index * `num_ids` + id index. Sorting these groups the nodes by graph.
    """

    packed_nodes: np.ndarray  # (n,), sorted: a node's position here is its index in the union of the graphs
    packed_sources: np.ndarray  # for every row of the edge table
    packed_targets: np.ndarray  # only for the rows that have a target
    num_ids: int
    columns: TableColumns | None = None

    def graph_sizes(self, num_graphs: int) -> np.ndarray:
        graph_of_node = self.packed_nodes // self.num_ids
        return np.bincount(graph_of_node, minlength=num_graphs)

    def edge_index(self, has_target: np.ndarray) -> np.ndarray:
        packed_edges = np.stack([self.packed_sources[has_target], self.packed_targets])
        return np.searchsorted(self.packed_nodes, packed_edges)


def read_table(source: Any, setting: str, keys: Keys, key_column: Column | None, header: bool | None) -> Table:
    """Reads the table that `dataset.<setting>` gives. If `key_column` is a name, a header is assumed by default."""
    never_numeric = (keys.id, keys.graph, keys.smiles, *keys.label_columns, keys.split, *keys.categories)
    header = True if header is None and isinstance(key_column, str) else header
    # Every table is parsed as a node table would be, which turns off the detection of adjacency lists and matrices.
    spec = TableSpec(required=(), textual=never_numeric, header=header, is_node_table=True)
    table = load_source(source, spec, keys)
    path = path_of(source)
    if not isinstance(table, Table):
        raise GasserError(f"dataset.{setting}, {path or type(source).__name__}, is no table: save it as CSV.")
    return table if path else replace(table, name=f"The DataFrame for dataset.{setting}")


def require_column(table: Table, setting: str, *alternatives: Column | None) -> str:
    """The name of the first of the `alternatives` that the table has."""
    names = [name for name in map(table.find, alternatives) if name is not None]
    if not names:
        advice = f"add it, or set dataset.{setting} to one of {listed(list(table.columns))}"
        raise GasserError(f"{table.name} has no column {alternatives[0]!r}: {advice}.")
    return names[0]


def read_edge_table(path: Any, node_source: Any, graph_source: Any, keys: Keys) -> TableSet:
    """Node ids need only be unique within their graph. A row with no target declares an isolated node."""
    edge_table = read_table(path, "path", keys, keys.graph, header=keys.header)
    node_table = None
    if node_source is not None:
        node_table = read_table(node_source, "nodes", keys, keys.graph, header=keys.nodes_header)
    graph_table = None
    if graph_source is not None:
        graph_table = read_table(graph_source, "graphs", keys, keys.graph, header=True)
    source, target = _source_and_target_columns(edge_table, keys)
    if graph_table is None:
        graph_table = _derive_graph_table(edge_table if node_table is None else node_table, keys)
    graph_ids = read_graph_ids(graph_table, _graph_id_column(graph_table, keys))

    has_target = ~blank(edge_table.columns[target])
    rows_with_target = edge_table.take_rows(np.flatnonzero(has_target))
    sources = _NodeColumn(edge_table, source, _graph_of_each_row(edge_table, graph_ids, graph_table.name, keys))
    targets = _NodeColumn(rows_with_target, target, sources.graph_of_row[has_target])
    if node_table is None:
        nodes = _nodes_from_edges(sources, targets, graph_ids, keys)
    else:
        nodes = _nodes_from_table(sources, targets, node_table, graph_table, graph_ids, keys)

    weights, weight_names = read_weights(rows_with_target, keys)
    non_features = [source, target, *weight_names, *_graph_level_columns(edge_table, keys)]
    return TableSet(
        name=rows_with_target.name,
        keys=keys,
        sizes=nodes.graph_sizes(len(graph_ids)),
        edge_index=nodes.edge_index(has_target),
        weights=weights,
        node_columns=nodes.columns,
        edge_columns=TableColumns.of(rows_with_target, non_features, keys) if keys.edge_features else None,
        ids=graph_ids,
        graphs=graph_table,
    )


def _source_and_target_columns(edge_table: Table, keys: Keys) -> tuple[str, str]:
    aliases = TableSpec.edges(keys).find_end_aliases(list(edge_table.columns))  # such as ["from", "to"]
    source_alias, target_alias = aliases or (None, None)
    source = require_column(edge_table, "source", keys.source, source_alias)
    target = require_column(edge_table, "target", keys.target, target_alias)
    edge_table.check_complete([source])
    return source, target


def _graph_id_column(graphs: Table, keys: Keys) -> str:
    """The id column of the table of graphs: the first that exists of `dataset.graph`, `dataset.id` and column 0."""
    # If `dataset.graph` is a column number, it applies to the edge and node tables only, so it is ignored here.
    graph_column = keys.graph if isinstance(keys.graph, str) else None
    return require_column(graphs, "graph", graph_column, keys.id, 0)


def _nodes_from_edges(sources: _NodeColumn, targets: _NodeColumn, graph_ids: tuple[str, ...], keys: Keys) -> _Nodes:
    (packed_sources, packed_targets), ids = _pack_nodes([sources, targets], keys)
    check_edge_ids(ids, sources.table.name, keys)  # With no node table, a misspelt id would become a new node.
    edgeless = np.setdiff1d(np.arange(len(graph_ids)), sources.graph_of_row)
    if len(edgeless):
        names = listed([graph_ids[graph] for graph in edgeless])
        problem = f"has no row for {len(edgeless):,} of the {len(graph_ids):,} graphs: {names}."
        advice = "Add their edges, or a row with no target for each node. Or list the nodes in dataset.nodes."
        raise GasserError(f"{sources.table.name} {problem} {advice}")
    packed_nodes = np.unique(np.concatenate([packed_sources, packed_targets]))
    return _Nodes(packed_nodes, packed_sources, packed_targets, len(ids))


def _nodes_from_table(
    sources: _NodeColumn, targets: _NodeColumn, nodes: Table, graphs: Table, graph_ids: tuple[str, ...], keys: Keys
) -> _Nodes:
    id_column = require_column(nodes, "id", keys.id)
    node_ids = _NodeColumn(nodes, id_column, _graph_of_each_row(nodes, graph_ids, graphs.name, keys))
    nodes.check_complete([id_column])
    (packed_sources, packed_targets, packed_rows), ids = _pack_nodes([sources, targets, node_ids], keys)
    packed_nodes, first_rows = np.unique(packed_rows, return_index=True)
    is_first = np.zeros(len(nodes), bool)
    is_first[first_rows] = True
    node_ids.check(is_first, "repeats in its graph. Keep one row.")
    problem = f"is not in {nodes.name} for this graph. Add it, or if 7.0 means 7, set dataset.numeric_ids=true."
    sources.check(np.isin(packed_sources, packed_nodes), problem)
    targets.check(np.isin(packed_targets, packed_nodes), problem)
    empty_graphs = np.setdiff1d(np.arange(len(graphs)), node_ids.graph_of_row)
    if len(empty_graphs):
        raise graphs.error_at(empty_graphs, f"{nodes.name} has no node of this graph. Add one, or remove the row.")
    non_features = [id_column, *_graph_level_columns(nodes, keys)]
    columns = TableColumns.of(nodes, non_features, keys).take_rows(first_rows)  # in the order of `packed_nodes`
    return _Nodes(packed_nodes, packed_sources, packed_targets, len(ids), columns)


def _graph_level_columns(table: Table, keys: Keys) -> list[str]:
    """The column of graph ids, and then the label and split columns that are constant within each graph."""
    graph_column = require_column(table, "graph", keys.graph)
    _, graph_codes = distinct(table.columns[graph_column])
    _, first_rows, graph_of_row = np.unique(graph_codes, return_index=True, return_inverse=True)
    first_row_of_same_graph = first_rows[graph_of_row]
    names = [graph_column]
    for name in dict.fromkeys(table.find_all(*keys.label_columns, keys.split, "label", "split")):
        _, codes = distinct(table.columns[name])
        if np.array_equal(codes, codes[first_row_of_same_graph]):
            names.append(name)
    return names


def _derive_graph_table(table: Table, keys: Keys) -> Table:
    """Builds a table of graphs, with their ids, labels and split, from each graph's first row in `table`."""
    names = _graph_level_columns(table, keys)
    varying = [name for name in table.find_all(*keys.label_columns) if name not in names]
    is_label_stated = keys.label != Keys().label  # By default, a `label` that varies is a node or edge attribute.
    if varying and is_label_stated:
        raise GasserError(f"{table.name}: {varying[0]!r} varies within a graph. Give each graph one label.")
    graph_column = names[0]
    _, graph_codes = distinct(table.columns[graph_column])
    _, first_rows = np.unique(graph_codes, return_index=True)
    columns = {name: table.columns[name] for name in names}
    return replace(table, columns=columns).take_rows(np.sort(first_rows))


def _graph_of_each_row(table: Table, graph_ids: tuple[str, ...], graph_table_name: str, keys: Keys) -> np.ndarray:
    column = require_column(table, "graph", keys.graph)
    table.check_complete([column])
    names, codes = distinct(table.columns[column])
    indices = indices_in(names, pa.array(graph_ids, pa.string()))[codes].astype(np.int64)
    unknown_rows = np.flatnonzero(indices < 0)
    if len(unknown_rows):
        graph_id = table.cell(column, unknown_rows[0])
        raise table.error_at(unknown_rows, f"the graph {graph_id!r} is not in {graph_table_name}. Add it there.")
    return indices


def _pack_nodes(columns: list[_NodeColumn], keys: Keys) -> tuple[list[np.ndarray], pa.Array]:
    """Returns each column's nodes as packed integers (see `_Nodes`), and the distinct ids of all the columns."""
    cells = pa.concat_arrays([as_text(column.table.columns[column.name]).combine_chunks() for column in columns])
    distinct_ids, id_indices = distinct(normalise_numeric_ids(cells) if keys.numeric_ids else cells)
    graph_of_cell = np.concatenate([column.graph_of_row for column in columns])
    packed_cells = graph_of_cell * len(distinct_ids) + id_indices
    column_ends = np.cumsum([len(column.table) for column in columns])
    return np.split(packed_cells, column_ends[:-1]), distinct_ids
