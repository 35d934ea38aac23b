"""MVGRL's views (Hassani and Khasahmadi 2020): the graph, and its personalised PageRank."""

import logging
import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from gasser import checks
from gasser.augmentations.base import Masking, members_of
from gasser.cache import Cache
from gasser.checks import Rate
from gasser.errors import GasserError
from gasser.graph import Graph
from gasser.support.files import digest
from gasser.support.progress import progress
from gasser.support.sources import source_digest
from gasser.support.sparse import Layout, SparseMatrix
from gasser.support.tensor_files import Bundle
from gasser.view import View

log = logging.getLogger(__name__)

MAX_NODES = 100_000  # the time is proportional to nodes times edges
_SOURCES_AT_ONCE = {"cpu": 64, "cuda": 1024}
_PRECISION = 1e-4  # of the PageRank scores


class _TopEdges(NamedTuple):
    edges: Tensor  # (2, e)
    weights: Tensor  # (e,)
    loops: Tensor  # the weight of each source's self-loop


@dataclass(kw_only=True)
class Diffusion(Masking):
    """View 0 is the graph. View 1 is α (I - (1 - α) Â)⁻¹, for the normalised adjacency Â with self-loops.

    View 1 keeps each node's `top` largest entries, and is then made symmetric.
    """

    alpha: float = 0.2
    top: int = 64
    mask: Rate = 0.0

    capturable = True  # supports CUDA graphs

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.number("alpha", self.alpha, 0.01, 0.99)
        checks.whole("top", self.top, 1, 1024)

    def prepare(self, graph: Graph, cache: Cache) -> None:
        super().prepare(graph, cache)
        self._views = [self.inference_view(graph, index, cache) for index in (0, 1)]

    def draw_edges(self, index: int, generator: torch.Generator) -> View:
        return self._views[index]

    def inference_view(self, graph: Graph, index: int, cache: Cache) -> View:
        if index == 0:
            return View(graph)
        largest_size = int(members_of(graph).sizes.max())
        if largest_size > MAX_NODES:
            raise GasserError(
                f"augmentation=diffusion takes at most {MAX_NODES:,} nodes, and this graph has "
                f"{largest_size:,}. Use augmentation=gasser or augmentation=random."
            )
        settings = [self.alpha, self.top, graph.device.type, source_digest(__name__)]
        key = "diffusion-" + digest(graph.structure_fingerprint, settings)
        stored = cache.get(key, lambda: self._diffuse(graph)).tensors
        edges, weights, loops = (stored[name].to(graph.device) for name in ("edges", "weights", "loops"))
        directions = torch.ones_like(edges, dtype=torch.bool)
        return View(replace(graph, edges=edges, weights=weights, directions=directions), loops=loops)

    def _diffuse(self, graph: Graph) -> Bundle:
        log.info("Diffusing %s nodes.", f"{graph.num_nodes:,}")
        adjacency = View(graph).adjacency(self_loops=True)
        members = members_of(graph)
        nodes = torch.arange(graph.num_nodes, device=graph.device)
        edges, weights, loops = [], [], []
        for sources in progress(nodes.split(_SOURCES_AT_ONCE[graph.device.type]), "blocks", stage="Diffusion"):
            # In a set of graphs, these sources can reach only the nodes from `start` to `end`.
            start = int(members.pointers[members.graph_of[sources[0]]])
            end = int(members.pointers[members.graph_of[sources[-1]] + 1])
            submatrix = _diagonal_block(adjacency, start, end)  # its node 0 is the graph's node `start`
            local = self._top_edges(submatrix, sources - start, drop_ties=graph.members is not None)
            edges.append(local.edges + start)
            weights.append(local.weights)
            loops.append(local.loops)
        # `Graph.build` merges the two directions of each pair, and drops the edges of weight 0.
        dummy_features = graph.weights.new_ones(graph.num_nodes, 1)
        diffused = Graph.build(dummy_features, torch.cat(edges, 1), torch.cat(weights))
        return Bundle({"edges": diffused.edges, "weights": diffused.weights, "loops": torch.cat(loops)})

    def _top_edges(self, adjacency: SparseMatrix, sources: Tensor, drop_ties: bool) -> _TopEdges:
        """The edges from each source to the `top` nodes with its highest PageRank scores."""
        scores = self._pagerank(adjacency, sources)  # (nodes, sources)
        own_entries = (sources, torch.arange(len(sources), device=sources.device))
        loops = scores[own_entries]  # a source's own score becomes its self-loop, and is not a neighbour's
        scores[own_entries] = scores.new_zeros(())
        top_scores, neighbours = self._top_entries(scores.T.contiguous(), drop_ties)  # each (sources, top)
        edge_sources = sources.repeat_interleave(neighbours.shape[1])
        edges = torch.stack([edge_sources, neighbours.flatten()])
        weights = top_scores.flatten().clamp_min(0)  # the truncated series can be slightly negative
        return _TopEdges(edges, weights, loops)

    def _top_entries(self, scores: Tensor, drop_ties: bool) -> tuple[Tensor, Tensor]:
        """Each row's `top` largest scores, and their columns.

        `drop_ties` zeroes the scores that tie with an excluded one, so that the nodes' order does not affect the view.
        """
        top_scores, columns = scores.topk(min(self.top, scores.shape[1]), dim=1)
        if drop_ties and scores.shape[1] > self.top:
            best_excluded = scores.topk(self.top + 1, dim=1).values[:, -1:]
            top_scores = top_scores.where(top_scores > best_excluded * (1 + _PRECISION), 0)
        return top_scores, columns

    def _pagerank(self, adjacency: SparseMatrix, sources: Tensor) -> Tensor:
        """The columns of α (I - βÂ)⁻¹ at the nodes `sources`, where β = 1 - α.

        It sums the Chebyshev series 1 / (1 - βx) = (1 + 2 Σ ratio^j T_j(x)) / root, where root = √(1 - β²) and
        ratio = (1 - root) / β. This needs a third as many terms as the power series.
        """
        beta = 1 - self.alpha
        root = math.sqrt(1 - beta**2)
        ratio = (1 - root) / beta
        max_order = math.ceil(math.log(_PRECISION) / math.log(ratio))
        previous = adjacency.values.new_zeros(adjacency.shape[0], len(sources))  # T_0: a one-hot column per source
        previous[sources, torch.arange(len(sources), device=sources.device)] = previous.new_ones(())
        total = previous.clone()
        current = adjacency @ previous
        for order in range(1, max_order + 1):
            total.add_(current, alpha=2 * ratio**order)
            previous, current = current, (adjacency @ current).mul_(2).sub_(previous)  # T_{j+1} = 2 Â T_j - T_{j-1}
        return total.mul_(self.alpha / root)


def _diagonal_block(matrix: SparseMatrix, start: int, end: int) -> SparseMatrix:
    """matrix[start:end, start:end]. Those rows must have no entry in any other column."""
    size = end - start
    if size == matrix.shape[0]:
        return matrix
    rows = matrix.row_range(start, end)
    return SparseMatrix(Layout(rows.layout.rows, rows.layout.columns - start, (size, size)), rows.values)
