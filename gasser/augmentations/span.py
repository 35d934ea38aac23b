"""GCL-SPAN's views (Lin et al. 2023). View 0 flips edges to raise the spectrum's norm, and view 1 to lower it."""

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

_MIN_POOL_SIZE = 500_000  # enough for every pair in a graph of 1,000 nodes


@dataclass(frozen=True)
class _Additions:
    """The non-edges that one view may add."""

    pairs: Tensor  # (2, k)
    max_count: int  # each view holds exactly this many pairs, the unsampled ones with weight 0, so its shapes are fixed


@dataclass(kw_only=True)
class Span(Masking):
    """Learns a flip probability for each of the m edges, and for a random pool of at least `pool` * m non-edges.

    The probabilities sum to at most `budget` * m, and are optimised for `steps` steps.
    """

    budget: float = 0.3
    steps: int = 40
    pool: float = 5
    mask: Rate = 0.4

    capturable = True  # supports CUDA graphs

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.number("budget", self.budget, 0, 1)
        checks.whole("steps", self.steps)
        checks.number("pool", self.pool, 0, 100)

    def prepare(self, graph: Graph, cache: Cache) -> None:
        super().prepare(graph, cache)
        m = graph.num_edges
        members = members_of(graph)
        # Node i may pair with the nodes from i + 1 to the end of its own graph.
        graph_ends = members.pointers[members.graph_of + 1].cpu().numpy()
        non_edges = PairSpace(np.arange(1, graph.num_nodes + 1), graph_ends, excluded=graph.edges.cpu().numpy())
        pool_size = min(non_edges.size, max(_MIN_POOL_SIZE, int(self.pool * m)))
        pool_pairs = torch.from_numpy(non_edges.sample(pool_size, np.random.default_rng(0))).to(graph.device)
        norm = SpectrumNorm(torch.cat([graph.edges, pool_pairs], 1), graph.num_nodes)
        self._added_weight = graph.weights.mean() if m else graph.weights.new_ones(())
        # These vectors hold the m edges, followed by the pool.
        weights = torch.cat([graph.weights, graph.weights.new_zeros(pool_size)])
        flip_deltas = torch.cat([-graph.weights, self._added_weight.expand(pool_size)])

        self.drop_probabilities, self.add_probabilities = [], []
        self._additions = []
        for direction in (1, -1):  # view 0 raises the norm, and view 1 lowers it
            probabilities = self._optimise(norm, weights, flip_deltas, direction)
            is_addable = probabilities[m:] > 0
            self.drop_probabilities.append(probabilities[:m])
            self.add_probabilities.append(probabilities[m:][is_addable])
            expected_count = float(probabilities[m:].sum())
            # The mean plus six standard deviations, plus some slack for small counts.
            upper_bound = math.ceil(expected_count + 6 * math.sqrt(expected_count) + 6)
            self._additions.append(_Additions(pool_pairs[:, is_addable], min(int(is_addable.sum()), upper_bound)))

    def _optimise(self, norm: "SpectrumNorm", weights: Tensor, flip_deltas: Tensor, direction: int) -> Tensor:
        """Flip probabilities that raise (`direction` 1) or lower (-1) the norm, by projected gradient steps.

        A pair's expected weight is `weights + flip_deltas * probabilities`.
        """
        probabilities = torch.zeros_like(weights)
        for step in progress(range(self.steps), "steps", stage="Flip probabilities"):
            gradient = direction * flip_deltas * norm.gradient(weights + flip_deltas * probabilities)
            # The gradient is scaled to a largest entry of 1, and the step size decays as 1 / √t.
            scale = gradient.abs().max().clamp_min(1e-30) * math.sqrt(step + 1)
            probabilities = project(probabilities + gradient / scale, self.budget * self.graph.num_edges)
        return probabilities

    def draw_edges(self, index: int, generator: torch.Generator) -> View:
        graph = self.graph
        keep_mask = uniform(graph.num_edges, generator) >= self.drop_probabilities[index]
        additions = self._additions[index]
        # A pair is sampled if its margin is positive.
        margins = self.add_probabilities[index] - uniform(additions.pairs.shape[1], generator)
        top_margins, selected = margins.topk(additions.max_count, sorted=False)
        added_weights = (top_margins > 0) * self._added_weight
        return View(graph, graph.weights * keep_mask, added=additions.pairs[:, selected], added_weights=added_weights)


class SpectrumNorm:
    """The squared L2 norm of the spectrum of D^-1/2 (A + I) D^-1/2, which is its squared Frobenius norm."""

    def __init__(self, pairs: Tensor, num_nodes: int) -> None:
        self._pairs = pairs
        self._num_nodes = num_nodes
        # `cat([pair_weights, self_loop_weights])[_weight_indices]` gives the entries of A + I, in the layout's order.
        self._layout, self._weight_indices = adjacency_layout(pairs, num_nodes)

    def gradient(self, weights: Tensor) -> Tensor:
        """The gradient of Σ a_ij² / (d_i d_j) with respect to each pair's weight a_ij, on which degrees d depend."""
        entries = torch.cat([weights, weights.new_ones(self._num_nodes)]).index_select(0, self._weight_indices)
        inverse_degrees = 1 / SparseMatrix(self._layout, entries).row_sums()
        # The derivative with respect to d_i is -2 * degree_terms[i], where degree_terms[i] = Σ_j a_ij² / (d_i² d_j).
        degree_terms = (SparseMatrix(self._layout, entries.square()) @ inverse_degrees[:, None]).squeeze(1)
        degree_terms = degree_terms * inverse_degrees**2
        i, j = self._pairs
        weight_terms = 4 * weights * inverse_degrees.index_select(0, i) * inverse_degrees.index_select(0, j)
        return weight_terms - 2 * (degree_terms.index_select(0, i) + degree_terms.index_select(0, j))


def project(values: Tensor, budget: float) -> Tensor:
    """Projects onto the vectors in [0, 1] whose sum is at most `budget`, by bisecting for the constant to subtract."""
    if float(values.clamp(0, 1).sum()) <= budget:
        return values.clamp(0, 1)
    low, high = values.new_zeros(()), values.max()
    for _ in range(24):  # one for each bit of float32's precision
        middle = (low + high) / 2
        is_over_budget = (values - middle).clamp_(0, 1).sum() > budget
        low = torch.where(is_over_budget, middle, low)
        high = torch.where(is_over_budget, high, middle)
    return (values - high).clamp_(0, 1)
