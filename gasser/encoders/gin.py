"""The graph isomorphism network (Xu et al. 2019), with jumping knowledge, as GraphCL and InfoGraph use it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from gasser.encoders.base import Encoder, Network
from gasser.encoders.layers import Dense, norm_and_activation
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
    """One layer's MLP: linear (`first`), activation (`between`), linear (`second`), activation and norm (`after`).

    As in the authors' code the norm comes last, so that a sum over a graph's nodes does not grow with its size.
    """

    def __init__(self, encoder: GIN, in_channels: int, width: int, dropout: float, activate: bool) -> None:
        super().__init__()
        self.first = Dense(in_channels, width, dropout)
        self.between = norm_and_activation(width, "none", encoder.activation)
        self.second = Dense(width, width, 0)
        self.after = nn.Sequential()
        if activate:
            self.after.append(norm_and_activation(width, "none", encoder.activation))
            self.after.append(norm_and_activation(width, encoder.norm, "none"))

    def forward(self, aggregated: Tensor) -> Tensor:
        """`aggregated` is A H W: the caller has applied the weight of `first`, and summed over the neighbours."""
        hidden = self.between(aggregated.add_(self.first.bias))
        return self.after(self.second(hidden).float().add_(self.second.bias))


class GINNetwork(Network):
    """Concatenates the layers' outputs. In a classifier, the linear layer `scorer` maps them to class scores."""

    def __init__(self, encoder: GIN, num_features: int, num_classes: int | None, dropouts: list[float]) -> None:
        super().__init__()
        widths = encoder.widths
        input_widths = [num_features, *widths]
        self.layers: Any = nn.ModuleList()
        for depth, dropout in enumerate(dropouts):
            activate = encoder.activate_last or depth + 1 < len(widths)
            self.layers.append(GINLayer(encoder, input_widths[depth], widths[depth], dropout, activate))
        self.scorer = None if num_classes is None else Dense(sum(widths), num_classes, encoder.dropout)
        self.self_loops = encoder.self_loops
        self.width = num_classes or sum(widths)

    def project(self, view: View) -> Tensor:
        return self.layers[0].first(view.graph.features, view.feature_mask)

    def propagate(self, view: View, projected: Tensor) -> Tensor:
        adjacency = view.matrix(self.self_loops)
        outputs = [self.layers[0](adjacency @ projected)]
        for layer in self.layers[1:]:
            outputs.append(layer(adjacency @ layer.first(outputs[-1])))
        concatenated = torch.cat(outputs, 1)
        return concatenated if self.scorer is None else self.scorer(concatenated).float() + self.scorer.bias
