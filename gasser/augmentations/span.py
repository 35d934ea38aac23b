"""GCL-SPAN's views (Lin et al. 2023): flips that raise the spectrum's norm, and flips that lower it."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from gasser import checks
from gasser.augmentations.base import Masking, members_of
from gasser.cache import Cache
from gasser.checks import Rate
from gasser.graph import Graph, adjacency_layout
from gasser.support.progress import progress
from gasser.support.sampling import PairSpace, uniform
from gasser.support.sparse import SparseMatrix
from gasser.view import View

_LEAST_POOL = 500_000  # every pair of a graph of 1,000 nodes


@dataclass(frozen=True)
class _Additions:
    """The non-edges that one view may add."""

    pairs: Tensor  # (2, k)
    most: int  # that a draw adds; it always holds so many, some with weight 0, so that its shapes are fixed


@dataclass(kw_only=True)
class Span(Masking):
    """Learns a flip probability for each edge and for a pool of `pool` * m non-edges.

    The probabilities sum to at most `budget` * m.
    """

    budget: float = 0.3
    steps: int = 40
    pool: float = 5
    mask: Rate = 0.4

    capturable = True

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.number("budget", self.budget, 0, 1)
        checks.whole("steps", self.steps)
        checks.number("pool", self.pool, 0, 100)

    def prepare(self, graph: Graph, cache: Cache) -> None:
        super().prepare(graph, cache)
        m = graph.num_edges
        members = members_of(graph)
        ends = members.pointers[members.graph_of + 1].cpu().numpy()  # so that no pair joins two graphs of a set
        space = PairSpace(np.arange(1, graph.num_nodes + 1), ends, graph.edges.cpu().numpy())
        count = min(space.size, max(_LEAST_POOL, int(self.pool * m)))
        pool = torch.from_numpy(space.sample(count, np.random.default_rng(0))).to(graph.device)
        norm = SpectrumNorm(torch.cat([graph.edges, pool], 1), graph.num_nodes)
        self._added_weight = graph.weights.mean() if m else graph.weights.new_ones(())
        # These vectors hold the m edges, followed by the pool.
        start = torch.cat([graph.weights, graph.weights.new_zeros(count)])
        flip = torch.cat([-graph.weights, self._added_weight.expand(count)])

        self.drop_probabilities, self.add_probabilities = [], []
        self._additions = []
        for direction in (1, -1):  # view 0 raises the norm, and view 1 lowers it
            probabilities = self._optimised(norm, start, flip, direction)
            possible = probabilities[m:] > 0
            self.drop_probabilities.append(probabilities[:m])
            self.add_probabilities.append(probabilities[m:][possible])
            expected = float(probabilities[m:].sum())
            most = math.ceil(expected + 6 * math.sqrt(expected) + 6)  # six deviations above the mean
            self._additions.append(_Additions(pool[:, possible], min(int(possible.sum()), most)))

    def _optimised(self, norm: "SpectrumNorm", start: Tensor, flip: Tensor, direction: int) -> Tensor:
        """Projected gradient ascent (1) or descent (-1). A flip adds `flip` to a pair's weight in `start`."""
        probabilities = torch.zeros_like(start)
        for step in progress(range(self.steps), "steps", stage="Flip probabilities"):
            ascent = direction * flip * norm.gradient(start + flip * probabilities)
            scale = ascent.abs().max().clamp_min(1e-30) * math.sqrt(step + 1)
            probabilities = project(probabilities + ascent / scale, self.budget * self.graph.num_edges)
        return probabilities

    def draw_edges(self, index: int, generator: torch.Generator) -> View:
        graph = self.graph
        kept = uniform(graph.num_edges, generator) >= self.drop_probabilities[index]
        additions = self._additions[index]
        margins = self.add_probabilities[index] - uniform(additions.pairs.shape[1], generator)
        margins, places = margins.topk(additions.most, sorted=False)
        added_weights = (margins > 0) * self._added_weight
        return View(graph, graph.weights * kept, added=additions.pairs[:, places], added_weights=added_weights)


class SpectrumNorm:
    """The squared L2 norm of the spectrum of D^-1/2 (A + I) D^-1/2, which is its squared Frobenius norm."""

    def __init__(self, pairs: Tensor, num_nodes: int) -> None:
        self._pairs = pairs
        self._num_nodes = num_nodes
        self._layout, self._sources = adjacency_layout(pairs, num_nodes)

    def gradient(self, weights: Tensor) -> Tensor:
        """The gradient of Σ a² / (d_i d_j) with respect to each pair's weight a, which also changes two degrees."""
        entries = torch.cat([weights, weights.new_ones(self._num_nodes)]).index_select(0, self._sources)
        inverse = 1 / SparseMatrix(self._layout, entries).row_sums()  # 1 / d
        through_degree = (SparseMatrix(self._layout, entries.square()) @ inverse[:, None]).squeeze(1) * inverse**2
        i, j = self._pairs
        direct = 4 * weights * inverse.index_select(0, i) * inverse.index_select(0, j)
        return direct - 2 * (through_degree.index_select(0, i) + through_degree.index_select(0, j))


def project(values: Tensor, budget: float) -> Tensor:
    """The nearest vector within [0, 1] whose sum is at most `budget`, by bisection on a shift."""
    if float(values.clamp(0, 1).sum()) <= budget:
        return values.clamp(0, 1)
    low, high = values.new_zeros(()), values.max()
    for _ in range(24):  # one for each bit of float32's precision
        middle = (low + high) / 2
        over = (values - middle).clamp_(0, 1).sum() > budget
        low = torch.where(over, middle, low)
        high = torch.where(over, high, middle)
    return (values - high).clamp_(0, 1)
