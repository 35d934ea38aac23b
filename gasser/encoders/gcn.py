"""The graph convolutional network of Kipf and Welling (2017)."""

from functools import partial
from typing import Any

from torch import Tensor

from gasser.encoders.base import Encoder, Network, compute_in_chunks
from gasser.support.sparse import SparseMatrix
from gasser.view import View


class GCN(Encoder):
    capturable = True  # supports CUDA graphs
    supports_residual = True

    def build(self, num_features: int, num_classes: int | None = None) -> Network:
        return GCNNetwork(self, num_features, num_classes)


class GCNNetwork(Network):
    """Each layer is Â H W + b for the normalised adjacency Â, or with `residual` Â H W + H R + b."""

    def __init__(self, encoder: Encoder, num_features: int, num_classes: int | None) -> None:
        super().__init__()
        # `dense[i]` is layer i's linear map, and `after[i]` its norm and activation.
        # Do not rename these attributes: saved models use their names as `state_dict` keys.
        self.dense: Any
        self.dense, self.after = encoder.build_layers(num_features, num_classes, encoder.residual)
        self.residual = encoder.residual
        self.self_loops = encoder.self_loops
        self.width = num_classes or encoder.widths[-1]

    def project(self, view: View) -> Tensor:
        return self.dense[0].without_bias(view.graph.features, view.feature_mask)

    def propagate(self, view: View, projected: Tensor) -> Tensor:
        adjacency = view.adjacency(self.self_loops)
        hidden = projected
        for depth, (linear, post_layer) in enumerate(zip(self.dense, self.after, strict=True)):
            if depth > 0:  # `project` has applied the first weight
                hidden = linear.without_bias(hidden)
            messages, skip = self._split_skip(hidden)
            hidden = adjacency @ messages
            if skip is not None:
                hidden = hidden.add_(skip)
            hidden = post_layer(hidden.add_(linear.bias))
        return hidden

    def forward_layerwise(self, view: View) -> Tensor:
        """Computes each layer a chunk of nodes at a time, so that only its inputs and outputs are in memory."""
        adjacency = view.adjacency(self.self_loops)
        hidden = self.project(view)
        for depth in range(len(self.dense)):
            messages, skip = self._split_skip(hidden)
            hidden = compute_in_chunks(len(hidden), partial(self._layer_rows, depth, adjacency, messages, skip))
        return hidden

    def _split_skip(self, projected: Tensor) -> tuple[Tensor, Tensor | None]:
        """The messages H W and the skip connection H R. With `residual`, a linear map gives both, concatenated."""
        if not self.residual:
            return projected, None
        messages, skip = projected.chunk(2, 1)
        return messages.contiguous(), skip

    def _layer_rows(
        self, depth: int, adjacency: SparseMatrix, messages: Tensor, skip: Tensor | None, start: int, end: int
    ) -> Tensor:
        """One layer's output for the nodes from `start` to `end`, times the next layer's weight if there is one."""
        rows = adjacency.row_range(start, end) @ messages
        if skip is not None:
            rows.add_(skip[start:end])
        rows = self.after[depth](rows.add_(self.dense[depth].bias))
        is_last_layer = depth == len(self.dense) - 1
        return rows if is_last_layer else self.dense[depth + 1].without_bias(rows)
