"""A baseline for pretraining: the encoder with its random initial weights."""

from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from gasser.encoders.base import Encoder, Network
from gasser.features.base import Inputs
from gasser.features.features import Features
from gasser.frameworks.base import FIRST_VIEW, InferenceViews, Model, NetworkBlock, SelfSupervised


@dataclass(kw_only=True)
class Untrained(SelfSupervised):
    epochs: int = field(default=0, init=False)

    view_indexes = ()  # it uses no augmented views

    def unused(self) -> dict[str, str]:
        keys = ["augmentation", "batches", "encoder.dropout", "encoder.input_dropout"]
        return dict.fromkeys(keys, "nothing is pretrained")

    def build(self, encoder: Encoder, num_features: int) -> Model:
        return UntrainedModel(encoder.build(num_features))

    def build_features(self, encoder: Encoder, num_features: int, num_outputs: int) -> Features:
        model = self.build(encoder, num_features)
        has_batch_norm = encoder.norm == "batch"  # its running statistics are all that is fitted
        return Features({"encoder": UntrainedBlock(model, learns=has_batch_norm)})


class UntrainedModel(Model):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def embed(self, views: InferenceViews) -> Tensor:
        return self.network(views(FIRST_VIEW))


class UntrainedBlock(NetworkBlock):
    model: UntrainedModel

    @torch.no_grad()
    def fit(self, inputs: Inputs) -> None:
        """Sets each batch norm's running statistics from the graph, as pretraining would, for a fair comparison."""
        norms = [layer for layer in self.model.modules() if isinstance(layer, nn.BatchNorm1d)]
        original_momenta = [norm.momentum for norm in norms]
        for norm in norms:
            norm.train()
            norm.momentum = 1.0  # one pass then replaces the running statistics
        network = self.model.network
        # `network(view)` would process a large graph in chunks, but the norms must see all nodes at once.
        network.propagate(inputs.view, network.project(inputs.view))
        for norm, momentum in zip(norms, original_momenta, strict=True):
            norm.eval()
            norm.momentum = momentum
