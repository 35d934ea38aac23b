"""Which nodes belong to which graph, in a set of graphs that is stored as one disjoint union."""

from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from gasser.support.sparse import Layout, SparseMatrix


@dataclass(frozen=True, eq=False)
class Members:
    """g graphs, each of which is a contiguous range of the union's n nodes."""

    sizes: Tensor  # (g,): how many nodes each has, at least 1
    ids: tuple[str, ...] | None = None
    digests: Tensor | None = None  # (g,), on the CPU: content hashes, to recognise the training graphs in new data

    @classmethod
    def with_graph_of(cls, sizes: Tensor, graph_of: Tensor) -> "Members":
        """Takes `graph_of` from a caller that has it, since computing it from `sizes` synchronises a GPU."""
        members = cls(sizes)
        vars(members)["graph_of"] = graph_of  # this is where `cached_property` keeps its value
        return members

    @property
    def count(self) -> int:
        return len(self.sizes)

    @cached_property
    def pointers(self) -> Tensor:
        """(g + 1,): the index of each graph's first node, followed by n. PyTorch Geometric calls it `ptr`."""
        return torch.cat([self.sizes.new_zeros(1), self.sizes.cumsum(0)])

    @cached_property
    def graph_of(self) -> Tensor:
        """(n,): each node's graph, which PyTorch Geometric calls `batch`."""
        return torch.repeat_interleave(self.sizes)

    @cached_property
    def _sum_pooling(self) -> SparseMatrix:
        n = len(self.graph_of)
        layout = Layout(self.graph_of, torch.arange(n, device=self.sizes.device), (self.count, n))
        return SparseMatrix(layout, torch.ones(n, device=self.sizes.device))

    def sum(self, rows: Tensor) -> Tensor:
        """Sums the nodes' rows within each graph, (g, width)."""
        return self._sum_pooling @ rows

    def mean(self, rows: Tensor) -> Tensor:
        return self.sum(rows) / self.sizes[:, None]

    def nodes_of(self, graphs: Tensor) -> Tensor:
        """The indices of these graphs' nodes, concatenated."""
        # This concatenates ranges without a loop: it shifts each graph's part of one `arange` to the graph's start.
        sizes = self.sizes[graphs]
        new_starts = sizes.cumsum(0) - sizes
        graph_offsets = self.pointers[graphs] - new_starts
        node_offsets = graph_offsets[torch.repeat_interleave(sizes)]
        return torch.arange(len(node_offsets), device=sizes.device) + node_offsets

    def only(self, graphs: Tensor) -> "Members":
        """The subset of these graphs. It omits the `digests`, which are needed only for the full set."""
        ids = None if self.ids is None else tuple(self.ids[graph] for graph in graphs.tolist())
        return Members(self.sizes[graphs], ids)

    def to(self, device: torch.device) -> "Members":
        return replace(self, sizes=self.sizes.to(device))
