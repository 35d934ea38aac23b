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
        graph = self.graph
        weights = graph.weights * self._flips.without_largest(uniform(graph.num_edges, generator), self._drop[index])
        counts = self._flips.counts(self._add[index])
        if not counts.any():
            return View(graph, weights)
        pairs, valid = self._flips.draw_non_edges(self._draws_needed(counts), generator)
        scores = torch.where(valid, 1 + uniform(len(valid), generator), 0)
        added, scores = self._flips.best_pairs(pairs, scores, counts)
        return View(graph, weights, added=added, added_weights=(scores > 0) * graph.weights.mean())

    def _draws_needed(self, counts: Integers) -> Integers:
        """How many random pairs each graph needs, to be almost sure of `counts` different non-edges among them."""
        n = self._flips.num_nodes
        non_edges = n * (n - 1) // 2 - self._flips.num_edges
        share = (counts + 6 * np.sqrt(counts) + 10) / non_edges.clip(1)  # with a margin of six deviations
        # t draws for each pair find the share 1 - exp(-t) of them, and 20 find them all.
        draws_per_pair = np.where(share < 0.999, -np.log1p(-share.clip(0, 0.999)), 20)
        return np.where(counts > 0, np.ceil(n * n / 2 * draws_per_pair), 0).astype(np.int64)
