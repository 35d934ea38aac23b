"""Each kind's nodes and each relation's edges become one `Graph`: of the predicted kind, or else of all."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace

import numpy as np
import torch
from torch import Tensor

from gasser.edge_rows import EdgeRows
from gasser.errors import GasserError
from gasser.features.path_graphs import path_edges, stored_edges, surroundings
from gasser.features.relations import joint_features
from gasser.graph import UNKNOWN_KIND, UNLABELLED, Graph, check_edges
from gasser.hetero import Hetero, Path, Relation
from gasser.reading import limits
from gasser.reading.build import EdgeColumns, Nodes, Schema, build_graph, is_constant, named_errors
from gasser.reading.keys import Keys, as_values, folded, listed
from gasser.reading.kinds.paths import chosen_paths
from gasser.reading.labels import Labels, combinations
from gasser.support.scaling import Scaling, typical_weight
from gasser.support.sparse import fastest_form, take_rows

log = logging.getLogger(__name__)

_ENOUGH_LABELS = 20  # beyond one a class, to tell a copy of them from chance


@dataclass(frozen=True, eq=False)
class Stored:
    """A relation's edges as they were read."""

    kinds: tuple[str, str]
    ends: np.ndarray  # (2, e), each numbered among the nodes that it was matched with
    weights: np.ndarray | None
    columns: EdgeColumns = field(default_factory=EdgeColumns)
    schema: Schema = field(default_factory=dict)


def graph_of_kinds(
    nodes: Mapping[str, Nodes], stored: Mapping[str, Stored], kind: str | None, keys: Keys, trained: Schema | None
) -> Graph:
    """The graph of the predicted `kind`, or of all. A later graph has the `trained` model's kinds and relations."""
    kinds = list(trained["kinds"]) if trained else sorted(nodes, key=lambda name: name != kind)  # `kind` comes first
    nodes = {name: _used(name, nodes[name], trained) for name in kinds}
    sizes = [len(own.ids or ()) for own in nodes.values()]
    limits.check_shape(sum(sizes))
    starts = dict(zip(kinds, np.cumsum([0, *sizes]), strict=False))
    relations = {}
    for name, edges in stored.items():
        offsets = np.array([[starts[end]] for end in edges.kinds])
        relations[name] = replace(edges, ends=edges.ends + offsets)
    ids = tuple(f"{name}:{node}" for name, own in nodes.items() for node in own.ids or ())
    hetero = Hetero(tuple(kinds), kind_of=np.arange(len(kinds)).repeat(sizes), ids=ids, relations={})
    hetero, schema = _completed(hetero, nodes, relations, kind, keys, trained)
    if kind is not None and trained is None and not keys.paths:
        _check_no_relation_of_labels(hetero, nodes[kind].labels)
    graph = _of_all_kinds(hetero) if kind is None else _of_one_kind(hetero, nodes[kind], keys, trained)
    columns = {}
    for name, own in nodes.items():
        for column, summary in own.summary.get("columns", {}).items():
            columns[column if name == kind else f"{name}: {column}"] = summary
    schema = trained or graph.schema | schema | {"by_kind": True, "keys": keys.stored()}
    return replace(graph, hetero=hetero, schema=schema, summary={"columns": columns})


def with_relations(
    graph: Graph, kinds: Sequence[str], stored: Mapping[str, Stored], keys: Keys, trained: Schema | None
) -> Graph:
    """Adds the relations to a graph whose one node table serves all its kinds. With one kind, each is a path."""
    kind_of = np.zeros(graph.num_nodes, np.int64) if graph.kinds is None else graph.kinds.numpy()
    hetero = Hetero(tuple(kinds), kind_of, tuple(graph.ids), relations={})
    nodes = dict.fromkeys(kinds, Nodes(schema={"features": "structural"}))
    if not graph.is_featureless:
        for kind in kinds:
            rows = torch.from_numpy(hetero.nodes_of(kind))
            features = graph.features if len(kinds) == 1 else take_rows(graph.features, rows)
            nodes[kind] = Nodes(features, schema=graph.schema)
    hetero, schema = _completed(hetero, nodes, stored, kinds[0] if len(kinds) == 1 else None, keys, trained)
    return replace(graph, hetero=hetero, schema=trained or graph.schema | schema)


def merged(stored: Sequence[Stored]) -> tuple[Tensor, Tensor | None]:
    """All the relations as one `edge_index`, and its weights. Several are each scaled to a typical weight of 1."""
    ends = [torch.from_numpy(edges.ends) for edges in stored]
    if len(stored) == 1:
        return ends[0], None if stored[0].weights is None else torch.from_numpy(_weights(stored[0]))
    weights = [torch.from_numpy(_weights(edges)) for edges in stored]
    return torch.cat(ends, 1), torch.cat([own / typical_weight(own[own > 0]) for own in weights])


