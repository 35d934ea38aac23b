"""Uniformly random dropping and adding of edges."""

from dataclasses import dataclass

import numpy as np
import torch

from gasser import checks
from gasser.augmentations.base import Masking
from gasser.augmentations.flips import edge_selector
from gasser.cache import Cache
from gasser.checks import Rate
from gasser.graph import Graph
from gasser.support.sampling import Integers, uniform
from gasser.view import View

_NEARLY_ALL = 0.999  # if this share of the non-edges is needed, enough pairs are sampled to hit them all


@dataclass(kw_only=True)
class RandomEdges(Masking):
    """Drops floor(`drop` * m) of each graph's m edges, and adds floor(`add` * m) if it has that many non-edges."""

    drop: Rate = 0.3
    add: Rate = 0.0

    capturable = True  # supports CUDA graphs

    def __post_init__(self) -> None:
        super().__post_init__()
        self._drop_rates = checks.rates("drop", self.drop)
        self._add_rates = checks.rates("add", self.add)

    def prepare(self, graph: Graph, cache: Cache) -> None:
        super().prepare(graph, cache)
        self._selector = edge_selector(graph)

    def draw_edges(self, index: int, generator: torch.Generator) -> View:
        graph = self.graph
        keep_mask = self._selector.keep_mask(uniform(graph.num_edges, generator), self._drop_rates[index])
        weights = graph.weights * keep_mask
        add_counts = self._selector.counts(self._add_rates[index])
        if not add_counts.any():
            return View(graph, weights)
        pairs, is_valid = self._selector.draw_non_edges(self._draws_needed(add_counts), generator)
        # Valid pairs get a random positive score. An invalid pair scores 0, and gets weight 0 if it is selected.
        scores = torch.where(is_valid, 1 + uniform(len(is_valid), generator), 0)
        added, scores = self._selector.best_pairs(pairs, scores, add_counts)
        added_weights = torch.where(scores > 0, graph.weights.mean(), 0)
        return View(graph, weights, added=added, added_weights=added_weights)

    def _draws_needed(self, counts: Integers) -> Integers:
        """How many pairs to sample in each graph, so that they almost surely include `counts` distinct non-edges."""
        n = self._selector.num_nodes
        num_non_edges = n * (n - 1) // 2 - self._selector.num_edges
        counts_with_margin = counts + 6 * np.sqrt(counts) + 10  # six standard deviations, and 10 for small counts
        needed_share = counts_with_margin / num_non_edges.clip(1)
        # With t samples per possible pair, the share 1 - exp(-t) of the pairs is hit, so t = -log(1 - share).
        draws_per_pair = -np.log1p(-needed_share.clip(0, _NEARLY_ALL))
        draws_per_pair[needed_share >= _NEARLY_ALL] = 20  # which hits practically every pair
        return np.where(counts > 0, np.ceil(n * n / 2 * draws_per_pair), 0).astype(np.int64)
