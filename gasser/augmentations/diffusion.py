"""MVGRL's views (Hassani and Khasahmadi 2020): the graph, and its personalised PageRank."""

import logging
import math
from dataclasses import dataclass, replace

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

MAX_NODES = 100_000  # the work grows with nodes times edges
_PRECISION = 1e-4


@dataclass(kw_only=True)
class Diffusion(Masking):
    """View 1 is α (I - (1 - α) Â)⁻¹, cut to each node's `top` largest entries and made symmetric."""

    alpha: float = 0.2
    top: int = 64
    mask: Rate = 0.0

    capturable = True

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
        largest = int(members_of(graph).sizes.max())
        if largest > MAX_NODES:
            raise GasserError(
                f"augmentation=diffusion takes at most {MAX_NODES:,} nodes, and this graph has "
                f"{largest:,}. Use augmentation=gasser or augmentation=random."
            )
        settings = [self.alpha, self.top, graph.device.type, source_digest(__name__)]
        key = "diffusion-" + digest(graph.structure_fingerprint, settings)
        stored = cache.get(key, lambda: self._diffuse(graph)).tensors
        edges, weights, loops = (stored[name].to(graph.device) for name in ("edges", "weights", "loops"))
        both_ways = torch.ones_like(edges, dtype=torch.bool)
        return View(replace(graph, edges=edges, weights=weights, directions=both_ways), loops=loops)

    def _diffuse(self, graph: Graph) -> Bundle:
        log.info("Diffusing %s nodes.", f"{graph.num_nodes:,}")
        adjacency = View(graph).adjacency(self_loops=True)
        members = members_of(graph)
        nodes = torch.arange(graph.num_nodes, device=graph.device)
        pairs, weights, loops = [], [], []
        for sources in progress(nodes.split(64 if nodes.is_cpu else 1024), "blocks", stage="Diffusion"):
            # Nothing diffuses beyond the graphs that hold these sources.
            start = int(members.pointers[members.graph_of[sources[0]]])
            end = int(members.pointers[members.graph_of[sources[-1]] + 1])
            scores = self._pagerank(_diagonal_block(adjacency, start, end), sources - start)
            self_loops = scores.diagonal(offset=start - int(sources[0]))  # each source's score from itself
            loops.append(self_loops.clone())
            self_loops.zero_()
            best, neighbours = self._largest(scores.T.contiguous(), drops_ties=graph.members is not None)
            pairs.append(torch.stack([sources.repeat_interleave(best.shape[1]), start + neighbours.flatten()]))
            weights.append(best.flatten().clamp_min(0))
        diffused = Graph.build(graph.weights.new_ones(graph.num_nodes, 1), torch.cat(pairs, 1), torch.cat(weights))
        return Bundle({"edges": diffused.edges, "weights": diffused.weights, "loops": torch.cat(loops)})

    def _largest(self, scores: Tensor, drops_ties: bool) -> tuple[Tensor, Tensor]:
        """Each row's `top` entries. `drops_ties` zeroes a tie for last place, which the nodes' order would decide."""
        best, places = scores.topk(min(self.top, scores.shape[1]), dim=1)
        if drops_ties and scores.shape[1] > self.top:
            runner_up = scores.topk(self.top + 1, dim=1).values[:, -1:]
            best = best.where(best > runner_up * (1 + _PRECISION), 0)
        return best, places

    def _pagerank(self, adjacency: SparseMatrix, sources: Tensor) -> Tensor:
        """The diffusion's column for each source, by the Chebyshev series of 1 / (1 - βx).

        That series needs a third as many terms as the power series.
        """
        beta = 1 - self.alpha
        root = math.sqrt(1 - beta**2)
        ratio = (1 - root) / beta  # of each coefficient to the one before
        previous = adjacency.values.new_zeros(adjacency.shape[0], len(sources))
        previous[sources, sources - sources[0]] = previous.new_ones(())
        total = previous.clone()
        current = adjacency @ previous
        for order in range(1, math.ceil(math.log(_PRECISION) / math.log(ratio)) + 1):
            total.add_(current, alpha=2 * ratio**order)
            previous, current = current, (adjacency @ current).mul_(2).sub_(previous)
        return total.mul_(self.alpha / root)


def _diagonal_block(matrix: SparseMatrix, start: int, end: int) -> SparseMatrix:
    """matrix[start:end, start:end], where those rows have no entry in any other column."""
    size = end - start
    if size == matrix.shape[0]:
        return matrix
    rows = matrix.row_range(start, end)
    return SparseMatrix(Layout(rows.layout.rows, rows.layout.columns - start, (size, size)), rows.values)
