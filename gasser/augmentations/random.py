"""Uniformly random dropping and adding of edges."""

from dataclasses import dataclass

import numpy as np
import torch

from gasser import checks
from gasser.augmentations.base import Masking
from gasser.augmentations.flips import flips_in
from gasser.cache import Cache
from gasser.checks import Rate
from gasser.graph import Graph
from gasser.support.sampling import Integers, uniform
from gasser.view import View


@dataclass(kw_only=True)
class RandomEdges(Masking):
    """Drops floor(drop * m) of each graph's m edges, and adds floor(add * m), or as many as there is room for."""

    drop: Rate = 0.3
    add: Rate = 0.0

    capturable = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._drop = checks.rates("drop", self.drop)
        self._add = checks.rates("add", self.add)

    def prepare(self, graph: Graph, cache: Cache) -> None:
        super().prepare(graph, cache)
        self._flips = flips_in(graph)

    def draw_edges(self, index: int, generator: torch.Generator) -> View:
        graph, flips = self.graph, self._flips
        weights = graph.weights * flips.without_largest(uniform(graph.num_edges, generator), self._drop[index])
        counts = flips.counts(self._add[index])
        if not counts.any():
            return View(graph, weights)
        pairs, valid = flips.draw_non_edges(self._candidates(counts), generator)
        added, scores = flips.best_pairs(pairs, (1 + uniform(len(valid), generator)) * valid, counts)
        return View(graph, weights, added=added, added_weights=(scores > 0) * graph.weights.mean())

    def _candidates(self, counts: Integers) -> Integers:
        """For each graph, enough draws to find its count of different non-edges all but surely."""
        n = self._flips.num_nodes
        free = n * (n - 1) // 2 - self._flips.num_edges
        share = (counts + 6 * np.sqrt(counts) + 10) / free.clip(1)
        draws_per_pair = np.where(share < 0.999, -np.log1p(-share.clip(0, 0.999)), 20)
        return np.ceil(n * n / 2 * draws_per_pair).astype(np.int64) * (counts > 0)
