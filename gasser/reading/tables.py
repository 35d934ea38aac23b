"""A user's edge tables and node tables, and the graph that they make."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from gasser.errors import GasserError
from gasser.graph import Graph, Split
from gasser.reading import ids
from gasser.reading.build import Nodes, Schema, build_graph, log_graph, named_errors, with_edge_rows
from gasser.reading.edge_columns import read_edge_columns
from gasser.reading.edges import Edges, edge_weights
from gasser.reading.keys import COLUMN_LISTS, Keys
from gasser.reading.kinds import assembly, naming
from gasser.reading.kinds.assembly import Stored
from gasser.reading.labels import Labels
from gasser.reading.matching import matched_nodes
from gasser.reading.nodes import node_ids
from gasser.reading.table import Table

_EDGE_COLUMNS = ("source", "target", "weight", "time", "relation")
_NODE_COLUMNS = ("id", "label", "split", "ignore", "categories", "keep")

_Side = tuple[str, int]  # a relation's name, and 0 for its sources or 1 for its targets


@dataclass(frozen=True, eq=False)
class Tables:
    """The tables keep every column, so that they can give any model its own features."""

    edges: dict[str, Edges]  # by the names of their relations, unless a column has those
    nodes: Table | dict[str, Table] | None  # one for all the nodes, or one for each of some kinds
    keys: Keys
    splits: tuple[Split, ...] = ()  # that came beside the tables, as a `Data`'s masks do

    def graph(self, schema: Schema | None = None, known: np.ndarray | None = None) -> Graph:
        """With the `schema` of a trained model, the columns become that model's features.

        With `known`, they are encoded as those nodes' rows alone decide, and the graph has no labels.
        """
        for edges in self.edges.values():
            if not edges.ends.size and (self.nodes is None or (schema is None and not len(edges.ids))):
                raise GasserError(f"{edges.name} has no edges: give a row for each.")
        if schema is None:
            self._check_named_columns()
        tables = {name: ids.renumbered(edges, self.keys) for name, edges in self.edges.items()}
        asks_for_kinds = isinstance(self.nodes, dict) or self.keys.kind is not None
        by_kind = asks_for_kinds if schema is None else "by_kind" in schema
        if by_kind:
            return self._by_kind(tables, schema)
        if isinstance(self.nodes, dict):
            raise GasserError(
                "The model was trained without a node table for each kind: give the files as it had them."
            )
        return self._of_all_nodes(naming.named_relations(tables, None, self.keys, schema), self.nodes, schema, known)

    def _of_all_nodes(
        self, relations: dict[str, Edges], table: Table | None, schema: Schema | None, known: np.ndarray | None
    ) -> Graph:
        """The graph whose nodes are all in one `table`, or in none."""
        keys = self.keys
        parts = list(relations.values())
        kinds = list(dict.fromkeys(kind for edges in parts for kind in edges.kinds))
        if len(kinds) > 1:
            parts = ids.with_kinds(parts, None if table is None else node_ids(table, keys))
        nodes, all_ends = matched_nodes(parts, table, keys, schema, known)
        nodes = replace(nodes, splits=nodes.splits or self.splits)
        stored = {}
        for (name, edges), ends in zip(relations.items(), all_ends, strict=True):
            stored[name] = self._stored(name, edges, ends, ends, nodes.labels, schema)
        edge_index, weights = assembly.merged(list(stored.values()))
        pa.default_memory_pool().release_unused()  # merging the edges needs the room
        with named_errors(parts[0].name):
            graph = build_graph(nodes, len(nodes.ids or ()), edge_index, weights, self._keys_by_name(), schema)
        log_graph(graph, edge_index, weights, is_first=schema is None)
        if len(kinds) > 1:
            graph = replace(graph, kinds=assembly.kinds_of_nodes(graph.ids, kinds, list(stored.values())))
        has_relations = len(stored) > 1 if schema is None else "relations" in schema
        if has_relations:
            return assembly.with_relations(graph, kinds, stored, keys, schema)
        (only,) = stored.values()
        return with_edge_rows(graph, edge_index, weights, only.columns, keys, schema)

    def _by_kind(self, tables: dict[str, Edges], schema: Schema | None) -> Graph:
        """The graph in which each kind of node has its own ids, and may have its own table."""
        if isinstance(self.nodes, Table):
            raise GasserError(
                f"Which kind of node does {self.nodes.name} hold? Give it as '{{KIND: FILE}}', in dataset.nodes or to "
                "gasser-apply."
            )
        node_tables = self.nodes or {}
        if schema is not None:
            node_tables = {naming.kind_in(kind, schema["kinds"]) or kind: table for kind, table in node_tables.items()}
        keys = {kind: naming.node_keys(kind, table, self.keys) for kind, table in node_tables.items()}
        listed_ids = {kind: node_ids(table, keys[kind]) for kind, table in node_tables.items()}
        relations = naming.named_relations(tables, listed_ids, self.keys, schema)
        # Each kind's nodes are matched with all the relations' sources and targets that are of that kind.
        sides: dict[str, dict[_Side, Edges]] = {kind: {} for kind in (schema["kinds"] if schema else node_tables)}
        for name, edges in relations.items():
            for side, (kind, end) in enumerate(zip(edges.kinds, edges.each_end(), strict=True)):
                own = end if kind in node_tables else ids.without_points(end, self.keys)
                sides.setdefault(kind, {})[name, side] = own
        kinds = list(sides)
        has_labels = {kind: kind in keys and bool(node_tables[kind].named(*self.keys.label_columns)) for kind in kinds}
        predicted = assembly.predicted_kind(has_labels, self.keys, schema)

        nodes: dict[str, Nodes] = {}
        numbers: dict[_Side, np.ndarray] = {}
        for kind, own_sides in sides.items():
            own_keys = keys.get(kind, self.keys)
            if kind != predicted:
                own_keys = own_keys.without_labels()
            trained = schema["kinds"][kind] if schema else None
            with named_errors(f"The kind {kind!r}"):
                nodes[kind], found = matched_nodes(list(own_sides.values()), node_tables.get(kind), own_keys, trained)
            numbers.update(zip(own_sides, found, strict=True))
        stored = {}
        for name, edges in relations.items():
            ends = np.concatenate([numbers[name, 0], numbers[name, 1]])
            labelled_ends, labels = assembly.labelled_ends(nodes, edges.kinds, ends)
            stored[name] = self._stored(name, edges, ends, labelled_ends, labels, schema)
        return assembly.graph_of_kinds(nodes, stored, predicted, self.keys, schema)

    def _stored(
        self,
        name: str,
        edges: Edges,
        ends: np.ndarray,
        labelled_ends: np.ndarray,
        labels: Labels,
        schema: Schema | None,
    ) -> Stored:
        """A relation with its weights and columns. No column may repeat the `labels` of the `labelled_ends`."""
        keys = self.keys if self.nodes is None else self.keys.for_edges()
        if len(self.edges) > 1 and edges.table is not None:
            keys = naming.edge_keys(edges.table, keys)
        if schema is not None and "relations" in schema:
            schema = schema["relations"][name]
            if not ends.size:
                return Stored(edges.kinds, ends, None)
        weights, further = edge_weights(edges, keys, schema)
        columns = read_edge_columns(edges.table, further, labelled_ends, labels, keys, schema)
        return Stored(edges.kinds, ends, weights, columns, naming.described(edges, keys))

    def _check_named_columns(self) -> None:
        """Stops at a key whose column no table has. Among several tables, a key applies to those that have it."""
        node_tables = list(self.nodes.values()) if isinstance(self.nodes, dict) else [self.nodes]
        edge_tables = [edges.table for edges in self.edges.values()]
        for setting in dict.fromkeys([*COLUMN_LISTS, *_NODE_COLUMNS, *_EDGE_COLUMNS]):
            tables = edge_tables if setting in _EDGE_COLUMNS else node_tables
            if setting in COLUMN_LISTS:
                tables = [*node_tables, *edge_tables]
            elif len(self.edges) == 1 and not isinstance(self.nodes, dict):
                continue  # there is one such table, and its reader checks the key
            given = [table for table in tables if table is not None]
            for key in self.keys.columns(setting):
                is_found = isinstance(key, str) and any(table.matching(key) for table in given)
                if given and not is_found:
                    given[0].asked(setting, key)

    def _keys_by_name(self) -> Keys:
        """The keys for a model to keep, with names for positions, as a later file's columns may be in another order."""
        keys = self.keys.changed()
        edges, *others = self.edges.values()
        if self.keys.header and edges.table is not None and edges.table.has_header and not others:
            names = list(edges.table.columns)
            keys["source"], keys["target"] = (names.index(name) for name in edges.end_columns)
        settings = _NODE_COLUMNS if others else _NODE_COLUMNS + _EDGE_COLUMNS
        for key in keys.keys() & settings:
            table = edges.table if key in _EDGE_COLUMNS else self.nodes
            if isinstance(table, Table) and table.has_header:
                keys[key] = _by_name(table, keys[key])
        return Keys(**keys)


def _by_name(table: Table, key: Any) -> Any:
    if isinstance(key, tuple):
        return tuple(_by_name(table, column) for column in key)
    name = table.find(key) if isinstance(key, int) else None
    return key if name is None or name in table.unnamed else name
