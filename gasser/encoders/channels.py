"""An encoder with a separate channel for a node's own features, for each hop and for each direction of the edges."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from gasser import checks
from gasser.encoders.base import Encoder, Network
from gasser.graph import Graph
from gasser.support.sparse import Matrix
from gasser.view import View


class Route(NamedTuple):
    """How one channel aggregates: it multiplies `hops` times by the matrix that `operator` names.

    `hop` is the undirected normalised adjacency, and `smooth` is the same with self-loops, as in a GCN.
    `out` and `in` average over a node's out-neighbours and in-neighbours.
    """

    operator: str
    hops: int


@dataclass(kw_only=True)
class Channels(Encoder):
    """Each channel has its own weights and is `hidden` wide.

    There is a channel for each distance from 0 to `hops`, and a `smooth` channel that mixes those distances as a GCN
    does, since a probe with few labels cannot learn that mixture. `directed` adds channels for each direction of the
    edges. By default it is true if the training graph is directed.
    """

    hidden: int | Sequence[int] = 256
    activation: str = "elu"
    activate_last: bool = True
    self_loops: bool = False
    hops: int = 2
    directed: bool | None = None

    default_layers = 1
    capturable = True  # supports CUDA graphs

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.whole("hops", self.hops, 0, 16)
        if self.directed is not None:
            checks.flag("directed", self.directed)

    def suited_to(self, graph: Graph) -> "Channels":
        return self if self.directed is not None else replace(self, directed=graph.directed)

    @property
    def routes(self) -> list[Route]:
        own_features = Route("hop", hops=0)  # no aggregation
        if self.hops == 0:
            return [own_features]
        operators = ("hop", "out", "in") if self.directed else ("hop",)
        neighbours = [Route(operator, hops) for operator in operators for hops in range(1, self.hops + 1)]
        return [own_features, *neighbours, Route("smooth", self.hops)]

    @property
    def channel_names(self) -> list[str]:
        return [f"{operator}{hops}" if hops else "own" for operator, hops in self.routes]

    def build(self, num_features: int, num_classes: int | None = None) -> Network:
        return ChannelNetwork(self, num_features, num_classes)


class Channel(nn.Module):
    """P^hops X W + b for the route's matrix P, followed by the remaining layers as an MLP."""

    def __init__(self, encoder: Encoder, route: Route, num_features: int, num_classes: int | None) -> None:
        super().__init__()
        # `dense[i]` is layer i's linear map, and `after[i]` its norm and activation.
        # Do not rename these attributes: saved models use their names as `state_dict` keys.
        self.dense: Any
        self.dense, self.after = encoder.build_layers(num_features, num_classes)
        self.route = route
        self.self_loops = encoder.self_loops or route.operator == "smooth"

    def project(self, view: View) -> Tensor:
        return self.dense[0].without_bias(view.graph.features, view.feature_mask)

    def forward(self, view: View, projected: Tensor) -> Tensor:
        """`projected` is X W, from `project`."""
        hidden = projected
        for _ in range(self.route.hops):
            hidden = self._propagation_matrix(view) @ hidden
        for depth, (linear, post_layer) in enumerate(zip(self.dense, self.after, strict=True)):
            if depth > 0:  # `project` has applied the first weight
                hidden = linear.without_bias(hidden)
            hidden = post_layer(hidden + linear.bias)
        return hidden

    def _propagation_matrix(self, view: View) -> Matrix:
        if self.route.operator in ("out", "in"):
            return view.directed_mean(outgoing=self.route.operator == "out")
        return view.adjacency(self.self_loops)


class ChannelNetwork(Network):
    """Concatenates the channels' embeddings. A classifier sums their class scores instead."""

    def __init__(self, encoder: Channels, num_features: int, num_classes: int | None) -> None:
        super().__init__()
        channels = [Channel(encoder, route, num_features, num_classes) for route in encoder.routes]
        self.parts: Any = nn.ModuleList(channels)  # stored models use this name as a key
        self.is_classifier = num_classes is not None
        self.width = num_classes or len(self.parts) * encoder.widths[-1]

    def project(self, view: View) -> Tensor:
        return torch.cat([channel.project(view) for channel in self.parts], 1)

    def propagate(self, view: View, projected: Tensor) -> Tensor:
        chunks = projected.chunk(len(self.parts), 1)
        outputs = [channel(view, chunk.contiguous()) for channel, chunk in zip(self.parts, chunks, strict=True)]
        return self._combine(outputs)

    def channels(self, view: View) -> list[Tensor]:
        return [channel(view, channel.project(view)) for channel in self.parts]

    def forward(self, view: View) -> Tensor:
        if self.is_classifier or torch.is_grad_enabled():
            return self._combine(self.channels(view))
        # Without gradients, write one channel at a time into the output, to save memory.
        output = view.weights.new_empty(view.graph.num_nodes, self.width)
        for channel, columns in zip(self.parts, output.chunk(len(self.parts), 1), strict=True):
            columns.copy_(channel(view, channel.project(view)))
        return output

    def _combine(self, outputs: list[Tensor]) -> Tensor:
        return torch.stack(outputs).sum(0) if self.is_classifier else torch.cat(outputs, 1)
