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
from gasser.evaluation.supervision import MULTICLASS, Supervision
from gasser.features.candidates import CandidateFeatures
from gasser.graph import UNLABELLED, Graph, Split
from gasser.heads.scorer import Scorer
from gasser.probes.base import BaseFit, Encoding, Fit
from gasser.tasks.base import HeldOut, Task, warn_if_few_examples
from gasser.tasks.blended import BlendedFit, blended_fits
from gasser.tasks.folds import Folds, output_names, with_test_in_train, with_val_in_train
from gasser.tasks.predictor import BasePredictor, Columns, Predictor
from gasser.tasks.seen import StoredExamples

log = logging.getLogger(__name__)

_FEW_CLASSES = 10  # numeric labels with at most this many values are always accepted as classes
_MAX_SMALLEST_ID_RATIO = 0.1  # class ids start near 0: |smallest id| / number of classes is at most this
# Numeric labels look like counts if the frequencies of adjacent values correlate, and the frequencies vary widely.
_MIN_COUNT_AUTOCORRELATION = 0.7
_MIN_COUNT_FREQUENCY_RATIO = 4  # of the commonest value to the rarest


def split_nodes(graph: Graph, splits: dict[int, Split], supervision_type: type[Supervision]) -> list[HeldOut]:
    """Pairs each split with its labels. If the graph had both `labels` and `targets`, the caller has dropped one."""
    labels = graph.labels if graph.targets is None else graph.targets
    if labels is None:
        return []
    num_outputs = graph.num_classes if labels.dim() == 1 else labels.shape[1]
    held_out = []
    for index, split in splits.items():
        supervision = supervision_type(split.train, labels[split.train], split.val, labels[split.val], num_outputs)
        held_out.append(HeldOut(index, supervision, split.test, labels[split.test]))
    sizes = held_out[0].sizes
    size_list = ", ".join(f"{size:,} {part}" for part, size in sizes.items())
    log.info("The split has %s %ss.", size_list, graph.noun)
    num_val = sum(split.sizes["val"] for split in held_out)
    num_test = sum(split.sizes["test"] for split in held_out)
    warn_if_few_examples(num_val, num_test, f"{graph.noun}s", f"Label more {graph.noun}s, or hold out more of them.")
    return held_out


def check_classes(graph: Graph) -> None:
    """Raises if the labels look like unique ids or regression targets, and not like classes."""
    advice = (
        "Predict amounts with task=regress, name another column with dataset.label=NAME, or set dataset.label=null."
    )
    if graph.labels is None:
        if graph.targets is not None and not is_multilabel(graph):
            raise GasserError(f"The labels are numbers, not classes. {advice}")
        return
    class_sizes = graph.labels[graph.labels != UNLABELLED].bincount()
    singletons = (class_sizes == 1).nonzero().flatten().tolist()
    if len(singletons) > class_sizes.sum() / 2:
        raise GasserError(f"Most labels belong to one {graph.noun} alone, as names or amounts do. {advice}")
    if graph.targets is not None and _looks_like_amounts(graph.targets[graph.targets.isfinite()]):
        raise GasserError(
            f"The labels are {len(class_sizes):,} different numbers. {advice} If they are classes, name their column "
            "in dataset.categories, or number an array's from 0."
        )
    if singletons and graph.class_names:
        log.warning("Some labels belong to one %s alone, such as %r.", graph.noun, graph.class_names[singletons[0]])


def is_multilabel(graph: Graph) -> bool:
    """Whether the graph is multi-label: it has several target columns that hold only 0, 1 and NaN."""
    targets = graph.targets
    if graph.labels is not None or targets is None or targets.shape[1] == 1:
        return False
    is_binary_or_missing = (targets == 0) | (targets == 1) | targets.isnan()
    return bool(is_binary_or_missing.all())


def _looks_like_amounts(values: Tensor) -> bool:
    """Whether numeric labels look like quantities. Class ids are integers that start near 0 and skip few values."""
    numbers, frequencies = values.unique(return_counts=True)  # sorted
    num_values = len(numbers)
    if num_values <= _FEW_CLASSES:
        return False
    has_fractions = (numbers % 1 != 0).any()
    starts_far_from_zero = numbers[0].abs() > _MAX_SMALLEST_ID_RATIO * num_values
    skips_many_values = numbers[-1] > 2 * num_values  # over half of the integers up to the largest are unused
    autocorrelation = torch.stack([frequencies[:-1], frequencies[1:]]).double().corrcoef()[0, 1]
    has_rare_values = frequencies.max() > _MIN_COUNT_FREQUENCY_RATIO * frequencies.min()
    looks_like_counts = autocorrelation > _MIN_COUNT_AUTOCORRELATION and has_rare_values
    return bool(has_fractions or starts_far_from_zero or skips_many_values or looks_like_counts)


