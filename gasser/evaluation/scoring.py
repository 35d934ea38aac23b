"""The only code that reads test labels."""

from statistics import fmean
from typing import Any

import torch
from torch import Tensor

from gasser.errors import GasserError
from gasser.evaluation.metrics import all_metrics
from gasser.frameworks.base import Supervision
from gasser.graph import Graph, Split


def supervision(graph: Graph, split: Split, device: torch.device) -> Supervision:
    assert graph.labels is not None
    parts = (split.train, graph.labels[split.train], split.val, graph.labels[split.val])
    train_nodes, train_labels, val_nodes, val_labels = (each.to(device) for each in parts)
    return Supervision(train_nodes, train_labels, val_nodes, val_labels, graph.num_classes)


def check_metric(metric: str, graph: Graph, splits: dict[int, Split]) -> None:
    if metric != "roc_auc" or graph.labels is None:
        return
    if graph.num_classes != 2:
        raise GasserError(f"metric=roc_auc needs two classes, not {graph.num_classes}: use metric=macro_f1.")
    if any(len(graph.labels[split.val].unique()) < 2 for split in splits.values()):
        raise GasserError("metric=roc_auc needs both classes among the validation nodes: label more of them.")


def score_split(scores: Tensor, graph: Graph, split: Split) -> dict[str, Any]:
    assert graph.labels is not None
    row: dict[str, Any] = {}
    for part, nodes in (("val", split.val), ("test", split.test)):
        row |= {f"{part}_{name}": value for name, value in all_metrics(scores[nodes], graph.labels[nodes]).items()}
    return row | {"sizes": split.sizes}


def mean_metrics(rows: list[dict[str, Any]]) -> dict[str, float]:
    names = [name for name in (rows[0] if rows else ()) if name.startswith(("val_", "test_"))]
    return {name: fmean(row[name] for row in rows) for name in names if all(name in row for row in rows)}
