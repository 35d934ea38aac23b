"""Metrics and permutation importance of a trained model on a graph that it is given at inference time."""

import logging

import torch
from torch import Tensor
from torch.nn.functional import pad

from gasser.cache import Cache
from gasser.errors import GasserError
from gasser.evaluation.metrics import compute_metrics
from gasser.evaluation.supervision import (
    MULTICLASS,
    MULTILABEL,
    REGRESSION,
    MultiLabelSupervision,
    RegressionSupervision,
    Supervision,
)
from gasser.graph import UNLABELLED, Graph
from gasser.probes.importance import column_importance, sorted_descending
from gasser.reading.labels import MISSING_LABEL_WORDS
from gasser.tasks.inference_graph import InferenceGraph
from gasser.tasks.label_matrix import graph_label_matrix, label_indicators, label_names, normalised_name
from gasser.tasks.predictor import BasePredictor, Predictor

log = logging.getLogger(__name__)

_SUPERVISION_TYPES = {MULTICLASS: Supervision, MULTILABEL: MultiLabelSupervision, REGRESSION: RegressionSupervision}
_METRICS = {
    MULTICLASS: ["accuracy", "macro_f1"],
    MULTILABEL: ["micro_f1", "macro_f1", "roc_auc"],
    REGRESSION: ["r2", "rmse"],
    "clusters": ["nmi", "ari"],
}


def inference_metrics(predictor: BasePredictor, data: InferenceGraph) -> dict[str, dict[str, float]]:
    """Returns the metrics and the node count for each group of labelled nodes.

    The groups are "seen" (the head was trained or tuned on their labels) and "new". A model that did not record
    which labels it saw has the one group "all".
    """
    graph = data.graph
    if predictor.kind not in _METRICS or (graph.labels is None and graph.targets is None):
        return {}
    aligned = _align_with_labels(predictor, predictor.scores(data).decision_scores, graph)
    if aligned is None:
        return {}
    scores, labels = aligned
    metric_names = _METRICS[predictor.kind]
    if predictor.kind == MULTICLASS and scores.shape[1] == 2:
        metric_names = [*metric_names, "roc_auc", "average_precision"]
    results = {}
    for group, mask in _groups(predictor, graph, _is_labelled(labels, predictor.kind)).items():
        if mask.any():
            metrics = compute_metrics(metric_names, scores[mask], labels[mask], predictor.positive)
            results[group] = {"nodes": int(mask.sum())} | metrics
    return results


def _groups(predictor: BasePredictor, graph: Graph, is_labelled: Tensor) -> dict[str, Tensor]:
    if predictor.kind == "clusters":  # clustering sees no labels
        return {"new": is_labelled}
    if predictor.seen is None:
        return {"all": is_labelled}
    is_seen = predictor.seen.is_seen(graph)
    return {"new": is_labelled & ~is_seen, "seen": is_labelled & is_seen}


def inference_importance(predictor: BasePredictor, data: InferenceGraph) -> dict[str, float]:
    """Each column's permutation importance, on the validation nodes. A graph with none uses all labelled nodes."""
    if predictor.kind not in _SUPERVISION_TYPES or not isinstance(predictor, Predictor):
        raise GasserError("This model cannot be explained: use task=classify or regress, or for links method=auto.")
    graph = data.graph
    scorer = predictor.scorer.to(data.device)
    labels = graph_label_matrix(graph, predictor.kind, predictor.names)
    has_val_nodes = bool(graph.splits) and len(graph.splits[0].val) > 0
    examples = graph.splits[0].val if has_val_nodes else torch.arange(len(labels))
    examples = examples[_is_labelled(labels[examples], predictor.kind)]
    if not len(examples) or _looks_renumbered(predictor, graph):
        raise GasserError("The graph has no labels of the kind that this model predicts: give it some.")
    labels = labels[examples]
    if predictor.kind == MULTICLASS:
        labels = labels.argmax(1)
    # Only the supervision's loss is needed, so the same examples serve as train and validation.
    supervision_type = _SUPERVISION_TYPES[predictor.kind]
    supervision = supervision_type(examples, labels, examples, labels, num_classes=len(predictor.names))

    def loss(shuffled: Graph) -> float:
        scores = scorer(data.trained.embed_graph(shuffled, Cache()), examples).cpu()
        return float(supervision.per_example_losses(scores, labels).mean())

    return sorted_descending(column_importance(data.scaled_graph, loss))


