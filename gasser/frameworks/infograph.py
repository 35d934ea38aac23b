"""InfoGraph (Sun et al. 2020): a graph's embedding tells its own nodes from those of the other graphs."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from gasser.encoders.base import Encoder, Network
from gasser.encoders.layers import after_layer
from gasser.frameworks.base import ONLY_VIEW, InferenceViews, Model, WholeGraphs
from gasser.support.products import Linear, product
from gasser.view import View


@dataclass(kw_only=True)
class InfoGraph(WholeGraphs):
    view_indexes = (ONLY_VIEW,)

    def build(self, encoder: Encoder, num_features: int) -> Model:
        return InfoGraphModel(encoder.build(num_features))

    def floats_per_node(self, encoder: Encoder) -> float:
        return super().floats_per_node(encoder) + 8 * sum(encoder.widths)


class InfoGraphModel(Model):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network
        self.node_head = Projection(network.width, "relu")
        self.graph_head = Projection(network.width, "relu")

    def forward(self, views: Sequence[View]) -> Tensor:
        (view,) = views
        nodes = self.network(view)
        return jensen_shannon(self.node_head(nodes), self.graph_head(view.readout(nodes)), view)

    def embed(self, views: InferenceViews) -> Tensor:
        return self.network(views(ONLY_VIEW))


class Projection(nn.Module):
    """Three layers, and a linear shortcut past them."""

    def __init__(self, width: int, activation: str) -> None:
        super().__init__()
        self.layers = nn.Sequential()
        for _ in range(3):
            self.layers.extend([Linear(width, width), after_layer(width, "none", activation)])
        self.shortcut = Linear(width, width)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.layers(inputs) + self.shortcut(inputs)


def jensen_shannon(nodes: Tensor, graphs: Tensor, view: View) -> Tensor:
    """Eq. 5, for the (n, width) rows of a view's nodes and the (g, width) rows of its graphs.

    A node and its own graph are a positive pair, and that node with any other graph a negative one.
    """
    assert view.graph.members is not None
    own_graph = view.graph.members.graph_of[:, None]
    num_negatives = len(nodes) * (len(graphs) - 1)
    scores = product(nodes, graphs.T).float()
    positive = softplus(-scores.gather(1, own_graph)).mean()
    negative = softplus(scores.scatter(1, own_graph, -torch.inf)).sum() / num_negatives
    return positive + negative
