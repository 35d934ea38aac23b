"""InfoGraph (Sun et al. 2020): maximises the mutual information between a graph's embedding and its nodes'."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from gasser.encoders.base import Encoder, Network
from gasser.encoders.layers import activation_layer
from gasser.frameworks.base import SECOND_VIEW, InferenceViews, Model, WholeGraphs
from gasser.support.products import Linear, product
from gasser.view import View


@dataclass(kw_only=True)
class InfoGraph(WholeGraphs):
    view_indexes = (SECOND_VIEW,)

    def build(self, encoder: Encoder, num_features: int) -> Model:
        return InfoGraphModel(encoder.build(num_features))

    def floats_per_node(self, encoder: Encoder) -> float:
        return super().floats_per_node(encoder) + 8 * sum(encoder.widths)  # an estimate for the projection heads


class InfoGraphModel(Model):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network
        self.node_head = Projection(network.width, "relu")
        self.graph_head = Projection(network.width, "relu")

    def forward(self, views: Sequence[View]) -> Tensor:
        (view,) = views
        node_embeddings = self.network(view)
        projected_nodes = self.node_head(node_embeddings)
        projected_graphs = self.graph_head(view.readout(node_embeddings))
        return jensen_shannon(projected_nodes, projected_graphs, view)

    def embed(self, views: InferenceViews) -> Tensor:
        return self.network(views(SECOND_VIEW))


class Projection(nn.Module):
    """A three-layer MLP with a linear skip connection."""

    def __init__(self, width: int, activation: str) -> None:
        super().__init__()
        self.layers = nn.Sequential()
        for _ in range(3):
            self.layers.extend([Linear(width, width), activation_layer(activation)])
        self.shortcut = Linear(width, width)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.layers(inputs) + self.shortcut(inputs)


def jensen_shannon(node_embeddings: Tensor, graph_embeddings: Tensor, view: View) -> Tensor:
    """The paper's Eq. 5, for a view's node embeddings (n, width) and graph embeddings (graphs, width).

    A node and its own graph are a positive pair, and that node with any other graph a negative one.
    """
    assert view.graph.members is not None
    graph_index = view.graph.members.graph_of[:, None]
    num_negatives = len(node_embeddings) * (len(graph_embeddings) - 1)
    scores = product(node_embeddings, graph_embeddings.T).float()
    positive_loss = softplus(-scores.gather(1, graph_index)).mean()
    negative_scores = scores.scatter(1, graph_index, -torch.inf)  # softplus(-inf) = 0 removes the positive pairs
    negative_loss = softplus(negative_scores).sum() / num_negatives
    return positive_loss + negative_loss
