"""Assembles one `Graph` from the nodes of each kind (node type) and the edges of each relation (edge type)."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gasser.edge_rows import EdgeRows
from gasser.errors import GasserError
from gasser.features.path_graphs import metapath_features, path_edges, stored_edges
from gasser.features.relations import joint_features
from gasser.graph import UNKNOWN_KIND, Graph, check_edges
from gasser.hetero import Hetero, Metapath, Relation
from gasser.reading import limits
from gasser.reading.build import EdgeColumns, Nodes, Schema, build_graph, is_constant, named_errors
from gasser.reading.keys import Keys, as_values, folded, listed
from gasser.reading.kinds.leaks import check_label_leaks
from gasser.reading.kinds.paths import choose_paths
from gasser.reading.labels import Labels
from gasser.support.scaling import Scaling, typical_weight
from gasser.support.sparse import fastest_form, take_rows

log = logging.getLogger(__name__)

_FEATURELESS_SCHEMA = {"features": "structural"}  # The nodes have no input features, so any are built from the edges.


@dataclass(frozen=True, eq=False)
class RawRelation:
    """One relation's edges as they were read, before self-loops and zero weights are removed."""

    kinds: tuple[str, str]  # of its sources and of its targets
    ends: np.ndarray  # (2, e): indices within each end's kind, or among all nodes if one node table serves all kinds
    weights: np.ndarray | None
    columns: EdgeColumns = field(default_factory=EdgeColumns)
    schema: Schema = field(default_factory=dict)


RawRelations = Mapping[str, RawRelation]  # by relation name


def build_hetero_graph(
    nodes: Mapping[str, Nodes],
    raw_relations: RawRelations,
    predicted_kind: str | None,
    keys: Keys,
    trained_schema: Schema | None,
) -> Graph:
    """Builds the graph from separate `Nodes` for each kind.

    Only the nodes of the `predicted_kind` are embedded and classified. If it is None, all nodes are embedded.
    `trained_schema` is a trained model's schema, which new data must match. It is None for training data.
    """
    kinds = _ordered_kinds(list(nodes), predicted_kind, trained_schema)
    nodes = {kind: _drop_unused_features(kind, nodes[kind], trained_schema) for kind in kinds}
    raw_relations = _renumber_across_kinds(raw_relations, nodes)
    summary = {"columns": _column_summaries(nodes, predicted_kind)}
    hetero = _hetero_of_nodes(nodes)
    hetero = _with_relations_and_features(hetero, raw_relations, nodes, keys)
    if trained_schema is not None:
        hetero = _with_trained_paths_and_scalings(hetero, trained_schema)
        graph = _graph_to_embed(hetero, nodes, predicted_kind, keys, trained_schema)
        return replace(graph, hetero=hetero, schema=trained_schema, summary=summary)

    hetero = _fit_hetero(hetero, nodes, predicted_kind, keys)
    if predicted_kind is not None and not keys.paths:  # By naming the paths, the user declares that they do not leak.
        check_label_leaks(hetero, nodes[predicted_kind].labels)
    graph = _graph_to_embed(hetero, nodes, predicted_kind, keys, trained_schema=None)
    schema = graph.schema | _hetero_schema(hetero, nodes, raw_relations, predicted_kind)
    schema |= {"by_kind": True, "keys": keys.stored()}  # "by_kind": new data must be read by this function too.
    return replace(graph, hetero=hetero, schema=schema, summary=summary)


def _ordered_kinds(kinds: list[str], predicted_kind: str | None, trained_schema: Schema | None) -> list[str]:
    """The order in which the kinds' nodes are numbered. `Hetero` needs the predicted kind first."""
    if trained_schema is not None:
        return list(trained_schema["kinds"])
    others = [kind for kind in kinds if kind != predicted_kind]
    return others if predicted_kind is None else [predicted_kind, *others]


def _renumber_across_kinds(raw_relations: RawRelations, nodes: Mapping[str, Nodes]) -> RawRelations:
    """Converts node indices within a kind to indices among all nodes, which are numbered one kind after another."""
    first_index = {}
    num_nodes = 0
    for kind, kind_nodes in nodes.items():
        first_index[kind] = num_nodes
        num_nodes += len(kind_nodes.ids or ())
    limits.check_shape(num_nodes)
    renumbered = {}
    for name, raw in raw_relations.items():
        offsets = np.array([first_index[kind] for kind in raw.kinds])
        renumbered[name] = replace(raw, ends=raw.ends + offsets[:, None])
    return renumbered


