"""GRACE (Zhu et al. 2020): the InfoNCE loss between each node's embeddings in two views."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from gasser import checks
from gasser.encoders.base import Encoder, Network
from gasser.frameworks.base import FIRST_VIEW, InferenceViews, Model, SelfSupervised
from gasser.support.products import Linear, product
from gasser.view import View

TILE = {"cpu": 1024, "cuda": 8192}  # the side of the square tiles in which the similarity matrix is computed
_MAX_ROWS_TO_CACHE = 8192  # with at most this many rows, the tiles (150 MB) are cached for the backward pass
_MAX_EXPONENT = 87  # sums of powers up to 2^87 do not overflow float32


@dataclass(kw_only=True)
class Grace(SelfSupervised):
    """`tau` is the temperature, and `head` the projection head's hidden width. `batch` samples nodes for the loss."""

    epochs: int = 200
    lr: float = 5e-4
    weight_decay: float = 1e-5
    tau: float = 0.4
    head: int | None = None
    batch: int | None = None

    capturable = True  # supports CUDA graphs
    encoder_defaults = {"hidden": [256, 128], "activate_last": True}

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.number("tau", self.tau, 0.01)
        if self.head is not None:
            checks.whole("head", self.head)
        if self.batch is not None:
            checks.whole("batch", self.batch, 2)

    def build(self, encoder: Encoder, num_features: int) -> Model:
        return GraceModel(encoder.build(num_features), self)

    def floats_per_node(self, encoder: Encoder) -> float:
        return super().floats_per_node(encoder) + 12 * encoder.widths[-1]  # an estimate for the head and the loss


class GraceModel(Model):
    def __init__(self, network: Network, settings: Grace) -> None:
        super().__init__()
        self.network = network
        self.settings = settings
        hidden_width = settings.head or network.width
        self.head = nn.Sequential(Linear(network.width, hidden_width), nn.ELU(), Linear(hidden_width, network.width))

    def forward(self, views: Sequence[View]) -> Tensor:
        first, second = (self.network(view) for view in views)
        batch = self.settings.batch
        if batch is not None and batch < len(first):
            # The nodes with the largest random keys are a uniform sample without replacement.
            nodes = torch.rand(len(first), device=first.device).topk(batch, sorted=False).indices
            first, second = first.index_select(0, nodes), second.index_select(0, nodes)
        return info_nce(self.head(first).float(), self.head(second).float(), self.settings.tau)

    def embed(self, views: InferenceViews) -> Tensor:
        return self.network(views(FIRST_VIEW))


def info_nce(first: Tensor, second: Tensor, tau: float) -> Tensor:
    """Cosine InfoNCE with negatives from both views, averaged over both directions.

    For node i's embeddings uᵢ and vᵢ, it is -log(exp(cos(uᵢ, vᵢ) / τ) / Σ exp(cos(uᵢ, z) / τ)), over all z but uᵢ.
    """
    # exp(cos / τ) = 2^(scale × cos), and powers of 2 are quicker to compute.
    scale = 1 / (tau * math.log(2))
    first = normalize(first) * scale**0.5  # each side takes √scale, so a dot product is scale × cos
    second = normalize(second) * scale**0.5
    shift = max(0.0, scale - _MAX_EXPONENT)  # subtracted from each exponent, as in log-sum-exp
    denominators = _SummedSimilarities.apply(torch.cat([first, second]), shift)
    log2_denominator = denominators.log2().mean() + shift
    log2_numerator = (first * second).sum(1).mean()
    return (log2_denominator - log2_numerator) * math.log(2)


class _SummedSimilarities(torch.autograd.Function):
    """For each row zᵢ of the embeddings, Σ 2^(zᵢ·zⱼ - shift) over j ≠ i.

    The similarity matrix is symmetric, so only its upper tiles are computed. Backward recomputes them unless cached.
    """

    @staticmethod
    def forward(ctx: Any, embeddings: Tensor, shift: float) -> Tensor:
        device = embeddings.device.type
        cast_embeddings = embeddings
        if torch.is_autocast_enabled(device):
            cast_embeddings = embeddings.to(torch.get_autocast_dtype(device))
        ctx.save_for_backward(cast_embeddings)
        ctx.shift = shift
        tiles: Iterable[tuple[slice, slice, Tensor]] = _tiles(cast_embeddings, shift, embeddings.dtype)
        ctx.cached_tiles = None
        if len(embeddings) <= _MAX_ROWS_TO_CACHE:
            tiles = list(tiles)
            ctx.cached_tiles = tiles
        sums = embeddings.new_zeros(len(embeddings))
        for rows, columns, tile in tiles:
            sums[rows] += tile.sum(1)
            if rows != columns:
                sums[columns] += tile.sum(0)
        return sums

    @staticmethod
    def backward(ctx: Any, grad_sums: Tensor) -> tuple[Tensor, None]:
        (embeddings,) = ctx.saved_tensors
        gradient = grad_sums.new_zeros(embeddings.shape)
        grad_sums = grad_sums * math.log(2)
        tiles = ctx.cached_tiles or _tiles(embeddings, ctx.shift, grad_sums.dtype)
        ctx.cached_tiles = None  # the loop below modifies the tiles in place, so they cannot be used again
        for rows, columns, tile in tiles:
            weights = tile.mul_(grad_sums[rows, None] + grad_sums[columns]).to(embeddings.dtype)
            gradient[rows] += product(weights, embeddings[columns])
            if rows != columns:
                gradient[columns] += product(weights.T, embeddings[rows])
        return gradient, None


def _tiles(embeddings: Tensor, shift: float, dtype: torch.dtype) -> Iterator[tuple[slice, slice, Tensor]]:
    """Yields (row slice, column slice, tile) for each tile of 2^(zᵢ·zⱼ - shift) on or above the diagonal."""
    size = TILE[embeddings.device.type]
    slices = [slice(start, start + size) for start in range(0, len(embeddings), size)]
    for index, rows in enumerate(slices):
        for columns in slices[index:]:
            tile = product(embeddings[rows], embeddings[columns].T).to(dtype)
            if shift:
                tile.sub_(shift)
            tile.exp2_()
            if rows == columns:
                tile.diagonal().zero_()
            yield rows, columns, tile
