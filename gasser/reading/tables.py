"""Builds a `Graph` from a user's edge tables and node tables."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from gasser.errors import GasserError
from gasser.graph import Graph, Split
from gasser.reading import ids
from gasser.reading.build import Nodes, Schema, build_graph, log_graph, named_errors, with_edge_rows
from gasser.reading.columns import leaks
from gasser.reading.edge_columns import read_edge_columns
from gasser.reading.edges import Edges, edge_weights
from gasser.reading.keys import COLUMN_LISTS, Keys
from gasser.reading.kinds import assembly, naming
from gasser.reading.kinds.assembly import RawRelation
from gasser.reading.labels import Labels
from gasser.reading.matching import match_nodes
from gasser.reading.nodes import node_ids
from gasser.reading.table import Table

# The settings in `Keys` that name columns of an edge table, and of a node table.
_EDGE_SETTINGS = ("source", "target", "weight", "time", "relation")
_NODE_SETTINGS = ("id", "label", "split", "ignore", "categories", "keep")

_Side = tuple[str, int]  # a relation's name, and 0 for its sources or 1 for its targets


@dataclass(frozen=True, eq=False)
class Tables:
    """The tables as they were read. All columns are kept, so that features can be built for any model's schema."""

    edges: dict[str, Edges]  # keyed by relation name; a relation column may split an entry further
    nodes: Table | dict[str, Table] | None  # one table for all nodes, or tables keyed by kind of node
    keys: Keys
    splits: tuple[Split, ...] = ()  # splits from outside the tables, such as a `Data`'s masks

    def graph(self, schema: Schema | None = None, known: np.ndarray | None = None) -> Graph:
        """Builds the graph. With a trained model's `schema`, the columns are encoded as they were in training.

        With the node indices `known`, the encoding is fitted on those nodes only, and the graph has no labels.
        """
        for edges in self.edges.values():
            # With a node table, there may be no edges in new data, or in a file that still lists its nodes.
            may_be_empty = self.nodes is not None and (schema is not None or len(edges.ids) > 0)
            if not edges.ends.size and not may_be_empty:
                raise GasserError(f"{edges.name} has no edges: give a row for each.")
        if schema is None:
            self._check_named_columns()
        edge_tables = {name: ids.merge_numeric_ids(edges, self.keys) for name, edges in self.edges.items()}
        asks_for_kinds = isinstance(self.nodes, dict) or self.keys.kind is not None
        has_ids_per_kind = asks_for_kinds if schema is None else "by_kind" in schema
        if has_ids_per_kind:
            return self._graph_with_ids_per_kind(edge_tables, schema)
        if isinstance(self.nodes, dict):
            raise GasserError("The model was trained without a node table for each kind: give files as in training.")
        relations = naming.find_relations(edge_tables, None, self.keys, schema)
        return self._graph_with_shared_ids(relations, self.nodes, schema, known)

    def _graph_with_shared_ids(
        self, relations: dict[str, Edges], table: Table | None, schema: Schema | None, known: np.ndarray | None
    ) -> Graph:
        edge_lists = list(relations.values())
        kinds = list(dict.fromkeys(kind for edges in edge_lists for kind in edges.kinds))
        if len(kinds) > 1:
            edge_lists = ids.prefix_with_kinds(edge_lists, None if table is None else node_ids(table, self.keys))
        nodes, all_ends = match_nodes(edge_lists, table, self.keys, schema, known)
        nodes = replace(nodes, splits=nodes.splits or self.splits)
        matched_relations = {}
        for (name, edges), ends in zip(relations.items(), all_ends, strict=True):
            matched_relations[name] = self._read_relation(name, edges, ends, ends, nodes.labels, schema)
        edge_index, weights = assembly.merge_relations(list(matched_relations.values()))
        pa.default_memory_pool().release_unused()  # frees memory for `build_graph`, which merges repeated edges
        with named_errors(edge_lists[0].name):
            graph = build_graph(nodes, len(nodes.ids or ()), edge_index, weights, self._keys_by_name(), schema)
        log_graph(graph, edge_index, weights, is_training=schema is None)
        if len(kinds) > 1:
            graph = replace(graph, kinds=assembly.kinds_of_nodes(graph.ids, kinds, list(matched_relations.values())))
        has_relations = len(matched_relations) > 1 if schema is None else "relations" in schema
        if has_relations:
            return assembly.attach_relations(graph, kinds, matched_relations, self.keys, schema)
        (relation,) = matched_relations.values()
        return with_edge_rows(graph, edge_index, weights, relation.columns, self.keys, schema)

    def _graph_with_ids_per_kind(self, edge_tables: dict[str, Edges], schema: Schema | None) -> Graph:
        node_tables = self._node_tables_by_kind(schema)
        keys_by_kind = {kind: naming.node_keys(kind, table, self.keys) for kind, table in node_tables.items()}
        ids_by_kind = {kind: node_ids(table, keys_by_kind[kind]) for kind, table in node_tables.items()}
        relations = naming.find_relations(edge_tables, ids_by_kind, self.keys, schema)
        sides_by_kind = self._sides_by_kind(relations, node_tables, schema)
        labelled_kinds = [kind for kind, table in node_tables.items() if table.named(*self.keys.label_columns)]
        predicted_kind = assembly.predicted_kind(list(sides_by_kind), labelled_kinds, self.keys, schema)
        for kind in sides_by_kind:
            keys = keys_by_kind.get(kind, self.keys)
            keys_by_kind[kind] = keys if kind == predicted_kind else keys.without_labels()
        nodes, node_indices = _match_each_kind(sides_by_kind, node_tables, keys_by_kind, schema)
        matched_relations = {}
        for name, edges in relations.items():
            ends = np.concatenate([node_indices[name, 0], node_indices[name, 1]])
            label_rows, labels = assembly.labelled_ends(nodes, edges.kinds, ends)
            matched_relations[name] = self._read_relation(name, edges, ends, label_rows, labels, schema)
        return assembly.graph_of_kinds(nodes, matched_relations, predicted_kind, self.keys, schema)

    def _node_tables_by_kind(self, schema: Schema | None) -> dict[str, Table]:
        if isinstance(self.nodes, Table):
            advice = "Give it as '{KIND: FILE}', in dataset.nodes or to gasser-apply."
            raise GasserError(f"Which kind of node does {self.nodes.name} hold? {advice}")
        tables = self.nodes or {}
        if schema is None:
            return tables
        return {naming.kind_from_name(kind, schema["kinds"]) or kind: table for kind, table in tables.items()}

    def _sides_by_kind(
        self, relations: dict[str, Edges], node_tables: dict[str, Table], schema: Schema | None
    ) -> dict[str, dict[_Side, Edges]]:
        """Splits each relation into its sources and its targets, and groups those by their kind of node."""
        listed_kinds = schema["kinds"] if schema else node_tables
        sides_by_kind: dict[str, dict[_Side, Edges]] = {kind: {} for kind in listed_kinds}
        for name, edges in relations.items():
            for position, (kind, side) in enumerate(zip(edges.kinds, edges.split_by_side(), strict=True)):
                sides = sides_by_kind.setdefault(kind, {})
                sides[name, position] = side if kind in node_tables else ids.strip_zero_decimals(side, self.keys)
        return sides_by_kind

    def _read_relation(
        self, name: str, edges: Edges, ends: np.ndarray, label_rows: np.ndarray, labels: Labels, schema: Schema | None
    ) -> RawRelation:
        """Reads a relation's weights and attribute columns, and raises if one of them copies the `labels`.

        `ends` and `label_rows` are (2, m): each edge's two nodes, and their rows in `labels`.
        """
        keys = self.keys if self.nodes is None else self.keys.for_edges()
        if len(self.edges) > 1 and edges.table is not None:
            keys = naming.edge_keys(edges.table, keys)
        if schema is not None and "relations" in schema:
            schema = schema["relations"][name]
            if not ends.size:
                return RawRelation(edges.kinds, ends, None)
        weights, attributes = edge_weights(edges, keys, schema)
        if schema is None and edges.table is not None and weights is not None:
            leaks.check_weights(edges.name, weights, label_rows, labels)
        columns = read_edge_columns(edges.table, attributes, label_rows, labels, keys, schema)
        return RawRelation(edges.kinds, ends, weights, columns, naming.relation_schema(edges, keys))

    def _check_named_columns(self) -> None:
        """Raises if a setting names a column that no table has. With several tables, one having it is enough."""
        node_tables: list[Table | None] = list(self.nodes.values()) if isinstance(self.nodes, dict) else [self.nodes]
        edge_tables = [edges.table for edges in self.edges.values()]
        tables_by_setting = dict.fromkeys(COLUMN_LISTS, node_tables + edge_tables)
        if len(self.edges) > 1 or isinstance(self.nodes, dict):  # a single table's reader checks the other settings
            tables_by_setting |= {setting: node_tables for setting in _NODE_SETTINGS if setting not in COLUMN_LISTS}
            tables_by_setting |= dict.fromkeys(_EDGE_SETTINGS, edge_tables)
        for setting, optional_tables in tables_by_setting.items():
            tables = [table for table in optional_tables if table is not None]
            for key in self.keys.columns(setting):
                is_found = isinstance(key, str) and any(table.matching(key) for table in tables)
                if tables and not is_found:
                    tables[0].require(setting, key)  # raises, unless the key is a default or a valid position

    def _keys_by_name(self) -> Keys:
        """Returns the keys to store with a model. Positions become names, since new data may reorder its columns."""
        changed = self.keys.changed()
        edges, *other_edges = self.edges.values()
        # With header=true, the ends may have been taken by position. The loop below then turns those into names.
        if self.keys.header and edges.table is not None and edges.table.has_header and not other_edges:
            names = list(edges.table.columns)
            changed["source"], changed["target"] = (names.index(name) for name in edges.end_columns)
        settings = _NODE_SETTINGS if other_edges else _NODE_SETTINGS + _EDGE_SETTINGS
        for setting in changed.keys() & settings:
            table = edges.table if setting in _EDGE_SETTINGS else self.nodes
            if isinstance(table, Table) and table.has_header:
                changed[setting] = _position_to_name(table, changed[setting])
        return Keys(**changed)


def _match_each_kind(
    sides_by_kind: dict[str, dict[_Side, Edges]], tables: dict[str, Table], keys: dict[str, Keys], schema: Schema | None
) -> tuple[dict[str, Nodes], dict[_Side, np.ndarray]]:
    """Returns each kind's nodes, and each side's (1, m) indices among the nodes of its kind."""
    nodes: dict[str, Nodes] = {}
    node_indices: dict[_Side, np.ndarray] = {}
    for kind, sides in sides_by_kind.items():
        trained = schema["kinds"][kind] if schema else None
        with named_errors(f"The kind {kind!r}"):
            nodes[kind], side_indices = match_nodes(list(sides.values()), tables.get(kind), keys[kind], trained)
        node_indices.update(zip(sides, side_indices, strict=True))
    return nodes, node_indices


def _position_to_name(table: Table, key: Any) -> Any:
    if isinstance(key, tuple):
        return tuple(_position_to_name(table, column) for column in key)
    name = table.find(key) if isinstance(key, int) else None
    return key if name is None or name in table.unnamed else name
