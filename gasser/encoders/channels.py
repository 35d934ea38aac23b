"""An encoder that keeps a node's own features, each hop and each direction of the edges apart."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn

from gasser import checks
from gasser.encoders.base import Encoder, Network
from gasser.graph import Graph
from gasser.support.sparse import Matrix
from gasser.view import View

Route = tuple[str, int]  # the edges to follow (hop, out, in or smooth), and how many steps


@dataclass(kw_only=True)
class Channels(Encoder):
    """Each channel has its own weights and is `hidden` wide. `directed=None` follows the graph trained on.

    One more channel, `smooth`, does mix the hops as a GCN does: with few labels, the probe cannot learn that mix.
    """

    hidden: int | Sequence[int] = 256
    activation: str = "elu"
    activate_last: bool = True
    self_loops: bool = False
    hops: int = 2
    directed: bool | None = None

    default_layers = 1
    capturable = True

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.whole("hops", self.hops, 0, 16)
        if self.directed is not None:
            checks.flag("directed", self.directed)

    def suited_to(self, graph: Graph) -> "Channels":
        return self if self.directed is not None else replace(self, directed=graph.directed)

    @property
    def routes(self) -> list[Route]:
        own = ("hop", 0)
        ways = ("hop", "out", "in") if self.directed else ("hop",)
        separate = [(way, steps) for way in ways for steps in range(1, self.hops + 1)]
        return [own, *separate, ("smooth", self.hops)] if self.hops else [own]

    @property
    def channel_names(self) -> list[str]:
        return [f"{way}{steps}" if steps else "own" for way, steps in self.routes]

    def build(self, num_features: int, num_classes: int | None = None) -> Network:
        return ChannelNetwork(self, num_features, num_classes)


class Channel(nn.Module):
    """P^k X W + b, for the route's matrix P, and then any further layers on each node alone."""

    def __init__(self, encoder: Encoder, route: Route, num_features: int, num_classes: int | None) -> None:
        super().__init__()
        self.dense: Any
        self.dense, self.after = encoder.stack(num_features, num_classes)
        self.way, self.steps = route
        self.self_loops = encoder.self_loops or self.way == "smooth"

    def project(self, view: View) -> Tensor:
        return self.dense[0](view.graph.features, view.feature_mask)

    def forward(self, view: View, hidden: Tensor) -> Tensor:
        for _ in range(self.steps):
            hidden = self._step(view) @ hidden
        for depth, (dense, after) in enumerate(zip(self.dense, self.after, strict=True)):
            if depth > 0:  # `project` has applied the first weight
                hidden = dense(hidden)
            hidden = after(hidden + dense.bias)
        return hidden

    def _step(self, view: View) -> Matrix:
        if self.way in ("out", "in"):
            return view.directed_mean(outgoing=self.way == "out")
        return view.adjacency(self.self_loops)


class ChannelNetwork(Network):
    """The channels side by side, or the sum of their class scores."""

    def __init__(self, encoder: Channels, num_features: int, num_classes: int | None) -> None:
        super().__init__()
        self.parts: Any = nn.ModuleList(Channel(encoder, route, num_features, num_classes) for route in encoder.routes)
        self.classifier = num_classes is not None
        self.width = num_classes or len(self.parts) * encoder.widths[-1]

    def project(self, view: View) -> Tensor:
        return torch.cat([part.project(view) for part in self.parts], 1)

    def propagate(self, view: View, projected: Tensor) -> Tensor:
        blocks = projected.chunk(len(self.parts), 1)
        return self._joined([part(view, block.contiguous()) for part, block in zip(self.parts, blocks, strict=True)])

    def channels(self, view: View) -> list[Tensor]:
        return [part(view, part.project(view)) for part in self.parts]

    def forward(self, view: View) -> Tensor:
        if self.classifier or torch.is_grad_enabled():
            return self._joined(self.channels(view))
        joined = view.weights.new_empty(view.graph.num_nodes, self.width)  # a channel at a time, to save memory
        for part, block in zip(self.parts, joined.chunk(len(self.parts), 1), strict=True):
            block.copy_(part(view, part.project(view)))
        return joined

    def _joined(self, channels: list[Tensor]) -> Tensor:
        return torch.stack(channels).sum(0) if self.classifier else torch.cat(channels, 1)
