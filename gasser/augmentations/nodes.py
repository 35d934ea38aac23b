"""GraphCL's views (You et al. 2020): each graph loses some nodes, at random or from around a connected piece."""

from dataclasses import dataclass

import numpy as np
import scipy  # its parts load when first used
import torch
from torch import Tensor

from gasser import checks
from gasser.augmentations.base import Masking, members_of
from gasser.cache import Cache
from gasser.checks import Rate
from gasser.graph import Graph
from gasser.support.sampling import largest_in_each, uniform
from gasser.view import View


@dataclass(kw_only=True)
class NodeDropping(Masking):
    """Drops floor(`drop` * n) of each graph's n nodes, but never all.

    With the probability `subgraph`, the nodes that stay are a connected piece, grown from a random node.
    """

    drop: Rate = 0.2
    subgraph: float = 0.0
    mask: Rate = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._drop = checks.rates("drop", self.drop)
        checks.number("subgraph", self.subgraph, 0, 1)

    def prepare(self, graph: Graph, cache: Cache) -> None:
        super().prepare(graph, cache)
        self._members = members_of(graph)
        if self.subgraph:
            layout, _ = graph.layout
            self._neighbours = layout.columns.int().cpu().numpy()
            self._pointers = layout.pointers.int().cpu().numpy()

    def draw_edges(self, index: int, generator: torch.Generator) -> View:
        scores = uniform(self.graph.num_nodes, generator).double()  # the largest are dropped
        if self.subgraph:
            # The nodes that a piece reaches score below all others, and the earliest lowest.
            times = self._arrival_times(generator)
            scores = torch.where(times.isfinite(), -1 / (1 + times), scores)
        sizes = self._members.sizes
        counts = (self._drop[index] * sizes.double() + 1e-7).long()  # rounds down, as `share_of` does
        dropped = largest_in_each(scores, self._members.graph_of, counts.minimum(sizes - 1))
        return View(self.graph, kept_nodes=~dropped)

    def _arrival_times(self, generator: torch.Generator) -> Tensor:
        """When its graph's piece reaches each node, or infinity.

        The authors add one random neighbour of the piece at a time. Shortest paths on which each node waits an
        exponential time reach the nodes in an order of the same distribution, and one search serves all the graphs.
        """
        members = self._members
        n = self.graph.num_nodes
        starts = members.pointers[:-1] + (uniform(members.count, generator).double() * members.sizes).long()
        starts = starts[uniform(members.count, generator) < self.subgraph]
        waits = 1e-9 - np.log1p(-uniform(n, generator).double().cpu().numpy())
        paths = scipy.sparse.csr_array((waits[self._neighbours], self._neighbours, self._pointers), (n, n))
        times = scipy.sparse.csgraph.dijkstra(paths, indices=starts.cpu().numpy(), min_only=True)
        return torch.from_numpy(times).to(self.graph.device)


@dataclass(kw_only=True)
class Subgraph(NodeDropping):
    subgraph: float = 1.0
