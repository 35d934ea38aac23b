"""From PyTorch Geometric's `Data`, or whatever else holds a graph, to a `Graph`."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gasser.errors import GasserError
from gasser.features.structural import structural_features, structure_digest
from gasser.graph import UNLABELLED, Graph
from gasser.reading import limits
from gasser.reading.arrays import edges_of, features_of, splits_of, tensor_of
from gasser.reading.labels import LIKE_NO_LABEL, Labels, from_numbers
from gasser.support.scaling import typical_weight
from gasser.support.sparse import Matrix, SparseMatrix, column_moments, fastest_form
from gasser.support.text import counted

log = logging.getLogger(__name__)

_NO_WEIGHTS = "or leave the weights out with dataset.weight=null"


class Assembled(SimpleNamespace):
    """The attributes of a `Data`, and what else a user's tables tell."""

    schema: dict[str, Any] = {"features": "array"}
    summary: dict[str, Any] | None = None
    kinds: Tensor | None = None


def as_graph(thing: Any, *, labelled: bool = True, schema: dict[str, Any] | None = None) -> Graph:
    """Takes a `Graph`, PyG data, a networkx graph, a SciPy matrix, a DataFrame of edges or a file's path.

    With a model's `schema`, named columns become that model's features. A `Graph` keeps its labels.
    """
    if isinstance(thing, Graph):
        if schema is None or thing.source is None or thing.schema == schema:
            return thing
        return thing.source.like(thing, schema)
    if type(thing).__module__.startswith("torch_geometric") or hasattr(thing, "edge_index"):
        return graph_from_data(thing, labelled=labelled, like=schema)
    from gasser.datasets.file import File  # it imports this module, and pandas

    file = File(path=thing, label="label" if labelled else None)
    return file.read(Path()) if schema is None else file.read_like(schema)


def graph_from_data(
    data: Any,
    *,
    labelled: bool = True,
    tell: bool = False,
    weighted: bool = True,
    unlabelled: Sequence[str] | None = None,
    like: dict[str, Any] | None = None,
) -> Graph:
    """With `tell`, logs what was merged or left out. `node_ids` and `class_names` are read where present.

    `like` is the schema of a trained model that the graph is for.
    """
    (edges, weights, size), features = edges_of(data, weighted), features_of(data)
    n = int(size) if features is None else features.shape[0]
    limits.check_shape(n, 0 if features is None else features.shape[1], edges.numel() // 2)
    if like is not None and like["features"] == "structural":
        features = None
    if like is None and features is not None and _is_constant(features):
        log.info("Every node has the same features, so they are left out.")
        features = None
    labels = _labels(data, n, unlabelled) if labelled else Labels()
    if like is None and len(labels.class_names or ()) == 1:
        raise GasserError("All the labelled nodes have one class: give two or more, or set dataset.label=null.")
    graph = Graph.build(
        torch.ones(n, 1) if features is None else features,
        edges,
        weights,
        splits=splits_of(data, n) if labels else (),
        node_ids=_ids(data, n),
        **vars(labels),
    )
    if like is None and edges.numel() and not graph.num_edges:
        loops = bool((edges[0] == edges[1]).all())
        raise GasserError(
            "Every edge is a self-loop: check that dataset.source and dataset.target name different ends."
            if loops
            else f"Every edge between two nodes has weight 0: give weights above 0, {_NO_WEIGHTS}."
        )
    _check_weights(graph.weights)
    if features is None:
        by_id = (like or {}).get("by_id", True)
        schema = {"features": "structural", "structure": structure_digest(graph, by_id)}
        graph = replace(graph, features=fastest_form(structural_features(graph, by_id)))
    else:
        schema = data.schema if isinstance(data, Assembled) else {"features": "array"}
    if tell:
        _tell(graph, edges, weights, first=like is None)
    described = data if isinstance(data, Assembled) else Assembled()
    return replace(graph, schema=schema, summary=described.summary, kinds=described.kinds)


def _is_constant(features: Matrix) -> bool:
    if isinstance(features, SparseMatrix):
        return not bool(column_moments(features)[0].any())
    return len(features) > 1 and torch.equal(features.amin(0), features.amax(0))


def _ids(data: Any, n: int) -> tuple[str, ...] | None:
    ids = getattr(data, "node_ids", None)
    if not isinstance(ids, tuple | list | np.ndarray | Tensor) or len(ids) != n:
        return None
    return tuple(map(str, ids if isinstance(ids, tuple | list) else ids.tolist()))


def _labels(data: Any, n: int, unlabelled: Sequence[str] | None) -> Labels:
    if isinstance(ready := getattr(data, "y", None), Labels):
        return ready
    if (y := tensor_of(data, "y")) is None:
        return Labels()
    names = names if isinstance(names := getattr(data, "class_names", None), tuple) else None
    for word in unlabelled or ():
        with suppress(ValueError):
            y = y.double().masked_fill(y == (names.index(word) if names and word in names else float(word)), torch.nan)
    labels = from_numbers(y, n, names, all_real=unlabelled is not None and not unlabelled)
    gaps = [name for name in labels.class_names or () if name.casefold() in LIKE_NO_LABEL]
    if gaps and unlabelled is None:
        raise GasserError(
            f"Is {gaps[0]!r} a class? If it means none, set 'dataset.unlabelled=[{gaps[0]}]'; if not, '[]'."
        )
    return labels


def _check_weights(weights: Tensor) -> None:
    """Degrees, and their products, must fit in float32 once the typical weight is 1."""
    if len(weights) and float(weights.max()) > 1e15 * typical_weight(weights):
        raise GasserError(
            f"The largest edge weight, {float(weights.max()):g}, is too many times the typical one to compute with: "
            f"take their logarithms, {_NO_WEIGHTS}."
        )


def _tell(graph: Graph, edges: Tensor, weights: Tensor | None, first: bool) -> None:
    loops = edges[0] == edges[1]
    weightless = 0 if weights is None else int(((weights == 0) & ~loops).count_nonzero())
    log.info(
        "Of %s, %s merged as repeats or reverses; %s and %s left out.",
        counted(edges.shape[1], "stored edge"),
        f"{edges.shape[1] - int(loops.count_nonzero()) - weightless - graph.num_edges:,}",
        counted(int(loops.count_nonzero()), "self-loop"),
        f"{weightless:,} of weight 0",
    )
    linked = torch.zeros(graph.num_nodes, dtype=torch.bool).index_fill_(0, graph.edges.flatten(), True)
    if isolated := (~linked).nonzero().flatten().tolist():
        last = graph.node_ids[isolated[-1]] if graph.node_ids else isolated[-1]
        log.info("Nodes without an edge: %s, such as %r.", f"{len(isolated):,}", last)
    if unlabelled := 0 if graph.labels is None else int((graph.labels == UNLABELLED).sum()):
        log.info("Nodes without a label, which are embedded but not scored: %s.", f"{unlabelled:,}")
    if graph.labels is not None and not graph.splits and first:
        log.info("The data has no split, so a stratified one is drawn from the seed.")
