"""A set as an edge table with a column for the graph, beside optional tables of nodes and of graphs."""

import logging
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from gasser.errors import GasserError
from gasser.reading.formats.choose import loaded
from gasser.reading.header import Wanted
from gasser.reading.ids import as_numbers, check_edge_ids, places_in
from gasser.reading.keys import Column, Keys, listed, path_of
from gasser.reading.sets.tables import TableColumns, TableSet, ids_in, weights_of
from gasser.reading.table import Table, as_text, blank, distinct

log = logging.getLogger(__name__)

_FEW_EDGELESS = 5  # or a tenth of the graphs; more are the sign of a table that was cut short


@dataclass(frozen=True, eq=False)
class _NodeColumn:
    """A column that names nodes: the sources, the targets or a node table's ids."""

    table: Table
    name: str
    graphs: np.ndarray  # of each row

    def check(self, is_sound: np.ndarray, problem: str) -> None:
        rows = np.flatnonzero(~is_sound)
        if len(rows):
            raise self.table.fault(rows, f"the node {self.table.cell(self.name, rows[0])!r} {problem}")


def read_table(given: Any, setting: str, keys: Keys, header: bool | None, named_by: Column | None) -> Table:
    """Reads the table of a `setting`. If `named_by` is a column's name, it has a header unless `header` denies it."""
    textual = (keys.id, keys.graph, keys.smiles, *keys.label_columns, keys.split, *keys.categories)
    header = True if header is None and isinstance(named_by, str) else header
    table = loaded(given, Wanted(required=(), textual=textual, header=header, of_nodes=True), keys)
    if not isinstance(table, Table):
        raise GasserError(f"dataset.{setting}, {path_of(given) or type(given).__name__}, is no table: save it as CSV.")
    return table if path_of(given) else replace(table, name=f"The DataFrame for dataset.{setting}")


def column_of(table: Table, setting: str, *keys: Column | None) -> str:
    """The first of these columns that the table has. Stops if it has none."""
    names = [name for name in map(table.find, keys) if name is not None]
    if not names:
        known = listed(list(table.columns))
        raise GasserError(
            f"{table.name} has no column {keys[0]!r}: add it, or set dataset.{setting} to one of {known}."
        )
    return names[0]


