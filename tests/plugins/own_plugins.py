"""One component of each kind, as a user would write it."""

from dataclasses import dataclass

import torch
from torch import nn

from gasser import Augmentation, GasserError, Graph, View, checks
from gasser.attacks.base import BudgetedAttack, edited
from gasser.datasets.base import Dataset
from gasser.encoders.base import Encoder, Network
from gasser.frameworks.base import Classifier, Model, SelfSupervised, Supervised


class Thinning(Augmentation):
    def __init__(self, drop):
        if not 0 <= drop <= 1:
            raise GasserError("drop is a share.")
        self.drop = drop

    def view(self, index, generator):
        graph = self.graph
        kept = torch.rand(graph.num_edges, generator=generator, device=graph.device) >= self.drop
        return View(graph, graph.weights * kept)


class OneHop(Encoder):
    def build(self, num_features, num_classes=None):
        return OneHopNetwork(num_features, num_classes or self.widths[-1])


class OneHopNetwork(Network):
    def __init__(self, num_features, width):
        super().__init__()
        self.width, self.weight = width, nn.Parameter(torch.randn(num_features, width) / 4)

    def project(self, view):
        return view.graph.features @ self.weight

    def propagate(self, view, projected):
        return (view.adjacency(True) @ projected).tanh()


@dataclass(kw_only=True)
class Agreement(SelfSupervised):
    spread: float = 1.0

    def __post_init__(self):
        super().__post_init__()
        checks.positive("spread", self.spread)

    def build(self, encoder, num_features):
        return AgreementModel(encoder.build(num_features), self.spread)

    def lr_factor(self, epoch):
        return 1 / (1 + epoch)


class AgreementModel(Model):
    def __init__(self, network, spread):
        super().__init__()
        self.network, self.spread = network, spread

    def forward(self, views):
        first, second = (self.network(view) for view in views)
        return (first - second).square().mean() - self.spread * first.std(0).mean()

    def embed(self, views):
        return self.network(views(0))


class OnLabels(Supervised):
    def build(self, encoder, num_features, num_classes):
        return OnLabelsModel(encoder.build(num_features, num_classes))


class OnLabelsModel(Classifier):
    def __init__(self, network):
        super().__init__()
        self.network = network

    def scores(self, view):
        return self.network(view)


class Cutting(BudgetedAttack):
    def __call__(self, graph, rng):
        return edited(graph, rng.permutation(graph.num_edges)[: self.changes(graph, graph.num_edges)])


class Ring(Dataset):
    def read(self, root):
        nodes = torch.arange(60)
        features = torch.stack([(nodes * step / 10).sin() for step in range(1, 5)], 1)
        return Graph.build(features, torch.stack([nodes, nodes.roll(1)]), labels=nodes // 20)
