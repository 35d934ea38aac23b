"""The augmentation interface, and the base class of the built-in augmentations."""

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
    """Which nodes belong to which graph of a set. A single graph is treated as a set with one member."""
    return graph.members or Members(graph.edges.new_tensor([graph.num_nodes]))


class Augmentation(Component, ABC):
    """Samples views of the graph that was passed to `prepare`. That graph has no labels.

    >>> class Halving(Augmentation):
    ...     def view(self, index, generator):
    ...         draws = torch.rand(self.graph.num_edges, generator=generator, device=self.graph.device)
    ...         return View(self.graph, self.graph.weights * (draws > 0.5))
    """

    graph: Graph

    def prepare(self, graph: Graph, cache: Cache) -> None:
        """Precomputes what all views share. `cache` stores expensive results between jobs."""
        self.graph = graph

    @abstractmethod
    def view(self, index: int, generator: torch.Generator) -> View:
        """View 0 or 1. All randomness must come from `generator`, which is on the graph's device."""

    def inference_view(self, graph: Graph, index: int, cache: Cache) -> View:
        """The input at evaluation for the encoder that was trained on view `index`. By default, the plain graph."""
        return View(graph)

    def report(self) -> dict[str, Any]:
        """Details of the prepared augmentation, to store in `result.json`."""
        return {}

    @property
    def stateless(self) -> bool:
        """Whether sampling a view depends only on the generator, has fixed shapes and never synchronises the GPU.

        If so, it can be captured in a CUDA graph, and a resumed job need not repeat the earlier epochs' samples.
        By default it equals the class attribute `capturable`, which declares support for CUDA graphs.
        """
        return self.capturable


@dataclass(kw_only=True)
class Masking(Augmentation):
    """Masks the share `mask` of the feature columns, on top of the edges that a subclass samples in `draw_edges`.

    `mask` is one rate, or one for each view. The mask is resampled every epoch, and the edges every `refresh` epochs.
    With `refresh=0`, the edges are sampled only once.
    """

    mask: Rate = 0.1
    refresh: int = 1

    def __post_init__(self) -> None:
        self._mask_rates = checks.rates("mask", self.mask)  # one for each view
        checks.whole("refresh", self.refresh, 0)

    def prepare(self, graph: Graph, cache: Cache) -> None:
        super().prepare(graph, cache)
        self._edge_views: dict[int, View] = {}
        self._call_counts = [0, 0]  # for views 0 and 1

    @abstractmethod
    def draw_edges(self, index: int, generator: torch.Generator) -> View: ...

    def draw_mask(self, index: int, generator: torch.Generator) -> Tensor:
        return random_mask(self.graph.num_features, self._mask_rates[index], generator)

    def view(self, index: int, generator: torch.Generator) -> View:
        is_refresh_due = self.refresh > 0 and self._call_counts[index] % self.refresh == 0
        if is_refresh_due or index not in self._edge_views:
            self._edge_views[index] = self.draw_edges(index, generator)
        self._call_counts[index] += 1
        mask = self.draw_mask(index, generator) if self._mask_rates[index] else None
        return self._edge_views[index].masked(mask)

    @property
    def stateless(self) -> bool:
        return self.refresh == 1 and self.capturable