def read_edge_table(path: Any, node_table: Any, graph_table: Any, keys: Keys) -> TableSet:
    """A node's id need only differ from the others in its graph. A row with no target names a node without edges."""
    edges = read_table(path, "path", keys, keys.header, keys.graph)
    nodes = None if node_table is None else read_table(node_table, "nodes", keys, keys.nodes_header, keys.graph)
    graphs = None if graph_table is None else read_table(graph_table, "graphs", keys, True, keys.graph)
    usual = Wanted.edges(keys).usual_ends(list(edges.columns))
    source = column_of(edges, "source", keys.source, *usual[:1])
    target = column_of(edges, "target", keys.target, *usual[1:])
    edges.check_complete([source])
    has_no_target = blank(edges.columns[target])

    if graphs is None:
        graphs = _first_rows(edges if nodes is None else nodes, keys)
    graph_name = keys.graph if isinstance(keys.graph, str) else None  # a position is one in the other tables
    ids = ids_in(graphs, column_of(graphs, "graph", graph_name, keys.id, 0))
    edge_graphs = _graphs_of(edges, ids, graphs.name, keys)
    others = [source, target, *_of_the_graph(edges, keys)]
    sources = _NodeColumn(edges, source, edge_graphs)
    edges = edges.only(np.flatnonzero(~has_no_target))
    targets = _NodeColumn(edges, target, edge_graphs[~has_no_target])

    node_columns = None
    if nodes is None:
        (source_numbers, target_numbers), stride = _node_numbers([sources, targets], keys)
        edgeless = np.setdiff1d(np.arange(len(ids)), edge_graphs)
        if len(edgeless):
            names = listed([ids[graph] for graph in edgeless])
            if len(edgeless) > max(_FEW_EDGELESS, len(ids) // 10):
                raise GasserError(
                    f"{edges.name} has no row for {len(edgeless):,} of the {len(ids):,} graphs, such as {names}. Add "
                    "their edges, or a row with no target for each node. Or list the nodes in dataset.nodes."
                )
            log.warning("Graphs with no row of edges count as one node: %s.", names)
        known = np.unique(np.concatenate([source_numbers, target_numbers, edgeless * stride]))
    else:
        own = _NodeColumn(nodes, column_of(nodes, "id", keys.id), _graphs_of(nodes, ids, graphs.name, keys))
        nodes.check_complete([own.name])
        (source_numbers, target_numbers, node_numbers), stride = _node_numbers([sources, targets, own], keys)
        known, first_rows = np.unique(node_numbers, return_index=True)
        unknown = f"is not in {nodes.name} for this graph. Add it, or if 7.0 means 7, set dataset.numeric_ids=true."
        own.check(np.isin(np.arange(len(nodes)), first_rows), "repeats in its graph. Keep one row.")
        sources.check(np.isin(source_numbers, known), unknown)
        targets.check(np.isin(target_numbers, known), unknown)
        empty = np.setdiff1d(np.arange(len(graphs)), own.graphs)
        if len(empty):
            raise graphs.fault(empty, f"{nodes.name} has no node of this graph. Add one, or remove the row.")
        node_columns = TableColumns.of(nodes, [own.name, *_of_the_graph(nodes, keys)], keys).only(first_rows)

    weights, weight_names = weights_of(edges, keys)
    return TableSet(
        name=edges.name,
        keys=keys,
        sizes=np.bincount(known // stride, minlength=len(ids)),
        ends=np.searchsorted(known, np.stack([source_numbers[~has_no_target], target_numbers])),
        weights=weights,
        node_columns=node_columns,
        edge_columns=TableColumns.of(edges, [*others, *weight_names], keys) if keys.edge_features else None,
        ids=ids,
        graphs=graphs,
    )


def _of_the_graph(table: Table, keys: Keys) -> list[str]:
    """The column that names a row's graph, and those of labels or splits that hold one value in each graph."""
    graph = column_of(table, "graph", keys.graph)
    _, graph_codes = distinct(table.columns[graph])
    _, first_rows, graphs = np.unique(graph_codes, return_index=True, return_inverse=True)
    names = [graph]
    for name in dict.fromkeys(table.named(*keys.label_columns, keys.split, "label", "split")):
        _, codes = distinct(table.columns[name])
        if np.array_equal(codes, codes[first_rows][graphs]):
            names.append(name)
    return names


def _first_rows(table: Table, keys: Keys) -> Table:
    """Each graph's first row, with its id, label and split, in place of a table of graphs."""
    names = _of_the_graph(table, keys)
    varying = [name for name in table.named(*keys.label_columns) if name not in names]
    if varying and keys.label != "label":
        raise GasserError(f"{table.name}: {varying[0]!r} varies within a graph. Give each graph one label.")
    _, graph_codes = distinct(table.columns[names[0]])
    _, rows = np.unique(graph_codes, return_index=True)
    return replace(table, columns={name: table.columns[name] for name in names}).only(np.sort(rows))


def _graphs_of(table: Table, ids: tuple[str, ...], where: str, keys: Keys) -> np.ndarray:
    column = column_of(table, "graph", keys.graph)
    table.check_complete([column])
    names, codes = distinct(table.columns[column])
    graphs = places_in(names, pa.array(ids, pa.string()))[codes].astype(np.int64)
    unknown = np.flatnonzero(graphs < 0)
    if len(unknown):
        raise table.fault(unknown, f"the graph {table.cell(column, unknown[0])!r} is not in {where}. Add it there.")
    return graphs


def _node_numbers(columns: list[_NodeColumn], keys: Keys) -> tuple[list[np.ndarray], int]:
    """For each column, numbers that sort its nodes by graph, as graph * stride + id. Also returns the stride."""
    cells = pa.concat_arrays([as_text(column.table.columns[column.name]).combine_chunks() for column in columns])
    names, codes = distinct(as_numbers(cells) if keys.numeric_ids else cells)
    if len(columns) == 2:  # no table of nodes vouches for the spellings
        check_edge_ids(names, columns[0].table.name, keys)
    stride = max(1, len(names))
    numbers = np.concatenate([column.graphs for column in columns]) * stride + codes
    return np.split(numbers, np.cumsum([len(column.table) for column in columns])[:-1]), stride
