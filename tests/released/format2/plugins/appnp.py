from dataclasses import dataclass

from torch import nn
from torch_geometric.nn import APPNP

from gasser.encoders.base import Encoder, Network


@dataclass(kw_only=True)
class Appnp(Encoder):
    steps: int = 10

    def build(self, num_features, num_classes=None):
        return AppnpNetwork(num_features, num_classes or self.widths[-1], self.steps)


class AppnpNetwork(Network):
    def __init__(self, num_features, width, steps):
        super().__init__()
        self.width, self.linear, self.smooth = width, nn.Linear(num_features, width), APPNP(steps, 0.1)

    def project(self, view):
        return self.linear(view.dense_features()).float()

    def propagate(self, view, projected):
        edge_index, edge_weight = view.kept_edges()
        return self.smooth(projected, edge_index, edge_weight)
