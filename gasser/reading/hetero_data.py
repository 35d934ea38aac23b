"""Reads PyTorch Geometric's `HeteroData`, by applying `Arrays` to each node store and each edge store."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import torch

from gasser.errors import GasserError
from gasser.graph import Graph, check_edges, checked_features
from gasser.reading.arrays import Arrays
from gasser.reading.build import Nodes, Schema, named_errors
from gasser.reading.keys import Keys, listed
from gasser.reading.kinds import assembly
from gasser.reading.kinds.assembly import RawRelation


class Triple(NamedTuple):
    """An edge type. `source` and `target` are kinds of node."""

    source: str
    relation: str
    target: str


def arrays_of(data: Any, keys: Keys, name: str = "The graph", verbose: bool = False) -> Arrays:
    """Returns the reader for a `HeteroData`, a `Data`, or a dictionary of arrays."""
    if hasattr(type(data), "edge_items"):  # a `HeteroData`, recognised without importing PyTorch Geometric
        return Stores(data, keys, name)
    if keys.relation is not None or keys.kind is not None or keys.paths:
        raise GasserError("dataset.relation, dataset.kind and dataset.paths need tables or a HeteroData: unset them.")
    return Arrays(data, keys, name, verbose)


class Stores(Arrays):
    """Reads `stored`: a `HeteroData`, or a mapping from each kind of node and each `Triple` to a dict of arrays."""

    @property
    def _stores(self) -> Mapping[Any, Any]:
        data = self.stored
        return data if isinstance(data, Mapping) else dict([*data.node_items(), *data.edge_items()])

    def graph(self, schema: Schema | None = None) -> Graph:
        if schema is not None and not schema.get("by_kind"):
            raise GasserError("The model was trained on one kind of node, and this graph has several: train on it.")
        triples = _triples_by_name([Triple(*key) for key in self._stores if isinstance(key, tuple)], schema)
        relations = {name: self._read_relation(name, triple, schema) for name, triple in triples.items()}
        kinds = schema["kinds"] if schema else [key for key in self._stores if isinstance(key, str)]
        min_sizes = dict.fromkeys(kinds, 0)  # how many nodes of each kind the edges imply
        for edges in relations.values():
            for kind, ends in zip(edges.kinds, edges.ends, strict=True):
                min_sizes[kind] = max(min_sizes.get(kind, 0), int(ends.max(initial=-1)) + 1)

        label_names = () if self.keys.label is None else ("y", str(self.keys.label))
        labelled = [kind for kind in min_sizes if any(name in self._stores.get(kind, {}) for name in label_names)]
        predicted_kind = assembly.predicted_kind(list(min_sizes), labelled, self.keys, schema)
        nodes = {kind: self._read_nodes(kind, size, kind == predicted_kind) for kind, size in min_sizes.items()}
        for name, edges in relations.items():
            store = self._stores[triples[name]]
            keys = self.keys if self.keys.time in store else replace(self.keys, time=None)
            ends, labels = assembly.labelled_ends(nodes, edges.kinds, edges.ends)
            trained = schema["relations"][name] if schema else None
            columns = Arrays(store, keys, name).edge_columns(torch.from_numpy(ends), labels, trained)
            relations[name] = replace(edges, columns=columns)
        return assembly.graph_of_kinds(nodes, relations, predicted_kind, self.keys, schema)

    def _read_relation(self, name: str, triple: Triple, schema: Schema | None) -> RawRelation:
        trained = schema["relations"][name] if schema else None
        with named_errors(f"The relation {name!r}"):
            edge_index, weights, _ = Arrays(self._stores[triple], self.keys).edges(trained)
            check_edges(edge_index.long(), weights)
        values = None if weights is None else weights.float().numpy()
        kinds = triple.source, triple.target
        return RawRelation(kinds, edge_index.long().numpy(), values, schema={"columns": kinds, "in_column": False})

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


def _triples_by_name(triples: Sequence[Triple], trained: Schema | None) -> Mapping[str, Triple]:
    """Names each triple by its relation, or by all three parts if two triples share a relation.

    With a `trained` model's schema, returns the triples that match the model's relations.
    """
    if trained is None:
        counts = Counter(triple.relation for triple in triples)
        return {triple.relation if counts[triple.relation] == 1 else "_".join(triple): triple for triple in triples}
    relations = {}
    for name, relation in trained["relations"].items():
        kinds = list(relation["kinds"])
        with_same_kinds = [triple for triple in triples if [triple.source, triple.target] == kinds]
        matching = [triple for triple in with_same_kinds if name in (triple.relation, "_".join(triple))]
        if not matching:
            raise GasserError(f"The model was trained with the relation {name!r} of {listed(kinds)}: add it.")
        relations[name] = matching[0]
    return relations
