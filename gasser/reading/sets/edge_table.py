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
    """The nodes of all graphs. A node's key is graph index * `num_ids` + id index, so sorted keys group by graph."""

    node_keys: np.ndarray  # (n,), sorted: a node's position here is its index in the union of the graphs
    source_keys: np.ndarray
    target_keys: np.ndarray
    num_ids: int
    columns: TableColumns | None = None

    def graph_sizes(self, num_graphs: int) -> np.ndarray:
        graph_of_node = self.node_keys // self.num_ids
        return np.bincount(graph_of_node, minlength=num_graphs)

    def edge_index(self, has_target: np.ndarray) -> np.ndarray:
        """`source_keys` covers every row of the edge table, and `target_keys` only the rows that have a target."""
        end_keys = np.stack([self.source_keys[has_target], self.target_keys])
        return np.searchsorted(self.node_keys, end_keys)


def read_table(source: Any, setting: str, keys: Keys, key_column: Column | None, header: bool | None) -> Table:
    """Reads the table that `dataset.<setting>` gives. If `key_column` is a name, a header is assumed by default."""
    textual = (keys.id, keys.graph, keys.smiles, *keys.label_columns, keys.split, *keys.categories)
    header = True if header is None and isinstance(key_column, str) else header
    # Every table is parsed as a node table would be, which turns off the detection of adjacency lists and matrices.
    spec = TableSpec(required=(), textual=textual, header=header, is_node_table=True)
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


def read_edge_table(path: Any, node_table: Any, graph_table: Any, keys: Keys) -> TableSet:
    """Node ids need only be unique within their graph. A row with no target declares an isolated node."""
    rows = read_table(path, "path", keys, keys.graph, header=keys.header)
    nodes = None if node_table is None else read_table(node_table, "nodes", keys, keys.graph, header=keys.nodes_header)
    graphs = None if graph_table is None else read_table(graph_table, "graphs", keys, keys.graph, header=True)
    source, target = _source_and_target_columns(rows, keys)
    if graphs is None:
        graphs = _derive_graph_table(rows if nodes is None else nodes, keys)
    graph_ids = read_graph_ids(graphs, _graph_id_column(graphs, keys))

    has_target = ~blank(rows.columns[target])
    edges = rows.take_rows(np.flatnonzero(has_target))
    sources = _NodeColumn(rows, source, _graph_of_each_row(rows, graph_ids, graphs.name, keys))
    targets = _NodeColumn(edges, target, sources.graph_of_row[has_target])
    if nodes is None:
        all_nodes = _nodes_from_edges(sources, targets, graph_ids, keys)
    else:
        all_nodes = _nodes_from_table(sources, targets, nodes, graphs, graph_ids, keys)

    weights, weight_names = read_weights(edges, keys)
    non_features = [source, target, *weight_names, *_graph_level_columns(rows, keys)]
    return TableSet(
        name=edges.name,
        keys=keys,
        sizes=all_nodes.graph_sizes(len(graph_ids)),
        edge_index=all_nodes.edge_index(has_target),
        weights=weights,
        node_columns=all_nodes.columns,
        edge_columns=TableColumns.of(edges, non_features, keys) if keys.edge_features else None,
        ids=graph_ids,
        graphs=graphs,
    )


def _source_and_target_columns(edges: Table, keys: Keys) -> tuple[str, str]:
    aliases = TableSpec.edges(keys).find_end_aliases(list(edges.columns))  # such as ["from", "to"]
    source_alias, target_alias = aliases or (None, None)
    source = require_column(edges, "source", keys.source, source_alias)
    target = require_column(edges, "target", keys.target, target_alias)
    edges.check_complete([source])
    return source, target


def _graph_id_column(graphs: Table, keys: Keys) -> str:
    """In the table of graphs, it is the column `dataset.graph`, or else `dataset.id`, or else the first one."""
    graph_column = keys.graph if isinstance(keys.graph, str) else None  # A position refers to the other two tables.
    return require_column(graphs, "graph", graph_column, keys.id, 0)


def _nodes_from_edges(sources: _NodeColumn, targets: _NodeColumn, graph_ids: tuple[str, ...], keys: Keys) -> _Nodes:
    (source_keys, target_keys), ids = _node_keys([sources, targets], keys)
    check_edge_ids(ids, sources.table.name, keys)  # With no node table, a misspelt id would become a new node.
    edgeless = np.setdiff1d(np.arange(len(graph_ids)), sources.graph_of_row)
    if len(edgeless):
        names = listed([graph_ids[graph] for graph in edgeless])
        problem = f"has no row for {len(edgeless):,} of the {len(graph_ids):,} graphs: {names}."
        advice = "Add their edges, or a row with no target for each node. Or list the nodes in dataset.nodes."
        raise GasserError(f"{sources.table.name} {problem} {advice}")
    node_keys = np.unique(np.concatenate([source_keys, target_keys]))
    return _Nodes(node_keys, source_keys, target_keys, len(ids))


def _nodes_from_table(
    sources: _NodeColumn, targets: _NodeColumn, nodes: Table, graphs: Table, graph_ids: tuple[str, ...], keys: Keys
) -> _Nodes:
    id_column = require_column(nodes, "id", keys.id)
    node_ids = _NodeColumn(nodes, id_column, _graph_of_each_row(nodes, graph_ids, graphs.name, keys))
    nodes.check_complete([id_column])
    (source_keys, target_keys, row_keys), ids = _node_keys([sources, targets, node_ids], keys)
    node_keys, first_rows = np.unique(row_keys, return_index=True)
    is_first = np.zeros(len(nodes), bool)
    is_first[first_rows] = True
    node_ids.check(is_first, "repeats in its graph. Keep one row.")
    problem = f"is not in {nodes.name} for this graph. Add it, or if 7.0 means 7, set dataset.numeric_ids=true."
    sources.check(np.isin(source_keys, node_keys), problem)
    targets.check(np.isin(target_keys, node_keys), problem)
    empty_graphs = np.setdiff1d(np.arange(len(graphs)), node_ids.graph_of_row)
    if len(empty_graphs):
        raise graphs.error_at(empty_graphs, f"{nodes.name} has no node of this graph. Add one, or remove the row.")
    non_features = [id_column, *_graph_level_columns(nodes, keys)]
    columns = TableColumns.of(nodes, non_features, keys).only(first_rows)  # in the order of `node_keys`
    return _Nodes(node_keys, source_keys, target_keys, len(ids), columns)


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
    _, graph_codes = distinct(table.columns[names[0]])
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


def _node_keys(columns: list[_NodeColumn], keys: Keys) -> tuple[list[np.ndarray], pa.Array]:
    """Returns the keys (see `_Nodes`) of each column's nodes, and the distinct ids of all the columns."""
    cells = pa.concat_arrays([as_text(column.table.columns[column.name]).combine_chunks() for column in columns])
    distinct_ids, id_indices = distinct(normalise_numeric_ids(cells) if keys.numeric_ids else cells)
    graph_of_cell = np.concatenate([column.graph_of_row for column in columns])
    cell_keys = graph_of_cell * len(distinct_ids) + id_indices
    column_ends = np.cumsum([len(column.table) for column in columns])
    return np.split(cell_keys, column_ends[:-1]), distinct_ids
