"""Reads a set of graphs from an edge table with a column of graph ids, and optional tables of nodes and of graphs."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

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


class _Nodes(NamedTuple):
    """A node's code is graph index * `stride` + id index, so sorting the codes groups the nodes by graph."""

    codes: np.ndarray  # (n,), sorted: a node's position here is its index in the union of the graphs
    source_codes: np.ndarray
    target_codes: np.ndarray
    stride: int
    columns: TableColumns | None = None


def read_table(source: Any, setting: str, keys: Keys, header: bool | None, key_column: Column | None) -> Table:
    """Reads the table that `dataset.<setting>` gives. If `key_column` is a name, a header is assumed by default."""
    textual = (keys.id, keys.graph, keys.smiles, *keys.label_columns, keys.split, *keys.categories)
    header = True if header is None and isinstance(key_column, str) else header
    table = load_source(source, TableSpec(required=(), textual=textual, header=header, is_node_table=True), keys)
    path = path_of(source)
    if not isinstance(table, Table):
        raise GasserError(f"dataset.{setting}, {path or type(source).__name__}, is no table: save it as CSV.")
    return table if path else replace(table, name=f"The DataFrame for dataset.{setting}")


def require_column(table: Table, setting: str, *alternatives: Column | None) -> str:
    names = [name for name in map(table.find, alternatives) if name is not None]
    if not names:
        advice = f"add it, or set dataset.{setting} to one of {listed(list(table.columns))}"
        raise GasserError(f"{table.name} has no column {alternatives[0]!r}: {advice}.")
    return names[0]


