"""Assembles one `Graph` from the nodes of each kind (node type) and the edges of each relation (edge type).

Throughout, `trained` is the schema of a trained model, which new data must match. It is None for training data.
"""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace

import numpy as np
import torch
from torch import Tensor

from gasser.edge_rows import EdgeRows
from gasser.errors import GasserError
from gasser.features.path_graphs import metapath_features, path_edges, stored_edges
from gasser.features.relations import joint_features
from gasser.graph import UNKNOWN_KIND, Graph, check_edges
from gasser.hetero import Hetero, Path, Relation
from gasser.reading import limits
from gasser.reading.build import EdgeColumns, Nodes, Schema, build_graph, is_constant, named_errors
from gasser.reading.keys import Keys, as_values, folded, listed
from gasser.reading.kinds.leaks import check_relations
from gasser.reading.kinds.paths import choose_paths
from gasser.reading.labels import Labels
from gasser.support.scaling import Scaling, typical_weight
from gasser.support.sparse import fastest_form, take_rows

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class RawRelation:
    """One relation's edges as they were read, before self-loops and zero weights are removed."""

    kinds: tuple[str, str]
    ends: np.ndarray  # (2, e): indices within each end's kind, or among all nodes if one node table serves all kinds
    weights: np.ndarray | None
    columns: EdgeColumns = field(default_factory=EdgeColumns)
    schema: Schema = field(default_factory=dict)


RawRelations = Mapping[str, RawRelation]  # by relation name


def graph_of_kinds(
    nodes: Mapping[str, Nodes], raw_relations: RawRelations, kind: str | None, keys: Keys, trained: Schema | None
) -> Graph:
    """Builds the graph of the predicted `kind`, or of all kinds if it is None. Each kind has its own `Nodes`."""
    # The predicted kind comes first, and the others keep their order.
    kinds = list(trained["kinds"]) if trained else sorted(nodes, key=lambda name: name != kind)
    nodes = {name: _drop_unused_features(name, nodes[name], trained) for name in kinds}
    hetero, raw_relations = _number_all_nodes(nodes, raw_relations)
    hetero = _complete_hetero(hetero, nodes, raw_relations, kind, keys, trained)
    if kind is not None and trained is None and not keys.paths:
        check_relations(hetero, nodes[kind].labels)
    graph = _graph_of_all_kinds(hetero) if kind is None else _graph_of_one_kind(hetero, nodes[kind], keys, trained)
    column_summaries = {}
    for name, kind_nodes in nodes.items():
        for column, summary in kind_nodes.summary.get("columns", {}).items():
            column_summaries[column if name == kind else f"{name}: {column}"] = summary
    reader_schema = {"by_kind": True, "keys": keys.stored()}
    schema = trained or (graph.schema | _hetero_schema(hetero, nodes, raw_relations, kind) | reader_schema)
    return replace(graph, hetero=hetero, schema=schema, summary={"columns": column_summaries})


def _number_all_nodes(nodes: Mapping[str, Nodes], relations: RawRelations) -> tuple[Hetero, RawRelations]:
    """Numbers the nodes one kind after another. Returns a `Hetero` of only nodes, and the renumbered relations."""
    sizes = [len(kind_nodes.ids or ()) for kind_nodes in nodes.values()]
    limits.check_shape(sum(sizes))
    first_index = dict(zip(nodes, np.cumsum([0, *sizes]), strict=False))
    renumbered = {}
    for name, edges in relations.items():
        offsets = np.array([[first_index[end_kind]] for end_kind in edges.kinds])  # (2, 1)
        renumbered[name] = replace(edges, ends=edges.ends + offsets)
    ids = tuple(f"{name}:{node}" for name, kind_nodes in nodes.items() for node in kind_nodes.ids or ())
    return Hetero(tuple(nodes), kind_of=np.arange(len(nodes)).repeat(sizes), ids=ids, relations={}), renumbered


