"""PyTorch Geometric's `HeteroData`, each of whose stores is read as a `Data` is."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch

from gasser.errors import GasserError
from gasser.graph import Graph, check_edges, checked_features
from gasser.reading.arrays import Arrays
from gasser.reading.build import Nodes, Schema, named_errors
from gasser.reading.keys import Keys, listed
from gasser.reading.kinds import assembly
from gasser.reading.kinds.assembly import Stored

Triple = tuple[str, str, str]  # the sources' kind, the relation and the targets' kind


def arrays_of(data: Any, keys: Keys, name: str = "The graph", verbose: bool = False) -> Arrays:
    if hasattr(type(data), "edge_items"):
        return Stores(data, keys, name)
    if keys.relation is not None or keys.kind is not None or keys.paths:
        raise GasserError("dataset.relation, dataset.kind and dataset.paths need tables or a HeteroData: unset them.")
    return Arrays(data, keys, name, verbose)


class Stores(Arrays):
    """`stored` is a `HeteroData`, or a dictionary of arrays for each kind's name and each relation's triple."""

    @property
    def _stores(self) -> Mapping[Any, Any]:
        data = self.stored
        return data if isinstance(data, Mapping) else dict([*data.node_items(), *data.edge_items()])

    def graph(self, schema: Schema | None = None) -> Graph:
        if schema is not None and not schema.get("by_kind"):
            raise GasserError("The model was trained on one kind of node, and this graph has several: train on it.")
        triples = _by_name([key for key in self._stores if isinstance(key, tuple)], schema)
        stored = {name: self._edges(name, triple, schema) for name, triple in triples.items()}
        kinds = schema["kinds"] if schema else [key for key in self._stores if isinstance(key, str)]
        sizes = dict.fromkeys(kinds, 0)
        for edges in stored.values():
            for kind, ends in zip(edges.kinds, edges.ends, strict=True):
                sizes[kind] = max(sizes.get(kind, 0), int(ends.max(initial=-1)) + 1)

        labels = () if self.keys.label is None else ("y", str(self.keys.label))
        has_labels = {kind: any(name in self._stores.get(kind, {}) for name in labels) for kind in sizes}
        predicted = assembly.predicted_kind(has_labels, self.keys, schema)
        nodes = {kind: self._kind(kind, size, kind == predicted) for kind, size in sizes.items()}
        for name, edges in stored.items():
            store = self._stores[triples[name]]
            keys = self.keys if self.keys.time in store else replace(self.keys, time=None)
            ends, known = assembly.labelled_ends(nodes, edges.kinds, edges.ends)
            trained = schema["relations"][name] if schema else None
            columns = Arrays(store, keys, name).edge_columns(torch.from_numpy(ends), known, trained)
            stored[name] = replace(edges, columns=columns)
        return assembly.graph_of_kinds(nodes, stored, predicted, self.keys, schema)

    def _edges(self, name: str, triple: Triple, schema: Schema | None) -> Stored:
        trained = schema["relations"][name] if schema else None
        with named_errors(f"The relation {name!r}"):
            edge_index, weights, _ = Arrays(self._stores[triple], self.keys).edges(trained)
            check_edges(edge_index.long(), weights)
        values = None if weights is None else weights.float().numpy()
        kinds = triple[0], triple[2]
        return Stored(kinds, edge_index.long().numpy(), values, schema={"columns": kinds, "in_column": False})

    def _kind(self, kind: str, named: int, predicted: bool) -> Nodes:
        """The nodes of one kind. `named` is how many there must be for the edges."""
        store = self._stores.get(kind, {})
        arrays = Arrays(store, self.keys if predicted else self.keys.without_labels())
        with named_errors(f"The kind {kind!r}"):
            count = len(store["y"]) if "y" in store else named
            nodes, n = arrays.nodes(int(store.get("num_nodes") or count))
            if named > n:
                raise GasserError(f"An edge names node {named - 1}, but the nodes are 0 to {n - 1}: fix it.")
            features = None if nodes.features is None else checked_features(nodes.features)
        return replace(nodes, features=features, ids=nodes.ids or tuple(map(str, range(n))))


def _by_name(triples: Sequence[Triple], trained: Schema | None) -> Mapping[str, Triple]:
    """Each triple by its relation's name, or by all three where two share that. A later graph has the model's."""
    if trained is None:
        counts = Counter(triple[1] for triple in triples)
        return {triple[1] if counts[triple[1]] == 1 else "_".join(triple): triple for triple in triples}
    relations = {}
    for name, relation in trained["relations"].items():
        kinds = list(relation["kinds"])
        alike = [triple for triple in triples if [triple[0], triple[2]] == kinds]
        found = [triple for triple in alike if name in (triple[1], "_".join(triple))]
        if not found:
            raise GasserError(f"The model was trained with the relation {name!r} of {listed(kinds)}: add it.")
        relations[name] = found[0]
    return relations
