"""The linear head: logistic regression for classification, and ridge regression for numeric targets."""

from collections.abc import Sequence

import torch
from torch import Tensor

from gasser.evaluation.supervision import REGRESSION, Supervision
from gasser.heads.base import Head
from gasser.heads.solvers import fit_logistic, fit_ridge


class Linear(Head):
    weight: Tensor  # (outputs, width)
    bias: Tensor  # (outputs,)

    def __init__(self, weight_decay: float = 0.0, steps: int = 100) -> None:
        self.weight_decay = weight_decay
        self.steps = steps

    @classmethod
    def of(cls, weight: Tensor, bias: Tensor) -> "Linear":
        head = cls()
        head.load_state({"weight": weight, "bias": bias})
        return head

    def fit(self, rows: Tensor, supervision: Supervision) -> None:
        # A grid of one normalisation and one weight decay.
        weights, biases = fit_many(rows[None], supervision, [self.weight_decay], self.steps)
        self.weight, self.bias = weights[0, 0], biases[0, 0]

    def scores(self, rows: Tensor) -> Tensor:
        return torch.addmm(self.bias, rows, self.weight.T)

    def pair_margins(self, queries: Tensor, rows: Tensor) -> Tensor:
        # With w as the edge class's weights minus the non-edge class's, w·(q * r) = (w * q)·r is one matrix product.
        weighted = queries * (self.weight[1] - self.weight[0])
        return (weighted @ rows.T).add_(self.bias[1] - self.bias[0])

    def scaled(self, gain: Tensor, shift: Tensor) -> "Linear":
        """The head whose scores are this one's times `gain`, plus `shift`."""
        return Linear.of(self.weight * gain[:, None], self.bias * gain + shift)


def fit_many(inputs: Tensor, supervision: Supervision, decays: Sequence[float], steps: int) -> tuple[Tensor, Tensor]:
    """Fits a linear head for each combination of input normalisation and weight decay.

    `inputs` is (normalisations, train examples, width). Returns the weights (normalisations, decays, outputs, width)
    and the biases (normalisations, decays, outputs).
    """
    weight_decays = inputs.new_tensor(list(decays))
    if supervision.kind == REGRESSION:
        return fit_ridge(inputs, supervision.train_targets, weight_decays)
    return fit_logistic(inputs, supervision.train_targets, supervision.num_classes, weight_decays, steps)
