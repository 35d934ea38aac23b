"""BGRL (Thakoor et al. 2022): an online encoder predicts the output of a target encoder, its moving average."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from gasser import checks
from gasser.encoders.base import Encoder, Network
from gasser.encoders.layers import PReLU
from gasser.frameworks.base import FIRST_VIEW, InferenceViews, Model, SelfSupervised
from gasser.support.products import Linear
from gasser.view import View


@dataclass(kw_only=True)
class Bgrl(SelfSupervised):
    """The moving average's decay rises from `momentum` to 1. `lr` warms up for the share `warmup` of the epochs."""

    epochs: int = 10_000
    lr: float = 5e-4
    weight_decay: float = 1e-5
    momentum: float = 0.99
    warmup: float = 0.1
    predictor: int = 512  # the hidden width of the predictor MLP

    decoupled_decay = True
    capturable = True  # supports CUDA graphs
    encoder_defaults = {"hidden": [256, 128], "activation": "prelu", "activate_last": True, "norm": "batch"}

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.number("momentum", self.momentum, 0, 1)
        checks.number("warmup", self.warmup, 0, 0.99)
        checks.whole("predictor", self.predictor)

    def build(self, encoder: Encoder, num_features: int) -> Model:
        return BgrlModel(encoder.build(num_features), encoder.build(num_features), self)

    def lr_factor(self, epoch: Tensor) -> Tensor:
        warmup_epochs = int(self.warmup * self.epochs)
        cosine = _cosine_decay((epoch - warmup_epochs) / (self.epochs - warmup_epochs))
        ramp = (epoch + 1) / max(warmup_epochs, 1)
        return torch.where(epoch < warmup_epochs, ramp, cosine)

    def floats_per_node(self, encoder: Encoder) -> float:
        hidden_floats = 3 * self.predictor  # roughly: the hidden layer before and after PReLU, and one gradient
        output_floats = 2 * encoder.widths[-1]  # the prediction and the target
        return super().floats_per_node(encoder) + len(self.view_indexes) * (hidden_floats + output_floats)


class BgrlModel(Model):
    def __init__(self, online: Network, target: Network, settings: Bgrl) -> None:
        super().__init__()
        self.online = online
        self.target = target.requires_grad_(False)
        self.settings = settings
        hidden_width = settings.predictor
        self.predictor = nn.Sequential(Linear(online.width, hidden_width), PReLU(), Linear(hidden_width, online.width))
        for module in self.modules():
            if isinstance(module, nn.BatchNorm1d):
                module.momentum = 0.99  # as in the authors' code: inference uses mostly the last step's statistics

    def forward(self, views: Sequence[View]) -> Tensor:
        predictions = [self.predictor(self.online(view)).float() for view in views]
        with torch.no_grad():
            targets = [self.target(view) for view in views]
        return 2 - _mean_cosine(predictions[0], targets[1]) - _mean_cosine(predictions[1], targets[0])

    def after_step(self, epoch: Tensor) -> None:
        update_rate = (1 - self.settings.momentum) * _cosine_decay(epoch / self.settings.epochs)
        for target, online in zip(self.target.parameters(), self.online.parameters(), strict=True):
            target.lerp_(online, update_rate)

    def embed(self, views: InferenceViews) -> Tensor:
        return self.online(views(FIRST_VIEW))


def _cosine_decay(progress: Tensor) -> Tensor:
    return (1 + torch.cos(math.pi * progress)) / 2


def _mean_cosine(first: Tensor, second: Tensor) -> Tensor:
    norm_products = torch.linalg.vector_norm(first, dim=1) * torch.linalg.vector_norm(second, dim=1)
    return ((first * second).sum(1) / norm_products.clamp_min(1e-8)).mean()
