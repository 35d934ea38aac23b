"""What the tasks share that predict a label for each node, or for each graph of a set."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gasser import checks
from gasser.errors import GasserError
from gasser.evaluation.supervision import Supervision
from gasser.graph import UNLABELLED, Graph, Split
from gasser.heads.scorer import Scorer
from gasser.probes.base import Fit
from gasser.tasks.base import HeldOut, Task, warn_if_rough
from gasser.tasks.blended import BlendedFit
from gasser.tasks.blended_predictor import BlendedPredictor
from gasser.tasks.known import label_checksums, later_labels
from gasser.tasks.predictor import Columns, Predictor, Scores
from gasser.tasks.seen import Seen

log = logging.getLogger(__name__)

_FEW_CLASSES = 10


def split_nodes(graph: Graph, splits: dict[int, Split], kind: type[Supervision]) -> list[HeldOut]:
    """`graph` has classes or targets, not both."""
    labels = graph.labels if graph.targets is None else graph.targets
    if labels is None:
        return []
    outputs = graph.num_classes if labels.dim() == 1 else labels.shape[1]
    held_out = []
    for index, split in splits.items():
        supervision = kind(split.train, labels[split.train], split.val, labels[split.val], outputs)
        held_out.append(HeldOut(index, supervision, split.test, labels[split.test]))
    sizes = held_out[0].sizes
    log.info("The split has %s %ss.", ", ".join(f"{size:,} {part}" for part, size in sizes.items()), graph.noun)
    val = sum(split.sizes["val"] for split in held_out)
    test = sum(split.sizes["test"] for split in held_out)
    warn_if_rough(val, test, f"{graph.noun}s", f"Label more {graph.noun}s, or hold out more of them.")
    return held_out


def check_classes(graph: Graph) -> None:
    """Refuses labels that are names or amounts."""
    fix = "Predict amounts with task=regress, name another column with dataset.label=NAME, or set dataset.label=null."
    if graph.labels is None:
        if graph.targets is not None and not has_several_labels(graph):
            raise GasserError(f"The labels are numbers, not classes. {fix}")
        return
    sizes = graph.labels[graph.labels != UNLABELLED].bincount()
    lonely = (sizes == 1).nonzero().flatten().tolist()
    if 2 * len(lonely) > sizes.sum():
        raise GasserError(f"Most labels belong to one {graph.noun} alone, as names or amounts do. {fix}")
    if graph.targets is not None and _like_amounts(graph.targets[graph.targets.isfinite()]):
        raise GasserError(
            f"The labels are {len(sizes):,} different numbers. {fix} If they are classes, name their column in "
            "dataset.categories, or number an array's from 0."
        )
    if lonely and graph.class_names:
        log.warning("Some labels belong to one %s alone, such as %r.", graph.noun, graph.class_names[lonely[0]])


def has_several_labels(graph: Graph) -> bool:
    marks = graph.targets
    if graph.labels is not None or marks is None or marks.shape[1] == 1:
        return False
    return bool(((marks == 0) | (marks == 1) | marks.isnan()).all())


def _like_amounts(values: Tensor) -> bool:
    """Many classes are numbered from about 0, with few numbers unused and with sizes in no order."""
    numbers, sizes = values.unique(return_counts=True)
    if len(numbers) <= _FEW_CLASSES:
        return False
    fractions = (numbers % 1 != 0).any()
    far_from_zero = numbers[0].abs() > 0.1 * len(numbers)
    many_unused = numbers[-1] > 2 * len(numbers)
    # Counts are about as common as their neighbours, and rare at an end.
    neighbours = torch.stack([sizes[:-1], sizes[1:]]).double().corrcoef()[0, 1]
    like_counts = neighbours > 0.7 and sizes.max() > 4 * sizes.min()
    return bool(fractions or far_from_zero or many_unused or like_counts)


@dataclass(kw_only=True)
class NodeTask(Task):
    """A task whose examples are nodes, or the graphs of a set.

    Args:
        refit: After the scoring, fits the stored head again on all the labels (if `inductive`, not the test's).
        inductive: Keeps the test nodes and their edges from all training and validation.

    >>> gasser.fit(data, task=Classify(inductive=True)).metrics
    """

    refit: bool = False
    inductive: bool = False

    on_labels = True

    def __post_init__(self) -> None:
        checks.flag("refit", self.refit)
        checks.flag("inductive", self.inductive)

    def predictor(self, fit: Fit, graph: Graph, held_out: HeldOut | None) -> Predictor:
        assert held_out is not None
        scorer, supervision = self._final_scorer(fit, held_out), held_out.supervision
        names = _output_names(graph, supervision)
        return Predictor(supervision.kind, scorer, names, offsets=fit.offsets, positive=supervision.positive)

    def stored_predictor(self, fits: Sequence[Fit], graph: Graph, held_out: Sequence[HeldOut]) -> Predictor:
        """An inductive model keeps nothing of its test nodes, not even their scores."""
        if isinstance(fits[0], BlendedFit):
            return self._blended_predictor(fits[0], fits, graph, held_out)
        predictor = self.predictor(fits[0], graph, held_out[0])
        held_out_every_test_node = predictor.scorer is fits[0].scorer and len(_folds(held_out)) == 1
        if not (held_out_every_test_node or self.inductive):
            return _with_held_out_scores(predictor, fits, graph, held_out)
        return replace(predictor, seen=Seen.of(graph, _labelled(held_out[0].supervision)))

    def _blended_predictor(
        self, first: BlendedFit, fits: Sequence[Fit], graph: Graph, held_out: Sequence[HeldOut]
    ) -> BlendedPredictor:
        supervision, trained = first.supervision, first.encoding.trained
        assert trained is not None
        kind, names = supervision.kind, _output_names(graph, supervision)
        all_labels = self._all_labels(supervision, held_out[0]) if self.refit else None
        scored = _scored(held_out)
        others = torch.ones(graph.num_examples, dtype=torch.bool).index_fill_(0, scored, False).nonzero().squeeze(1)
        portable, others_scores = first.stored(all_labels, others, self.metric or supervision.usual_metric)
        saw_the_test = not self.inductive and (self.refit or len(_folds(held_out)) > 1)
        predictor = BlendedPredictor(
            kind=kind,
            names=names,
            seen=Seen.of(graph, scored if saw_the_test else _labelled(held_out[0].supervision)),
            importance=first.importance,
            positive=supervision.positive,
            trained=trained,
            portable=portable,
        )
        if self.inductive:
            return predictor
        scores = _held_out_scores(fits, held_out, graph.num_examples)
        scores.calibrated[others] = others_scores
        own = Seen.of(graph, torch.arange(graph.num_examples), first.signature, *scores)
        return replace(predictor, own=own, own_checksums=label_checksums(later_labels(graph, kind, names)))

    def details(self, fits: Sequence[Fit], graph: Graph, held_out: Sequence[HeldOut]) -> dict[str, Any]:
        return {"importance": fits[0].importance} if fits and fits[0].importance else {}

    def table(self, predictor: Predictor, fits: Sequence[Fit], graph: Graph, held_out: Sequence[HeldOut]) -> Columns:
        if self.inductive:
            predictor = _with_held_out_scores(predictor, fits, graph, held_out)
        labels = graph.labels if predictor.kind == "classes" else graph.targets
        assert labels is not None
        parts = np.full(graph.num_examples, "", object)
        fold_numbers = parts.copy()
        parts[held_out[0].supervision.train_nodes.numpy()] = "train"
        parts[held_out[0].supervision.val_nodes.numpy()] = "val"
        folds = _folds(held_out)
        for fold in folds:
            parts[fold.test_nodes.numpy()] = "test"
            fold_numbers[fold.test_nodes.numpy()] = str(fold.index)
        predicted = predictor.own_table(fits[0].encoding.embeddings, graph)
        columns = {name: column for name, column in predicted.items() if not name.startswith("probability")}
        columns |= predictor.formatted("label", labels) | {"split": parts.tolist()}
        if len(folds) > 1:
            columns["fold"] = fold_numbers.tolist()
        return columns | predicted

    def _final_scorer(self, fit: Fit, held_out: HeldOut) -> Scorer:
        if not self.refit:
            return fit.scorer
        if fit.refit is None:
            log.warning("task.refit has no effect where the encoder trains on labels.")
            return fit.scorer
        all_labels = self._all_labels(held_out.supervision.to(fit.encoding.embeddings.device), held_out)
        return fit.refit(fit.encoding.embeddings, all_labels).calibrated(fit.scorer.gain, fit.scorer.shift)

    def _all_labels(self, supervision: Supervision, held_out: HeldOut) -> Supervision:
        nodes = _labelled(supervision)
        labels = torch.cat([supervision.train_labels, supervision.val_labels])
        if not self.inductive:
            nodes = torch.cat([nodes, held_out.test_nodes.to(nodes.device)])
            labels = torch.cat([labels, held_out.test_labels.to(nodes.device)])
        return replace(supervision, train_nodes=nodes, train_labels=labels)


def _output_names(graph: Graph, supervision: Supervision) -> tuple[str, ...]:
    names = graph.class_names if supervision.kind == "classes" else graph.target_names
    return names or tuple(map(str, range(supervision.num_classes)))


def _labelled(supervision: Supervision) -> Tensor:
    return torch.cat([supervision.train_nodes, supervision.val_nodes])


def _scored(held_out: Sequence[HeldOut]) -> Tensor:
    return torch.cat([_labelled(held_out[0].supervision), *(fold.test_nodes for fold in _folds(held_out))]).unique()


def _held_out_scores(fits: Sequence[Fit], held_out: Sequence[HeldOut], count: int) -> Scores:
    """A tested example has the scores of the head that held it out, and any other labelled one the first head's."""
    parts = [(fits[0], _labelled(held_out[0].supervision))]
    parts += [(fit, fold.test_nodes) for fit, fold in zip(fits, _folds(held_out), strict=False)]
    scores = Scores.of(torch.zeros(count, held_out[0].supervision.num_classes), fits[0].offsets)
    for fit, examples in parts:
        scores.calibrated[examples], scores.offsets[examples] = Scores.of(fit.scores_of(examples).cpu(), fit.offsets)
    return scores


def _with_held_out_scores(
    predictor: Predictor, fits: Sequence[Fit], graph: Graph, held_out: Sequence[HeldOut]
) -> Predictor:
    """On the graph trained on, a scored node keeps the scores of the head that held it out."""
    scores, scored = _held_out_scores(fits, held_out, graph.num_examples), _scored(held_out)
    if isinstance(predictor, BlendedPredictor):
        everyone = fits[0].scores.cpu().index_copy(0, scored, scores.calibrated[scored])
        own = Seen.of(graph, torch.arange(len(everyone)), everyone[:, 0], everyone, scores.offsets)
        return replace(predictor, own=own)
    signature = predictor.scorer(fits[0].encoding.embeddings).cpu()[:, 0]
    return replace(predictor, seen=Seen.of(graph, scored, signature, *scores))


def _folds(held_out: Sequence[HeldOut]) -> Sequence[HeldOut]:
    """All the splits if no two test the same node, and else the first."""
    tested = torch.cat([split.test_nodes for split in held_out])
    return held_out if len(tested.unique()) == len(tested) else held_out[:1]