def _weights(edges: Stored) -> np.ndarray:
    return np.ones(edges.ends.shape[1], np.float32) if edges.weights is None else edges.weights.astype(np.float32)


def kinds_of_nodes(ids: Sequence[str], kinds: Sequence[str], stored: Sequence[Stored]) -> Tensor:
    """Each node's kind, by its edges. A node with no edge has a kind only if its id starts with it."""
    found = np.full(len(ids), UNKNOWN_KIND)
    for edges in stored:
        for kind, nodes in zip(edges.kinds, edges.ends, strict=True):
            found[nodes] = kinds.index(kind)
    for node in np.flatnonzero(found == UNKNOWN_KIND).tolist():
        named = (number for number, kind in enumerate(kinds) if ids[node].startswith(f"{kind}:"))
        found[node] = next(named, UNKNOWN_KIND)
    return torch.from_numpy(found)


def predicted_kind(has_labels: Mapping[str, bool], keys: Keys, trained: Schema | None) -> str | None:
    if trained is not None:
        return trained["kind"]
    if keys.kind is not None:
        named = [kind for kind in has_labels if folded(kind) == folded(keys.kind)]
        if not named:
            raise GasserError(f"dataset.kind={keys.kind} is not valid: give one of {listed(list(has_labels))}.")
        return named[0]
    if len(has_labels) == 1:
        return next(iter(has_labels))
    labelled = [kind for kind in has_labels if has_labels[kind]]
    if len(labelled) > 1:
        raise GasserError(f"{listed(labelled)} have labels: choose, as in 'dataset.kind={as_values(labelled[0])}'.")
    return labelled[0] if labelled else None


def labelled_ends(nodes: Mapping[str, Nodes], kinds: Sequence[str], ends: np.ndarray) -> tuple[np.ndarray, Labels]:
    """The ends to check a relation's columns against for leaks, and their labels. One labelled end stands for both."""
    sides = [side for side, kind in enumerate(kinds) if nodes[kind].labels]
    if not sides:
        return ends, Labels()
    side = sides[0]
    if kinds[0] != kinds[1]:
        ends = ends[[side, side]]
    return ends, nodes[kinds[side]].labels


def _used(kind: str, nodes: Nodes, trained: Schema | None) -> Nodes:
    """A kind's nodes, without their features where those are constant or the model had none."""
    width = 0 if nodes.features is None else nodes.features.shape[1]
    if trained is None:
        is_used = nodes.features is not None and not is_constant(nodes.features)
    else:
        is_used = trained["kinds"][kind]["width"] > 0
        if is_used and width != trained["kinds"][kind]["width"]:
            raise GasserError(
                f"The kind {kind!r} has {width} features, and the model was trained on "
                f"{trained['kinds'][kind]['width']}: give the same columns in the same order."
            )
    return nodes if is_used else replace(nodes, features=None, schema={"features": "structural"})


def _completed(
    hetero: Hetero,
    nodes: Mapping[str, Nodes],
    stored: Mapping[str, Stored],
    kind: str | None,
    keys: Keys,
    trained: Schema | None,
) -> tuple[Hetero, Schema]:
    """Gives `hetero` its relations, features and paths. Also returns what a model must keep of those."""
    relations = {name: _relation(name, edges, keys) for name, edges in stored.items()}
    features = {name: fastest_form(own.features) for name, own in nodes.items() if own.features is not None}
    if trained is not None:
        scalings = {name: Scaling(**trained["kinds"][name]["scaling"]) for name in features}
        paths = tuple(Path(path["name"], tuple(path["kinds"]), tuple(path["relations"])) for path in trained["paths"])
        return replace(hetero, relations=relations, features=features, scalings=scalings, paths=paths), trained
    relations = _without_reverses(relations)
    _log_sizes(hetero, relations, kind)
    if keys.time is not None and all(relation.rows.times is None for relation in relations.values()):
        raise GasserError(f"No relation has a column {keys.time!r}: set dataset.time to another, or to null.")
    if kind is None and keys.paths:
        raise GasserError("dataset.paths start from the kind that has labels, and none has: set dataset.kind.")
    paths = () if kind is None else chosen_paths(hetero.kinds, relations, keys.paths)
    scalings = {name: Scaling.fit("auto", matrix, nodes[name].schema) for name, matrix in features.items()}
    schema: Schema = {"kind": kind, "kinds": {}, "relations": {}, "paths": list(map(asdict, paths))}
    for name, own in nodes.items():
        width = features[name].shape[1] if name in features else 0
        schema["kinds"][name] = own.schema | {"width": width, "scaling": asdict(scalings.get(name, Scaling()))}
    for name in relations:
        edges = stored[name]
        schema["relations"][name] = edges.schema | {"kinds": edges.kinds, "edge_columns": edges.columns.schema}
    return replace(hetero, relations=relations, features=features, scalings=scalings, paths=paths), schema


