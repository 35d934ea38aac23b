"""GRACE (Zhu et al. 2020)."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from gasser import checks
from gasser.encoders.base import Encoder, Network
from gasser.frameworks.base import InferenceViews, Model, SelfSupervised
from gasser.support.products import Linear, product
from gasser.view import View

TILE = {"cpu": 1024, "cuda": 8192}  # the similarity matrix is computed in square tiles of so many rows
_KEPT_ROWS = 8192  # up to so many rows, the tiles (150 MB) are kept for the backward pass


@dataclass(kw_only=True)
class Grace(SelfSupervised):
    """`head` is the projection head's inner width. With `batch`, the loss is taken on so many random nodes."""

    epochs: int = 200
    lr: float = 5e-4
    weight_decay: float = 1e-5
    tau: float = 0.4
    head: int | None = None
    batch: int | None = None

    capturable = True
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
        return super().floats_per_node(encoder) + 12 * encoder.widths[-1]


class GraceModel(Model):
    def __init__(self, network: Network, settings: Grace) -> None:
        super().__init__()
        self.network = network
        self.settings = settings
        inner = settings.head or network.width
        self.head = nn.Sequential(Linear(network.width, inner), nn.ELU(), Linear(inner, network.width))

    def forward(self, views: Sequence[View]) -> Tensor:
        first, second = (self.network(view) for view in views)
        batch = self.settings.batch
        if batch is not None and batch < len(first):
            nodes = torch.rand(len(first), device=first.device).topk(batch, sorted=False).indices
            first, second = first.index_select(0, nodes), second.index_select(0, nodes)
        return info_nce(self.head(first).float(), self.head(second).float(), self.settings.tau)

    def embed(self, views: InferenceViews) -> Tensor:
        return self.network(views(0))


def info_nce(first: Tensor, second: Tensor, tau: float) -> Tensor:
    """Cosine InfoNCE with negatives from both views, averaged over both directions."""
    # exp(cos / τ) = 2^(scale × cos), and powers of 2 are quicker to compute.
    scale = 1 / (tau * math.log(2))
    first = normalize(first) * scale**0.5
    second = normalize(second) * scale**0.5
    shift = max(0.0, scale - 87)  # keeps each power under 2^87, so that a small τ does not overflow float32
    denominators = _SummedSimilarities.apply(torch.cat([first, second]), shift)
    log_denominator = denominators.log2().mean() + shift
    log_numerator = (first * second).sum(1).mean()
    return (log_denominator - log_numerator) * math.log(2)


class _SummedSimilarities(torch.autograd.Function):
    """For each row i, Σ 2^(zᵢ·zⱼ - shift) over j ≠ i.

    The matrix is symmetric, so only half its tiles are computed. Backward computes them again, unless they are few.
    """

    @staticmethod
    def forward(ctx: Any, rows: Tensor, shift: float) -> Tensor:
        device = rows.device.type
        cast_rows = rows.to(torch.get_autocast_dtype(device)) if torch.is_autocast_enabled(device) else rows
        ctx.save_for_backward(cast_rows)
        ctx.shift = shift
        tiles = _tiles(cast_rows, shift, rows.dtype)
        ctx.kept = list(tiles) if len(rows) <= _KEPT_ROWS else None
        sums = rows.new_zeros(len(rows))
        for these, those, tile in ctx.kept or tiles:
            sums[these] += tile.sum(1)
            if these != those:
                sums[those] += tile.sum(0)
        return sums

    @staticmethod
    def backward(ctx: Any, grad_sums: Tensor) -> tuple[Tensor, None]:
        (rows,) = ctx.saved_tensors
        gradient = grad_sums.new_zeros(rows.shape)
        grad_sums = grad_sums * math.log(2)
        tiles = ctx.kept or _tiles(rows, ctx.shift, grad_sums.dtype)
        ctx.kept = None  # they are overwritten below
        for these, those, tile in tiles:
            weights = tile.mul_(grad_sums[these, None] + grad_sums[those]).to(rows.dtype)
            gradient[these] += product(weights, rows[those])
            if these != those:
                gradient[those] += product(weights.T, rows[these])
        return gradient, None


def _tiles(rows: Tensor, shift: float, dtype: torch.dtype) -> Iterator[tuple[slice, slice, Tensor]]:
    """Each tile of 2^(zᵢ·zⱼ - shift) on or above the diagonal, after its rows i and its columns j."""
    size = TILE[rows.device.type]
    parts = [slice(start, start + size) for start in range(0, len(rows), size)]
    for place, these in enumerate(parts):
        for those in parts[place:]:
            tile = product(rows[these], rows[those].T).to(dtype)
            if shift:
                tile.sub_(shift)
            tile.exp2_()
            if these == those:
                tile.diagonal().zero_()
            yield these, those, tile
