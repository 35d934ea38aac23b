"""A user's edge table and node table, and the graph that they make."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from gasser.errors import GasserError
from gasser.graph import Graph, Split
from gasser.reading import asides, ids, limits
from gasser.reading.build import Nodes, Schema, build_graph, log_graph, named_errors, with_edge_rows
from gasser.reading.edge_columns import read_edge_columns
from gasser.reading.edges import Edges, edge_weights
from gasser.reading.keys import COLUMN_LISTS, Keys, listed
from gasser.reading.nodes import id_column, node_ids, read_nodes, read_nodes_like
from gasser.reading.table import Table

_EDGE_COLUMNS = ("source", "target", "weight", "time")
_NODE_COLUMNS = ("id", "label", "split", "ignore", "categories", "keep")


@dataclass(frozen=True, eq=False)
class Tables:
    """They keep every column, so that they can give any model its own features."""

    edges: Edges
    nodes: Table | None
    keys: Keys
    splits: tuple[Split, ...] = ()  # that came beside the tables, as a `Data`'s masks do

    def graph(self, schema: Schema | None = None, known: np.ndarray | None = None) -> Graph:
        """With the `schema` of a trained model, the columns become that model's features.

        With `known`, they are encoded as those nodes' rows alone decide, and the graph has no labels.
        """
        keys = self.keys
        if not self.edges.ends.size and (self.nodes is None or (schema is None and not len(self.edges.ids))):
            raise GasserError(f"{self.edges.name} has no edges: give a row for each.")
        if schema is None:
            self._check_named_columns()
        edge_keys = keys if self.nodes is None else keys.for_edges()
        weights, further = edge_weights(self.edges, edge_keys, schema)
        if self.nodes is None:
            edges = ids.renamed(self.edges, keys, None)
            names, places = _nodes_of_edges(edges, keys, schema)
            nodes = Nodes()
        else:
            edges = ids.renamed(self.edges, keys, node_ids(self.nodes, keys))
            table, names, places = _matched(edges, self.nodes, keys)
            nodes = read_nodes(table, keys, known) if schema is None else read_nodes_like(table, keys, schema)
        ids.check_one_kind(edges, keys)
        ends = places.take(edges.ends)
        nodes = replace(nodes, ids=tuple(names.to_numpy(zero_copy_only=False)), splits=nodes.splits or self.splits)
        edge_index = torch.from_numpy(ends)
        edge_weight = None if weights is None else torch.from_numpy(weights.astype(np.float32))
        pa.default_memory_pool().release_unused()  # merging the edges needs the room
        with named_errors(edges.name):
            graph = build_graph(nodes, len(names), edge_index, edge_weight, self._keys_by_name(), schema)
        columns = read_edge_columns(edges.table, further, ends, nodes.labels, edge_keys, schema)
        graph = with_edge_rows(graph, edge_index, edge_weight, columns, keys, schema)
        log_graph(graph, edge_index, edge_weight, is_first=schema is None)
        return replace(graph, kinds=ids.kinds(names, ends, edges.sides)) if keys.bipartite else graph

    def _check_named_columns(self) -> None:
        tables = [table for table in (self.nodes, self.edges.table) if table is not None]
        for setting in COLUMN_LISTS if tables else ():
            for key in getattr(self.keys, setting):
                if not tables[-1].matching(key) or isinstance(key, int):
                    tables[0].asked(setting, key)

    def _keys_by_name(self) -> Keys:
        """A later file may have its columns in another order, so a model keeps their names and not their positions."""
        keys = self.keys.changed()
        if self.keys.header and self.edges.table is not None and self.edges.table.has_header:
            keys["source"], keys["target"] = map(list(self.edges.table.columns).index, self.edges.end_columns)
        for key in keys.keys() & {*_EDGE_COLUMNS, *_NODE_COLUMNS}:
            table = self.edges.table if key in _EDGE_COLUMNS else self.nodes
            if table is not None and table.has_header:
                keys[key] = _by_name(table, keys[key])
        return Keys(**keys)


def _by_name(table: Table, key: Any) -> Any:
    if isinstance(key, tuple):
        return tuple(_by_name(table, column) for column in key)
    name = table.find(key) if isinstance(key, int) else None
    return key if name is None or name in table.unnamed else name


def _nodes_of_edges(edges: Edges, keys: Keys, schema: Schema | None) -> tuple[pa.Array, np.ndarray]:
    """The nodes' ids, and the node of each of the edges' ids."""
    if schema is not None and schema["features"] == "columns":
        needed = listed([column["name"] for column in schema["columns"]], 100)
        raise GasserError(f"The model was trained on a node table with the columns {needed}: give one with the edges.")
    limits.check_shape(len(edges.ids))
    if schema is None:  # a model of these edges alone serves only the graph that it was trained on
        ids.check_edge_ids(edges, keys)
    if edges.nodes_in_order:
        return edges.ids, np.arange(len(edges.ids))
    return ids.sorted_places(edges.ids)


def _matched(edges: Edges, table: Table, keys: Keys) -> tuple[Table, pa.Array, np.ndarray]:
    """The rows that are nodes, their ids, and the row of each of the edges' ids."""
    column, names = id_column(table, keys), node_ids(table, keys)
    places = ids.places_in(edges.ids, names)
    unlinked = np.setdiff1d(np.arange(len(table)), places)
    left_out = asides.of_nodes(table, column, unlinked, keys)
    if left_out:
        table = table.without(left_out)
        names = node_ids(table, keys)
        places = ids.places_in(edges.ids, names)
    table.check_complete([column])
    ids.check_unique(table, names)
    ids.check_known(edges, places, table, names, keys)
    return table, names, places
