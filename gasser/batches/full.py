"""One step an epoch, on the whole graph."""

from collections.abc import Iterator

import torch
from torch import Tensor

from gasser.batches.base import Batches, Feed, PreparedFeed
from gasser.batches.graphs import MIN_BATCH_SIZE, Graphs
from gasser.cache import Cache
from gasser.errors import GasserError
from gasser.graph import Graph
from gasser.method import Method
from gasser.support.ranks import Ranks
from gasser.view import View


class Full(Batches):
    capturable = True  # supports CUDA graphs

    def suited_to(self, method: Method, graph: Graph, device: torch.device, ranks: Ranks) -> Batches:
        if ranks.size > 1 and method.framework.takes_steps:
            advice = "batches=clusters" if graph.members is None else "batches=auto"
            raise GasserError(f"batches=full has one batch, which several processes cannot share: use {advice}.")
        if graph.members is not None and method.framework.takes_steps and method.framework.supports_batches:
            # A set of graphs becomes one batch of `Graphs`, because only `Graphs` removes the nodes that a view drops.
            one_batch = Graphs(graphs=max(MIN_BATCH_SIZE, graph.num_examples))
            return one_batch.suited_to(method, graph, device, ranks)
        method.require_memory(graph, device)
        return self

    def feed(self, method: Method, graph: Graph, cache: Cache, ranks: Ranks, seed: int, stage: str) -> Feed:
        return WholeGraph(method, graph, cache)


class WholeGraph(PreparedFeed):
    def batches(self, epoch: Tensor, generator: torch.Generator) -> Iterator[list[View]]:
        yield self.method.draw_views(generator)
