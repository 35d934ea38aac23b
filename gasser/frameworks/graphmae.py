"""GraphMAE (Hou et al. 2022): a masked autoencoder that reconstructs the features of masked nodes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import cosine_similarity

from gasser import Graph, View, checks
from gasser.encoders.base import Encoder, Network
from gasser.frameworks.base import SECOND_VIEW, InferenceViews, Model, SelfSupervised
from gasser.support.products import Linear


@dataclass(kw_only=True)
class GraphMae(SelfSupervised):
    """Masks the share `mask` of the nodes. The loss is the scaled cosine error, (1 - cos)^`gamma`.

    A fraction `replace` of the masked nodes gets a random node's features. The others get a learned mask token.
    With `standardise`, it reconstructs each feature's z-score in place of its value.
    """

    epochs: int = 100
    weight_decay: float = 2e-4
    mask: float = 0.5
    replace: float = 0.05
    gamma: float = 3
    standardise: bool = True

    view_indexes = (SECOND_VIEW,)
    encoder_defaults = {"activation": "prelu", "activate_last": True, "dropout": 0.2}

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.number("mask", self.mask, 0.01, 0.99)
        checks.number("replace", self.replace, 0, 1)
        checks.number("gamma", self.gamma, 1)
        checks.flag("standardise", self.standardise)

    def build(self, encoder: Encoder, num_features: int) -> Model:
        return GraphMaeModel(encoder.build(num_features), num_features, self)

    def lr_factor(self, epoch: Tensor) -> Tensor:
        return (1 + torch.cos(math.pi * epoch / self.epochs)) / 2  # cosine decay


class GraphMaeModel(Model):
    def __init__(self, network: Network, num_features: int, settings: GraphMae) -> None:
        super().__init__()
        self.network = network
        self.settings = settings
        # The mask token replaces a node's projected features, not its raw ones, so that sparse features stay sparse.
        # Projecting a one-node graph gives the token's width.
        one_node = View(Graph.build(torch.zeros(1, num_features), torch.zeros(2, 0)))
        self.token = nn.Parameter(torch.zeros(network.project(one_node).shape[1]))
        self.bridge = Linear(network.width, network.width, bias=False)  # maps the encoder's output to the decoder
        self.decoder = Linear(network.width, num_features)

    def forward(self, views: Sequence[View]) -> Tensor:
        (view,) = views
        n = view.graph.num_nodes
        num_masked = math.ceil(self.settings.mask * n)
        masked_nodes = torch.randperm(n, device=view.graph.device)[:num_masked]
        inputs = self._masked_inputs(view, masked_nodes)

        latents = self.bridge(self.network.propagate(view, inputs)).float()
        latents = latents.index_fill(0, masked_nodes, 0)  # the paper's re-masking
        aggregated = view.adjacency(self_loops=True) @ latents  # with the linear `decoder`, this is one GCN layer
        decoded = self.decoder(aggregated[masked_nodes]).float()

        targets = view.graph.features[masked_nodes].to_dense()
        if self.settings.standardise:
            std, mean = torch.std_mean(targets, 0, correction=0)
            targets = (targets - mean) / std.where(std > 0, 1)
        errors = 1 - cosine_similarity(decoded, targets)
        return errors.clamp_min(0).pow(self.settings.gamma).mean()

    def _masked_inputs(self, view: View, masked_nodes: Tensor) -> Tensor:
        """The projected features, with each masked node's replaced by a random node's or by the mask token."""
        num_replaced = int(self.settings.replace * len(masked_nodes))
        projected = self.network.project(view).float()
        random_nodes = torch.randint(len(projected), (num_replaced,), device=view.graph.device)
        tokens = self.token.expand(len(masked_nodes) - num_replaced, -1)
        return projected.index_copy(0, masked_nodes, torch.cat([projected[random_nodes], tokens]))

    def embed(self, views: InferenceViews) -> Tensor:
        return self.network(views(SECOND_VIEW))
