"""What every task provides."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any, ClassVar, Protocol

import torch
from torch import Tensor

from gasser.errors import GasserError
from gasser.evaluation.metrics import measured, signed_score
from gasser.evaluation.supervision import Supervision
from gasser.evaluation.thresholds import THRESHOLDED, best_offsets
from gasser.frameworks.base import Framework
from gasser.graph import Graph, Split
from gasser.probes.base import Encoding, Fit, Fitted, Probe
from gasser.probes.logistic import Logistic
from gasser.support.component import Component
from gasser.tasks.predictor import BasePredictor, Columns, Predictor

log = logging.getLogger(__name__)

RANKING_METRICS = ("roc_auc", "average_precision")
_FEW_EXAMPLES = 30


class Splitter(Protocol):
    def __call__(self, graph: Graph, seed: int, cross_validate: bool = True) -> dict[int, Split]:
        """The splits to score, by their index: see `Dataset.scored_splits`."""


@dataclass(frozen=True, eq=False)
class HeldOut:
    """One split. Only `supervision` is handed to what learns or chooses."""

    index: int
    supervision: Supervision
    test_nodes: Tensor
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
        metric: The metric by which validation chooses. By default the probe decides.

    >>> gasser.fit(data, task=Classify(probe=Adam(), metric="macro_f1")).metrics
    """

    probe: Probe = field(default_factory=Logistic)
    metric: str | None = None

    on_labels: ClassVar[bool] = False  # whether a framework that trains on labels can serve it
    learns: ClassVar[bool] = True  # whether it learns from labels; clustering is only scored by them
    inductive = False  # a setting of the tasks that have test nodes

    @abstractmethod
    def hold_out(self, graph: Graph, splitter: Splitter, seed: int) -> tuple[Graph, list[HeldOut]]:
        """The graph that the job may see, and the splits to score. Refuses a graph that does not suit."""

    def adapted(self, framework: Framework) -> Framework:
        """The framework, adapted to this task's examples."""
        return framework

    @abstractmethod
    def metrics(self, supervision: Supervision) -> Sequence[str]:
        """The metrics' names. Sweeps rank by the first, unless the user names another."""

    def fit(self, encoding: Encoding, splits: Sequence[Supervision]) -> Sequence[Fitted]:
        """A fit for each split."""
        return self.probe.apply(encoding, splits, self.metric)

    def thresholded(self, fits: Sequence[Fitted], splits: Sequence[Supervision]) -> Sequence[Fitted]:
        """The fits with the decision thresholds that are best on validation, if the job's metric depends on them."""
        if not splits or not self.on_labels:
            return fits
        metric = self.metric or splits[0].usual_metric
        if metric not in THRESHOLDED:
            return fits
        thresholded = []
        for fit, split in zip(fits, splits, strict=True):
            thresholded.append(replace(fit, offsets=best_offsets(fit.scores_of(split.val_nodes), split, metric)))
        return thresholded

    @abstractmethod
    def predictor(self, fit: Fit, graph: Graph, held_out: HeldOut | None) -> Predictor:
        """The first split's head, as a stored model keeps it."""

    def stored_predictor(self, fits: Sequence[Fitted], graph: Graph, held_out: Sequence[HeldOut]) -> BasePredictor:
        """What a job stores: `predictor` of the first split. A subclass may add the other splits' held-out scores."""
        assert isinstance(fits[0], Fit)
        return self.predictor(fits[0], graph, held_out[0] if held_out else None)

    def table(
        self, predictor: BasePredictor, fits: Sequence[Fitted], graph: Graph, held_out: Sequence[HeldOut]
    ) -> Columns:
        """The table of predictions that a job stores for its own graph."""
        return predictor.columns(predictor.own_scores(fits[0], graph), graph)

    def validation_score(self, fit: Fitted, supervision: Supervision) -> float:
        """The job's metric on validation, signed so that more is better."""
        metric = self.metric or self.metrics(supervision)[0]
        scores = fit.decisive_scores(supervision.val_nodes)
        return float(signed_score(metric, scores, supervision.val_labels.cpu(), supervision.positive))

    def details(self, fits: Sequence[Fitted], graph: Graph, held_out: Sequence[HeldOut]) -> dict[str, Any]:
        """More entries for the result."""
        return {}

    def ranking_metric(self, held_out: Sequence[HeldOut]) -> str | None:
        """The metric by which jobs are ranked, or None without labels. Refuses one that does not suit the labels."""
        if not held_out:
            return None
        names = self.metrics(held_out[0].supervision)
        if self.metric is not None and self.metric not in names:
            hint = f" ({self.metric} needs two classes)" if self.metric in RANKING_METRICS and self.on_labels else ""
            raise GasserError(
                f"metric={self.metric} is not valid for this task and these labels{hint}: give one of "
                f"{', '.join(names)}."
            )
        return self.metric or names[0]

    def score(self, fit: Fitted, held_out: HeldOut) -> dict[str, Any]:
        """A split's row of the result. This is where test labels are scored."""
        supervision = held_out.supervision
        names = self.metrics(supervision)
        row: dict[str, Any] = {}
        parts = {
            "val": (supervision.val_nodes, supervision.val_labels),
            "test": (held_out.test_nodes, held_out.test_labels),
        }
        for part, (examples, labels) in parts.items():
            values = measured(names, fit.decisive_scores(examples), labels.cpu(), supervision.positive)
            row |= {f"{part}_{name}": value for name, value in values.items()}
        return row | {"sizes": held_out.sizes, "index": held_out.index}


def renumbered(supervision: Supervision, nodes: Tensor) -> Supervision:
    """The supervision with its nodes numbered as in the subgraph of `nodes`, which are sorted."""
    nodes = nodes.to(supervision.train_nodes.device)
    train = torch.searchsorted(nodes, supervision.train_nodes.contiguous())
    val = torch.searchsorted(nodes, supervision.val_nodes.contiguous())
    return replace(supervision, train_nodes=train, val_nodes=val)


def warn_if_rough(val: int, test: int, examples: str, fix: str) -> None:
    if min(val, test) < _FEW_EXAMPLES:
        message = "The scores rest on only %d validation and %d test %s, so they are rough. %s"
        log.warning(message, val, test, examples, fix)


def mean_metrics(rows: Sequence[dict[str, Any]]) -> dict[str, float]:
    """The mean over the splits of each metric that all of them have."""
    means = {}
    for name in rows[0] if rows else ():
        if name.startswith(("val_", "test_")) and all(name in row for row in rows):
            means[name] = fmean(row[name] for row in rows)
    return means
