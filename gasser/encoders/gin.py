"""The graph isomorphism network (Xu et al. 2019), with jumping knowledge, as GraphCL and InfoGraph use it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from gasser.encoders.base import Encoder, Network
from gasser.encoders.layers import Dense, activation_layer, norm_layer
from gasser.support.sparse import Matrix
from gasser.view import View


@dataclass(kw_only=True)
class GIN(Encoder):
    """Each layer applies a two-layer MLP to the weighted sum of a node's neighbours.

    The output is the concatenation of all the layers' outputs.
    """

    hidden: int | Sequence[int] = 32
    activate_last: bool = True
    norm: str = "batch"

    default_layers = 3
    capturable = True  # supports CUDA graphs

    @property
    def floats_per_node(self) -> int:
        return super().floats_per_node + 3 * sum(self.widths)  # memory for each layer's MLP

    def build(self, num_features: int, num_classes: int | None = None) -> Network:
        return GINNetwork(self, num_features, num_classes, self._dropouts(len(self.widths)))


class GINLayer(nn.Module):
    """One layer's MLP: linear, activation, linear, activation and norm.

    As in the authors' code the norm comes last, so that a sum over a graph's nodes does not grow with its size.
    """

    def __init__(self, encoder: GIN, in_channels: int, width: int, dropout: float, activate_output: bool) -> None:
        super().__init__()
        # Do not rename these attributes: saved models use their names as `state_dict` keys.
        self.first = Dense(in_channels, width, dropout)
        self.between = activation_layer(encoder.activation)
        self.second = Dense(width, width, dropout=0)
        self.after = nn.Sequential()
        if activate_output:
            self.after.append(activation_layer(encoder.activation))
            self.after.append(norm_layer(width, encoder.norm))

    def project(self, inputs: Matrix, feature_mask: Tensor | None = None) -> Tensor:
        """H W, for the first linear map's weight W. It can come before the aggregation, since (A H) W = A (H W)."""
        return self.first.without_bias(inputs, feature_mask)

    def forward(self, adjacency: Matrix, projected: Tensor) -> Tensor:
        """Sums the result of `project` over each node's neighbours, and applies the rest of the MLP."""
        hidden = adjacency @ projected
        hidden = self.between(hidden.add_(self.first.bias))
        hidden = _apply_with_float32_output(self.second, hidden)
        return self.after(hidden)


class GINNetwork(Network):
    """Concatenates the layers' outputs. In a classifier, the linear layer `scorer` maps them to class scores."""

    def __init__(self, encoder: GIN, num_features: int, num_classes: int | None, dropouts: list[float]) -> None:
        super().__init__()
        widths = encoder.widths
        input_widths = [num_features, *widths]
        self.layers: Any = nn.ModuleList()
        for depth, dropout in enumerate(dropouts):
            activate_output = encoder.activate_last or depth + 1 < len(widths)
            self.layers.append(GINLayer(encoder, input_widths[depth], widths[depth], dropout, activate_output))
        self.scorer = None if num_classes is None else Dense(sum(widths), num_classes, encoder.dropout)
        self.self_loops = encoder.self_loops
        self.width = num_classes or sum(widths)

    def project(self, view: View) -> Tensor:
        return self.layers[0].project(view.graph.features, view.feature_mask)

    def propagate(self, view: View, projected: Tensor) -> Tensor:
        adjacency = view.matrix(self.self_loops)
        outputs = [self.layers[0](adjacency, projected)]
        for layer in self.layers[1:]:
            outputs.append(layer(adjacency, layer.project(outputs[-1])))
        concatenated = torch.cat(outputs, 1)
        return concatenated if self.scorer is None else _apply_with_float32_output(self.scorer, concatenated)


def _apply_with_float32_output(linear: Dense, inputs: Tensor) -> Tensor:
    """`linear(inputs)`. Under autocast the matrix product is bfloat16, so it is cast back before the bias is added."""
    return linear.without_bias(inputs).float().add_(linear.bias)
