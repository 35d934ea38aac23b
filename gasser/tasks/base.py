"""The base class of tasks, and `HeldOut`, which is one split with its labels."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any, ClassVar, Protocol

import torch
from torch import Tensor

from gasser.errors import GasserError
from gasser.evaluation.metrics import compute_metrics, signed_score
from gasser.evaluation.supervision import Supervision
from gasser.evaluation.thresholds import THRESHOLD_METRICS, best_offsets
from gasser.frameworks.base import Framework
from gasser.graph import Graph, Split
from gasser.probes.base import BaseFit, Encoding, Fit, Probe
from gasser.probes.logistic import Logistic
from gasser.support.component import Component
from gasser.tasks.predictor import BasePredictor, Columns, Predictor

log = logging.getLogger(__name__)

BINARY_METRICS = ("roc_auc", "average_precision")
_FEW_EXAMPLES = 30  # with fewer validation or test examples, a warning says that the scores are noisy


class Splitter(Protocol):
    def __call__(self, graph: Graph, seed: int, cross_validate: bool = True) -> dict[int, Split]:
        """The splits to score, by their index: see `Dataset.scored_splits`."""


@dataclass(frozen=True, eq=False)
class HeldOut:
    """One split. Training and model selection receive only `supervision`, so they cannot see the test labels."""

    index: int
    supervision: Supervision
    test_nodes: Tensor  # the test examples: nodes, the graphs of a set, or node pairs (k, 2)
    test_labels: Tensor

    @property
    def sizes(self) -> dict[str, int]:
        return {
            "train": len(self.supervision.train_nodes),
            "val": len(self.supervision.val_nodes),
            "test": len(self.test_nodes),
        }


@dataclass(kw_only=True)
class Task(Component, ABC):
    """Decides what is held out, how it is scored, and which table a job stores.

    Args:
        probe: How labels are learnt from the encoder.
        metric: The metric for model selection. By default the probe decides.

    >>> gasser.fit(data, task=Classify(probe=Adam(), metric="macro_f1")).metrics
    """

    probe: Probe = field(default_factory=Logistic)
    metric: str | None = None

    predicts_labels: ClassVar[bool] = False  # whether it predicts the graph's labels, as supervised frameworks require
    needs_labels: ClassVar[bool] = True  # false for clustering, which uses labels only for its metrics
    inductive = False  # whether training sees the graph without its test nodes; a setting of `NodeTask`

    @abstractmethod
    def hold_out(self, graph: Graph, splitter: Splitter, seed: int) -> tuple[Graph, list[HeldOut]]:
        """Returns the graph to train on, and the splits to score. Raises if the graph does not suit the task."""

    def adapt_framework(self, framework: Framework) -> Framework:
        """The framework, adapted to this task's examples."""
        return framework

    @abstractmethod
    def metrics(self, supervision: Supervision) -> Sequence[str]:
        """The metrics' names. Sweeps rank by the first, unless the user names another."""

    def fit(self, encoding: Encoding, supervisions: Sequence[Supervision]) -> Sequence[BaseFit]:
        """A fit for each split."""
        return self.probe.apply(encoding, supervisions, self.metric)

    def tune_thresholds(self, fits: Sequence[BaseFit], supervisions: Sequence[Supervision]) -> Sequence[BaseFit]:
        """Adds decision thresholds to the fits, tuned on validation, if the job's metric depends on them."""
        if not supervisions or not self.predicts_labels:
            return fits
        metric = self.metric or supervisions[0].default_metric
        if metric not in THRESHOLD_METRICS:
            return fits
        thresholded_fits = []
        for fit, supervision in zip(fits, supervisions, strict=True):
            offsets = best_offsets(fit.scores_of(supervision.val_nodes), supervision, metric)
            thresholded_fits.append(replace(fit, offsets=offsets))
        return thresholded_fits

    @abstractmethod
    def predictor(self, fit: Fit, graph: Graph, held_out: HeldOut | None) -> Predictor:
        """Wraps one split's fit in a `Predictor`, which can be stored and applied to new graphs."""

    def stored_predictor(self, fits: Sequence[BaseFit], graph: Graph, held_out: Sequence[HeldOut]) -> BasePredictor:
        """The predictor that the job stores: by default, that of the first split."""
        assert isinstance(fits[0], Fit)  # a single head; tasks that fit blends override this method
        return self.predictor(fits[0], graph, held_out[0] if held_out else None)

    def table(
        self, predictor: BasePredictor, fits: Sequence[BaseFit], graph: Graph, held_out: Sequence[HeldOut]
    ) -> Columns:
        """The table of predictions that a job stores for its own graph."""
        return predictor.columns(predictor.training_graph_scores(fits[0], graph), graph)

    def validation_score(self, fit: BaseFit, supervision: Supervision) -> float:
        """The job's metric on validation, negated if lower is better."""
        metric = self.metric or self.metrics(supervision)[0]
        scores = fit.decision_scores(supervision.val_nodes)
        return float(signed_score(metric, scores, supervision.val_labels.cpu(), supervision.positive))

    def details(self, fits: Sequence[BaseFit], graph: Graph, held_out: Sequence[HeldOut]) -> dict[str, Any]:
        """Task-specific entries for result.json."""
        return {}

    def ranking_metric(self, held_out: Sequence[HeldOut]) -> str | None:
        """The metric by which jobs are ranked, or None without labels. Raises if it does not suit the labels."""
        if not held_out:
            return None
        names = self.metrics(held_out[0].supervision)
        if self.metric is not None and self.metric not in names:
            needs_two_classes = self.metric in BINARY_METRICS and self.predicts_labels
            hint = f" ({self.metric} needs two classes)" if needs_two_classes else ""
            raise GasserError(
                f"metric={self.metric} is not valid for this task and these labels{hint}: give one of "
                f"{', '.join(names)}."
            )
        return self.metric or names[0]

    def score(self, fit: BaseFit, held_out: HeldOut) -> dict[str, Any]:
        """Computes one split's validation and test metrics, for result.json."""
        supervision = held_out.supervision
        names = self.metrics(supervision)
        row: dict[str, Any] = {}
        parts = {
            "val": (supervision.val_nodes, supervision.val_labels),
            "test": (held_out.test_nodes, held_out.test_labels),
        }
        for part, (examples, labels) in parts.items():
            values = compute_metrics(names, fit.decision_scores(examples), labels.cpu(), supervision.positive)
            row |= {f"{part}_{name}": value for name, value in values.items()}
        return row | {"sizes": held_out.sizes, "index": held_out.index}


def to_subgraph_indices(supervision: Supervision, nodes: Tensor) -> Supervision:
    """Replaces each node by its position in the sorted `nodes`, which is its index in their subgraph."""
    nodes = nodes.to(supervision.train_nodes.device)
    train = torch.searchsorted(nodes, supervision.train_nodes.contiguous())
    val = torch.searchsorted(nodes, supervision.val_nodes.contiguous())
    return replace(supervision, train_nodes=train, val_nodes=val)


def warn_if_few_examples(num_val: int, num_test: int, noun: str, advice: str) -> None:
    if min(num_val, num_test) < _FEW_EXAMPLES:
        message = "The scores rest on only %d validation and %d test %s, so they are rough. %s"
        log.warning(message, num_val, num_test, noun, advice)


def mean_metrics(rows: Sequence[dict[str, Any]]) -> dict[str, float]:
    """The mean over the splits of each metric that all of them have."""
    if not rows:
        return {}
    means = {}
    for name in rows[0]:
        if name.startswith(("val_", "test_")) and all(name in row for row in rows):
            means[name] = fmean(row[name] for row in rows)
    return means
