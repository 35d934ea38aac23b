"""MVGRL (Hassani and Khasahmadi 2020): a DGI encoder for each view, scored against the other's summary."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from gasser import checks
from gasser.encoders.base import Encoder, Network
from gasser.frameworks.base import InferenceViews, Model, SelfSupervised
from gasser.frameworks.dgi import Discriminator, real_and_shuffled, shuffle
from gasser.view import View


@dataclass(kw_only=True)
class Mvgrl(SelfSupervised):
    """`combine` joins the two encoders' embeddings."""

    epochs: int = 3000
    patience: int | None = 20
    combine: str = "sum"

    capturable = True
    encoder_defaults = {"layers": 1, "activation": "prelu", "activate_last": True}

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.choice("combine", self.combine, ("sum", "concatenate"))

    def build(self, encoder: Encoder, num_features: int) -> Model:
        return MvgrlModel(encoder.build(num_features), encoder.build(num_features), self.combine)

    def floats_per_node(self, encoder: Encoder) -> float:
        return super().floats_per_node(encoder) + 2 * encoder.floats_per_node


class MvgrlModel(Model):
    def __init__(self, first: Network, second: Network, combine: str) -> None:
        super().__init__()
        self.first = first
        self.second = second
        self.combine = combine
        self.scorer = Discriminator(first.width)

    def forward(self, views: Sequence[View]) -> Tensor:
        order = shuffle(views[0])
        first, first_shuffled = real_and_shuffled(self.first, views[0], order)
        second, second_shuffled = real_and_shuffled(self.second, views[1], order)
        first_loss = self.scorer.loss(first, first_shuffled, summarised=second)
        second_loss = self.scorer.loss(second, second_shuffled, summarised=first)
        return (first_loss + second_loss) / 2

    def embed(self, views: InferenceViews) -> Tensor:
        first, second = self.first(views(0)), self.second(views(1))
        return first + second if self.combine == "sum" else torch.cat([first, second], 1)
