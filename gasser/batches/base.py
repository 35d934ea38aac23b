"""What every way of batching provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from gasser.cache import Cache
from gasser.graph import Graph
from gasser.method import Method
from gasser.support.component import Component
from gasser.support.ranks import Ranks
from gasser.view import View


class Feed(ABC):
    """Gives one process's batches, epoch by epoch."""

    stateless: bool  # whether an epoch's batches are the same without drawing the earlier ones
    steps: int = 1  # in an epoch
    shares_lr = True  # whether the learning rate is divided by `steps`

    @abstractmethod
    def batches(self, epoch: Tensor, generator: torch.Generator) -> Iterator[list[View]]:
        """The views of each batch."""

    @abstractmethod
    def report(self) -> dict[str, Any]:
        """The augmentation's report."""


class Prepared(Feed, ABC):
    """A feed whose views come from one augmentation, prepared on the whole graph."""

    def __init__(self, method: Method, graph: Graph, cache: Cache) -> None:
        is_prepared = getattr(method.augmentation, "graph", None) is graph
        # An augmentation with state starts afresh, so that a split does not depend on those before it.
        if not (is_prepared and method.augmentation.stateless):
            method.augmentation.prepare(graph, cache)
        self.method = method
        self.stateless = method.augmentation.stateless

    def report(self) -> dict[str, Any]:
        return self.method.augmentation.report()


@dataclass(kw_only=True)
class Batches(Component, ABC):
    def nodes_in_a_batch(self, graph: Graph) -> int | None:
        """About how many nodes a batch has, or None where it is the whole graph."""
        return None

    def suited_to(self, method: Method, graph: Graph, device: torch.device, ranks: Ranks) -> "Batches":
        """The batching that the job will use. Refuses a job that would not fit in memory."""
        return self

    @abstractmethod
    def feed(self, method: Method, graph: Graph, cache: Cache, ranks: Ranks, stream: tuple[int, str]) -> Feed:
        """Prepares the augmentation. `stream` is the seed and the stage."""