def attach_relations(
    graph: Graph, kinds: Sequence[str], raw_relations: RawRelations, keys: Keys, trained: Schema | None
) -> Graph:
    """Adds `hetero` to a graph whose nodes all come from one table. With a single kind, it also gets metapaths."""
    kind_of = np.zeros(graph.num_nodes, np.int64) if graph.kinds is None else graph.kinds.numpy()
    hetero = Hetero(tuple(kinds), kind_of, tuple(graph.ids), relations={})
    nodes = dict.fromkeys(kinds, Nodes(schema={"features": "structural"}))  # "structural" means no input features.
    if not graph.is_featureless:
        for kind in kinds:
            rows = torch.from_numpy(hetero.nodes_of(kind))
            features = graph.features if len(kinds) == 1 else take_rows(graph.features, rows)
            nodes[kind] = Nodes(features, schema=graph.schema)
    predicted = kinds[0] if len(kinds) == 1 else None
    hetero = _complete_hetero(hetero, nodes, raw_relations, predicted, keys, trained)
    if trained is None and not keys.paths:
        check_relations(hetero, Labels(labels=graph.labels, targets=graph.targets))
    schema = trained or (graph.schema | _hetero_schema(hetero, nodes, raw_relations, predicted))
    return replace(graph, hetero=hetero, schema=schema)


def merge_relations(raw_relations: Sequence[RawRelation]) -> tuple[Tensor, Tensor | None]:
    """Concatenates the relations into one `edge_index` with weights. Several are each scaled to median weight 1."""
    ends = [torch.from_numpy(edges.ends) for edges in raw_relations]
    if len(raw_relations) == 1:
        (edges,) = raw_relations
        return ends[0], None if edges.weights is None else torch.from_numpy(_weights_or_ones(edges))
    weights = [torch.from_numpy(_weights_or_ones(edges)) for edges in raw_relations]
    return torch.cat(ends, 1), torch.cat([values / typical_weight(values[values > 0]) for values in weights])


def _weights_or_ones(edges: RawRelation) -> np.ndarray:
    return np.ones(edges.ends.shape[1], np.float32) if edges.weights is None else edges.weights.astype(np.float32)


def kinds_of_nodes(ids: Sequence[str], kinds: Sequence[str], raw_relations: Sequence[RawRelation]) -> Tensor:
    """Each node's index into `kinds`, from its edges. An isolated node's comes from its id's prefix, as in user:7."""
    kind_of = np.full(len(ids), UNKNOWN_KIND)
    for edges in raw_relations:
        for kind, nodes in zip(edges.kinds, edges.ends, strict=True):
            kind_of[nodes] = kinds.index(kind)
    for node in np.flatnonzero(kind_of == UNKNOWN_KIND).tolist():
        matching = (index for index, kind in enumerate(kinds) if ids[node].startswith(f"{kind}:"))
        kind_of[node] = next(matching, UNKNOWN_KIND)
    return torch.from_numpy(kind_of)


def predicted_kind(kinds: list[str], labelled: list[str], keys: Keys, trained: Schema | None) -> str | None:
    """The kind to predict: the model's, `dataset.kind`, the only kind, or the only labelled kind. Otherwise None."""
    if trained is not None:
        return trained["kind"]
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


def labelled_ends(nodes: Mapping[str, Nodes], kinds: Sequence[str], ends: np.ndarray) -> tuple[np.ndarray, Labels]:
    """The (2, e) node indices and the labels against which a relation's columns are checked for leaks.

    If the relation joins two kinds, both rows are those of the first labelled kind, so that they index its labels.
    """
    labelled_sides = [side for side, kind in enumerate(kinds) if nodes[kind].labels]
    if not labelled_sides:
        return ends, Labels()
    side = labelled_sides[0]
    if kinds[0] != kinds[1]:
        ends = ends[[side, side]]
    return ends, nodes[kinds[side]].labels


def _drop_unused_features(kind: str, nodes: Nodes, trained: Schema | None) -> Nodes:
    if trained is None:
        is_used = nodes.features is not None and not is_constant(nodes.features)
    else:
        width = 0 if nodes.features is None else nodes.features.shape[1]
        trained_width = trained["kinds"][kind]["width"]
        is_used = trained_width > 0
        if is_used and width != trained_width:
            problem = f"The kind {kind!r} has {width} features, and the model was trained on {trained_width}"
            raise GasserError(f"{problem}: give the same columns in the same order.")
    return nodes if is_used else replace(nodes, features=None, schema={"features": "structural"})