def _is_labelled(labels: Tensor, kind: str) -> Tensor:
    """A multi-label example needs at least one of its labels, and a regression example needs all of its targets."""
    if labels.dim() == 1:
        return labels != UNLABELLED
    is_observed = ~labels.isnan()
    return is_observed.any(1) if kind == MULTILABEL else is_observed.all(1)


def _looks_renumbered(predictor: BasePredictor, graph: Graph) -> bool:
    """Whether the graph's classes may be the model's, numbered again from 0.

    PyTorch Geometric does that to a TUDataset whose files use 1 and 2. Matching by name would pair the wrong classes.
    """
    if predictor.kind == REGRESSION:
        return False
    names = label_names(graph)
    model_names = set(map(normalised_name, predictor.names))
    counts_from_zero = names == [str(number) for number in range(len(names))]
    return counts_from_zero and len(names) <= len(model_names) and not model_names.issuperset(names)


def _align_with_labels(predictor: BasePredictor, scores: Tensor, graph: Graph) -> tuple[Tensor, Tensor] | None:
    """Returns the scores and the graph's labels in matching columns, or None if they cannot be compared."""
    if predictor.kind == REGRESSION:
        targets = graph.regression_targets
        return (scores, targets) if targets is not None and targets.shape == scores.shape else None
    if predictor.kind == "clusters":
        return None if graph.labels is None else (scores, graph.labels)
    if not _can_match_classes(predictor, graph):
        return None
    columns, num_columns = _score_columns(predictor, label_names(graph))
    scores = pad(scores, (0, num_columns - scores.shape[1]), value=-torch.inf)  # unknown classes are never predicted
    if predictor.kind == MULTILABEL:
        indicators = label_indicators(graph, len(columns))
        is_unlabelled = indicators.isnan().all(1, keepdim=True)
        labels = torch.zeros_like(scores).index_copy(1, columns, indicators)
        return scores, labels.masked_fill(is_unlabelled, torch.nan)
    assert graph.labels is not None
    return scores, torch.where(graph.labels == UNLABELLED, UNLABELLED, columns[graph.labels])


def _can_match_classes(predictor: BasePredictor, graph: Graph) -> bool:
    """Whether the graph's classes can be matched to the model's by name. Warns if the names prevent it."""
    names = label_names(graph)
    if not names or (predictor.kind == MULTICLASS and graph.labels is None):
        return False
    if set(map(normalised_name, predictor.names)).isdisjoint(names):
        log.warning("The labels are not scored: none of them is among the model's, such as %r.", predictor.names[0])
        return False
    if _looks_renumbered(predictor, graph):
        log.warning("The labels are not scored: they count from 0, and the model's are %s.", ", ".join(predictor.names))
        return False
    return True


def _score_columns(predictor: BasePredictor, class_names: list[str]) -> tuple[Tensor, int]:
    """Returns each class's score column, and the number of columns. A class that the model lacks adds a column."""
    column_of = {normalised_name(name): index for index, name in enumerate(predictor.names)}
    columns = []
    for name in class_names:
        if name in column_of:
            columns.append(column_of[name])
        elif predictor.kind == MULTICLASS and name in MISSING_LABEL_WORDS:  # such as "unknown"
            columns.append(UNLABELLED)
        else:
            column_of[name] = len(column_of)
            columns.append(column_of[name])
    return torch.tensor(columns), len(column_of)