def _hetero_of_nodes(nodes: Mapping[str, Nodes]) -> Hetero:
    """A `Hetero` with the nodes' kinds and ids, and no relations yet."""
    sizes = [len(kind_nodes.ids or ()) for kind_nodes in nodes.values()]
    ids = tuple(f"{kind}:{node_id}" for kind, kind_nodes in nodes.items() for node_id in kind_nodes.ids or ())
    return Hetero(kinds=tuple(nodes), kind_of=np.arange(len(nodes)).repeat(sizes), ids=ids, relations={})


def _column_summaries(nodes: Mapping[str, Nodes], predicted_kind: str | None) -> dict[str, Any]:
    """The statistics of every kind's columns. Except for the predicted kind's, a name is prefixed with its kind."""
    summaries = {}
    for kind, kind_nodes in nodes.items():
        for column, summary in kind_nodes.summary.get("columns", {}).items():
            name = column if kind == predicted_kind else f"{kind}: {column}"
            summaries[name] = summary
    return summaries


def attach_relations(
    graph: Graph, kinds: Sequence[str], raw_relations: RawRelations, keys: Keys, trained_schema: Schema | None
) -> Graph:
    """Adds `hetero` to a graph whose nodes all come from one table. With a single kind, it also gets metapaths."""
    kind_of_node = np.zeros(graph.num_nodes, np.int64) if graph.kinds is None else graph.kinds.numpy()
    hetero = Hetero(tuple(kinds), kind_of_node, tuple(graph.ids), relations={})
    nodes = _features_by_kind(graph, hetero)
    hetero = _with_relations_and_features(hetero, raw_relations, nodes, keys)
    if trained_schema is not None:
        hetero = _with_trained_paths_and_scalings(hetero, trained_schema)
        return replace(graph, hetero=hetero, schema=trained_schema)

    predicted_kind = kinds[0] if len(kinds) == 1 else None
    hetero = _fit_hetero(hetero, nodes, predicted_kind, keys)
    if not keys.paths:  # By naming the paths, the user declares that they do not leak.
        check_label_leaks(hetero, Labels(labels=graph.labels, targets=graph.targets))
    schema = graph.schema | _hetero_schema(hetero, nodes, raw_relations, predicted_kind)
    return replace(graph, hetero=hetero, schema=schema)


def _features_by_kind(graph: Graph, hetero: Hetero) -> dict[str, Nodes]:
    """Divides the graph's features among the kinds. Each `Nodes` has only features and a schema: no ids or labels."""
    if graph.is_featureless:
        return {kind: Nodes(schema=_FEATURELESS_SCHEMA) for kind in hetero.kinds}
    nodes = {}
    for kind in hetero.kinds:
        rows = torch.from_numpy(hetero.nodes_of(kind))
        features = graph.features if len(hetero.kinds) == 1 else take_rows(graph.features, rows)
        nodes[kind] = Nodes(features, schema=graph.schema)
    return nodes


def merge_relations(raw_relations: Sequence[RawRelation]) -> tuple[Tensor, Tensor | None]:
    """Returns one `edge_index` and its weights. With several relations, each one's median weight is scaled to 1."""
    if len(raw_relations) == 1:
        (raw,) = raw_relations
        weights = None if raw.weights is None else torch.from_numpy(raw.weights.astype(np.float32))
        return torch.from_numpy(raw.ends), weights
    edge_lists = []
    for raw in raw_relations:
        weights = torch.from_numpy(_weights_or_ones(raw))
        median = typical_weight(weights[weights > 0])
        edge_lists.append((torch.from_numpy(raw.ends), weights / median))
    return _concatenate_edges(edge_lists)


def _weights_or_ones(raw: RawRelation) -> np.ndarray:
    return np.ones(raw.ends.shape[1], np.float32) if raw.weights is None else raw.weights.astype(np.float32)


def kinds_of_nodes(ids: Sequence[str], kinds: Sequence[str], raw_relations: Sequence[RawRelation]) -> Tensor:
    """Each node's index into `kinds`, from its edges. An isolated node uses its id's prefix, as in user:7."""
    kind_of_node = np.full(len(ids), UNKNOWN_KIND)
    for raw in raw_relations:
        for kind, nodes in zip(raw.kinds, raw.ends, strict=True):
            kind_of_node[nodes] = kinds.index(kind)
    for node in np.flatnonzero(kind_of_node == UNKNOWN_KIND).tolist():
        matching = (index for index, kind in enumerate(kinds) if ids[node].startswith(f"{kind}:"))
        kind_of_node[node] = next(matching, UNKNOWN_KIND)
    return torch.from_numpy(kind_of_node)


