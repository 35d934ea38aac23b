"""One step an epoch, on the whole graph."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from gasser.batches.base import Batches, Feed
from gasser.cache import Cache
from gasser.errors import GasserError
from gasser.graph import Graph
from gasser.method import Method
from gasser.support.ranks import Ranks
from gasser.view import View


class Full(Batches):
    capturable = True

    def suited_to(self, method: Method, graph: Graph, device: torch.device, ranks: Ranks) -> Batches:
        if ranks.size > 1 and method.framework.takes_steps:
            raise GasserError("batches=full has one batch, which several processes cannot share: use batches=clusters.")
        method.require_memory(graph, device)
        return self

    def feed(self, method: Method, graph: Graph, cache: Cache, ranks: Ranks, stream: tuple[int, str]) -> Feed:
        # One with state starts afresh, so that a split does not depend on those before it.
        if getattr(method.augmentation, "graph", None) is not graph or not method.augmentation.stateless:
            method.augmentation.prepare(graph, cache)
        return WholeGraph(method)


class WholeGraph(Feed):
    def __init__(self, method: Method) -> None:
        self._method = method
        self.stateless = method.augmentation.stateless

    def batches(self, epoch: Tensor, generator: torch.Generator) -> Iterator[list[View]]:
        yield self._method.draw_views(generator)

    def report(self) -> dict[str, Any]:
        return self._method.augmentation.report()