def read_edge_table(path: Any, node_table: Any, graph_table: Any, keys: Keys) -> TableSet:
    """Node ids need only be unique within their graph. A row with no target declares an isolated node."""
    edges = read_table(path, "path", keys, keys.header, keys.graph)
    nodes = None if node_table is None else read_table(node_table, "nodes", keys, keys.nodes_header, keys.graph)
    graphs = None if graph_table is None else read_table(graph_table, "graphs", keys, True, keys.graph)
    aliases = TableSpec.edges(keys).find_end_aliases(list(edges.columns))  # such as ["from", "to"], or []
    source = require_column(edges, "source", keys.source, *aliases[:1])
    target = require_column(edges, "target", keys.target, *aliases[1:])
    edges.check_complete([source])
    if graphs is None:
        graphs = _derive_graph_table(edges if nodes is None else nodes, keys)
    # If `dataset.graph` is a column position, it applies to the edge and node tables only.
    graph_column = keys.graph if isinstance(keys.graph, str) else None
    graph_ids = read_graph_ids(graphs, require_column(graphs, "graph", graph_column, keys.id, 0))
    sources = _NodeColumn(edges, source, _graph_of_each_row(edges, graph_ids, graphs.name, keys))
    non_features = [source, target, *_graph_level_columns(edges, keys)]
    has_target = ~blank(edges.columns[target])
    edges = edges.only(np.flatnonzero(has_target))
    targets = _NodeColumn(edges, target, sources.graph_of_row[has_target])
    if nodes is None:
        union = _nodes_from_edges(sources, targets, graph_ids, keys)
    else:
        union = _nodes_from_table(sources, targets, nodes, graphs, graph_ids, keys)
    weights, weight_names = read_weights(edges, keys)
    return TableSet(
        name=edges.name,
        keys=keys,
        sizes=np.bincount(union.codes // union.stride, minlength=len(graph_ids)),
        ends=np.searchsorted(union.codes, np.stack([union.source_codes[has_target], union.target_codes])),
        weights=weights,
        node_columns=union.columns,
        edge_columns=TableColumns.of(edges, [*non_features, *weight_names], keys) if keys.edge_features else None,
        ids=graph_ids,
        graphs=graphs,
    )


def _nodes_from_edges(sources: _NodeColumn, targets: _NodeColumn, graph_ids: tuple[str, ...], keys: Keys) -> _Nodes:
    (source_codes, target_codes), stride, ids = _node_codes([sources, targets], keys)
    check_edge_ids(ids, sources.table.name, keys)  # With no node table, a misspelt id would become a new node.
    edgeless = np.setdiff1d(np.arange(len(graph_ids)), sources.graph_of_row)
    if len(edgeless):
        names = listed([graph_ids[graph] for graph in edgeless])
        problem = f"has no row for {len(edgeless):,} of the {len(graph_ids):,} graphs: {names}."
        advice = "Add their edges, or a row with no target for each node. Or list the nodes in dataset.nodes."
        raise GasserError(f"{sources.table.name} {problem} {advice}")
    codes = np.unique(np.concatenate([source_codes, target_codes]))
    return _Nodes(codes, source_codes, target_codes, stride)


def _nodes_from_table(
    sources: _NodeColumn, targets: _NodeColumn, nodes: Table, graphs: Table, graph_ids: tuple[str, ...], keys: Keys
) -> _Nodes:
    id_column = require_column(nodes, "id", keys.id)
    node_ids = _NodeColumn(nodes, id_column, _graph_of_each_row(nodes, graph_ids, graphs.name, keys))
    nodes.check_complete([id_column])
    (source_codes, target_codes, row_codes), stride, _ = _node_codes([sources, targets, node_ids], keys)
    codes, first_rows = np.unique(row_codes, return_index=True)
    node_ids.check(np.isin(np.arange(len(nodes)), first_rows), "repeats in its graph. Keep one row.")
    problem = f"is not in {nodes.name} for this graph. Add it, or if 7.0 means 7, set dataset.numeric_ids=true."
    sources.check(np.isin(source_codes, codes), problem)
    targets.check(np.isin(target_codes, codes), problem)
    empty_graphs = np.setdiff1d(np.arange(len(graphs)), node_ids.graph_of_row)
    if len(empty_graphs):
        raise graphs.error_at(empty_graphs, f"{nodes.name} has no node of this graph. Add one, or remove the row.")
    columns = TableColumns.of(nodes, [id_column, *_graph_level_columns(nodes, keys)], keys).only(first_rows)
    return _Nodes(codes, source_codes, target_codes, stride, columns)


def _graph_level_columns(table: Table, keys: Keys) -> list[str]:
    """The column of graph ids, and then the label and split columns that are constant within each graph."""
    graph_column = require_column(table, "graph", keys.graph)
    _, graph_codes = distinct(table.columns[graph_column])
    _, first_rows, graph_of_row = np.unique(graph_codes, return_index=True, return_inverse=True)
    names = [graph_column]
    for name in dict.fromkeys(table.named(*keys.label_columns, keys.split, "label", "split")):
        _, codes = distinct(table.columns[name])
        if np.array_equal(codes, codes[first_rows][graph_of_row]):
            names.append(name)
    return names


def _derive_graph_table(table: Table, keys: Keys) -> Table:
    """Builds a table of graphs, with their ids, labels and split, from each graph's first row in `table`."""
    names = _graph_level_columns(table, keys)
    varying = [name for name in table.named(*keys.label_columns) if name not in names]
    if varying and keys.label != "label":
        raise GasserError(f"{table.name}: {varying[0]!r} varies within a graph. Give each graph one label.")
    _, graph_codes = distinct(table.columns[names[0]])
    _, rows = np.unique(graph_codes, return_index=True)
    return replace(table, columns={name: table.columns[name] for name in names}).only(np.sort(rows))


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


def _node_codes(columns: list[_NodeColumn], keys: Keys) -> tuple[list[np.ndarray], int, pa.Array]:
    """Returns the codes of each column's nodes, their stride, and the distinct ids."""
    cells = pa.concat_arrays([as_text(column.table.columns[column.name]).combine_chunks() for column in columns])
    distinct_ids, id_indices = distinct(normalise_numeric_ids(cells) if keys.numeric_ids else cells)
    stride = max(1, len(distinct_ids))
    codes = np.concatenate([column.graph_of_row for column in columns]) * stride + id_indices
    column_ends = np.cumsum([len(column.table) for column in columns])
    return np.split(codes, column_ends[:-1]), stride, distinct_ids
