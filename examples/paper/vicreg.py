"""VICReg (Bardes et al. 2022) for nodes: two views should agree, in dimensions that vary and do not correlate."""

from dataclasses import dataclass

import torch
from torch.nn import functional

from gasser.frameworks.base import Model, SelfSupervised


@dataclass(kw_only=True)
class VicReg(SelfSupervised):
    variance: float = 1.0
    covariance: float = 0.04

    def build(self, encoder, num_features):
        return VicRegModel(encoder.build(num_features), self.variance, self.covariance)


class VicRegModel(Model):
    def __init__(self, network, variance, covariance):
        super().__init__()
        self.network = network
        self.variance = variance
        self.covariance = covariance

    def forward(self, views):
        first, second = (self.network(view).float() for view in views)
        return functional.mse_loss(first, second) + self.penalty(first) + self.penalty(second)

    def penalty(self, embeddings):
        covariances = torch.cov(embeddings.T)
        variances = covariances.diagonal()
        collapse = functional.relu(1 - (variances + 1e-4).sqrt()).mean()
        redundancy = (covariances.square().sum() - variances.square().sum()) / len(variances)
        return self.variance * collapse + self.covariance * redundancy

    def embed(self, views):
        return self.network(views(0))
