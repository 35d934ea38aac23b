"""GCA's views (Zhu et al. 2021): less central edges and features are more likely to be dropped."""

from dataclasses import dataclass

import torch
from torch import Tensor

from gasser import checks
from gasser.augmentations.base import Masking
from gasser.cache import Cache
from gasser.checks import Rate
from gasser.graph import Graph
from gasser.support.sampling import uniform
from gasser.support.sparse import Matrix, SparseMatrix, reciprocal
from gasser.view import View

_MAX_PROBABILITY = 0.7


@dataclass(kw_only=True)
class Centrality(Masking):
    drop: Rate = 0.3
    measure: str = "degree"

    capturable = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._drop = checks.rates("drop", self.drop)
        checks.choice("measure", self.measure, ("degree", "pagerank"))

    def prepare(self, graph: Graph, cache: Cache) -> None:
        super().prepare(graph, cache)
        centrality = graph.degrees if self.measure == "degree" else pagerank(graph)
        # Each direction is scored by its target. A view is symmetric, so an edge takes the mean of its two.
        by_direction = relative_weights(centrality[graph.edges].log())
        self.edge_probabilities = [(rate * by_direction).clamp_max(_MAX_PROBABILITY).mean(0) for rate in self._drop]
        # A feature is scored by the summed centrality of the nodes that have it.
        totals = (_presence(graph.features).T @ centrality[:, None]).squeeze(1)
        by_feature = torch.ones_like(totals)
        by_feature[totals > 0] = relative_weights(totals[totals > 0].log())
        self.feature_probabilities = [(rate * by_feature).clamp_max(_MAX_PROBABILITY) for rate in self._mask]

    def draw_edges(self, index: int, generator: torch.Generator) -> View:
        kept = uniform(self.graph.num_edges, generator) >= self.edge_probabilities[index]
        return View(self.graph, self.graph.weights * kept)

    def draw_mask(self, index: int, generator: torch.Generator) -> Tensor:
        return uniform(self.graph.num_features, generator) >= self.feature_probabilities[index]


def _presence(features: Matrix) -> Matrix:
    """1 where a node has a feature. If no value is 0, the absolute values serve instead."""
    if isinstance(features, SparseMatrix):
        return features.with_values(torch.ones_like(features.values))
    return features.abs() if bool(features.all()) else (features != 0).float()


def relative_weights(scores: Tensor) -> Tensor:
    """(max s - s) / (max s - mean s), whose mean is 1. Equal scores all get 1."""
    if not scores.numel() or float(scores.max() - scores.min()) < 1e-5:
        return torch.ones_like(scores)
    gaps = scores.max() - scores
    return gaps / gaps.mean()


def pagerank(graph: Graph, damping: float = 0.85, steps: int = 50) -> Tensor:
    adjacency = View(graph).matrix(self_loops=False)
    share = reciprocal(graph.degrees)[:, None]
    ranks = torch.ones_like(share)
    for _ in range(steps):
        ranks = 1 - damping + damping * (adjacency @ (ranks * share))
    return ranks.squeeze(1)
