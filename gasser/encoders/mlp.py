"""An MLP with an encoder's widths, norm, activation and dropout. It uses no edges."""

from torch import Tensor, nn

from gasser.encoders.base import Encoder
from gasser.support.sparse import Matrix


class MLP(nn.Module):
    # The config keys that have no effect on an MLP, each with the reason that a user is shown.
    # The key "encoder=" stands for the choice of encoder itself, as in `encoder=sage`.
    unused = dict.fromkeys(
        ["encoder=", "encoder.hops", "encoder.directed", "encoder.model", "encoder.arguments", "encoder.residual"],
        "the framework builds an MLP of the encoder's widths",
    )

    def __init__(self, encoder: Encoder, num_features: int, num_classes: int) -> None:
        super().__init__()
        # `dense[i]` is layer i's linear map, and `after[i]` its norm and activation.
        # Do not rename these attributes: saved models use their names as `state_dict` keys.
        self.dense, self.after = encoder.build_layers(num_features, num_classes)

    def forward(self, features: Matrix, feature_mask: Tensor | None = None) -> Tensor:
        hidden = self.after[0](self.dense[0](features, feature_mask))
        for layer in range(1, len(self.dense)):
            hidden = self.after[layer](self.dense[layer](hidden))
        return hidden
