"""GraphCL's views (You et al. 2020): random node dropping, and sampling a connected subgraph."""

from dataclasses import dataclass

import numpy as np
import scipy  # SciPy imports its submodules on first use
import torch
from torch import Tensor

from gasser import checks
from gasser.augmentations.base import Masking, members_of
from gasser.cache import Cache
from gasser.checks import Rate
from gasser.graph import Graph
from gasser.support.sampling import is_topk_in_group, uniform
from gasser.view import View


@dataclass(kw_only=True)
class NodeDropping(Masking):
    """Drops floor(`drop` * n) of each graph's n nodes, but never all.

    With the probability `subgraph`, the kept nodes are a connected subgraph that is grown from a random node.
    """

    drop: Rate = 0.2
    subgraph: float = 0.0
    mask: Rate = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._drop_rates = checks.rates("drop", self.drop)
        checks.number("subgraph", self.subgraph, 0, 1)

    def prepare(self, graph: Graph, cache: Cache) -> None:
        super().prepare(graph, cache)
        self._members = members_of(graph)
        if self.subgraph > 0:
            layout, _ = graph.layout
            self._neighbours = layout.columns.int().cpu().numpy()
            self._pointers = layout.pointers.int().cpu().numpy()

    def draw_edges(self, index: int, generator: torch.Generator) -> View:
        scores = uniform(self.graph.num_nodes, generator).double()  # the nodes with the largest scores are dropped
        if self.subgraph > 0:
            # Reached nodes get negative scores that rise with their arrival time, so the earliest are kept.
            # Unreached nodes keep their positive scores, and so are dropped first.
            times = self._arrival_times(generator)
            scores = torch.where(times.isfinite(), -1 / (1 + times), scores)
        sizes = self._members.sizes
        # The epsilon corrects rounding errors, such as 0.29 * 100 = 28.999…
        drop_counts = (self._drop_rates[index] * sizes.double() + 1e-7).long()
        is_dropped = is_topk_in_group(scores, self._members.graph_of, drop_counts.minimum(sizes - 1))
        return View(self.graph, kept_nodes=~is_dropped)

    def _arrival_times(self, generator: torch.Generator) -> Tensor:
        """The time at which the growing subgraph reaches each node, or infinity if it never does.

        The authors grow a subgraph by adding one random neighbour at a time. Here, entering a node takes an exponential
        random time. Dijkstra's algorithm then gives the same distribution of orders, for all graphs in one search.
        """
        members = self._members
        n = self.graph.num_nodes
        local_roots = (uniform(members.count, generator).double() * members.sizes).long()
        roots = members.pointers[:-1] + local_roots  # one random node of each graph
        uses_subgraph = uniform(members.count, generator) < self.subgraph
        draws = uniform(n, generator).double().cpu().numpy()
        delays = 1e-9 - np.log1p(-draws)  # exponentially distributed, and never 0
        edge_costs = scipy.sparse.csr_array((delays[self._neighbours], self._neighbours, self._pointers), (n, n))
        times = scipy.sparse.csgraph.dijkstra(edge_costs, indices=roots[uses_subgraph].cpu().numpy(), min_only=True)
        return torch.from_numpy(times).to(self.graph.device)


@dataclass(kw_only=True)
class Subgraph(NodeDropping):
    subgraph: float = 1.0
