"""The base of the tasks that predict a label for each node, or for each graph of a set."""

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
from gasser.features.mixtures import Mixtures
from gasser.graph import UNLABELLED, Graph, Split
from gasser.heads.scorer import Scorer
from gasser.probes.base import Encoding, Fit, Fitted
from gasser.tasks.base import HeldOut, Task, warn_if_rough
from gasser.tasks.blended import BlendedFit, blended_fits
from gasser.tasks.folds import Folds, all_labels
from gasser.tasks.predictor import BasePredictor, Columns, Predictor
from gasser.tasks.seen import Seen

log = logging.getLogger(__name__)

_FEW_CLASSES = 10


def split_nodes(graph: Graph, splits: dict[int, Split], kind: type[Supervision]) -> list[HeldOut]:
    """Pairs each split with its labels. `graph` must have `labels` or `targets`, not both."""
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
    """Refuses labels that look like unique names or amounts, and not like classes."""
    fix = "Predict amounts with task=regress, name another column with dataset.label=NAME, or set dataset.label=null."
    if graph.labels is None:
        if graph.targets is not None and not has_several_labels(graph):
            raise GasserError(f"The labels are numbers, not classes. {fix}")
        return
    sizes = graph.labels[graph.labels != UNLABELLED].bincount()
    singletons = (sizes == 1).nonzero().flatten().tolist()
    if 2 * len(singletons) > sizes.sum():
        raise GasserError(f"Most labels belong to one {graph.noun} alone, as names or amounts do. {fix}")
    if graph.targets is not None and _like_amounts(graph.targets[graph.targets.isfinite()]):
        raise GasserError(
            f"The labels are {len(sizes):,} different numbers. {fix} If they are classes, name their column in "
            "dataset.categories, or number an array's from 0."
        )
    if singletons and graph.class_names:
        log.warning("Some labels belong to one %s alone, such as %r.", graph.noun, graph.class_names[singletons[0]])


def has_several_labels(graph: Graph) -> bool:
    targets = graph.targets
    if graph.labels is not None or targets is None or targets.shape[1] == 1:
        return False
    return bool(((targets == 0) | (targets == 1) | targets.isnan()).all())


def _like_amounts(values: Tensor) -> bool:
    """Class numbers are whole, start near 0, leave few numbers unused, and say nothing about their classes' sizes."""
    numbers, sizes = values.unique(return_counts=True)
    if len(numbers) <= _FEW_CLASSES:
        return False
    fractions = (numbers % 1 != 0).any()
    far_from_zero = numbers[0].abs() > 0.1 * len(numbers)
    many_unused = numbers[-1] > 2 * len(numbers)
    # A count's histogram is smooth, and has a thin tail.
    smoothness = torch.stack([sizes[:-1], sizes[1:]]).double().corrcoef()[0, 1]
    like_counts = smoothness > 0.7 and sizes.max() > 4 * sizes.min()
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

    def fit(self, encoding: Encoding, splits: Sequence[Supervision]) -> Sequence[Fitted]:
        offers_candidates = encoding.trained is not None and isinstance(encoding.trained.features, Mixtures)
        if offers_candidates and not self.probe.trains_encoder:
            return blended_fits(self, encoding, splits)
        return super().fit(encoding, splits)

    def predictor(self, fit: Fit, graph: Graph, held_out: HeldOut | None) -> Predictor:
        assert held_out is not None
        scorer = self._final_scorer(fit, held_out)
        supervision = held_out.supervision
        names = Folds(graph, [fit], [held_out]).output_names
        return Predictor(supervision.kind, scorer, offsets=fit.offsets, names=names, positive=supervision.positive)

    def stored_predictor(self, fits: Sequence[Fitted], graph: Graph, held_out: Sequence[HeldOut]) -> BasePredictor:
        """On the graph trained on, a scored node keeps the scores of the head that held it out."""
        first = fits[0]
        folds = Folds(graph, fits, held_out)
        if isinstance(first, BlendedFit):
            return first.predictor(folds, self.refit, self.inductive)
        assert isinstance(first, Fit)
        predictor = self.predictor(first, graph, held_out[0])
        held_out_every_test_node = predictor.scorer is first.scorer and len(folds.tested) == 1
        if held_out_every_test_node or self.inductive:  # an inductive model keeps nothing of its test nodes
            return replace(predictor, seen=Seen.of(graph, folds.labelled))
        signature = predictor.scorer(first.encoding.embeddings).cpu()[:, 0]
        scores, offsets = folds.with_held_out()
        return replace(predictor, seen=Seen.with_scores(graph, folds.scored, signature, scores, offsets))

    def details(self, fits: Sequence[Fitted], graph: Graph, held_out: Sequence[HeldOut]) -> dict[str, Any]:
        return {"importance": fits[0].importance} if fits and fits[0].importance else {}

    def table(
        self, predictor: BasePredictor, fits: Sequence[Fitted], graph: Graph, held_out: Sequence[HeldOut]
    ) -> Columns:
        folds = Folds(graph, fits, held_out)
        scores = predictor.own_scores(fits[0], graph)
        if self.inductive:
            scores = folds.with_held_out(scores)
        labels = graph.labels if predictor.kind == "classes" else graph.targets
        assert labels is not None
        parts = np.full(graph.num_examples, "", object)
        fold_numbers = parts.copy()
        parts[held_out[0].supervision.train_nodes.numpy()] = "train"
        parts[held_out[0].supervision.val_nodes.numpy()] = "val"
        for fold in folds.tested:
            parts[fold.test_nodes.numpy()] = "test"
            fold_numbers[fold.test_nodes.numpy()] = str(fold.index)
        predicted = predictor.columns(scores, graph)
        columns = {name: column for name, column in predicted.items() if not name.startswith("probability")}
        columns |= predictor.formatted("label", labels) | {"split": parts.tolist()}
        if len(folds.tested) > 1:
            columns["fold"] = fold_numbers.tolist()
        return columns | predicted  # the probabilities come last

    def _final_scorer(self, fit: Fit, held_out: HeldOut) -> Scorer:
        if not self.refit:
            return fit.scorer
        if fit.refit is None:
            log.warning("task.refit has no effect where the encoder trains on labels.")
            return fit.scorer
        embeddings = fit.encoding.embeddings
        labels = all_labels(held_out.supervision.to(embeddings.device), None if self.inductive else held_out)
        return fit.refit(embeddings, labels).calibrated(fit.scorer.gain, fit.scorer.shift)
