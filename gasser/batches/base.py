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

    @abstractmethod
    def batches(self, epoch: Tensor, generator: torch.Generator) -> Iterator[list[View]]:
        """The views of each batch."""

    @abstractmethod
    def report(self) -> dict[str, Any]:
        """The augmentation's."""


@dataclass(kw_only=True)
class Batches(Component, ABC):
    def suited_to(self, method: Method, graph: Graph, device: torch.device, ranks: Ranks) -> "Batches":
        """What the job will use. Refuses a job that would not fit."""
        return self

    @abstractmethod
    def feed(self, method: Method, graph: Graph, cache: Cache, ranks: Ranks, stream: tuple[int, str]) -> Feed:
        """Prepares the augmentation. `stream` is the seed and the stage."""