def choose_predicted_kind(
    kinds: list[str], labelled: list[str], keys: Keys, trained_schema: Schema | None
) -> str | None:
    """The kind to predict: the model's, `dataset.kind`, the only kind, or the only labelled kind. Otherwise None."""
    if trained_schema is not None:
        return trained_schema["kind"]
    if keys.kind is not None:
        matching = [kind for kind in kinds if folded(kind) == folded(keys.kind)]
        if not matching:
            raise GasserError(f"dataset.kind={keys.kind} is not valid: give one of {listed(kinds)}.")
        return matching[0]
    if len(kinds) == 1:
        return kinds[0]
    if len(labelled) > 1:
        raise GasserError(f"{listed(labelled)} have labels: choose, as in 'dataset.kind={as_values(labelled[0])}'.")
    return labelled[0] if labelled else None


def labelled_ends(
    nodes: Mapping[str, Nodes], end_kinds: Sequence[str], edge_index: np.ndarray
) -> tuple[np.ndarray, Labels]:
    """Returns each edge's two nodes, (2, e), and the labels that they index.

    `columns.leaks.check_edges` uses them to find an edge column that copies the labels of its nodes. If the two ends
    are of different kinds, the end that has labels is returned twice.
    """
    source_kind, target_kind = end_kinds
    sources, targets = edge_index
    if source_kind == target_kind:
        return edge_index, nodes[source_kind].labels
    if nodes[source_kind].labels:
        return np.stack([sources, sources]), nodes[source_kind].labels
    if nodes[target_kind].labels:
        return np.stack([targets, targets]), nodes[target_kind].labels
    return edge_index, Labels()


def _drop_unused_features(kind: str, nodes: Nodes, trained_schema: Schema | None) -> Nodes:
    if trained_schema is None:
        is_used = nodes.features is not None and not is_constant(nodes.features)
    else:
        width = 0 if nodes.features is None else nodes.features.shape[1]
        trained_width = trained_schema["kinds"][kind]["width"]
        is_used = trained_width > 0
        if is_used and width != trained_width:
            problem = f"The kind {kind!r} has {width} features, and the model was trained on {trained_width}"
            raise GasserError(f"{problem}: give the same columns in the same order.")
    return nodes if is_used else replace(nodes, features=None, schema=_FEATURELESS_SCHEMA)


def _with_relations_and_features(
    hetero: Hetero, raw_relations: RawRelations, nodes: Mapping[str, Nodes], keys: Keys
) -> Hetero:
    relations = {name: _build_relation(name, raw, keys) for name, raw in raw_relations.items()}
    matrices = {kind: kind_nodes.features for kind, kind_nodes in nodes.items()}
    features = {kind: fastest_form(matrix) for kind, matrix in matrices.items() if matrix is not None}
    return replace(hetero, relations=relations, features=features)


def _with_trained_paths_and_scalings(hetero: Hetero, trained_schema: Schema) -> Hetero:
    stored_paths = trained_schema["paths"]
    paths = tuple(Metapath(path["name"], tuple(path["kinds"]), tuple(path["relations"])) for path in stored_paths)
    scalings = {kind: Scaling(**trained_schema["kinds"][kind]["scaling"]) for kind in hetero.features}
    return replace(hetero, paths=paths, scalings=scalings)


def _fit_hetero(hetero: Hetero, nodes: Mapping[str, Nodes], predicted_kind: str | None, keys: Keys) -> Hetero:
    """For training data: drops redundant relations, chooses the metapaths, and fits each kind's feature scaling."""
    relations = _drop_reverse_relations(hetero.relations)
    _log_sizes(hetero, relations, predicted_kind)
    if keys.time is not None and all(relation.rows.times is None for relation in relations.values()):
        raise GasserError(f"No relation has a column {keys.time!r}: set dataset.time to another, or to null.")
    if predicted_kind is None and keys.paths:
        raise GasserError("dataset.paths start from the kind that has labels, and none has: set dataset.kind.")
    paths = () if predicted_kind is None else choose_paths(hetero.kinds, relations, keys.paths)
    scalings = {kind: Scaling.fit("auto", matrix, nodes[kind].schema) for kind, matrix in hetero.features.items()}
    return replace(hetero, relations=relations, paths=paths, scalings=scalings)


def _hetero_schema(
    hetero: Hetero, nodes: Mapping[str, Nodes], raw_relations: RawRelations, predicted_kind: str | None
) -> Schema:
    """What a model stores about the kinds, relations and metapaths, to read new data in the same way."""
    kind_schemas = {}
    for kind, kind_nodes in nodes.items():
        width = hetero.features[kind].shape[1] if kind in hetero.features else 0
        scaling = hetero.scalings.get(kind, Scaling())
        kind_schemas[kind] = kind_nodes.schema | {"width": width, "scaling": asdict(scaling)}
    relation_schemas = {}
    for name in hetero.relations:
        raw = raw_relations[name]
        relation_schemas[name] = raw.schema | {"kinds": raw.kinds, "edge_columns": raw.columns.schema}
    paths = [asdict(path) for path in hetero.paths]
    return {"kind": predicted_kind, "kinds": kind_schemas, "relations": relation_schemas, "paths": paths}


