"""What every augmentation provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from gasser import checks
from gasser.cache import Cache
from gasser.checks import Rate
from gasser.graph import Graph
from gasser.members import Members
from gasser.support.component import Component
from gasser.support.sampling import random_mask
from gasser.view import View


def members_of(graph: Graph) -> Members:
    """One graph counts as a set of one."""
    return graph.members or Members(graph.edges.new_tensor([graph.num_nodes]))


class Augmentation(Component, ABC):
    """Draws views of a graph. It is first prepared on that graph, which holds no labels.

    >>> class Halving(Augmentation):
    ...     def view(self, index, generator):
    ...         draws = torch.rand(self.graph.num_edges, generator=generator, device=self.graph.device)
    ...         return View(self.graph, self.graph.weights * (draws > 0.5))
    """

    graph: Graph

    def prepare(self, graph: Graph, cache: Cache) -> None:
        """Does the work that all draws share. `cache` keeps costly results between jobs."""
        self.graph = graph

    @abstractmethod
    def view(self, index: int, generator: torch.Generator) -> View:
        """View 0 or 1. All randomness must come from `generator`, which is on the graph's device."""

    def inference_view(self, graph: Graph, index: int, cache: Cache) -> View:
        """What the encoder trained on view `index` sees of the graph under evaluation."""
        return View(graph)

    def report(self) -> dict[str, Any]:
        """Facts about the prepared augmentation, for the result."""
        return {}

    @property
    def stateless(self) -> bool:
        """Whether a draw depends on the generator alone, has fixed shapes and never waits for the host.

        Such draws can be part of a CUDA graph, and need not be repeated when a job resumes.
        """
        return self.capturable


@dataclass(kw_only=True)
class Masking(Augmentation):
    """The shipped augmentations: each draws edges its own way, and masks a share of the feature columns.

    `refresh` redraws the edges every so many epochs, and 0 never. Masks are drawn every epoch.
    """

    mask: Rate = 0.1
    refresh: int = 1

    def __post_init__(self) -> None:
        self._mask = checks.rates("mask", self.mask)
        checks.whole("refresh", self.refresh, 0)

    def prepare(self, graph: Graph, cache: Cache) -> None:
        super().prepare(graph, cache)
        self._drawn: dict[int, View] = {}
        self._draws = [0, 0]  # how often each view has been asked for

    @abstractmethod
    def draw_edges(self, index: int, generator: torch.Generator) -> View: ...

    def draw_mask(self, index: int, generator: torch.Generator) -> Tensor:
        return random_mask(self.graph.num_features, self._mask[index], generator)

    def view(self, index: int, generator: torch.Generator) -> View:
        due = self.refresh > 0 and self._draws[index] % self.refresh == 0
        if due or index not in self._drawn:
            self._drawn[index] = self.draw_edges(index, generator)
        self._draws[index] += 1
        mask = self.draw_mask(index, generator) if self._mask[index] else None
        return self._drawn[index].masked(mask)

    @property
    def stateless(self) -> bool:
        return self.refresh == 1 and self.capturable
