"""Predictors: a fitted head with the names of its outputs, which makes a table of predictions for any graph."""

from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor

from gasser.errors import GasserError
from gasser.evaluation.supervision import MULTICLASS, REGRESSION
from gasser.graph import UNLABELLED, Graph
from gasser.heads.scorer import Scorer
from gasser.probes.base import BaseFit
from gasser.tasks.inference_graph import InferenceGraph
from gasser.tasks.seen import StoredExamples

Columns = dict[str, Any]  # a table: it maps each column's name to a list of strings or an array of numbers


class Scores(NamedTuple):
    """Calibrated scores and their decision offsets. Both are (examples, outputs), on the CPU."""

    calibrated: Tensor
    offsets: Tensor  # added to the scores before the class is chosen; they vary by row under cross-validation

    @classmethod
    def of(cls, calibrated: Tensor, offsets: Tensor | None) -> "Scores":
        """Gives every example the same `offsets` (outputs,), which are 0 if None."""
        if offsets is None:
            return cls(calibrated, torch.zeros_like(calibrated))
        return cls(calibrated, offsets.repeat(len(calibrated), 1))

    @property
    def decision_scores(self) -> Tensor:
        return self.calibrated + self.offsets

    def overwrite(self, examples: Tensor, rows: "Scores") -> None:
        self.calibrated[examples] = rows.calibrated
        self.offsets[examples] = rows.offsets


@dataclass(frozen=True, eq=False)
class BasePredictor(ABC):
    """The part of a stored model that turns embeddings or feature blocks into predictions."""

    kind: str  # MULTICLASS, MULTILABEL, REGRESSION, "clusters" or "links"
    _: KW_ONLY
    names: tuple[str, ...] = ()  # of the classes or target columns
    seen: StoredExamples | None = None  # the examples whose labels were used to fit it
    importance: dict[str, float] = field(default_factory=dict)  # each input's permutation importance
    positive: int = 1  # the positive class, in binary classification

    reads_labels: ClassVar[bool] = False  # whether it uses a graph's known labels to predict the missing ones

    @property
    def table_name(self) -> str:
        return self.kind if self.kind in ("clusters", "links") else "predictions"

    @abstractmethod
    def scores(self, data: InferenceGraph) -> Scores:
        """The scores of a graph that is given after training."""

    @abstractmethod
    def training_graph_scores(self, fit: BaseFit, graph: Graph) -> Scores:
        """The scores of the training graph. They reuse what the first split's `fit` has computed."""

    def table(self, data: InferenceGraph) -> Columns:
        return self.columns(self.scores(data), data.graph)

    def pairs_table(self, data: InferenceGraph, pairs: Any) -> Columns:
        """Scores the user's node pairs, given as a DataFrame, a file or a list. Only link predictors can."""
        raise GasserError("This model scores no pairs: train one with task=links, or leave the pairs out.")

    def columns(self, scores: Scores, graph: Graph) -> Columns:
        columns: Columns = {"id": graph.ids}
        if self.kind == "clusters":
            return columns | {"cluster": scores.calibrated.argmax(1).numpy()}
        if self.kind == REGRESSION:
            return columns | self.formatted("predicted", scores.calibrated)
        if self.kind == MULTICLASS:
            probabilities = scores.calibrated.softmax(1)
            predicted = scores.decision_scores.argmax(1)
            probability = probabilities.gather(1, predicted[:, None]).squeeze(1)
        else:  # multi-label
            probabilities = scores.calibrated.sigmoid()
            predicted = scores.decision_scores > 0
            # The probability that all of the example's predicted labels are right, if they are independent.
            probability = probabilities.where(predicted, 1 - probabilities).prod(1)
        columns |= self.formatted("predicted", predicted)
        columns["probability"] = probability.numpy()
        for name, column in zip(self.names, probabilities.T.numpy(), strict=True):
            columns[f"probability_{name}"] = column
        return columns

    def formatted(self, title: str, labels: Tensor) -> Columns:
        """Formats labels or predictions as table columns, with the user's names. A missing class is left empty."""
        if self.kind == REGRESSION:
            titles = [title] if len(self.names) == 1 else [f"{title}_{name}" for name in self.names]
            return dict(zip(titles, labels.T.numpy(), strict=True))
        if self.kind == MULTICLASS:
            return {title: ["" if label == UNLABELLED else self.names[label] for label in labels.tolist()]}
        # Multi-label: the names of each example's positive labels, in one cell.
        names = np.array(self.names, dtype=object)
        is_positive = (labels == 1).numpy()
        return {title: [";".join(names[mask]) for mask in is_positive]}


@dataclass(frozen=True, eq=False)
class Predictor(BasePredictor):
    """A predictor with a single head on the embeddings."""

    scorer: Scorer
    _: KW_ONLY
    offsets: Tensor | None = None  # decision offsets: added to the scores before a class is chosen

    def scores(self, data: InferenceGraph) -> Scores:
        return self._scores(data.embeddings, data.graph)

    def training_graph_scores(self, fit: BaseFit, graph: Graph) -> Scores:
        return self._scores(fit.encoding.embeddings, graph)

    def _scores(self, embeddings: Tensor, graph: Graph) -> Scores:
        scorer = self.scorer.to(embeddings.device)
        scores = Scores.of(scorer(embeddings).cpu(), self.offsets)
        if self.seen is None:
            return scores
        # On the training graph, examples whose labels the head has seen get their stored out-of-fold scores. That
        # graph is recognised by its signature: the first column of the scores, which was stored in training.
        examples = self.seen.indices_in(graph, signature=scores.calibrated[:, 0])
        if examples is not None:
            stored_scores, stored_offsets = self.seen.scores_and_offsets
            scores.overwrite(examples, Scores(stored_scores, stored_offsets))
        return scores
