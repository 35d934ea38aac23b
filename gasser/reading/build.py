"""The last step of every reading: nodes and stored edges become a `Graph`."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from gasser.errors import GasserError
from gasser.features.structural import structural_features, structure_digest
from gasser.graph import UNLABELLED, Graph, Split
from gasser.reading import limits
from gasser.reading.keys import Keys
from gasser.reading.labels import Labels
from gasser.support.scaling import typical_weight
from gasser.support.sparse import Matrix, SparseMatrix, column_moments, fastest_form
from gasser.support.text import counted

log = logging.getLogger(__name__)

Schema = dict[str, Any]  # how a user's columns became the features, as JSON values

_NO_WEIGHTS = "or leave the weights out with dataset.weight=null"


@dataclass(frozen=True)
class Nodes:
    """All that is known of the nodes."""

    features: Matrix | None = None
    labels: Labels = field(default_factory=Labels)
    splits: tuple[Split, ...] = ()
    ids: tuple[str, ...] | None = None
    schema: Schema = field(default_factory=lambda: {"features": "array"})
    summary: dict[str, Any] | None = None


def build_graph(
    nodes: Nodes, n: int, edge_index: Tensor, weights: Tensor | None, keys: Keys, trained: Schema | None
) -> Graph:
    """`trained` is the schema of the model that the graph is for, if it is a later one."""
    features, labels = nodes.features, nodes.labels
    limits.check_shape(n, 0 if features is None else features.shape[1], edge_index.numel() // 2)
    if trained is None:
        if features is not None and _is_constant(features):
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
        if (edge_index[0] == edge_index[1]).all():
            raise GasserError("Every edge is a self-loop: check that dataset.source and dataset.target differ.")
        raise GasserError(f"Every edge between two nodes has weight 0: give weights above 0, {_NO_WEIGHTS}.")
    _check_weights(graph.weights)
    schema = nodes.schema
    if features is None:
        by_id = (trained or {}).get("by_id", True)
        schema = {"features": "structural", "structure": structure_digest(graph, by_id)}
        graph = replace(graph, features=fastest_form(structural_features(graph, by_id)))
    schema = trained if trained is not None and "columns" in trained else schema | {"keys": keys.stored()}
    kinds = torch.zeros(n, dtype=torch.long) if keys.bipartite is False else None
    return replace(graph, schema=schema, summary=nodes.summary, kinds=kinds)


@contextmanager
def named_errors(name: str) -> Iterator[None]:
    try:
        yield
    except GasserError as error:
        raise GasserError(f"{name}: {error}") from error


def _is_constant(features: Matrix) -> bool:
    if isinstance(features, SparseMatrix):
        return not bool(column_moments(features)[0].any())
    return len(features) > 1 and torch.equal(features.amin(0), features.amax(0))


def _check_weights(weights: Tensor) -> None:
    """Degrees, and their products, must fit in float32 once the typical weight is 1."""
    if len(weights) and float(weights.max()) > 1e15 * typical_weight(weights):
        raise GasserError(
            f"The largest edge weight, {float(weights.max()):g}, is too many times the typical one to compute with: "
            f"take their logarithms, {_NO_WEIGHTS}."
        )


def log_graph(graph: Graph, edge_index: Tensor, weights: Tensor | None, is_first: bool) -> None:
    """Says what was merged or left out."""
    loops = edge_index[0] == edge_index[1]
    loop_count = int(loops.count_nonzero())
    weightless = 0 if weights is None else int(((weights == 0) & ~loops).count_nonzero())
    log.info(
        "Of %s, %s merged as repeats or reverses; %s and %s left out.",
        counted(len(loops), "stored edge"),
        f"{len(loops) - loop_count - weightless - graph.num_edges:,}",
        counted(loop_count, "self-loop"),
        f"{weightless:,} of weight 0",
    )
    linked = torch.zeros(graph.num_nodes, dtype=torch.bool).index_fill_(0, graph.edges.flatten(), True)
    isolated = (~linked).nonzero().flatten().tolist()
    if isolated:
        last = graph.node_ids[isolated[-1]] if graph.node_ids else isolated[-1]
        log.info("Nodes without an edge: %s, such as %r.", f"{len(isolated):,}", last)
    if graph.labels is None:
        return
    unlabelled = int((graph.labels == UNLABELLED).sum())
    if unlabelled:
        log.info("Nodes without a label, which are embedded but not scored: %s.", f"{unlabelled:,}")
    if is_first and not graph.splits:
        log.info("The data has no split, so a stratified one is drawn from the seed.")
