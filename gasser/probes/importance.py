"""Which inputs a fitted model relies on: how much its loss rises when one is shuffled among the examples."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from gasser.graph import Graph
from gasser.support.sparse import Matrix, SparseMatrix

_MOST_NUMBERED = 32  # unnamed features are shuffled one by one up to this many, and all together beyond it


def block_importance(columns: Mapping[str, Tensor], loss: Callable[[Mapping[str, Tensor]], float]) -> dict[str, float]:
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
        shuffled = replace(graph, features=_shuffled(graph.features, start, end))
        vars(shuffled)["layout"] = graph.layout  # shares the cached layout, which is costly to sort again
        importance[name] = loss(shuffled) - baseline
    return importance


def column_spans(graph: Graph) -> dict[str, tuple[int, int]]:
    """For each of the user's columns, the start and the end of the features that it became."""
    schema = graph.schema
    num_own = graph.num_features - len(graph.scaling.activity_names)
    if "widths" in schema:
        widths = [(column["name"], width) for column, width in zip(schema["columns"], schema["widths"], strict=True)]
    elif num_own <= _MOST_NUMBERED and graph.members is None:  # a set's nodes are not its examples
        widths = [(f"feature {place}", 1) for place in range(num_own)]
    else:
        widths = [("structure" if graph.is_featureless else "features", num_own)]
    spans, start = {}, 0
    for name, width in widths:
        spans[name] = start, start + width
        start += width
    return spans | {name: (place, place + 1) for place, name in enumerate(graph.scaling.activity_names, num_own)}


def ranked(importance: Mapping[str, float]) -> dict[str, float]:
    return dict(sorted(importance.items(), key=lambda item: -item[1]))


def _shuffled(features: Matrix, start: int, end: int) -> Matrix:
    order = _permutation(features.shape[0], features.device)
    if isinstance(features, Tensor):
        return torch.cat([features[:, :start], features[order, start:end], features[:, end:]], 1)
    rows, columns = features.layout.rows, features.layout.columns
    moved = torch.where((columns >= start) & (columns < end), order[rows], rows)
    return SparseMatrix.from_entries(moved, columns, features.values, features.shape)


def _permutation(count: int, device: torch.device) -> Tensor:
    return torch.from_numpy(np.random.default_rng(0).permutation(count)).to(device)
