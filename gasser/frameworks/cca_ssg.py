"""CCA-SSG (Zhang et al. 2021), the framework of the GASSER paper's Eq. 7."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import torch
from torch import Tensor

from gasser import checks
from gasser.encoders.base import Encoder, Network
from gasser.frameworks.base import FIRST_VIEW, InferenceViews, Model, SelfSupervised
from gasser.support.products import gram, product
from gasser.view import View

_EPSILON = 1e-20
_CPU_CHUNK_ROWS = 1024


@dataclass(kw_only=True)
class CcaSsg(SelfSupervised):
    """`decorrelation` is CCA-SSG's λ. The loss is half of the GASSER paper's Eq. 7, whose α is 2λ."""

    decorrelation: float = 1e-3

    capturable = True  # supports CUDA graphs

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.number("decorrelation", self.decorrelation)

    def build(self, encoder: Encoder, num_features: int) -> Model:
        return CcaSsgModel(encoder.build(num_features), self.decorrelation)


class CcaSsgModel(Model):
    def __init__(self, network: Network, decorrelation: float) -> None:
        super().__init__()
        self.network = network
        self.decorrelation = decorrelation

    def forward(self, views: Sequence[View]) -> Tensor:
        first_channels, second_channels = (self._centred_channels(view) for view in views)
        channel_pairs = zip(first_channels, second_channels, strict=True)
        losses = [cca_loss(first, second, self.decorrelation) for first, second in channel_pairs]
        return reduce(torch.add, losses)

    def _centred_channels(self, view: View) -> list[Tensor]:
        """An (n, h) matrix for each of the encoder's channels. Most encoders have only one: their whole output."""
        return [_Centred.apply(channel) for channel in self.network.channels(view)]

    def embed(self, views: InferenceViews) -> Tensor:
        return self.network(views(FIRST_VIEW))


def cca_loss(first: Tensor, second: Tensor, decorrelation: float) -> Tensor:
    """½‖Z̃₁ - Z̃₂‖² + λ Σ‖Z̃ᵀZ̃ - I‖² for centred (n, h) embeddings, where Z̃ has columns of length 1.

    The normalisation is applied to the (h, h) Gram matrices, which avoids copying the (n, h) embeddings.
    """
    first_gram, second_gram, cross_diagonal = _Moments.apply(first, second)
    first_inverse_norms = (first_gram.diagonal() + _EPSILON).rsqrt()
    second_inverse_norms = (second_gram.diagonal() + _EPSILON).rsqrt()
    identity = torch.eye(len(cross_diagonal), device=cross_diagonal.device)
    first_correlation = first_gram * first_inverse_norms * first_inverse_norms[:, None]
    second_correlation = second_gram * second_inverse_norms * second_inverse_norms[:, None]
    cross_correlations = cross_diagonal * first_inverse_norms * second_inverse_norms  # the diagonal of Z̃₁ᵀZ̃₂
    invariance = len(cross_correlations) - cross_correlations.sum()  # equals ½‖Z̃₁ - Z̃₂‖²
    redundancy = (first_correlation - identity).square().sum() + (second_correlation - identity).square().sum()
    return invariance + decorrelation * redundancy


class _Centred(torch.autograd.Function):
    """Centres each column. Backward is the identity, valid only since `cca_loss`'s gradient has column means of 0."""

    @staticmethod
    def forward(ctx: Any, embeddings: Tensor) -> Tensor:
        return embeddings - embeddings.mean(0)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return gradient


class _Moments(torch.autograd.Function):
    """Z₁ᵀZ₁, Z₂ᵀZ₂ and the diagonal of Z₁ᵀZ₂. Backward needs one matrix product per view, where autograd needs two."""

    @staticmethod
    def forward(ctx: Any, first: Tensor, second: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        ctx.dtype = first.dtype
        cross_diagonal = _column_dots(first, second)
        if torch.is_autocast_enabled(first.device.type):
            dtype = torch.get_autocast_dtype(first.device.type)
            first, second = first.to(dtype), second.to(dtype)
        ctx.save_for_backward(first, second)
        return gram(first).to(ctx.dtype), gram(second).to(ctx.dtype), cross_diagonal

    @staticmethod
    def backward(
        ctx: Any, grad_first_gram: Tensor, grad_second_gram: Tensor, grad_cross: Tensor
    ) -> tuple[Tensor, Tensor]:
        def gradient(embeddings: Tensor, other: Tensor, grad_gram: Tensor) -> Tensor:
            gram_term = product(embeddings, (grad_gram + grad_gram.T).to(embeddings.dtype))
            return gram_term.to(ctx.dtype).addcmul_(other, grad_cross)

        first, second = ctx.saved_tensors
        return gradient(first, second, grad_first_gram), gradient(second, first, grad_second_gram)


def _column_dots(first: Tensor, second: Tensor) -> Tensor:
    """(first * second).sum(0). On the CPU it runs in chunks of rows, which fit in the cache."""
    chunk_size = _CPU_CHUNK_ROWS if first.is_cpu else len(first)
    chunks = zip(first.split(chunk_size), second.split(chunk_size), strict=True)
    return torch.stack([(a * b).sum(0) for a, b in chunks]).sum(0)
