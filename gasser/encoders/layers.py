"""The layers that the encoders share: dropout, PReLU, a linear map, and norms with activations."""

from typing import Any

import torch
from torch import Tensor, nn

from gasser.support.products import product
from gasser.support.sparse import Matrix, SparseMatrix

ACTIVATIONS = ("relu", "prelu", "elu", "none")
NORMS = ("none", "batch", "layer")

_DRAWS_AT_ONCE = 1 << 16


def dropout(inputs: Tensor, rate: float) -> Tensor:
    """torch's dropout, for a `rate` below 1. On the CPU, thresholding uniform draws is three times as fast."""
    if rate == 0 or not inputs.is_cpu:
        return nn.functional.dropout(inputs, rate)
    scaled_mask = inputs.new_empty(inputs.numel())
    for chunk in scaled_mask.split(_DRAWS_AT_ONCE):
        draws = torch.rand_like(chunk, dtype=torch.float64)  # the type that torch's own kernel draws
        torch.lt(draws, 1 - rate, out=chunk)  # chunk = draws < 1 - rate, without a copy
        chunk.div_(1 - rate)
    return inputs * scaled_mask.view(inputs.shape)


class PReLU(nn.PReLU):
    """torch's PReLU with one slope, and a faster backward pass on the CPU, where torch's is not vectorised."""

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
        grad_inputs = torch.ops.aten.leaky_relu_backward(gradient, inputs, slope.item(), self_is_result=False)
        return grad_inputs, grad_slope.to(slope.dtype).view_as(slope)


class Dense(nn.Module):
    """Dropout, then `inputs @ weight + bias`, for dense or sparse inputs.

    Weights use Xavier initialisation. In a classifier, they are uniform within ±1/sqrt(out_channels), as in MCGL.
    With `residual`, the output is twice as wide: its second half is the skip connection, from the same dropout mask.
    The bias is not doubled, so a residual layer must be called through `without_bias`.
    """

    def __init__(
        self, in_channels: int, out_channels: int, dropout: float, is_classifier: bool = False, residual: bool = False
    ) -> None:
        super().__init__()
        xavier_bound = (6 / (in_channels + out_channels)) ** 0.5
        bound = out_channels**-0.5 if is_classifier else xavier_bound
        num_columns = 2 * out_channels if residual else out_channels
        self.weight = nn.Parameter(torch.empty(in_channels, num_columns).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(out_channels))
        self.dropout = dropout

    def forward(self, inputs: Matrix, feature_mask: Tensor | None = None) -> Tensor:
        return self.without_bias(inputs, feature_mask).add_(self.bias)

    def without_bias(self, inputs: Matrix, feature_mask: Tensor | None = None) -> Tensor:
        """For a graph convolution, which adds the bias only after it has aggregated the neighbours."""
        if self.training and self.dropout:
            if isinstance(inputs, SparseMatrix):
                inputs = inputs.with_values(dropout(inputs.values, self.dropout))
            else:
                inputs = dropout(inputs, self.dropout)
        # Masking the weight's rows equals masking the inputs' columns, and copies far less.
        return product(inputs, self.weight if feature_mask is None else self.weight * feature_mask[:, None])


def norm_layer(width: int, norm: str) -> nn.Sequential:
    if norm == "none":
        return nn.Sequential()
    return nn.Sequential(nn.BatchNorm1d(width) if norm == "batch" else nn.LayerNorm(width))


def activation_layer(activation: str) -> nn.Sequential:
    if activation == "none":
        return nn.Sequential()
    layers = {"relu": nn.ReLU(inplace=True), "prelu": PReLU(), "elu": nn.ELU()}
    return nn.Sequential(layers[activation])


def norm_and_activation(width: int, norm: str, activation: str) -> nn.Module:
    return nn.Sequential(*norm_layer(width, norm), *activation_layer(activation))
