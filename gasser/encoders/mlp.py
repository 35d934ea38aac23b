"""An MLP with an encoder's widths, norm, activation and dropout. It uses no edges."""

from typing import Any

from torch import Tensor, nn

from gasser.encoders.base import Encoder
from gasser.support.sparse import Matrix


class MLP(nn.Module):
    # The config keys that have no effect on an MLP, each with the reason that a user is shown.
    unused = dict.fromkeys(
        ["encoder=", "encoder.hops", "encoder.directed", "encoder.model", "encoder.arguments", "encoder.residual"],
        "the framework builds an MLP of the encoder's widths",
    )

    def __init__(self, encoder: Encoder, num_features: int, num_classes: int) -> None:
        super().__init__()
        # Each layer's linear map, and its norm and activation. Stored models use these names as keys.
        self.dense: Any
        self.dense, self.after = encoder.build_layers(num_features, num_classes)

    def forward(self, features: Matrix, feature_mask: Tensor | None = None) -> Tensor:
        hidden: Any = features
        for depth, (linear, post_layer) in enumerate(zip(self.dense, self.after, strict=True)):
            hidden = linear(hidden, feature_mask if depth == 0 else None)
            hidden = post_layer(hidden.add_(linear.bias))
        return hidden
