"""Scores a stored model on a later graph's labels, and finds which columns it relies on there."""

import logging

import torch
from torch import Tensor

from gasser.cache import Cache
from gasser.errors import GasserError
from gasser.evaluation.metrics import measured
from gasser.evaluation.supervision import Numbers, SeveralLabels, Supervision
from gasser.graph import UNLABELLED, Graph
from gasser.probes.importance import column_importance, ranked
from gasser.reading.labels import LIKE_NO_LABEL
from gasser.tasks.known import folded, label_indicators, label_names, later_labels
from gasser.tasks.later_graph import LaterGraph
from gasser.tasks.predictor import BasePredictor, Predictor

log = logging.getLogger(__name__)

_SUPERVISIONS = {"classes": Supervision, "labels": SeveralLabels, "numbers": Numbers}
_METRICS = {
    "classes": ["accuracy", "macro_f1"],
    "labels": ["micro_f1", "macro_f1", "roc_auc"],
    "numbers": ["r2", "rmse"],
    "clusters": ["nmi", "ari"],
}


def later_scores(predictor: BasePredictor, later: LaterGraph) -> dict[str, dict[str, float]]:
    """The metrics and the number of `nodes`, for each group of labelled nodes that the graph has.

    `new` nodes are a fair test, and those `seen` in training are not. A model that cannot tell has `all`.
    """
    graph = later.graph
    if predictor.kind not in _METRICS or (graph.labels is None and graph.targets is None):
        return {}
    matched = _matched(predictor, predictor.scores(later).decisive, graph)
    if matched is None:
        return {}
    scores, labels = matched
    labelled = _is_labelled(labels, predictor.kind)
    groups = {"new" if predictor.kind == "clusters" else "all": labelled}
    if predictor.seen is not None:
        seen = predictor.seen.among(graph)
        groups = {"new": labelled & ~seen, "seen": labelled & seen}
    names = _METRICS[predictor.kind]
    if predictor.kind == "classes" and scores.shape[1] == 2:
        names = [*names, "roc_auc", "average_precision"]
    return {
        group: {"nodes": int(nodes.sum())} | measured(names, scores[nodes], labels[nodes], predictor.positive)
        for group, nodes in groups.items()
        if nodes.any()
    }


def later_importance(predictor: BasePredictor, later: LaterGraph) -> dict[str, float]:
    """Each column's importance: on the graph's validation nodes if it has a split, and else on all labelled ones."""
    if predictor.kind not in _SUPERVISIONS or not isinstance(predictor, Predictor):
        raise GasserError("This model cannot be explained: use task=classify or regress, or for links method=auto.")
    graph = later.graph
    scorer = predictor.scorer.to(later.device)
    labels = later_labels(graph, predictor.kind, predictor.names)
    examples = graph.splits[0].val if graph.splits and len(graph.splits[0].val) else torch.arange(len(labels))
    examples = examples[_is_labelled(labels[examples], predictor.kind)]
    if not len(examples):
        raise GasserError("The graph has no labels of the kind that this model predicts: give it some.")
    labels = labels[examples].argmax(1) if predictor.kind == "classes" else labels[examples]
    supervision = _SUPERVISIONS[predictor.kind](examples, labels, examples, labels, len(predictor.names))

    def loss(shuffled: Graph) -> float:
        scores = scorer(later.trained.embed_graph(shuffled, Cache()), examples).cpu()
        return float(supervision.losses(scores, labels).mean())

    return ranked(column_importance(later.scaled, loss))


def _is_labelled(labels: Tensor, kind: str) -> Tensor:
    """With several labels, one known is enough. With several numbers, all must be known."""
    if labels.dim() == 1:
        return labels != UNLABELLED
    known = ~labels.isnan()
    return known.any(1) if kind == "labels" else known.all(1)


def _matched(predictor: BasePredictor, scores: Tensor, graph: Graph) -> tuple[Tensor, Tensor] | None:
    """The scores and the graph's labels, with classes matched by name. An unknown class is never predicted."""
    if predictor.kind == "numbers":
        targets = graph.numbers
        return (scores, targets) if targets is not None and targets.shape == scores.shape else None
    if predictor.kind == "clusters":
        return None if graph.labels is None else (scores, graph.labels)
    names = label_names(graph)
    if not names or (predictor.kind == "classes" and graph.labels is None):
        return None
    places = {folded(name): place for place, name in enumerate(predictor.names)}
    if not any(name in places for name in names):
        log.warning("The labels are not scored: none of them is among the model's, such as %r.", predictor.names[0])
        return None
    # PyTorch Geometric numbers TUDataset's classes from 0, where its files may have 1 and 2.
    if names == list(map(str, range(len(places)))) and set(names) != set(places):
        log.warning("The labels are not scored: they count from 0, and the model's are %s.", ", ".join(predictor.names))
        return None
    # `dataset.unlabelled` holds the first file's word for no label, and a later file may have another.
    gaps = LIKE_NO_LABEL - places.keys() if predictor.kind == "classes" else set()
    for name in names:
        if name not in gaps:
            places.setdefault(name, len(places))
    order = torch.tensor([places.get(name, UNLABELLED) for name in names])
    scores = torch.nn.functional.pad(scores, (0, len(places) - scores.shape[1]), value=-torch.inf)
    if predictor.kind == "classes":
        assert graph.labels is not None
        return scores, order[graph.labels].masked_fill(graph.labels == UNLABELLED, UNLABELLED)
    indicators = label_indicators(graph, len(names))
    unlabelled = indicators.isnan().all(1, keepdim=True)
    return scores, torch.zeros_like(scores).index_copy(1, order, indicators).masked_fill(unlabelled, torch.nan)
