"""What may be learned from: train and validation labels, of each kind, with the loss that goes with it."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import torch
from torch import Tensor
from torch.nn.functional import nll_loss, softplus

_LARGEST_LOG_GAIN = 8.0
_BISECTIONS = 14
# A class with this share of the labels is dominant. It is not round, so that a 70% class is below it for every seed.
_DOMINANT = 0.72


@dataclass(frozen=True, eq=False)
class Supervision:
    """The labels that training and selection may see, so no test labels. This base class has one class an example."""

    train_nodes: Tensor
    train_labels: Tensor
    val_nodes: Tensor
    val_labels: Tensor
    num_classes: int  # a model's number of outputs, also where they are labels or numbers

    kind: ClassVar[str] = "classes"
    examples: ClassVar[str] = "nodes"  # or pairs, where `train_nodes` and `val_nodes` are (k, 2)

    @property
    def usual_metric(self) -> str:
        """Accuracy, unless always guessing the commonest class would score well on it."""
        counts = self.val_labels.cpu().bincount(minlength=self.num_classes)
        if counts.max() < _DOMINANT * counts.sum():
            return "accuracy"
        return "roc_auc" if self.num_classes == 2 and counts.min() > 0 else "macro_f1"

    @cached_property
    def positive(self) -> int:
        """The positive one of two classes: the rarer, whatever its name."""
        if self.kind != "classes" or self.num_classes != 2:
            return 1
        first, second = torch.cat([self.train_labels, self.val_labels]).cpu().bincount(minlength=2)
        return 0 if first < second else 1

    @property
    def train_targets(self) -> Tensor:
        """The train labels as a model learns them."""
        return self.train_labels

    def to(self, device: torch.device) -> Self:
        return replace(
            self,
            train_nodes=self.train_nodes.to(device),
            train_labels=self.train_labels.to(device),
            val_nodes=self.val_nodes.to(device),
            val_labels=self.val_labels.to(device),
        )

    def thinned(self, train: int, val: int) -> Self:
        """A subsample of at most `train` and `val` examples, taken at even steps."""
        train_step = max(1, math.ceil(len(self.train_nodes) / train))  # clustering may have no train examples
        val_step = math.ceil(len(self.val_nodes) / val)
        return replace(
            self,
            train_nodes=self.train_nodes[::train_step],
            train_labels=self.train_labels[::train_step],
            val_nodes=self.val_nodes[::val_step],
            val_labels=self.val_labels[::val_step],
        )

    def within(self, nodes: Tensor) -> Self:
        """The supervision of a batch of `nodes`: the train nodes among them, numbered as in the batch."""
        places = torch.isin(nodes, self.train_nodes).nonzero().squeeze(1)
        ordered, order = self.train_nodes.sort()
        labels = self.train_labels[order[torch.searchsorted(ordered, nodes[places])]]
        return replace(self, train_nodes=places, train_labels=labels)

    def loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        """The mean loss that training minimises, for uncalibrated outputs (k, outputs)."""
        return nll_loss(outputs.log_softmax(1), labels)

    def losses(self, scores: Tensor, labels: Tensor) -> Tensor:
        """Each example's loss, for calibrated scores (..., k, outputs)."""
        return -scores.log_softmax(-1).gather(-1, labels.expand(scores.shape[:-1])[..., None]).squeeze(-1)

    def probabilities(self, scores: Tensor) -> Tensor:
        return scores.softmax(-1)

    def calibration(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        """The gain and the shift that turn a model's outputs (..., validation examples, outputs) into scores.

        The gain is the inverse temperature of least validation loss (Guo et al. 2017), found by bisection.
        The labels are softened as in Platt's scaling, so that a few examples that are all right give a finite one.
        """
        smoothing = 1 / (len(self.val_labels) + 2)
        uniform = self.probabilities(torch.zeros_like(outputs))
        soft_labels = (1 - smoothing) * self._indicators(outputs) + smoothing * uniform
        # The loss's slope in the gain is `expected - observed`.
        observed = (soft_labels * outputs).sum((-2, -1), keepdim=True)
        log_gain = outputs.new_zeros(())
        for halvings in range(1, _BISECTIONS + 1):
            expected = (self.probabilities(outputs * log_gain.exp()) * outputs).sum((-2, -1), keepdim=True)
            log_gain = log_gain + (observed - expected).sign() * _LARGEST_LOG_GAIN / 2**halvings
        return log_gain.exp(), outputs.new_zeros(1)

    def _indicators(self, outputs: Tensor) -> Tensor:
        return outputs.new_zeros(outputs.shape[-2:]).scatter_(1, self.val_labels[:, None], 1)


class SeveralLabels(Supervision):
    """Each example has a 0 or 1 for each label, or NaN for a gap, which is neither learnt nor scored."""

    kind = "labels"

    @property
    def usual_metric(self) -> str:
        return "micro_f1"

    def loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        return self.losses(outputs, labels).mean()

    def losses(self, scores: Tensor, labels: Tensor) -> Tensor:
        cross_entropy = softplus(scores) - scores * labels.nan_to_num()
        return cross_entropy.masked_fill(labels.isnan(), 0).sum(-1)

    def probabilities(self, scores: Tensor) -> Tensor:
        return scores.sigmoid()

    def calibration(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        # An output of 0 has no effect on the gain, so this leaves out the gaps.
        return super().calibration(outputs.masked_fill(self.val_labels.isnan(), 0))

    def _indicators(self, outputs: Tensor) -> Tensor:
        return self.val_labels.nan_to_num()


class LabelsWithGaps(SeveralLabels):
    """Several labels of which some are missing, as in assays. The metric does not depend on which part has the gaps."""

    @property
    def usual_metric(self) -> str:
        can_rank = ((self.val_labels == 0).any(0) & (self.val_labels == 1).any(0)).any()
        return "roc_auc" if can_rank else "micro_f1"


@dataclass(frozen=True, eq=False)
class Numbers(Supervision):
    """Each example has one number or more. Models learn them standardised, so that their unit does not matter."""

    unit: Tensor | None = None  # the train labels' deviation and mean, which every subset keeps

    kind = "numbers"

    @property
    def usual_metric(self) -> str:
        return "r2"

    def __post_init__(self) -> None:
        if self.unit is None:
            deviation, mean = torch.std_mean(self.train_labels, 0, correction=0)
            object.__setattr__(self, "unit", torch.stack([deviation.where(deviation > 0, 1), mean]))

    @cached_property
    def _unit(self) -> tuple[Tensor, Tensor]:
        assert self.unit is not None
        deviation, mean = self.unit.to(self.train_labels.device)
        return deviation, mean

    @property
    def train_targets(self) -> Tensor:
        return self.standardised(self.train_labels)

    def standardised(self, labels: Tensor) -> Tensor:
        deviation, mean = self._unit
        return (labels - mean) / deviation

    def unstandardised(self, outputs: Tensor) -> Tensor:
        deviation, mean = self._unit
        return outputs * deviation + mean

    def loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        return (outputs - self.standardised(labels)).square().mean()

    def losses(self, scores: Tensor, labels: Tensor) -> Tensor:
        deviation, _ = self._unit
        return ((scores - labels) / deviation).square().mean(-1)

    def calibration(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        """The gain and the shift that undo the standardisation."""
        return self._unit
