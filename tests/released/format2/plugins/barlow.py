import torch

from gasser.frameworks.base import Model, SelfSupervised


class BarlowTwins(SelfSupervised):
    def build(self, encoder, num_features):
        return BarlowModel(encoder.build(num_features))


class BarlowModel(Model):
    def __init__(self, network):
        super().__init__()
        self.network = network

    def forward(self, views):
        first, second = (self.network(view) for view in views)
        first, second = ((each - each.mean(0)) / (each.std(0) + 1e-6) for each in (first, second))
        errors = (first.T @ second / len(first) - torch.eye(first.shape[1], device=first.device)).square()
        return errors.trace() + (errors.sum() - errors.trace()) / len(errors)

    def embed(self, views):
        return self.network(views(0))
