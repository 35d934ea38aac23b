"""The encoder interface. An `Encoder` holds settings, and builds a `Network`, which holds the weights."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from gasser import checks
from gasser.encoders.layers import ACTIVATIONS, NORMS, Dense, norm_and_activation
from gasser.errors import SettingError
from gasser.graph import Graph
from gasser.support.component import Component
from gasser.support.progress import progress
from gasser.view import View

ROWS_AT_ONCE = 1 << 15  # the largest chunk of nodes that inference computes at once


def compute_in_chunks(num_nodes: int, compute_rows: Callable[[int, int], Tensor], size: int | None = None) -> Tensor:
    """Concatenates `compute_rows(start, end)` over chunks of nodes, in half the memory of `torch.cat`.

    A chunk has `size` nodes, but never more than `ROWS_AT_ONCE`.
    """
    size = min(size or ROWS_AT_ONCE, ROWS_AT_ONCE)
    output = None
    for start in progress(range(0, num_nodes, size), "blocks", stage="Embedding"):
        rows = compute_rows(start, min(start + size, num_nodes))
        if output is None:
            output = rows.new_empty(num_nodes, rows.shape[1])
        output[start : start + size] = rows
    assert output is not None
    return output


class Network(nn.Module, ABC):
    """Maps a view to (n, width) in two steps, so that DGI can shuffle the nodes between them."""

    width: int

    @abstractmethod
    def project(self, view: View) -> Tensor:
        """The first step, which transforms each node's features without using the edges."""

    @abstractmethod
    def propagate(self, view: View, projected: Tensor) -> Tensor:
        """The second step, message passing. It must not modify `projected` in place."""

    def forward(self, view: View) -> Tensor:
        if view.graph.num_nodes > ROWS_AT_ONCE and not (self.training or torch.is_grad_enabled()):
            return self.forward_layerwise(view)
        return self.propagate(view, self.project(view))

    def forward_layerwise(self, view: View) -> Tensor:
        """Inference on a large graph. Override it to compute the same output layer by layer, in less memory."""
        return self.propagate(view, self.project(view))

    def channels(self, view: View) -> list[Tensor]:
        """The output, split into channels. CCA-SSG applies its loss to each channel separately.

        A channel is a group of columns. `encoder=channels` has one for each hop, and most encoders have only one.
        """
        return [self(view)]


@dataclass(kw_only=True)
class Encoder(Component, ABC):
    """The settings from which a framework builds its networks.

    Args:
        hidden: One width, or a list with one for each layer.
        layers: 2 by default, or the length of `hidden`.
        activation: `relu`, `prelu`, `elu` or `none`.
        activate_last: Whether the norm and the activation also follow the last layer.
        norm: `none`, `batch` or `layer`.
        dropout: The dropout rate of each layer's inputs.
        input_dropout: The dropout rate of the features, if it differs from `dropout`.
        residual: Whether each layer adds a linear map of its input, before the norm (Luo et al. 2024).
        self_loops: Whether to add self-loops to the adjacency.

    >>> gasser.fit(data, encoder=GCN(hidden=[256, 128], norm="batch"))
    """

    hidden: int | Sequence[int] = 512
    layers: int | None = None
    activation: str = "relu"
    activate_last: bool = False
    norm: str = "none"
    dropout: float = 0.0
    input_dropout: float | None = None
    residual: bool = False
    self_loops: bool = True

    default_layers: ClassVar[int] = 2
    supports_residual: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if self.layers is not None:
            checks.whole("layers", self.layers, 1, 64)
        if not self.widths:
            raise checks.refuse("hidden", self.hidden, "a whole number of at least 1")
        for width in self.widths:
            checks.whole("hidden", width)
        if self.layers is not None and self.layers != len(self.widths):
            raise SettingError(
                f"hidden={self.widths} does not have a width for each of {self.layers} layers: "
                f"give one number, or set encoder.layers={len(self.widths)}."
            )
        checks.choice("activation", self.activation, ACTIVATIONS)
        checks.choice("norm", self.norm, NORMS)
        checks.number("dropout", self.dropout, 0, 0.99)
        checks.flag("activate_last", self.activate_last)
        checks.flag("self_loops", self.self_loops)
        if self.input_dropout is not None:
            checks.number("input_dropout", self.input_dropout, 0, 0.99)
        checks.flag("residual", self.residual)
        if self.residual and not self.supports_residual:
            raise SettingError(
                f"residual=true is not available in {type(self).__name__}: set encoder.residual=false, or use "
                "encoder=gcn, sage, gat or gin."
            )

    def suited_to(self, graph: Graph) -> "Encoder":
        """Fills in the settings that depend on the graph."""
        return self

    @property
    def widths(self) -> list[int]:
        return self._widths(self.default_layers)

    def _widths(self, default_layers: int) -> list[int]:
        hidden: Any = self.hidden
        if checks.is_list(hidden):
            return list(hidden)
        return [hidden] * (self.layers or default_layers)

    def _output_widths(self, num_classes: int | None) -> list[int]:
        """Each layer's output width. A classifier has two layers by default, and its last is `num_classes` wide."""
        if num_classes is None:
            return self.widths
        return [*self._widths(default_layers=2)[:-1], num_classes]

    def _dropouts(self, layers: int) -> list[float]:
        input_rate = self.dropout if self.input_dropout is None else self.input_dropout
        hidden_rates = [self.dropout] * (layers - 1)
        return [input_rate, *hidden_rates]

    @property
    def channel_names(self) -> list[str]:
        """The output is the concatenation of these channels, which are equally wide. Most encoders have one."""
        return ["all"]

    @property
    def floats_per_node(self) -> int:
        """An estimate of the activations that one forward pass saves for the backward pass, in floats per node."""
        copies = 1
        if self.norm != "none":
            copies += 1
        if self.activation != "relu":  # ReLU runs in place
            copies += 1
        if self.dropout:  # its mask and its output
            copies += 2
        return copies * sum(self.widths) * len(self.channel_names)

    def floats_per_edge(self, num_features: int) -> int:
        """The same estimate per edge, for networks that store a message for each edge."""
        return 0

    @abstractmethod
    def build(self, num_features: int, num_classes: int | None = None) -> Network:
        """Builds a network with new weights. With `num_classes`, its last layer gives class scores."""

    def build_layers(
        self, num_features: int, num_classes: int | None, residual: bool = False
    ) -> tuple[nn.ModuleList, nn.ModuleList]:
        """Two lists with an item for each layer: its linear map, and the norm and activation that follow it."""
        is_classifier = num_classes is not None
        widths = self._output_widths(num_classes)
        input_widths = [num_features, *widths]
        linears = nn.ModuleList()
        for depth, dropout in enumerate(self._dropouts(len(widths))):
            linears.append(Dense(input_widths[depth], widths[depth], dropout, is_classifier, residual))
        return linears, self._post_layers(widths, is_classifier)

    def _post_layers(self, widths: list[int], is_classifier: bool) -> nn.ModuleList:
        post_layers = [norm_and_activation(width, self.norm, self.activation) for width in widths]
        if is_classifier or not self.activate_last:
            post_layers[-1] = nn.Identity()
        return nn.ModuleList(post_layers)
