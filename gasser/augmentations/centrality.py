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
    """Drops edges at a mean rate of about `drop`. The centrality `measure` is `degree` or `pagerank`."""

    drop: Rate = 0.3
    measure: str = "degree"

    capturable = True  # supports CUDA graphs

    def __post_init__(self) -> None:
        super().__post_init__()
        self._drop_rates = checks.rates("drop", self.drop)
        checks.choice("measure", self.measure, ("degree", "pagerank"))

    def prepare(self, graph: Graph, cache: Cache) -> None:
        super().prepare(graph, cache)
        centrality = graph.degrees if self.measure == "degree" else pagerank(graph)
        # GCA scores a directed edge by its target's centrality. An undirected edge averages its two directions.
        edge_factors = relative_weights(centrality[graph.edges].log())  # (2, num_edges)
        # Each list of rates or probabilities has an entry for each view.
        self.edge_probabilities = [
            (rate * edge_factors).clamp_max(_MAX_PROBABILITY).mean(0) for rate in self._drop_rates
        ]
        # A feature is scored by the summed centrality of the nodes that have it.
        feature_scores = (_presence(graph.features).T @ centrality[:, None]).squeeze(1)
        is_used = feature_scores > 0
        feature_factors = torch.ones_like(feature_scores)
        feature_factors[is_used] = relative_weights(feature_scores[is_used].log())
        self.feature_probabilities = [(rate * feature_factors).clamp_max(_MAX_PROBABILITY) for rate in self._mask_rates]

    def draw_edges(self, index: int, generator: torch.Generator) -> View:
        keep_mask = uniform(self.graph.num_edges, generator) >= self.edge_probabilities[index]
        return View(self.graph, self.graph.weights * keep_mask)

    def draw_mask(self, index: int, generator: torch.Generator) -> Tensor:
        return uniform(self.graph.num_features, generator) >= self.feature_probabilities[index]


def _presence(features: Matrix) -> Matrix:
    """1 where a feature is non-zero. A matrix with no zeros is continuous, so GCA uses its absolute values instead."""
    if isinstance(features, SparseMatrix):
        return features.with_values(torch.ones_like(features.values))
    return features.abs() if bool(features.all()) else (features != 0).float()


def relative_weights(scores: Tensor) -> Tensor:
    """GCA's factor on the drop rate for each score s: (max s - s) / (max s - mean s). Equal scores all get 1."""
    if not scores.numel() or float(scores.max() - scores.min()) < 1e-5:
        return torch.ones_like(scores)
    distances_to_max = scores.max() - scores
    return distances_to_max / distances_to_max.mean()


def pagerank(graph: Graph, damping: float = 0.85, steps: int = 50) -> Tensor:
    adjacency = View(graph).matrix(self_loops=False)
    inverse_degrees = reciprocal(graph.degrees)[:, None]
    ranks = torch.ones_like(inverse_degrees)
    for _ in range(steps):
        ranks = 1 - damping + damping * (adjacency @ (ranks * inverse_degrees))
    return ranks.squeeze(1)