def _complete_hetero(
    hetero: Hetero, nodes: Mapping[str, Nodes], raw: RawRelations, kind: str | None, keys: Keys, trained: Schema | None
) -> Hetero:
    """Fills in the relations, features, scalings and metapaths of `hetero`."""
    relations = {name: _build_relation(name, edges, keys) for name, edges in raw.items()}
    matrices = {name: kind_nodes.features for name, kind_nodes in nodes.items()}
    features = {name: fastest_form(matrix) for name, matrix in matrices.items() if matrix is not None}
    if trained is not None:
        scalings = {name: Scaling(**trained["kinds"][name]["scaling"]) for name in features}
        paths = tuple(Path(path["name"], tuple(path["kinds"]), tuple(path["relations"])) for path in trained["paths"])
        return replace(hetero, relations=relations, features=features, scalings=scalings, paths=paths)
    relations = _drop_reverse_relations(relations)
    _log_sizes(hetero, relations, kind)
    if keys.time is not None and all(relation.rows.times is None for relation in relations.values()):
        raise GasserError(f"No relation has a column {keys.time!r}: set dataset.time to another, or to null.")
    if kind is None and keys.paths:
        raise GasserError("dataset.paths start from the kind that has labels, and none has: set dataset.kind.")
    paths = () if kind is None else choose_paths(hetero.kinds, relations, keys.paths)
    scalings = {name: Scaling.fit("auto", matrix, nodes[name].schema) for name, matrix in features.items()}
    return replace(hetero, relations=relations, features=features, scalings=scalings, paths=paths)


def _hetero_schema(hetero: Hetero, nodes: Mapping[str, Nodes], raw_relations: RawRelations, kind: str | None) -> Schema:
    schema: Schema = {"kind": kind, "kinds": {}, "relations": {}, "paths": list(map(asdict, hetero.paths))}
    for name, kind_nodes in nodes.items():
        width = hetero.features[name].shape[1] if name in hetero.features else 0
        scaling = hetero.scalings.get(name, Scaling())
        schema["kinds"][name] = kind_nodes.schema | {"width": width, "scaling": asdict(scaling)}
    for name in hetero.relations:
        edges = raw_relations[name]
        schema["relations"][name] = edges.schema | {"kinds": edges.kinds, "edge_columns": edges.columns.schema}
    return schema


def _build_relation(name: str, edges: RawRelation, keys: Keys) -> Relation:
    """Validates the edges, and drops self-loops and edges of weight 0."""
    ends = edges.ends.astype(np.int64)
    weights = _weights_or_ones(edges)
    with named_errors(name):
        check_edges(torch.from_numpy(ends), torch.from_numpy(weights))
    rows = EdgeRows(ends, weights, edges.columns.columns, edges.columns.times, keys.edge_features)
    return Relation(edges.kinds, rows.where((ends[0] != ends[1]) & (weights > 0)))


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
    stride = first.rows.ends.max() + 1
    forward, backward = first.rows.ends, second.rows.ends[::-1]
    return np.array_equal(np.sort(forward[0] * stride + forward[1]), np.sort(backward[0] * stride + backward[1]))


def _log_sizes(hetero: Hetero, relations: Mapping[str, Relation], kind: str | None) -> None:
    log.info("Nodes: %s.", ", ".join(f"{len(hetero.nodes_of(name)):,} of {name!r}" for name in hetero.kinds))
    for name, relation in relations.items():
        log.info("%r: %s edges from %r to %r.", name, f"{len(relation.rows):,}", *relation.kinds)
    if kind is None:
        log.info("No kind has labels of its own, so all are embedded; dataset.kind chooses one.")


def _graph_of_one_kind(hetero: Hetero, nodes: Nodes, keys: Keys, trained: Schema | None) -> Graph:
    """The predicted kind's graph: the union of its metapath graphs, with structural features if it has no others."""
    edge_index, weights = _concatenate_edges([path_edges(hetero, path) for path in hetero.paths])
    if nodes.features is None:
        nodes = replace(nodes, features=metapath_features(hetero), schema={"features": "paths"})
    return build_graph(nodes, len(nodes.ids or ()), edge_index, weights, keys, trained)


def _graph_of_all_kinds(hetero: Hetero) -> Graph:
    edge_index, weights = _concatenate_edges(list(map(stored_edges, hetero.relations.values())))
    features = joint_features(hetero, hetero.kinds, {})
    schema: Schema = {"features": "kinds", "measures": []}  # No column is listed as a raw quantity: all are scaled.
    graph = Graph.build(features, edge_index, weights, node_ids=hetero.ids, schema=schema)
    return replace(graph, kinds=torch.from_numpy(hetero.kind_of))


def _concatenate_edges(edges: Sequence[tuple[Tensor, Tensor]]) -> tuple[Tensor, Tensor]:
    return torch.cat([ends for ends, _ in edges], 1), torch.cat([weights for _, weights in edges])
