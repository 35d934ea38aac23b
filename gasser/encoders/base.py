"""What every encoder provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from gasser import checks
from gasser.encoders.layers import ACTIVATIONS, NORMS, Dense, after_layer
from gasser.errors import SettingError
from gasser.graph import Graph
from gasser.support.component import Component
from gasser.support.progress import progress
from gasser.view import View

ROWS_AT_ONCE = 1 << 15


def by_blocks(nodes: int, rows: Callable[[int, int], Tensor], size: int | None = None) -> Tensor:
    """Fills one matrix with `rows(start, end)` for each block of nodes, in half the memory of `torch.cat`."""
    size = min(size or ROWS_AT_ONCE, ROWS_AT_ONCE)
    out = None
    for start in progress(range(0, nodes, size), "blocks", stage="Embedding"):
        block = rows(start, min(start + size, nodes))
        if out is None:
            out = block.new_empty(nodes, block.shape[1])
        out[start : start + size] = block
    assert out is not None
    return out


class Network(nn.Module, ABC):
    """Maps a view to (n, width) in two steps, so that DGI can shuffle the nodes between them."""

    width: int

    @abstractmethod
    def project(self, view: View) -> Tensor:
        """The part that looks at each node's features alone."""

    @abstractmethod
    def propagate(self, view: View, projected: Tensor) -> Tensor:
        """The message passing that follows. It must leave `projected` unchanged."""

    def forward(self, view: View) -> Tensor:
        if view.graph.num_nodes > ROWS_AT_ONCE and not (self.training or torch.is_grad_enabled()):
            return self.by_layers(view)
        return self.propagate(view, self.project(view))

    def by_layers(self, view: View) -> Tensor:
        """Inference on a large graph. A network may override it to give the same numbers in less memory."""
        return self.propagate(view, self.project(view))

    def channels(self, view: View) -> list[Tensor]:
        """The output, split into parts. CCA-SSG gives each part a loss of its own."""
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
        input_dropout: That of the features, the first layer's inputs, if it is not `dropout`.
        residual: Whether each layer adds a linear map of a node's own input, before the norm (Luo et al. 2024).
        self_loops: Whether a node is one of its own neighbours.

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
        if self.layers not in (None, len(self.widths)):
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
        """A classifier has two layers by default, and its last gives the class scores."""
        if num_classes is None:
            return self.widths
        return [*self._widths(default_layers=2)[:-1], num_classes]

    def _dropouts(self, layers: int) -> list[float]:
        first = self.dropout if self.input_dropout is None else self.input_dropout
        return [first] + [self.dropout] * (layers - 1)

    @property
    def channel_names(self) -> list[str]:
        """A name for each part of the output. The parts are equally wide."""
        return ["all"]

    @property
    def floats_per_node(self) -> int:
        """What one view's forward pass keeps for the backward pass."""
        copies = 1
        if self.norm != "none":
            copies += 1
        if self.activation != "relu":  # which works in place
            copies += 1
        if self.dropout:
            copies += 2
        return copies * sum(self.widths) * len(self.channel_names)

    def floats_per_edge(self, num_features: int) -> int:
        """What it keeps for each edge, if the network makes a message for each."""
        return 0

    @abstractmethod
    def build(self, num_features: int, num_classes: int | None = None) -> Network:
        """With `num_classes`, the last layer gives class scores."""

    def stack(
        self, num_features: int, num_classes: int | None, residual: bool = False
    ) -> tuple[nn.ModuleList, nn.ModuleList]:
        """A `Dense` for each layer, and the norm and activation that follow it."""
        classifier = num_classes is not None
        widths = self._output_widths(num_classes)
        inputs = [num_features, *widths]
        dense = nn.ModuleList()
        for depth, dropout in enumerate(self._dropouts(len(widths))):
            dense.append(Dense(inputs[depth], widths[depth], dropout, classifier, residual))
        return dense, self._after_layers(widths, classifier)

    def _after_layers(self, widths: list[int], classifier: bool) -> nn.ModuleList:
        after = [after_layer(width, self.norm, self.activation) for width in widths]
        if classifier or not self.activate_last:
            after[-1] = nn.Identity()
        return nn.ModuleList(after)
