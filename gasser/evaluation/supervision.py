"""Train and validation labels, with their loss and calibration: for classes, multi-label targets and regression."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import torch
from torch import Tensor
from torch.nn.functional import nll_loss, softplus

# The kinds of target. Stored models hold these strings.
MULTICLASS, MULTILABEL, REGRESSION = "classes", "labels", "numbers"

_MAX_LOG_GAIN = 8.0  # calibration searches for the log gain between minus and plus this value
_BISECTIONS = 14
# If one class has this share of the labels, the default metric is not accuracy. The value is above 0.7, so that
# sampling noise does not switch the metric between seeds for a 70/30 dataset.
_MAJORITY_SHARE = 0.72


@dataclass(frozen=True, eq=False)
class Supervision:
    """The train and validation labels, never the test labels. In this base class, each example has one class."""

    train_nodes: Tensor
    train_labels: Tensor
    val_nodes: Tensor
    val_labels: Tensor
    num_classes: int  # the model's number of outputs, also for multi-label targets and regression

    kind: ClassVar[str] = MULTICLASS
    examples: ClassVar[str] = "nodes"  # "pairs" for link prediction, where `train_nodes` and `val_nodes` are (k, 2)

    @property
    def default_metric(self) -> str:
        """Accuracy, or for imbalanced classes ROC-AUC (two classes) or macro-F1 (more)."""
        counts = self.val_labels.cpu().bincount(minlength=self.num_classes)
        if counts.max() < _MAJORITY_SHARE * counts.sum():
            return "accuracy"
        return "roc_auc" if self.num_classes == 2 and counts.min() > 0 else "macro_f1"

    @cached_property
    def positive(self) -> int:
        """The index of the positive class. In binary classification it is the rarer class, and otherwise 1."""
        if self.kind != MULTICLASS or self.num_classes != 2:
            return 1
        counts = torch.cat([self.train_labels, self.val_labels]).cpu().bincount(minlength=2)
        return 0 if counts[0] < counts[1] else 1

    @property
    def train_targets(self) -> Tensor:
        """The targets that a head is fitted to: the train labels, which `RegressionSupervision` standardises."""
        return self.train_labels

    def to(self, device: torch.device) -> Self:
        return replace(
            self,
            train_nodes=self.train_nodes.to(device),
            train_labels=self.train_labels.to(device),
            val_nodes=self.val_nodes.to(device),
            val_labels=self.val_labels.to(device),
        )

    def subsampled(self, max_train: int, max_val: int) -> Self:
        """Keeps evenly spaced examples."""
        train_step = max(1, math.ceil(len(self.train_nodes) / max_train))
        val_step = max(1, math.ceil(len(self.val_nodes) / max_val))
        return replace(
            self,
            train_nodes=self.train_nodes[::train_step],
            train_labels=self.train_labels[::train_step],
            val_nodes=self.val_nodes[::val_step],
            val_labels=self.val_labels[::val_step],
        )

    def within(self, nodes: Tensor) -> Self:
        """Keeps the train nodes that are in the batch `nodes`, and numbers them by their position in the batch."""
        batch_positions = torch.isin(nodes, self.train_nodes).nonzero().squeeze(1)
        sorted_nodes, order = self.train_nodes.sort()
        train_positions = order[torch.searchsorted(sorted_nodes, nodes[batch_positions])]
        return replace(self, train_nodes=batch_positions, train_labels=self.train_labels[train_positions])

    def loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        """The mean loss that training minimises, for uncalibrated outputs (examples, outputs)."""
        return nll_loss(outputs.log_softmax(1), labels)

    def per_example_losses(self, scores: Tensor, labels: Tensor) -> Tensor:
        """Returns (..., examples), for calibrated scores (..., examples, outputs)."""
        label_index = labels.expand(scores.shape[:-1]).unsqueeze(-1)
        return -scores.log_softmax(-1).gather(-1, label_index).squeeze(-1)

    def probabilities(self, scores: Tensor) -> Tensor:
        return scores.softmax(-1)

    def calibration(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        """Returns (gain, shift), such that `outputs * gain + shift` is calibrated on the validation examples.

        `outputs` is (..., validation examples, outputs). This is temperature scaling (Guo et al. 2017): the gain is
        the inverse temperature, found by bisection, and the shift is 0. The labels are smoothed as in Platt scaling,
        so that the gain stays finite when every example is classified correctly.
        """
        smoothing = 1 / (len(self.val_labels) + 2)
        uniform = self.probabilities(torch.zeros_like(outputs))
        soft_labels = (1 - smoothing) * self._one_hot_val_labels(outputs) + smoothing * uniform
        # The derivative of the loss with respect to the gain is `expected - observed`.
        observed = (soft_labels * outputs).sum((-2, -1), keepdim=True)
        log_gain = outputs.new_zeros(())
        for halvings in range(1, _BISECTIONS + 1):
            expected = (self.probabilities(outputs * log_gain.exp()) * outputs).sum((-2, -1), keepdim=True)
            step = _MAX_LOG_GAIN / 2**halvings
            log_gain = log_gain + (observed - expected).sign() * step
        return log_gain.exp(), outputs.new_zeros(1)

    def _one_hot_val_labels(self, outputs: Tensor) -> Tensor:
        return outputs.new_zeros(outputs.shape[-2:]).scatter_(1, self.val_labels[:, None], 1)


class MultiLabelSupervision(Supervision):
    """Multi-label targets: a 0 or 1 for each label. A missing label is NaN, and is left out of losses and metrics."""

    kind = MULTILABEL

    @property
    def default_metric(self) -> str:
        return "micro_f1"

    def loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        return self.per_example_losses(outputs, labels).mean()

    def per_example_losses(self, scores: Tensor, labels: Tensor) -> Tensor:
        cross_entropy = softplus(scores) - scores * labels.nan_to_num()
        return cross_entropy.masked_fill(labels.isnan(), 0).sum(-1)

    def probabilities(self, scores: Tensor) -> Tensor:
        return scores.sigmoid()

    def calibration(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        # An output of 0 has no effect on the gain, so this leaves out the missing labels.
        return super().calibration(outputs.masked_fill(self.val_labels.isnan(), 0))

    def _one_hot_val_labels(self, outputs: Tensor) -> Tensor:
        return self.val_labels.nan_to_num()


class PartialMultiLabelSupervision(MultiLabelSupervision):
    """Multi-label targets of which some are missing, as in molecular assays. The default metric is ROC-AUC.

    All splits use this type if the dataset has any partly labelled example, so that they share one metric.
    """

    @property
    def default_metric(self) -> str:
        has_both_values = (self.val_labels == 0).any(0) & (self.val_labels == 1).any(0)
        return "roc_auc" if has_both_values.any() else "micro_f1"


@dataclass(frozen=True, eq=False)
class RegressionSupervision(Supervision):
    """Regression targets, one or more for each example. Models are trained on the standardised targets."""

    # (2, outputs): the train labels' standard deviation and mean. It is a field so that a subsample inherits it.
    statistics: Tensor | None = None

    kind = REGRESSION

    @property
    def default_metric(self) -> str:
        return "r2"

    def __post_init__(self) -> None:
        if self.statistics is None:
            std, mean = torch.std_mean(self.train_labels, 0, correction=0)
            std = std.where(std > 0, 1)
            object.__setattr__(self, "statistics", torch.stack([std, mean]))

    @cached_property
    def std_and_mean(self) -> tuple[Tensor, Tensor]:
        assert self.statistics is not None
        std, mean = self.statistics.to(self.train_labels.device)
        return std, mean

    @property
    def train_targets(self) -> Tensor:
        return self.standardised(self.train_labels)

    def standardised(self, labels: Tensor) -> Tensor:
        std, mean = self.std_and_mean
        return (labels - mean) / std

    def unstandardised(self, outputs: Tensor) -> Tensor:
        std, mean = self.std_and_mean
        return outputs * std + mean

    def loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        return (outputs - self.standardised(labels)).square().mean()

    def per_example_losses(self, scores: Tensor, labels: Tensor) -> Tensor:
        std, _ = self.std_and_mean
        return ((scores - labels) / std).square().mean(-1)

    def calibration(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        """The gain and the shift that undo the standardisation."""
        return self.std_and_mean
