"""Reads PyTorch Geometric's `HeteroData`, by applying `Arrays` to each node store and each edge store.

A kind is a node type. `schema` is the trained model's when reading new data, and None in training.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import torch

from gasser.errors import GasserError
from gasser.graph import Graph, check_edges, checked_features
from gasser.reading.arrays import Arrays
from gasser.reading.build import EdgeColumns, Nodes, Schema, named_errors
from gasser.reading.keys import Keys, listed
from gasser.reading.kinds import assembly
from gasser.reading.kinds.assembly import RawRelation


class EdgeType(NamedTuple):
    source_kind: str
    relation: str
    target_kind: str


def arrays_of(data: Any, keys: Keys, name: str = "The graph", verbose: bool = False) -> Arrays:
    """Returns the reader for a `HeteroData`, a `Data`, or a dictionary of arrays."""
    if hasattr(type(data), "edge_items"):  # a `HeteroData`, recognised without importing PyTorch Geometric
        return HeteroArrays(data, keys, name)
    if keys.relation is not None or keys.kind is not None or keys.paths:
        raise GasserError("dataset.relation, dataset.kind and dataset.paths need tables or a HeteroData: unset them.")
    return Arrays(data, keys, name, verbose)


class HeteroArrays(Arrays):
    """Reads `stored`: a `HeteroData`, or a mapping from each kind and each edge type to a dict of arrays."""

    @property
    def _stores(self) -> Mapping[Any, Any]:
        data = self.stored
        return data if isinstance(data, Mapping) else dict(data.node_items()) | dict(data.edge_items())

    def graph(self, schema: Schema | None = None) -> Graph:
        if schema is not None and not schema.get("by_kind"):
            raise GasserError("The model was trained on one kind of node, and this graph has several: train on it.")
        stored_edge_types = [EdgeType(*key) for key in self._stores if isinstance(key, tuple)]
        if schema is None:
            edge_types = _name_edge_types(stored_edge_types)
            kinds = [key for key in self._stores if isinstance(key, str)]
        else:
            edge_types = _match_edge_types(stored_edge_types, schema)
            kinds = list(schema["kinds"])
        relations = {name: self._read_relation(name, edge_type, schema) for name, edge_type in edge_types.items()}

        min_sizes = _min_sizes(kinds, relations.values())
        labelled_kinds = [kind for kind in min_sizes if self._has_labels(kind)]
        predicted_kind = assembly.choose_predicted_kind(list(min_sizes), labelled_kinds, self.keys, schema)
        nodes = {kind: self._read_nodes(kind, size, kind == predicted_kind) for kind, size in min_sizes.items()}

        # Edge attributes are read last, since they are checked for leaks of the nodes' labels.
        for name, relation in relations.items():
            columns = self._read_edge_attributes(name, edge_types[name], relation, nodes, schema)
            relations[name] = replace(relation, columns=columns)
        return assembly.build_hetero_graph(nodes, relations, predicted_kind, self.keys, schema)

    def _has_labels(self, kind: str) -> bool:
        store = self._stores.get(kind, {})
        return self.keys.label is not None and ("y" in store or str(self.keys.label) in store)

    def _read_relation(self, name: str, edge_type: EdgeType, schema: Schema | None) -> RawRelation:
        with named_errors(f"The relation {name!r}"):
            edge_index, weights, _ = Arrays(self._stores[edge_type], self.keys).edges(_relation_schema(name, schema))
            check_edges(edge_index.long(), weights)
        edge_weights = None if weights is None else weights.float().numpy()
        kinds = edge_type.source_kind, edge_type.target_kind
        return RawRelation(kinds, edge_index.long().numpy(), edge_weights, schema=_edge_table_schema(kinds))

    def _read_edge_attributes(
        self, name: str, edge_type: EdgeType, relation: RawRelation, nodes: dict[str, Nodes], schema: Schema | None
    ) -> EdgeColumns:
        """Raises if an attribute copies the labels of the edges' endpoints."""
        store = self._stores[edge_type]
        keys = self.keys if self.keys.time in store else replace(self.keys, time=None)
        # The check needs both endpoints to index one set of labels, so an endpoint of an unlabelled kind is replaced by
        # the edge's labelled endpoint.
        endpoints_for_leak_check, labels = assembly.labelled_ends(nodes, relation.kinds, relation.ends)
        arrays = Arrays(store, keys, name)
        return arrays.edge_columns(torch.from_numpy(endpoints_for_leak_check), labels, _relation_schema(name, schema))

    def _read_nodes(self, kind: str, min_size: int, is_predicted: bool) -> Nodes:
        """Reads the nodes of one kind, of which the edges imply at least `min_size`."""
        store = self._stores.get(kind, {})
        arrays = Arrays(store, self.keys if is_predicted else self.keys.without_labels())
        with named_errors(f"The kind {kind!r}"):
            default_size = len(store["y"]) if "y" in store else min_size
            nodes, num_nodes = arrays.nodes(int(store.get("num_nodes") or default_size))
            if min_size > num_nodes:
                raise GasserError(f"An edge names node {min_size - 1}, but the nodes are 0 to {num_nodes - 1}: fix it.")
            features = None if nodes.features is None else checked_features(nodes.features)
        return replace(nodes, features=features, ids=nodes.ids or tuple(map(str, range(num_nodes))))


def _relation_schema(name: str, schema: Schema | None) -> Schema | None:
    return None if schema is None else schema["relations"][name]


def _edge_table_schema(kinds: tuple[str, str]) -> Schema:
    """Returns what a model stores so that it can later be applied to edge tables in place of a `HeteroData`.

    The model then expects a table for each relation, whose two columns are named after the relation's `kinds`.
    """
    return {"columns": kinds, "in_column": False}  # False: the relation is not a value in a column of a shared table


def _min_sizes(kinds: Sequence[str], relations: Iterable[RawRelation]) -> dict[str, int]:
    """Returns how many nodes the edges imply, for each of the `kinds` and for any other kind that has edges."""
    sizes = dict.fromkeys(kinds, 0)
    for relation in relations:
        for kind, node_indices in zip(relation.kinds, relation.ends, strict=True):
            implied_size = int(node_indices.max(initial=-1)) + 1
            sizes[kind] = max(sizes.get(kind, 0), implied_size)
    return sizes


def _name_edge_types(edge_types: Sequence[EdgeType]) -> dict[str, EdgeType]:
    """Names each edge type by its relation, or by all three parts if two edge types share a relation."""
    counts = Counter(edge_type.relation for edge_type in edge_types)
    by_name = {}
    for edge_type in edge_types:
        name = edge_type.relation if counts[edge_type.relation] == 1 else "_".join(edge_type)
        by_name[name] = edge_type
    return by_name


def _match_edge_types(edge_types: Sequence[EdgeType], schema: Schema) -> dict[str, EdgeType]:
    """Returns the edge type for each relation that the model was trained with."""
    by_name: dict[str, EdgeType] = {}
    for name, relation_schema in schema["relations"].items():
        kinds = list(relation_schema["kinds"])
        for edge_type in edge_types:
            has_same_kinds = [edge_type.source_kind, edge_type.target_kind] == kinds
            if has_same_kinds and name in (edge_type.relation, "_".join(edge_type)):
                by_name.setdefault(name, edge_type)
        if name not in by_name:
            raise GasserError(f"The model was trained with the relation {name!r} of {listed(kinds)}: add it.")
    return by_name
