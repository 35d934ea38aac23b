"""The graph convolutional network of Kipf and Welling (2017)."""

from functools import partial
from typing import Any

from torch import Tensor

from gasser.encoders.base import Encoder, Network, by_blocks
from gasser.support.sparse import SparseMatrix
from gasser.view import View


class GCN(Encoder):
    capturable = True
    supports_residual = True

    def build(self, num_features: int, num_classes: int | None = None) -> Network:
        return GCNNetwork(self, num_features, num_classes)


class GCNNetwork(Network):
    """Each layer is Â H W + b, or with `residual` Â H W + H R + b."""

    def __init__(self, encoder: Encoder, num_features: int, num_classes: int | None) -> None:
        super().__init__()
        self.dense: Any
        self.dense, self.after = encoder.stack(num_features, num_classes, encoder.residual)
        self.residual = encoder.residual
        self.self_loops = encoder.self_loops
        self.width = num_classes or encoder.widths[-1]

    def project(self, view: View) -> Tensor:
        return self.dense[0](view.graph.features, view.feature_mask)

    def propagate(self, view: View, projected: Tensor) -> Tensor:
        adjacency = view.adjacency(self.self_loops)
        hidden = projected
        for depth, (dense, after) in enumerate(zip(self.dense, self.after, strict=True)):
            if depth > 0:  # `project` has applied the first weight
                hidden = dense(hidden)
            messages, own = self._parts(hidden)
            hidden = adjacency @ messages
            if own is not None:
                hidden = hidden.add_(own)
            hidden = after(hidden.add_(dense.bias))
        return hidden

    def by_layers(self, view: View) -> Tensor:
        """Computes each layer a block of nodes at a time, so that only its inputs and outputs are in memory."""
        adjacency = view.adjacency(self.self_loops)
        hidden = self.project(view)
        for depth in range(len(self.dense)):
            hidden = by_blocks(len(hidden), partial(self._rows, depth, adjacency, self._parts(hidden)))
        return hidden

    def _parts(self, product: Tensor) -> tuple[Tensor, Tensor | None]:
        """H W, and H R if there is one."""
        if not self.residual:
            return product, None
        messages, own = product.chunk(2, 1)
        return messages.contiguous(), own

    def _rows(
        self, depth: int, adjacency: SparseMatrix, parts: tuple[Tensor, Tensor | None], start: int, end: int
    ) -> Tensor:
        """A layer's output for these nodes, already multiplied by the next layer's weight."""
        messages, own = parts
        rows = adjacency.row_range(start, end) @ messages
        if own is not None:
            rows.add_(own[start:end])
        rows = self.after[depth](rows.add_(self.dense[depth].bias))
        return self.dense[depth + 1](rows) if depth + 1 < len(self.dense) else rows