def _build_relation(name: str, raw: RawRelation, keys: Keys) -> Relation:
    """Validates the edges, and drops self-loops and edges of weight 0."""
    edge_index = raw.ends.astype(np.int64)
    weights = _weights_or_ones(raw)
    with named_errors(name):
        check_edges(torch.from_numpy(edge_index), torch.from_numpy(weights))
    edges = EdgeRows(edge_index, weights, raw.columns.columns, raw.columns.times, as_features=keys.edge_features)
    is_kept = (edge_index[0] != edge_index[1]) & (weights > 0)
    return Relation(raw.kinds, edges.where(is_kept))


def _drop_reverse_relations(relations: Mapping[str, Relation]) -> dict[str, Relation]:
    """Drops empty relations, and those that reverse another, such as PyG's `ToUndirected` adds.

    Of a relation and its reverse, the one with more edge columns is kept.
    """
    kept: dict[str, Relation] = {}
    for name in sorted(relations, key=lambda name: -len(relations[name].rows.columns)):
        relation = relations[name]
        original = next((other for other in kept if _is_reverse(relation, kept[other])), None)
        if original is not None:
            log.info("%r is the reverse of %r, so it is left out.", name, original)
        elif len(relation.rows):
            kept[name] = relation
    if not kept:
        raise GasserError("The graph has no edges: give some.")
    return {name: kept[name] for name in relations if name in kept}


def _is_reverse(first: Relation, second: Relation) -> bool:
    if first.kinds != second.kinds[::-1] or len(first.rows) != len(second.rows) or not len(first.rows):
        return False
    # Encode each edge as source * stride + target, to compare the two sets of edges by sorting.
    forward, backward = first.rows.ends, second.rows.ends[::-1]
    stride = max(forward.max(), backward.max()) + 1
    return np.array_equal(np.sort(forward[0] * stride + forward[1]), np.sort(backward[0] * stride + backward[1]))


def _log_sizes(hetero: Hetero, relations: Mapping[str, Relation], predicted_kind: str | None) -> None:
    log.info("Nodes: %s.", ", ".join(f"{len(hetero.nodes_of(kind)):,} of {kind!r}" for kind in hetero.kinds))
    for name, relation in relations.items():
        log.info("%r: %s edges from %r to %r.", name, f"{len(relation.rows):,}", *relation.kinds)
    if predicted_kind is None:
        log.info("No kind has labels of its own, so all are embedded; dataset.kind chooses one.")


def _graph_to_embed(
    hetero: Hetero, nodes: Mapping[str, Nodes], predicted_kind: str | None, keys: Keys, trained_schema: Schema | None
) -> Graph:
    if predicted_kind is None:
        return _homogeneous_graph(hetero)
    return _metapath_union_graph(hetero, nodes[predicted_kind], keys, trained_schema)


def _metapath_union_graph(hetero: Hetero, nodes: Nodes, keys: Keys, trained_schema: Schema | None) -> Graph:
    """The predicted kind's graph: the union of its metapath graphs. Without features, it gets some from the paths."""
    edge_index, weights = _concatenate_edges([path_edges(hetero, path) for path in hetero.paths])
    if nodes.features is None:
        nodes = replace(nodes, features=metapath_features(hetero), schema={"features": "paths"})
    return build_graph(nodes, len(nodes.ids or ()), edge_index, weights, keys, trained_schema)


def _homogeneous_graph(hetero: Hetero) -> Graph:
    """A homogeneous graph of all nodes and relations, in which each kind has its own feature columns."""
    edge_index, weights = _concatenate_edges([stored_edges(relation) for relation in hetero.relations.values()])
    features = joint_features(hetero, hetero.kinds, relations={})  # without the neighbours' features
    # "measures" lists the columns that still need scaling. There are none, since each kind was scaled by itself.
    schema: Schema = {"features": "kinds", "measures": []}
    graph = Graph.build(features, edge_index, weights, node_ids=hetero.ids, schema=schema)
    return replace(graph, kinds=torch.from_numpy(hetero.kind_of))


def _concatenate_edges(edge_lists: Sequence[tuple[Tensor, Tensor]]) -> tuple[Tensor, Tensor]:
    edge_indices, weights = zip(*edge_lists, strict=True)
    return torch.cat(edge_indices, 1), torch.cat(weights)
