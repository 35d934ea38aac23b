"""Builds a `Graph` from a user's edge tables and node tables.

A kind is a node type, and a relation is an edge type. `schema` is the trained model's when reading new data, and None
in training. New data is read in the same way as the training data was, which the schema records.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from gasser.errors import GasserError
from gasser.graph import Graph, Split
from gasser.reading import ids
from gasser.reading.build import Nodes, Schema, build_graph, log_graph, named_errors, with_edge_rows
from gasser.reading.columns import leaks
from gasser.reading.edge_columns import read_edge_columns
from gasser.reading.edges import Edges
from gasser.reading.keys import COLUMN_LISTS, Keys
from gasser.reading.kinds import assembly, naming
from gasser.reading.kinds.assembly import RawRelation
from gasser.reading.matching import match_nodes
from gasser.reading.nodes import node_ids
from gasser.reading.non_edges import check_no_non_edges
from gasser.reading.table import Table, is_optional_column
from gasser.reading.weights import edge_weights

# The settings in `Keys` that name columns of an edge table, and of a node table.
_EDGE_SETTINGS = ("source", "target", "weight", "time", "relation")
_NODE_SETTINGS = ("id", "label", "split", "ignore", "categories", "keep")


class _Side(NamedTuple):
    """Names one side of a relation, such as the targets of "writes"."""

    relation: str
    role: str  # "source" or "target"


# One side's column of node ids: the distinct `ids`, and in `ends`, of shape (1, m), each row's index among them.
# It has the type `Edges` so that `match_nodes` can match a single column just as it matches a whole edge table.
_IdColumn = Edges


@dataclass(frozen=True, eq=False)
class Tables:
    """The tables as they were read. All columns are kept, so that features can be built for any model's schema."""

    edges: dict[str, Edges]  # keyed by relation name; a relation column may split an entry further
    nodes: Table | dict[str, Table] | None  # one table for all nodes, or tables keyed by kind of node
    keys: Keys
    splits: tuple[Split, ...] = ()  # splits from outside the tables, such as a `Data`'s masks

    def graph(self, schema: Schema | None = None, fit_indices: np.ndarray | None = None) -> Graph:
        """Builds the graph. With a trained model's `schema`, the columns are encoded as they were in training.

        With `fit_indices`, the encoding is fitted on those nodes only, and the graph has no labels.
        """
        self._check_has_edges(is_training=schema is None)
        if schema is None:
            self._check_named_columns()
            has_ids_per_kind = isinstance(self.nodes, dict) or self.keys.kind is not None
        else:
            has_ids_per_kind = "by_kind" in schema
        edge_tables = {name: ids.merge_numeric_ids(edges, self.keys) for name, edges in self.edges.items()}
        if has_ids_per_kind:
            return self._graph_with_ids_per_kind(edge_tables, schema)
        if isinstance(self.nodes, dict):
            raise GasserError("The model was trained without a node table for each kind: give files as in training.")
        relations = naming.find_relations(edge_tables, None, self.keys, schema)
        return self._graph_with_shared_ids(relations, self.nodes, schema, fit_indices)

    def _check_has_edges(self, is_training: bool) -> None:
        """Raises if an edge file has no edges.

        With a node table, two cases are allowed: the data is new, or the file lists its own nodes, as a matrix does.
        """
        for edges in self.edges.values():
            lists_nodes = len(edges.ids) > 0
            may_be_empty = self.nodes is not None and (lists_nodes or not is_training)
            if not edges.ends.size and not may_be_empty:
                raise GasserError(f"{edges.name} has no edges: give a row for each.")

    def _graph_with_shared_ids(
        self,
        relations: dict[str, Edges],
        node_table: Table | None,
        schema: Schema | None,
        fit_indices: np.ndarray | None,
    ) -> Graph:
        """Builds the graph when all kinds share one id space, and so at most one node table."""
        # Match the ids in the edges with nodes.
        edge_lists = list(relations.values())
        kinds = list(dict.fromkeys(kind for edges in edge_lists for kind in edges.kinds))
        if len(kinds) > 1:
            node_table_ids = None if node_table is None else node_ids(node_table, self.keys)
            edge_lists = ids.prefix_with_kinds(edge_lists, node_table_ids)
        nodes, edge_indices = match_nodes(edge_lists, node_table, self.keys, schema, fit_indices)
        nodes = replace(nodes, splits=nodes.splits or self.splits)

        # Read each relation's weights and attributes, and build one graph from the edges of all relations.
        raw_relations = {}
        for (name, edges), relation_edge_index in zip(relations.items(), edge_indices, strict=True):
            raw_relations[name] = self._read_relation(name, edges, relation_edge_index, nodes, schema)
        edge_index, weights = assembly.merge_relations(list(raw_relations.values()))
        pa.default_memory_pool().release_unused()  # frees memory for `build_graph`, which merges repeated edges
        with named_errors(edge_lists[0].name):
            keys = self._keys_with_column_names()
            graph = build_graph(nodes, len(nodes.ids or ()), edge_index, weights, keys, schema)
        log_graph(graph, edge_index, weights, is_training=schema is None)

        # Attach what that graph lacks: each node's kind, and the separate relations or the edges' attributes.
        if len(kinds) > 1:
            graph = replace(graph, kinds=assembly.kinds_of_nodes(graph.ids, kinds, list(raw_relations.values())))
        has_several_relations = len(raw_relations) > 1 if schema is None else "relations" in schema
        if has_several_relations:
            return assembly.attach_relations(graph, kinds, raw_relations, self.keys, schema)
        (relation,) = raw_relations.values()
        return with_edge_rows(graph, edge_index, weights, relation.columns, self.keys, schema)

    def _graph_with_ids_per_kind(self, edge_tables: dict[str, Edges], schema: Schema | None) -> Graph:
        """Builds the graph when each kind has its own id space, and may have its own node table."""
        # Find the relations, and the kinds of their sources and targets.
        node_tables = self._node_tables_by_kind(schema)
        keys_by_kind = {kind: naming.node_keys(kind, table, self.keys) for kind, table in node_tables.items()}
        ids_by_kind = {kind: node_ids(table, keys_by_kind[kind]) for kind, table in node_tables.items()}
        relations = naming.find_relations(edge_tables, ids_by_kind, self.keys, schema)
        id_columns_by_kind = self._id_columns_by_kind(relations, node_tables, schema)

        # Read each kind's nodes. Only the predicted kind keeps its labels.
        labelled_kinds = [kind for kind, table in node_tables.items() if table.find_all(*self.keys.label_columns)]
        predicted_kind = assembly.choose_predicted_kind(list(id_columns_by_kind), labelled_kinds, self.keys, schema)
        for kind in id_columns_by_kind:
            keys = keys_by_kind.get(kind, self.keys)
            keys_by_kind[kind] = keys if kind == predicted_kind else keys.without_labels()
        nodes, node_indices = _match_each_kind(id_columns_by_kind, node_tables, keys_by_kind, schema)

        # Read each relation's weights and attributes.
        raw_relations = {}
        for name, edges in relations.items():
            sources = node_indices[_Side(name, "source")]
            targets = node_indices[_Side(name, "target")]
            edge_index = np.vstack([sources, targets])  # (2, m)
            raw_relations[name] = self._read_relation(name, edges, edge_index, nodes, schema)
        return assembly.build_hetero_graph(nodes, raw_relations, predicted_kind, self.keys, schema)

    def _node_tables_by_kind(self, schema: Schema | None) -> dict[str, Table]:
        if isinstance(self.nodes, Table):
            advice = "Give it as '{KIND: FILE}', in dataset.nodes or to gasser-apply."
            raise GasserError(f"Which kind of node does {self.nodes.name} hold? {advice}")
        tables = self.nodes or {}
        if schema is None:
            return tables
        return {naming.kind_from_name(kind, schema["kinds"]) or kind: table for kind, table in tables.items()}

    def _id_columns_by_kind(
        self, relations: dict[str, Edges], node_tables: dict[str, Table], schema: Schema | None
    ) -> dict[str, dict[_Side, _IdColumn]]:
        """Splits each relation into its source column and its target column, and groups the columns by kind of node."""
        listed_kinds = schema["kinds"] if schema else node_tables
        id_columns_by_kind: dict[str, dict[_Side, _IdColumn]] = {kind: {} for kind in listed_kinds}
        for name, edges in relations.items():
            for role, kind, id_column in zip(("source", "target"), edges.kinds, edges.split_by_side(), strict=True):
                # A node table sets the ids' spelling. Without one, a column's 7.0 must match another column's 7.
                if kind not in node_tables:
                    id_column = ids.strip_zero_decimals(id_column, self.keys)
                id_columns = id_columns_by_kind.setdefault(kind, {})
                id_columns[_Side(name, role)] = id_column
        return id_columns_by_kind

    def _read_relation(
        self, name: str, edges: Edges, edge_index: np.ndarray, nodes: Nodes | dict[str, Nodes], schema: Schema | None
    ) -> RawRelation:
        """Reads a relation's weights and attribute columns, and raises if one of them copies the nodes' labels.

        `edge_index` is (2, m), and indexes the `nodes`. These are keyed by kind if each kind has its own id space.
        """
        keys = self.keys
        if self.nodes is not None:  # a position, as in ignore=[3], then refers to the node table
            keys = keys.without_column_positions()
        if len(self.edges) > 1 and edges.table is not None:  # reset settings that name another edge table's columns
            keys = naming.edge_keys(edges.table, keys)
        if schema is not None and "relations" in schema:
            schema = schema["relations"][name]  # with several relations, each has a schema of its own
            if not edge_index.size:
                return RawRelation(edges.kinds, edge_index, None)
        weights, attributes = edge_weights(edges, keys, schema)
        check_no_non_edges(edges, attributes, keys, schema, is_weighted=weights is not None)

        if isinstance(nodes, Nodes):
            leak_check_edge_index, labels = edge_index, nodes.labels
        else:
            # The check needs both endpoints to index one set of labels, so an endpoint of an unlabelled kind is
            # replaced by the edge's labelled endpoint.
            leak_check_edge_index, labels = assembly.labelled_ends(nodes, edges.kinds, edge_index)
        if schema is None and edges.table is not None and weights is not None:
            leaks.check_weights(edges.name, weights, leak_check_edge_index, labels)
        columns = read_edge_columns(edges.table, attributes, leak_check_edge_index, labels, keys, schema)
        return RawRelation(edges.kinds, edge_index, weights, columns, naming.relation_schema(edges, keys))

    def _check_named_columns(self) -> None:
        """Raises if a setting names a column that no table has. A column need not be in every table."""
        node_tables = _present(self.nodes.values() if isinstance(self.nodes, dict) else [self.nodes])
        edge_tables = _present(edges.table for edges in self.edges.values())
        for setting in COLUMN_LISTS:
            _check_any_has_columns(node_tables + edge_tables, setting, self.keys)
        # With a single table of each sort, its reader checks the remaining settings.
        if len(self.edges) > 1 or isinstance(self.nodes, dict):
            for setting in ("id", "label", "split"):
                _check_any_has_columns(node_tables, setting, self.keys)
            for setting in _EDGE_SETTINGS:
                _check_any_has_columns(edge_tables, setting, self.keys)

    def _keys_with_column_names(self) -> Keys:
        """Returns the keys to store with a model. Positions become names, since new data may reorder its columns."""
        settings = self.keys.non_defaults()
        if isinstance(self.nodes, Table) and self.nodes.has_header:
            for setting in settings.keys() & _NODE_SETTINGS:
                settings[setting] = _position_to_name(self.nodes, settings[setting])
        edges, *other_edges = self.edges.values()
        if not other_edges and edges.table is not None and edges.table.has_header:
            for setting in settings.keys() & _EDGE_SETTINGS:
                settings[setting] = _position_to_name(edges.table, settings[setting])
            # With header=true, the reader guesses the source and target among any headings. Store what it chose.
            if self.keys.header:
                source, target = edges.end_columns
                settings["source"] = _name_or_position(edges.table, source)
                settings["target"] = _name_or_position(edges.table, target)
        return Keys(**settings)


