"""The interfaces of batching. `Batches` is the configured strategy, and it creates a `Feed` for each training."""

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
    """Yields one process's batches for each epoch, as a data loader does."""

    stateless: bool  # whether an epoch's batches can be drawn without first drawing those of the earlier epochs
    steps: int = 1  # optimiser steps per epoch
    divides_lr = True  # whether the learning rate is divided by `steps`, so an epoch moves as far as a full batch

    @abstractmethod
    def batches(self, epoch: Tensor, generator: torch.Generator) -> Iterator[list[View]]:
        """Yields each batch as a list of its augmented views."""

    @abstractmethod
    def report(self) -> dict[str, Any]:
        """Details of the augmentation, to store in `result.json`."""


class PreparedFeed(Feed, ABC):
    """A feed whose views come from one augmentation, prepared on the whole graph."""

    def __init__(self, method: Method, graph: Graph, cache: Cache) -> None:
        is_prepared = getattr(method.augmentation, "graph", None) is graph  # `prepare` sets this attribute
        # A stateful augmentation is always reset, so that one split's training does not depend on earlier splits.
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
        """Returns this strategy, or a different one that suits the job. Raises if the job would not fit in memory."""
        return self

    @abstractmethod
    def feed(self, method: Method, graph: Graph, cache: Cache, ranks: Ranks, seed: int, stage: str) -> Feed:
        """Prepares the augmentation and creates the feed. `seed` and the training's `stage` seed its random draws."""


def group_items(group_of: Tensor, num_groups: int) -> tuple[list[Tensor], Tensor]:
    """Returns the indices of each group's items, ascending, and each item's position within its group.

    An item whose group is `num_groups` is left out of all the groups.
    """
    sorted_groups, order = group_of.int().sort(stable=True)
    starts = torch.searchsorted(sorted_groups, torch.arange(num_groups + 1, dtype=torch.int32, device=order.device))
    positions = torch.empty_like(order)
    positions[order] = torch.arange(len(order), device=order.device) - starts[sorted_groups]
    *groups, _ignored = order.tensor_split(starts[1:].tolist())
    return groups, positions
