"""The last step of every reader: builds a `Graph` from the nodes and the edges as they were stored.

`trained_schema` is the trained model's schema when reading new data, and None in training.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gasser.edge_aggregation import REPEATED_SHARE, has_repeats
from gasser.edge_rows import EdgeColumn, EdgeRows
from gasser.errors import GasserError
from gasser.features.structural import structural_features, structure_digest
from gasser.graph import UNLABELLED, Graph, Split
from gasser.reading import limits
from gasser.reading.keys import Keys, folded
from gasser.reading.labels import Labels
from gasser.support.scaling import typical_weight
from gasser.support.sparse import Matrix, SparseMatrix, column_moments, fastest_form

log = logging.getLogger(__name__)

# How the features were built, as JSON values that are stored with a model. Its main keys are:
#   "features": "columns" (encoded from a table), "array" (given as a matrix) or "structural" (computed from the edges)
#   "columns": how each column of the node table is encoded, if the features come from one
#   "edge_columns": how each edge attribute is read, if the edges are aggregated into node features
#   "keys": the settings that the data was read with
Schema = dict[str, Any]

_MIN_NEGATIVE_SHARE = 0.01  # if at least this share of the weights is negative, they are signed ratings
_MAX_WEIGHT_RATIO = 1e15  # to the typical weight, so that products of degrees fit in float32
_NO_WEIGHTS_ADVICE = "or leave the weights out with dataset.weight=null"


@dataclass(frozen=True)
class Nodes:
    """Everything that was read about the nodes. `summary` holds column statistics for detecting distribution shift."""

    features: Matrix | None = None
    labels: Labels = field(default_factory=Labels)
    splits: tuple[Split, ...] = ()
    ids: tuple[str, ...] | None = None
    schema: Schema = field(default_factory=lambda: {"features": "array"})
    summary: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class EdgeColumns:
    """The attribute columns and the times of the stored edges."""

    columns: tuple[EdgeColumn, ...] = ()
    schema: list[dict[str, Any]] = field(default_factory=list)
    times: np.ndarray | None = None


def build_graph(
    nodes: Nodes, num_nodes: int, edge_index: Tensor, weights: Tensor | None, keys: Keys, trained_schema: Schema | None
) -> Graph:
    """Builds and validates the graph. Without usable node features, it computes structural ones from the edges."""
    is_training = trained_schema is None
    num_features = 0 if nodes.features is None else nodes.features.shape[1]
    limits.check_shape(num_nodes, num_features, edge_index.numel() // 2)
    features = _usable_features(nodes.features, trained_schema)
    labels = nodes.labels
    if is_training and len(labels.class_names or ()) == 1:
        raise GasserError("All the labelled nodes have one class: give two or more, or set dataset.label=null.")

    has_labels = bool(labels)
    graph = Graph.build(
        torch.ones(num_nodes, 1) if features is None else features,
        edge_index,
        weights,
        splits=nodes.splits if has_labels else (),
        node_ids=nodes.ids,
        labels=labels.labels,
        class_names=labels.class_names,
        targets=labels.targets,
        target_names=labels.target_names,
    )
    if is_training and edge_index.numel() and not graph.num_edges:
        raise GasserError(f"Every edge is a self-loop or has weight 0: check dataset.target, {_NO_WEIGHTS_ADVICE}.")
    _check_weight_range(graph)

    feature_schema = nodes.schema
    if features is None:
        graph, feature_schema = _with_structural_features(graph, trained_schema)
    # New data whose columns were encoded with the model's schema keeps that schema.
    if trained_schema is not None and "columns" in trained_schema:
        schema = trained_schema
    else:
        schema = feature_schema | {"keys": keys.stored()}
    # With bipartite=false, the user has stated that all nodes are of one kind. None leaves that unknown.
    kinds = torch.zeros(num_nodes, dtype=torch.long) if keys.bipartite is False else None
    return replace(graph, schema=schema, summary=nodes.summary, kinds=kinds)


def _usable_features(features: Matrix | None, trained_schema: Schema | None) -> Matrix | None:
    """Returns None if the features are constant in training, or if the trained model uses structural ones."""
    if trained_schema is not None:
        return None if trained_schema["features"] == "structural" else features
    if features is not None and is_constant(features):
        log.info("Every node has the same features, so they are left out.")
        return None
    return features


def _check_weight_range(graph: Graph) -> None:
    largest = float(graph.weights.max()) if graph.num_edges else 0
    if largest > _MAX_WEIGHT_RATIO * typical_weight(graph.weights):
        advice = f"take logarithms, {_NO_WEIGHTS_ADVICE}"
        raise GasserError(f"The weight {largest:g} is too many times the typical one: {advice}.")


def _with_structural_features(graph: Graph, trained_schema: Schema | None) -> tuple[Graph, Schema]:
    # These features include random signals, which are assigned to the nodes in the order of their ids. A model of an
    # older stored format has by_id=False, and assigns them in row order.
    by_id = True if trained_schema is None else trained_schema.get("by_id", True)
    schema = {"features": "structural", "structure": structure_digest(graph, by_id)}
    graph = replace(graph, features=fastest_form(structural_features(graph, by_id)))
    log.info("The graph has no features, so %d structural ones were built from its edges.", graph.num_features)
    return graph, schema


def with_edge_rows(
    graph: Graph,
    edge_index: Tensor,
    weights: Tensor | None,
    attributes: EdgeColumns,
    keys: Keys,
    trained_schema: Schema | None,
) -> Graph:
    """Attaches the edges as they were stored, before merging, if they have attributes, times or many repeats.

    Attributes and repeats are later aggregated into node features. Times are also used to hold out the latest edges.
    """
    is_kept = _is_kept_edge(edge_index, weights)
    if trained_schema is not None:
        use_as_features = "edge_columns" in trained_schema
    elif keys.edge_features:
        use_as_features = bool(attributes.columns) or _has_many_repeats(graph, edge_index, is_kept)
    else:
        use_as_features = False
    if not use_as_features and attributes.times is None:
        return graph
    weights = torch.ones(len(is_kept)) if weights is None else weights.float()
    rows = EdgeRows(edge_index.long().numpy(), weights.numpy(), attributes.columns, attributes.times, use_as_features)
    graph = replace(graph, edge_rows=rows.where(is_kept.numpy()))
    if trained_schema is None and use_as_features:
        return replace(graph, schema=graph.schema | {"edge_columns": attributes.schema})
    return graph


def _has_many_repeats(graph: Graph, edge_index: Tensor, is_kept: Tensor) -> bool:
    num_distinct_directed_edges = int(graph.directions.sum())
    num_repeats = int(is_kept.sum()) - num_distinct_directed_edges
    if num_repeats <= REPEATED_SHARE * len(is_kept):  # a cheap test before `has_repeats`, which sorts
        return False
    return has_repeats(edge_index[:, is_kept].long().numpy())


def _is_kept_edge(edge_index: Tensor, weights: Tensor | None) -> Tensor:
    """False for self-loops and for edges of weight 0."""
    is_not_loop = edge_index[0] != edge_index[1]
    return is_not_loop if weights is None else is_not_loop & (weights != 0)


def are_signed_ratings(name: str, weights: np.ndarray, trained_schema: Schema | None) -> bool:
    """Whether the edges' column `name` is to be read as an attribute and not as weights. Logs such a decision.

    In training, many negative values mean ratings, while a few negative values are more likely errors.
    New data follows the decision that was made in training.
    """
    if trained_schema is not None:
        return folded(name) in [folded(column["name"]) for column in trained_schema.get("edge_columns", ())]
    if not len(weights) or np.mean(weights < 0) < _MIN_NEGATIVE_SHARE:
        return False
    log.info("The edges' %s has both signs, so it is summed up at each node, and every edge has weight 1.", name)
    return True


@contextmanager
def named_errors(name: str) -> Iterator[None]:
    """Prefixes the message of any `GasserError` with `name`."""
    try:
        yield
    except GasserError as error:
        raise GasserError(f"{name}: {error}") from error


def is_constant(features: Matrix) -> bool:
    if isinstance(features, SparseMatrix):
        deviations, _ = column_moments(features)
        return not bool(deviations.any())
    return len(features) > 1 and torch.equal(features.amin(0), features.amax(0))


def log_graph(graph: Graph, edge_index: Tensor, weights: Tensor | None, is_training: bool) -> None:
    """Logs what was merged or left out."""
    num_stored = edge_index.shape[1]
    num_kept = int(_is_kept_edge(edge_index, weights).sum())
    message = "Of %d stored edges, %d merged as repeats or reverses, and %d self-loops or of weight 0 are left out."
    log.info(message, num_stored, num_kept - graph.num_edges, num_stored - num_kept)
    num_isolated = int((graph.neighbour_counts == 0).sum())
    if num_isolated:
        log.info("Nodes without an edge: %d.", num_isolated)
    num_unlabelled = 0 if graph.labels is None else int((graph.labels == UNLABELLED).sum())
    if num_unlabelled:
        log.info("Nodes without a label, which are embedded but not scored: %d.", num_unlabelled)
    if is_training and graph.labels is not None and not graph.splits:
        log.info("The data has no split, so a stratified one is drawn from the seed.")
