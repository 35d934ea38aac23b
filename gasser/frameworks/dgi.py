"""Deep Graph Infomax (Veličković et al. 2019)."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from gasser.encoders.base import Encoder, Network
from gasser.frameworks.base import SECOND_VIEW, InferenceViews, Model, SelfSupervised
from gasser.view import View


@dataclass(kw_only=True)
class Dgi(SelfSupervised):
    epochs: int = 10_000
    patience: int | None = 20

    view_indexes = (SECOND_VIEW,)
    capturable = True  # supports CUDA graphs
    encoder_defaults = {"layers": 1, "activation": "prelu", "activate_last": True}

    def build(self, encoder: Encoder, num_features: int) -> Model:
        return DgiModel(encoder.build(num_features))

    def floats_per_node(self, encoder: Encoder) -> float:
        return super().floats_per_node(encoder) + encoder.floats_per_node  # memory for the shuffled pass


class DgiModel(Model):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network
        self.scorer = Discriminator(network.width)  # stored models use this name as a key

    def forward(self, views: Sequence[View]) -> Tensor:
        real, shuffled = real_and_shuffled(self.network, views[0], random_order(views[0]))
        return self.scorer.loss(real, shuffled, summary_of=real)

    def embed(self, views: InferenceViews) -> Tensor:
        return self.network(views(SECOND_VIEW))


class Discriminator(nn.Module):
    """Classifies node embeddings as real or shuffled, by a bilinear score with the graph's summary vector."""

    def __init__(self, width: int) -> None:
        super().__init__()
        # Xavier's bound for the (1, width, width) weight of the authors' bilinear layer.
        bound = (6 / (width * width + width)) ** 0.5
        self.weight = nn.Parameter(torch.empty(width, width).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(1))

    def loss(self, real: Tensor, shuffled: Tensor, summary_of: Tensor) -> Tensor:
        """Binary cross-entropy. The summary vector is the sigmoid of the mean of `summary_of` (n, width)."""
        weighted_summary = self.weight @ summary_of.mean(0).sigmoid()
        real_loss = softplus(-(real @ weighted_summary + self.bias)).mean()
        shuffled_loss = softplus(shuffled @ weighted_summary + self.bias).mean()
        return (real_loss + shuffled_loss) / 2


def random_order(view: View) -> Tensor:
    """A random permutation of the nodes."""
    return torch.rand(view.graph.num_nodes, device=view.graph.device).argsort()


def real_and_shuffled(network: Network, view: View, order: Tensor) -> tuple[Tensor, Tensor]:
    """The embeddings of the view, and of the view with its feature rows permuted by `order`.

    Permuting the projected rows is equivalent to permuting the features, and needs only one projection.
    """
    projected = network.project(view)
    return network.propagate(view, projected), network.propagate(view, projected.index_select(0, order))