def _present(tables: Iterable[Table | None]) -> list[Table]:
    return [table for table in tables if table is not None]


def _check_any_has_columns(tables: list[Table], setting: str, keys: Keys) -> None:
    if not tables:
        return
    for column in keys.columns(setting):
        # A name may be in any table. A position refers to the first table.
        searched_tables = tables if isinstance(column, str) else tables[:1]
        is_found = any(table.find_all(column) for table in searched_tables)
        if not is_found and not is_optional_column(setting, column):
            raise tables[0].no_column_error(setting, column)


def _match_each_kind(
    id_columns_by_kind: dict[str, dict[_Side, _IdColumn]],
    tables: dict[str, Table],
    keys: dict[str, Keys],
    schema: Schema | None,
) -> tuple[dict[str, Nodes], dict[_Side, np.ndarray]]:
    """Returns each kind's nodes, and each side's (1, m) indices among the nodes of its kind."""
    nodes: dict[str, Nodes] = {}
    node_indices: dict[_Side, np.ndarray] = {}
    for kind, id_columns in id_columns_by_kind.items():
        kind_schema = schema["kinds"][kind] if schema else None
        with named_errors(f"The kind {kind!r}"):
            nodes[kind], indices = match_nodes(list(id_columns.values()), tables.get(kind), keys[kind], kind_schema)
        node_indices.update(zip(id_columns.keys(), indices, strict=True))
    return nodes, node_indices


def _name_or_position(table: Table, name: str) -> str | int:
    """A column without a heading has only a generated name, so a setting must give its position."""
    return list(table.columns).index(name) if name in table.unnamed else name


def _position_to_name(table: Table, value: Any) -> Any:
    """`value` is a setting's value: a column's name or position, or a tuple of them."""
    if isinstance(value, tuple):
        return tuple(_position_to_name(table, column) for column in value)
    name = table.find(value) if isinstance(value, int) else None
    return value if name is None or name in table.unnamed else name
