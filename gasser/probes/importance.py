"""Permutation importance: how much a fitted model's loss rises when one input is shuffled among the examples."""

from collections.abc import Callable, Mapping

import numpy as np
import torch
from torch import Tensor

from gasser.graph import Graph
from gasser.support.sparse import Matrix, SparseMatrix

_MAX_UNNAMED_FEATURES = 32  # up to this many unnamed features are shuffled one by one; more are shuffled as one group


def block_importance(columns: Mapping[str, Tensor], loss: Callable[[Mapping[str, Tensor]], float]) -> dict[str, float]:
    """The importance of each named block of columns. `loss` takes a mapping like `columns`."""
    baseline = loss(columns)
    importance = {}
    for name, block in columns.items():
        shuffled = block[_permutation(len(block), block.device)]
        importance[name] = loss({**columns, name: shuffled}) - baseline
    return importance


def column_importance(graph: Graph, loss: Callable[[Graph], float]) -> dict[str, float]:
    """The importance of each of the user's columns, shuffled before any propagation. `graph` must be scaled."""
    baseline = loss(graph)
    importance = {}
    for name, (start, end) in column_spans(graph).items():
        shuffled = graph.with_features(_shuffle_span(graph.features, start, end))
        importance[name] = loss(shuffled) - baseline
    return importance


def column_spans(graph: Graph) -> dict[str, tuple[int, int]]:
    """Maps each of the user's columns to its range (start, end) in the feature matrix, e.g. its one-hot columns."""
    schema = graph.schema
    aggregate_names = graph.scaling.aggregate_names  # the last features, which summarise each node's edges
    num_node_features = graph.num_features - len(aggregate_names)
    if "widths" in schema:  # the features came from a table
        names = [column["name"] for column in schema["columns"]]
        named_widths = list(zip(names, schema["widths"], strict=True))
    elif num_node_features <= _MAX_UNNAMED_FEATURES and graph.members is None:  # a set of graphs always gets one group
        named_widths = [(f"feature {index}", 1) for index in range(num_node_features)]
    else:
        named_widths = [("structure" if graph.is_featureless else "features", num_node_features)]
    spans, start = {}, 0
    for name, width in named_widths:
        spans[name] = start, start + width
        start += width
    for index, name in enumerate(aggregate_names, start=num_node_features):
        spans[name] = index, index + 1
    return spans


def has_separate_columns(graph: Graph) -> bool:
    """Whether `column_spans` tells any columns apart, instead of giving all features as one group."""
    return any(name not in ("features", "structure") for name in column_spans(graph))


def sorted_descending(importance: Mapping[str, float]) -> dict[str, float]:
    return dict(sorted(importance.items(), key=lambda item: -item[1]))


def _shuffle_span(features: Matrix, start: int, end: int) -> Matrix:
    """Permutes the rows of the columns `start:end`, and leaves the other columns as they are."""
    order = _permutation(features.shape[0], features.device)
    if isinstance(features, Tensor):
        return torch.cat([features[:, :start], features[order, start:end], features[:, end:]], 1)
    rows, columns = features.layout.rows, features.layout.columns
    is_in_span = (columns >= start) & (columns < end)
    shuffled_rows = torch.where(is_in_span, order[rows], rows)
    return SparseMatrix.from_entries(shuffled_rows, columns, features.values, features.shape)


def _permutation(count: int, device: torch.device) -> Tensor:
    return torch.from_numpy(np.random.default_rng(0).permutation(count)).to(device)