@dataclass(kw_only=True)
class NodeTask(Task):
    """A task whose examples are nodes, or the graphs of a set.

    Args:
        refit: After evaluation, fits the stored head again on all labels, except the test labels if `inductive`.
        inductive: Keeps the test nodes and their edges from all training and validation.

    >>> gasser.fit(data, task=Classify(inductive=True)).metrics
    """

    refit: bool = False
    inductive: bool = False

    predicts_labels = True

    def __post_init__(self) -> None:
        checks.flag("refit", self.refit)
        checks.flag("inductive", self.inductive)

    def fit(self, encoding: Encoding, supervisions: Sequence[Supervision]) -> Sequence[BaseFit]:
        offers_candidates = encoding.trained is not None and isinstance(encoding.trained.extractor, CandidateFeatures)
        if offers_candidates and not self.probe.trains_encoder:
            return blended_fits(self, encoding, supervisions)
        return super().fit(encoding, supervisions)

    def predictor(self, fit: Fit, graph: Graph, held_out: HeldOut | None) -> Predictor:
        """Wraps one split's scorer (its head, with the normalisation and calibration), refitted if `self.refit`."""
        assert held_out is not None
        scorer = self._refitted_scorer(fit, held_out) if self.refit else fit.scorer
        supervision = held_out.supervision
        names = output_names(graph, supervision)
        return Predictor(supervision.kind, scorer, offsets=fit.offsets, names=names, positive=supervision.positive)

    def stored_predictor(self, fits: Sequence[BaseFit], graph: Graph, held_out: Sequence[HeldOut]) -> BasePredictor:
        """The first split's predictor, with a record of the examples whose labels it has seen.

        The stored head may be trained on test examples: after a refit, or in cross-validation, where its train
        examples are other folds' test examples. Its scores for them would be optimistic, so the predictor stores their
        out-of-fold scores, and returns those on the training graph. The job's metrics come from `fits` alone.
        """
        first_fit = fits[0]
        folds = Folds(graph, fits, held_out)
        if isinstance(first_fit, BlendedFit):  # an ensemble of heads
            return first_fit.predictor(folds, self.refit, self.inductive)
        assert isinstance(first_fit, Fit)  # a single head
        predictor = self.predictor(first_fit, graph, held_out[0])
        was_refitted = self.refit and first_fit.refit is not None
        has_seen_test_examples = not self.inductive and (was_refitted or folds.is_cross_validation)
        if not has_seen_test_examples:
            return replace(predictor, seen=StoredExamples.of(graph, folds.train_and_val))
        # The predictor will recognise the training graph by reproducing this first column of its scores.
        signature = predictor.scorer(first_fit.encoding.embeddings).cpu()[:, 0]
        scores, offsets = folds.out_of_fold_scores()
        seen = StoredExamples.with_scores(graph, folds.labelled_examples, signature, scores, offsets)
        return replace(predictor, seen=seen)

    def details(self, fits: Sequence[BaseFit], graph: Graph, held_out: Sequence[HeldOut]) -> dict[str, Any]:
        return {"importance": fits[0].importance} if fits and fits[0].importance else {}

    def table(
        self, predictor: BasePredictor, fits: Sequence[BaseFit], graph: Graph, held_out: Sequence[HeldOut]
    ) -> Columns:
        folds = Folds(graph, fits, held_out)
        scores = predictor.training_graph_scores(fits[0], graph)
        if self.inductive:  # the predictor holds no out-of-fold scores
            folds.write_out_of_fold_scores(scores)
        labels = graph.labels if predictor.kind == MULTICLASS else graph.targets
        assert labels is not None
        columns = predictor.columns(scores, graph)
        # The table's order: predictions, true labels, splits, and last the probabilities.
        probabilities = {name: column for name, column in columns.items() if name.startswith("probability")}
        predictions = {name: column for name, column in columns.items() if name not in probabilities}
        return predictions | predictor.formatted("label", labels) | _split_columns(folds) | probabilities

    def _refitted_scorer(self, fit: Fit, held_out: HeldOut) -> Scorer:
        """Fits the head again on more labels, and keeps the first fit's calibration."""
        if fit.refit is None:
            log.warning("task.refit has no effect where the encoder trains on labels.")
            return fit.scorer
        embeddings = fit.encoding.embeddings
        supervision = with_val_in_train(held_out.supervision.to(embeddings.device))
        if not self.inductive:
            supervision = with_test_in_train(supervision, held_out)
        return fit.refit(embeddings, supervision).calibrated(fit.scorer.gain, fit.scorer.shift)


def _split_columns(folds: Folds) -> Columns:
    """Whether each example is in train, val or test and, under cross-validation, which fold tests it."""
    supervision = folds.held_out[0].supervision
    parts = np.full(folds.graph.num_examples, "", object)
    fold_numbers = parts.copy()
    parts[supervision.train_nodes.numpy()] = "train"
    parts[supervision.val_nodes.numpy()] = "val"
    for split in folds.tested_splits:
        parts[split.test_nodes.numpy()] = "test"
        fold_numbers[split.test_nodes.numpy()] = str(split.index)
    if not folds.is_cross_validation:
        return {"split": parts.tolist()}
    return {"split": parts.tolist(), "fold": fold_numbers.tolist()}
