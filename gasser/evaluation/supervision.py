"""What may be learned from: train and validation labels, of each kind, with the loss that goes with it."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import torch
from torch import Tensor
from torch.nn.functional import nll_loss, softplus

_LOG_GAINS, _BISECTIONS = 8.0, 14
_DOMINANT = 0.72  # of the labels; no round share, so that a round one is on the same side under every seed


@dataclass(frozen=True, eq=False)
class Supervision:
    """The labels that training and selection may see: none of the test's. Here each is one class."""

    train_nodes: Tensor
    train_labels: Tensor
    val_nodes: Tensor
    val_labels: Tensor
    num_classes: int  # or whatever else a model gives one output for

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
        """Of two classes, the one to find: the rarer, whatever its name."""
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
        """With at most so many examples in each part, taken at even steps."""
        train_step = math.ceil(len(self.train_nodes) / train)
        val_step = math.ceil(len(self.val_nodes) / val)
        return replace(
            self,
            train_nodes=self.train_nodes[::train_step],
            train_labels=self.train_labels[::train_step],
            val_nodes=self.val_nodes[::val_step],
            val_labels=self.val_labels[::val_step],
        )

    def within(self, nodes: Tensor) -> Self:
        """For a batch of these nodes: its train nodes, by their places in it."""
        places = torch.isin(nodes, self.train_nodes).nonzero().squeeze(1)
        ordered, order = self.train_nodes.sort()
        labels = self.train_labels[order[torch.searchsorted(ordered, nodes[places])]]
        return replace(self, train_nodes=places, train_labels=labels)

    def loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        """What training minimises, for (k, outputs)."""
        return nll_loss(outputs.log_softmax(1), labels)

    def losses(self, scores: Tensor, labels: Tensor) -> Tensor:
        """Of calibrated scores (..., k, outputs), for each example."""
        return -scores.log_softmax(-1).gather(-1, labels.expand(scores.shape[:-1])[..., None]).squeeze(-1)

    def probabilities(self, scores: Tensor) -> Tensor:
        return scores.softmax(-1)

    def calibration(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        """The gain and the shift that turn a model's outputs (..., validation examples, outputs) into scores.

        The gain is the inverse temperature of least validation loss (Guo et al. 2017), found by bisection.
        The labels are softened as in Platt's scaling, so that a few examples that are all right give a finite one.
        """
        doubt = 1 / (len(self.val_labels) + 2)
        truth = (1 - doubt) * self._indicators(outputs) + doubt * self.probabilities(torch.zeros_like(outputs))
        wanted = (truth * outputs).sum((-2, -1), keepdim=True)
        log_gain = outputs.new_zeros(())
        for halvings in range(1, _BISECTIONS + 1):
            expected = (self.probabilities(outputs * log_gain.exp()) * outputs).sum((-2, -1), keepdim=True)
            log_gain = log_gain + (wanted - expected).sign() * _LOG_GAINS / 2**halvings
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
        return ((softplus(scores) - scores * labels.nan_to_num()) * ~labels.isnan()).sum(-1)

    def probabilities(self, scores: Tensor) -> Tensor:
        return scores.sigmoid()

    def calibration(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        return super().calibration(outputs * ~self.val_labels.isnan())  # an output of 0 has no say in the gain

    def _indicators(self, outputs: Tensor) -> Tensor:
        return self.val_labels.nan_to_num()


class LabelsWithGaps(SeveralLabels):
    """Of a table with a gap anywhere, as of assays. It has one metric, whichever part a seed puts the gaps in."""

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
        """Back into the labels' unit."""
        return self._unit
