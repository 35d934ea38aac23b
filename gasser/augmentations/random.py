"""Uniformly random dropping and adding of edges."""

import math
from dataclasses import dataclass

import torch

from gasser import checks
from gasser.augmentations.base import Masking
from gasser.augmentations.non_edges import best_pairs, draw_non_edges
from gasser.checks import Rate
from gasser.support.sampling import random_mask, share_of, uniform
from gasser.view import View


@dataclass(kw_only=True)
class RandomEdges(Masking):
    """Drops floor(drop * m) edges and adds floor(add * m), or as many as there is room for."""

    drop: Rate = 0.3
    add: Rate = 0.0

    capturable = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._drop = checks.rates("drop", self.drop)
        self._add = checks.rates("add", self.add)

    def draw_edges(self, index: int, generator: torch.Generator) -> View:
        graph = self.graph
        weights = graph.weights * random_mask(graph.num_edges, self._drop[index], generator)
        count = share_of(self._add[index], graph.num_edges)
        if not count:
            return View(graph, weights)
        pairs, valid = draw_non_edges(graph, self._candidates(count), generator)
        added, scores = best_pairs(pairs, (1 + uniform(len(valid), generator)) * valid, count)
        return View(graph, weights, added=added, added_weights=(scores > 0) * graph.weights.mean())

    def _candidates(self, count: int) -> int:
        """Enough draws to find `count` different non-edges all but surely."""
        n = self.graph.num_nodes
        free = max(1, n * (n - 1) // 2 - self.graph.num_edges)
        share = (count + 6 * math.sqrt(count) + 10) / free
        draws_per_pair = -math.log1p(-share) if share < 0.999 else 20
        return math.ceil(n * n / 2 * draws_per_pair)
