"""The last step of every reading: nodes and stored edges become a `Graph`."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gasser.activity import REPEATED_SHARE, has_repeats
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

Schema = dict[str, Any]  # how a user's columns became the features, as JSON values

_SIGNED_SHARE = 0.01  # of the weights: with so many negative ones, they are ratings
_NO_WEIGHTS = "or leave the weights out with dataset.weight=null"


@dataclass(frozen=True)
class Nodes:
    """All that is known of the nodes."""

    features: Matrix | None = None
    labels: Labels = field(default_factory=Labels)
    splits: tuple[Split, ...] = ()
    ids: tuple[str, ...] | None = None
    schema: Schema = field(default_factory=lambda: {"features": "array"})
    summary: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class EdgeColumns:
    """What is known of the stored edges beside their ends and weights."""

    columns: tuple[EdgeColumn, ...] = ()
    schema: list[dict[str, Any]] = field(default_factory=list)
    times: np.ndarray | None = None


def build_graph(
    nodes: Nodes, n: int, edge_index: Tensor, weights: Tensor | None, keys: Keys, trained: Schema | None
) -> Graph:
    """`trained` is the schema of the model that the graph is for, if it is a later one."""
    features, labels = nodes.features, nodes.labels
    limits.check_shape(n, 0 if features is None else features.shape[1], edge_index.numel() // 2)
    if trained is None:
        if features is not None and is_constant(features):
            log.info("Every node has the same features, so they are left out.")
            features = None
        if len(labels.class_names or ()) == 1:
            raise GasserError("All the labelled nodes have one class: give two or more, or set dataset.label=null.")
    elif trained["features"] == "structural":
        features = None
    graph = Graph.build(
        torch.ones(n, 1) if features is None else features,
        edge_index,
        weights,
        splits=nodes.splits if labels else (),
        node_ids=nodes.ids,
        **vars(labels),
    )
    if trained is None and edge_index.numel() and not graph.num_edges:
        raise GasserError(f"Every edge is a self-loop or has weight 0: check dataset.target, {_NO_WEIGHTS}.")
    # Degrees, and their products, must fit in float32 once the typical weight is 1.
    largest = float(graph.weights.max()) if graph.num_edges else 0
    if largest > 1e15 * typical_weight(graph.weights):
        raise GasserError(f"The weight {largest:g} is too many times the typical one: take logarithms, {_NO_WEIGHTS}.")
    schema = nodes.schema
    if features is None:
        by_id = (trained or {}).get("by_id", True)
        schema = {"features": "structural", "structure": structure_digest(graph, by_id)}
        graph = replace(graph, features=fastest_form(structural_features(graph, by_id)))
        log.info("The graph has no features, so %d structural ones were built from its edges.", graph.num_features)
    schema = schema | {"keys": keys.stored()}
    if trained is not None and "columns" in trained:
        schema = trained
    kinds = torch.zeros(n, dtype=torch.long) if keys.bipartite is False else None
    return replace(graph, schema=schema, summary=nodes.summary, kinds=kinds)


def with_edge_rows(
    graph: Graph, edge_index: Tensor, weights: Tensor | None, read: EdgeColumns, keys: Keys, trained: Schema | None
) -> Graph:
    """Adds the stored edges' rows, unless they are a plain list with no further columns and hardly a repeat."""
    kept = _kept_rows(edge_index, weights)
    if trained is None:
        merged = int(kept.sum()) - int(graph.directions.sum())
        may_repeat = merged > REPEATED_SHARE * len(kept)  # a quick test, since `has_repeats` has to sort
        says_more = bool(read.columns) or (may_repeat and has_repeats(edge_index[:, kept].long().numpy()))
        as_features = keys.edge_features and says_more
    else:
        as_features = "edge_columns" in trained
    if not as_features and read.times is None:
        return graph
    weights = torch.ones(len(kept)) if weights is None else weights.float()
    rows = EdgeRows(edge_index.long().numpy(), weights.numpy(), read.columns, read.times, as_features)
    graph = replace(graph, edge_rows=rows.where(kept.numpy()))
    if trained is None and as_features:
        return replace(graph, schema=graph.schema | {"edge_columns": read.schema})
    return graph


def _kept_rows(edge_index: Tensor, weights: Tensor | None) -> Tensor:
    no_loops = edge_index[0] != edge_index[1]
    return no_loops if weights is None else no_loops & (weights != 0)


def is_signed(name: str, weights: np.ndarray, trained: Schema | None) -> bool:
    """Whether the weights are ratings, and so a column like any other. A rare negative one is likelier a fault."""
    if trained is not None:
        return folded(name) in [folded(column["name"]) for column in trained.get("edge_columns", ())]
    if not len(weights) or np.mean(weights < 0) < _SIGNED_SHARE:
        return False
    log.info("The edges' %s has both signs, so it is summed up at each node, and every edge has weight 1.", name)
    return True


@contextmanager
def named_errors(name: str) -> Iterator[None]:
    try:
        yield
    except GasserError as error:
        raise GasserError(f"{name}: {error}") from error


def is_constant(features: Matrix) -> bool:
    if isinstance(features, SparseMatrix):
        return not bool(column_moments(features)[0].any())
    return len(features) > 1 and torch.equal(features.amin(0), features.amax(0))


def log_graph(graph: Graph, edge_index: Tensor, weights: Tensor | None, is_first: bool) -> None:
    """Says what was merged or left out."""
    stored = edge_index.shape[1]
    kept = int(_kept_rows(edge_index, weights).sum())
    message = "Of %d stored edges, %d merged as repeats or reverses, and %d self-loops or of weight 0 are left out."
    log.info(message, stored, kept - graph.num_edges, stored - kept)
    isolated = int((graph.neighbour_counts == 0).sum())
    if isolated:
        log.info("Nodes without an edge: %d.", isolated)
    unlabelled = 0 if graph.labels is None else int((graph.labels == UNLABELLED).sum())
    if unlabelled:
        log.info("Nodes without a label, which are embedded but not scored: %d.", unlabelled)
    if is_first and graph.labels is not None and not graph.splits:
        log.info("The data has no split, so a stratified one is drawn from the seed.")