def _relation(name: str, edges: Stored, keys: Keys) -> Relation:
    """The relation of these edges, without self-loops and weights of 0."""
    ends = edges.ends.astype(np.int64)
    weights = _weights(edges)
    with named_errors(name):
        check_edges(torch.from_numpy(ends), torch.from_numpy(weights))
    rows = EdgeRows(ends, weights, edges.columns.columns, edges.columns.times, keys.edge_features)
    return Relation(edges.kinds, rows.where((ends[0] != ends[1]) & (weights > 0)))


def _without_reverses(relations: Mapping[str, Relation]) -> dict[str, Relation]:
    """Leaves out a relation that reverses another, as PyG's `ToUndirected` adds. The one with more columns stays."""
    kept: dict[str, Relation] = {}
    for name, relation in sorted(relations.items(), key=lambda named: -len(named[1].rows.columns)):
        twin = next((other for other in kept if _is_reverse(relation, kept[other])), None)
        if twin is not None:
            log.info("%r is the reverse of %r, so it is left out.", name, twin)
        elif len(relation.rows):
            kept[name] = relation
    if not kept:
        raise GasserError("The graph has no edges: give some.")
    return {name: kept[name] for name in relations if name in kept}


def _is_reverse(one: Relation, other: Relation) -> bool:
    if one.kinds != other.kinds[::-1] or len(one.rows) != len(other.rows) or not len(one.rows):
        return False
    size = one.rows.ends.max() + 1
    forwards, backwards = one.rows.ends, other.rows.ends[::-1]
    return np.array_equal(np.sort(forwards[0] * size + forwards[1]), np.sort(backwards[0] * size + backwards[1]))


def _check_no_relation_of_labels(hetero: Hetero, labels: Labels) -> None:
    """Stops at a kind with a node for each label, to which nearly all the labelled nodes are joined by label."""
    classes = labels.as_classes()
    if classes is None:
        return
    labelled = np.flatnonzero(classes != UNLABELLED)
    num_classes = len(np.unique(classes[labelled]))
    for path in hetero.paths:
        if len(path.relations) > 1:
            continue
        joined = hetero.steps(path)[0] != 0
        nodes = labelled[joined.sum(1)[labelled] > 0]
        others = combinations(joined[nodes])
        pairs = np.unique(others * (classes.max() + 1) + classes[nodes])
        is_common = len(nodes) >= max(0.9 * len(labelled), num_classes + _ENOUGH_LABELS)
        if is_common and len(pairs) == len(np.unique(others)) == num_classes > 1:
            raise GasserError(
                f"The relation {path.relations[0]!r} only repeats the label, so any score is perfect. Leave it out, or "
                f"if it is known before the label, name it among the paths: 'dataset.paths=[{as_values(path.name)}]'."
            )


def _log_sizes(hetero: Hetero, relations: Mapping[str, Relation], kind: str | None) -> None:
    log.info("Nodes: %s.", ", ".join(f"{len(hetero.nodes_of(name)):,} of {name!r}" for name in hetero.kinds))
    for name, relation in relations.items():
        log.info("%r: %s edges from %r to %r.", name, f"{len(relation.rows):,}", *relation.kinds)
    if kind is None:
        log.info("No kind has labels of its own, so all are embedded; dataset.kind chooses one.")


def _of_one_kind(hetero: Hetero, nodes: Nodes, keys: Keys, trained: Schema | None) -> Graph:
    """The graph of the predicted kind, whose edges are those of all the paths' graphs."""
    edge_index, weights = _joined([path_edges(hetero, path) for path in hetero.paths])
    if nodes.features is None:
        nodes = replace(nodes, features=surroundings(hetero), schema={"features": "paths"})
    return build_graph(nodes, len(nodes.ids or ()), edge_index, weights, keys, trained)


def _of_all_kinds(hetero: Hetero) -> Graph:
    edge_index, weights = _joined(list(map(stored_edges, hetero.relations.values())))
    features = joint_features(hetero, hetero.kinds, {})
    schema: Schema = {"features": "kinds", "measures": []}  # they are scaled already
    graph = Graph.build(features, edge_index, weights, node_ids=hetero.ids, schema=schema)
    return replace(graph, kinds=torch.from_numpy(hetero.kind_of))


def _joined(edges: Sequence[tuple[Tensor, Tensor]]) -> tuple[Tensor, Tensor]:
    return torch.cat([ends for ends, _ in edges], 1), torch.cat([weights for _, weights in edges])
