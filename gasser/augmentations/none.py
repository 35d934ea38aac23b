"""`augmentation=none`, whose views are the unchanged graph."""

import torch

from gasser.augmentations.base import Augmentation
from gasser.cache import Cache
from gasser.graph import Graph
from gasser.view import View


class NoAugmentation(Augmentation):
    capturable = True  # supports CUDA graphs

    def prepare(self, graph: Graph, cache: Cache) -> None:
        super().prepare(graph, cache)
        self._view = View(graph)

    def view(self, index: int, generator: torch.Generator) -> View:
        return self._view
