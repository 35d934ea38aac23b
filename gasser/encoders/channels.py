"""An encoder that never mixes a node's own features, each hop and each direction of the edges."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn

from gasser import checks
from gasser.encoders.base import Encoder, Network
from gasser.encoders.layers import Dense, after_layer
from gasser.graph import Graph
from gasser.view import View


@dataclass(kw_only=True)
class Channels(Encoder):
    hidden: Any = 256
    self_loops: bool = False
    hops: int = 2
    directed: bool | None = None
    variant: str = "sep"

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.whole("hops", self.hops, 0, 16)
        if self.directed is not None:
            checks.flag("directed", self.directed)

    def suited_to(self, graph: Graph) -> "Channels":
        return self if self.directed is not None else replace(self, directed=graph.directed)

    @property
    def routes(self) -> list[tuple[str, int]]:
        ways = ["both", "out", "in"] if self.directed else ["both"]
        return [("own", 0)] + [(way, hops) for way in ways for hops in range(1, self.hops + 1)]

    def build(self, num_features: int, num_classes: int | None = None) -> Network:
        return ChannelNetwork(self, num_features, num_classes)


class ChannelNetwork(Network):
    def __init__(self, e: Channels, num_features: int, num_classes: int | None) -> None:
        super().__init__()
        self.e, self.routes = e, e.routes
        h, k = e.widths[0], len(self.routes)
        self.first = Dense(num_features, h * (k if e.variant.startswith("sep") else 1), e.dropout)
        self.bias = nn.Parameter(torch.zeros(k, h))
        self.after = nn.ModuleList(after_layer(h, e.norm, e.activation) for _ in range(k))
        self.second = nn.ModuleList(Dense(h, e.widths[-1], e.dropout) for _ in range(k))
        self.width = k * e.widths[-1]

    def project(self, view: View) -> Tensor:
        return self.first(view.graph.features, view.feature_mask)

    def propagate(self, view: View, projected: Tensor) -> Tensor:
        e, k = self.e, len(self.routes)
        step = lambda way, x: (view.adjacency(e.self_loops) if way == "both" else view.directed_mean(way == "out")) @ x
        out = []
        parts = projected.chunk(k, 1) if e.variant.startswith("sep") else [projected] * k
        last = projected
        for c, (way, hops) in enumerate(self.routes):
            x = parts[c]
            if e.variant == "sep":
                for _ in range(hops):
                    x = step(way, x)
            elif e.variant == "shared":
                x = last = x if hops == 0 else step(way, projected if hops == 1 else last)
            elif e.variant == "sepgcn" and hops:
                x = step(way, x)
            x = x + self.bias[c]
            if len(e.widths) > 1 or e.activate_last:
                x = self.after[c](x)
            if len(e.widths) > 1:
                x = self.second[c](x)
            if e.variant == "sepgcn":
                for _ in range(hops - 1):
                    x = step(way, x)
            out.append(x)
        return torch.cat(out, 1)
