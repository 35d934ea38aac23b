"""The graphs of a set, which is kept as one disjoint union."""

from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from gasser.support.sparse import Layout, SparseMatrix


@dataclass(frozen=True, eq=False)
class Members:
    """g graphs, each of which is a run of the union's n nodes."""

    sizes: Tensor  # (g,): how many nodes each has, at least 1
    ids: tuple[str, ...] | None = None
    digests: Tensor | None = None  # (g,), on the CPU: hashes of their contents, so a model knows those it has seen

    @property
    def count(self) -> int:
        return len(self.sizes)

    @cached_property
    def pointers(self) -> Tensor:
        """(g + 1,): each graph's first node, and then n."""
        return torch.cat([self.sizes.new_zeros(1), self.sizes.cumsum(0)])

    @cached_property
    def graph_of(self) -> Tensor:
        """(n,): each node's graph, which PyTorch Geometric calls `batch`."""
        return torch.repeat_interleave(self.sizes)

    @cached_property
    def _summing(self) -> SparseMatrix:
        n = len(self.graph_of)
        layout = Layout(self.graph_of, torch.arange(n, device=self.sizes.device), (self.count, n))
        return SparseMatrix(layout, torch.ones(n, device=self.sizes.device))

    def sum(self, rows: Tensor) -> Tensor:
        """Sums the nodes' rows within each graph, (g, width)."""
        return self._summing @ rows

    def mean(self, rows: Tensor) -> Tensor:
        return self.sum(rows) / self.sizes[:, None]

    def nodes_of(self, graphs: Tensor) -> Tensor:
        sizes = self.sizes[graphs]
        shifts = self.pointers[graphs] - sizes.cumsum(0) + sizes  # from each graph's new start to its old one
        shifts = shifts[torch.repeat_interleave(sizes)]
        return torch.arange(len(shifts), device=sizes.device) + shifts

    def only(self, graphs: Tensor) -> "Members":
        ids = None if self.ids is None else tuple(self.ids[graph] for graph in graphs.tolist())
        return Members(self.sizes[graphs], ids)

    def to(self, device: torch.device) -> "Members":
        return replace(self, sizes=self.sizes.to(device))
