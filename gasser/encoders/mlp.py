"""An encoder's layers without the graph."""

from typing import Any

from torch import Tensor, nn

from gasser.encoders.base import Encoder
from gasser.support.sparse import Matrix


class MLP(nn.Module):
    unused = dict.fromkeys(
        ["encoder=", "encoder.hops", "encoder.directed", "encoder.model", "encoder.arguments", "encoder.residual"],
        "the framework builds an MLP of the encoder's widths",
    )

    def __init__(self, encoder: Encoder, num_features: int, num_classes: int) -> None:
        super().__init__()
        self.dense: Any
        self.dense, self.after = encoder.stack(num_features, num_classes)

    def forward(self, features: Matrix, mask: Tensor | None = None) -> Tensor:
        hidden: Any = features
        for depth, (dense, after) in enumerate(zip(self.dense, self.after, strict=True)):
            hidden = dense(hidden, mask if depth == 0 else None)
            hidden = after(hidden.add_(dense.bias))
        return hidden
