"""The pieces that encoders are made of."""

from typing import Any

import torch
from torch import Tensor, nn

from gasser.support.products import product
from gasser.support.sparse import Matrix, SparseMatrix

ACTIVATIONS = ("relu", "prelu", "elu", "none")
NORMS = ("none", "batch", "layer")

_DRAWS_AT_ONCE = 1 << 16


def dropout(inputs: Tensor, rate: float) -> Tensor:
    """torch's dropout. On the CPU its Bernoulli kernel takes three times as long as these uniform draws."""
    if rate == 0 or not inputs.is_cpu:
        return nn.functional.dropout(inputs, rate)
    kept = inputs.new_empty(inputs.numel())
    for part in kept.split(_DRAWS_AT_ONCE):
        torch.lt(torch.rand_like(part, dtype=torch.float64), 1 - rate, out=part)
        part.div_(1 - rate)
    return inputs * kept.view(inputs.shape)


class PReLU(nn.PReLU):
    """torch's PReLU with one slope. On the CPU, torch's own backward pass is not vectorised, and is far slower."""

    def forward(self, inputs: Tensor) -> Tensor:
        return _LeakyReLU.apply(inputs, self.weight) if inputs.is_cpu else super().forward(inputs)


class _LeakyReLU(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, slope: Tensor) -> Tensor:
        ctx.save_for_backward(inputs, slope)
        return nn.functional.leaky_relu(inputs, float(slope))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        inputs, slope = ctx.saved_tensors
        grad_slope = inputs.clamp_max(0).mul_(gradient).sum()
        grad_inputs = torch.ops.aten.leaky_relu_backward(gradient, inputs, slope.item(), False)
        return grad_inputs, grad_slope.to(slope.dtype).view_as(slope)


class Dense(nn.Module):
    """Dropout, then `inputs @ weight`, for dense or CSR inputs. The caller adds `bias` where it belongs.

    Weights start as Xavier's, or for a `classifier` uniform within 1/sqrt(outputs), as in MCGL's code.
    With `residual` the weight is two matrices side by side, so that both products share one dropout.
    """

    def __init__(
        self, inputs: int, outputs: int, dropout: float, classifier: bool = False, residual: bool = False
    ) -> None:
        super().__init__()
        bound = outputs**-0.5 if classifier else (6 / (inputs + outputs)) ** 0.5
        columns = 2 * outputs if residual else outputs
        self.weight = nn.Parameter(torch.empty(inputs, columns).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.dropout = dropout

    def forward(self, inputs: Matrix, mask: Tensor | None = None) -> Tensor:
        if self.training and self.dropout:
            if isinstance(inputs, SparseMatrix):
                inputs = inputs.with_values(dropout(inputs.values, self.dropout))
            else:
                inputs = dropout(inputs, self.dropout)
        # Masking the weight's rows equals masking the inputs' columns, and copies far less.
        return product(inputs, self.weight if mask is None else self.weight * mask[:, None])


def after_layer(width: int, norm: str, activation: str) -> nn.Module:
    steps: list[nn.Module] = []
    if norm != "none":
        steps.append(nn.BatchNorm1d(width) if norm == "batch" else nn.LayerNorm(width))
    if activation != "none":
        steps.append({"relu": nn.ReLU(inplace=True), "prelu": PReLU(), "elu": nn.ELU()}[activation])
    return nn.Sequential(*steps)
