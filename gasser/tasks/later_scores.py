"""Metrics and permutation importance of a trained model on a "later" graph: one that it is given after training."""

import logging

import torch
from torch import Tensor

from gasser.cache import Cache
from gasser.errors import GasserError
from gasser.evaluation.metrics import measured
from gasser.evaluation.supervision import Numbers, SeveralLabels, Supervision
from gasser.graph import UNLABELLED, Graph
from gasser.probes.importance import column_importance, sorted_descending
from gasser.reading.labels import MISSING_LABEL_WORDS
from gasser.tasks.label_matrix import graph_label_matrix, label_indicators, label_names, normalised_name
from gasser.tasks.later_graph import LaterGraph
from gasser.tasks.predictor import BasePredictor, Predictor

log = logging.getLogger(__name__)

_SUPERVISION_TYPES = {"classes": Supervision, "labels": SeveralLabels, "numbers": Numbers}
_METRICS = {
    "classes": ["accuracy", "macro_f1"],
    "labels": ["micro_f1", "macro_f1", "roc_auc"],
    "numbers": ["r2", "rmse"],
    "clusters": ["nmi", "ari"],
}


def later_scores(predictor: BasePredictor, later: LaterGraph) -> dict[str, dict[str, float]]:
    """Returns the metrics and the node count for each group of labelled nodes.

    The groups are "seen" (the head was trained or tuned on their labels) and "new". A model that did not record which
    nodes it saw has one group, "all".
    """
    graph = later.graph
    if predictor.kind not in _METRICS or (graph.labels is None and graph.targets is None):
        return {}
    aligned = _align_with_labels(predictor, predictor.scores(later).decision_scores, graph)
    if aligned is None:
        return {}
    scores, labels = aligned
    is_labelled = _is_labelled(labels, predictor.kind)
    groups = {"new" if predictor.kind == "clusters" else "all": is_labelled}
    if predictor.seen is not None:
        is_seen = predictor.seen.mask(graph)
        groups = {"new": is_labelled & ~is_seen, "seen": is_labelled & is_seen}
    names = _METRICS[predictor.kind]
    if predictor.kind == "classes" and scores.shape[1] == 2:
        names = [*names, "roc_auc", "average_precision"]
    return {
        group: {"nodes": int(mask.sum())} | measured(names, scores[mask], labels[mask], predictor.positive)
        for group, mask in groups.items()
        if mask.any()
    }


def later_importance(predictor: BasePredictor, later: LaterGraph) -> dict[str, float]:
    """Each column's permutation importance, on the graph's validation nodes or else on all its labelled ones."""
    if predictor.kind not in _SUPERVISION_TYPES or not isinstance(predictor, Predictor):
        raise GasserError("This model cannot be explained: use task=classify or regress, or for links method=auto.")
    graph = later.graph
    scorer = predictor.scorer.to(later.device)
    labels = graph_label_matrix(graph, predictor.kind, predictor.names)
    has_val_nodes = bool(graph.splits) and len(graph.splits[0].val) > 0
    examples = graph.splits[0].val if has_val_nodes else torch.arange(len(labels))
    examples = examples[_is_labelled(labels[examples], predictor.kind)]
    if not len(examples) or _looks_renumbered(predictor, graph):
        raise GasserError("The graph has no labels of the kind that this model predicts: give it some.")
    labels = labels[examples].argmax(1) if predictor.kind == "classes" else labels[examples]
    # Only its loss function is needed, so the same examples serve as train and validation.
    supervision = _SUPERVISION_TYPES[predictor.kind](examples, labels, examples, labels, len(predictor.names))

    def loss(shuffled: Graph) -> float:
        scores = scorer(later.trained.embed_graph(shuffled, Cache()), examples).cpu()
        return float(supervision.losses(scores, labels).mean())

    return sorted_descending(column_importance(later.scaled, loss))


def _is_labelled(labels: Tensor, kind: str) -> Tensor:
    """A multi-label example needs at least one of its labels, and a regression example needs all of its targets."""
    if labels.dim() == 1:
        return labels != UNLABELLED
    is_observed = ~labels.isnan()
    return is_observed.any(1) if kind == "labels" else is_observed.all(1)


def _looks_renumbered(predictor: BasePredictor, graph: Graph) -> bool:
    """Whether the graph's classes may be the model's, numbered again from 0.

    PyTorch Geometric does that to a TUDataset whose files use 1 and 2. Matching by name would pair the wrong classes.
    """
    if predictor.kind == "numbers":
        return False
    names = label_names(graph)
    model_names = set(map(normalised_name, predictor.names))
    counts_from_zero = names == [str(number) for number in range(len(names))]
    return counts_from_zero and len(names) <= len(model_names) and not model_names.issuperset(names)


def _align_with_labels(predictor: BasePredictor, scores: Tensor, graph: Graph) -> tuple[Tensor, Tensor] | None:
    """Aligns the score columns and the graph's labels by class name. Returns None if they cannot be compared.

    A class that the model does not know gets an extra column with a score of minus infinity.
    """
    if predictor.kind == "numbers":
        targets = graph.numbers
        return (scores, targets) if targets is not None and targets.shape == scores.shape else None
    if predictor.kind == "clusters":
        return None if graph.labels is None else (scores, graph.labels)
    names = label_names(graph)
    if not names or (predictor.kind == "classes" and graph.labels is None):
        return None
    column_of = {normalised_name(name): index for index, name in enumerate(predictor.names)}
    if not any(name in column_of for name in names):
        log.warning("The labels are not scored: none of them is among the model's, such as %r.", predictor.names[0])
        return None
    if _looks_renumbered(predictor, graph):
        log.warning("The labels are not scored: they count from 0, and the model's are %s.", ", ".join(predictor.names))
        return None
    # Words such as "unknown" mean a missing label, unless the model has a class of that name.
    missing_words = MISSING_LABEL_WORDS - column_of.keys() if predictor.kind == "classes" else set()
    for name in names:
        if name not in missing_words:
            column_of.setdefault(name, len(column_of))
    columns = torch.tensor([column_of.get(name, UNLABELLED) for name in names])
    scores = torch.nn.functional.pad(scores, (0, len(column_of) - scores.shape[1]), value=-torch.inf)
    if predictor.kind == "classes":
        assert graph.labels is not None
        labels = columns[graph.labels].masked_fill(graph.labels == UNLABELLED, UNLABELLED)
        return scores, labels
    indicators = label_indicators(graph, len(names))
    is_unlabelled = indicators.isnan().all(1, keepdim=True)
    labels = torch.zeros_like(scores).index_copy(1, columns, indicators)
    return scores, labels.masked_fill(is_unlabelled, torch.nan)
