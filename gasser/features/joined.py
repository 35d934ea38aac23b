"""A method's blocks on each path's graph, with their embeddings joined."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from gasser.features.base import InferenceViews
from gasser.features.features import Features
from gasser.features.path_graphs import path_graph
from gasser.graph import Graph
from gasser.support.state import below, prefixed
from gasser.support.tensor_files import Bundle
from gasser.view import View

ViewOf = Callable[[Graph, int], View]


class Joined(Features):
    """Embeddings stand side by side, each path's with the same typical length. Class scores are averaged.

    Args:
        parts: The fitted blocks of each path.
        widths: How many features each path's graph has.
        view_of: What an encoder that was trained on a view sees of a graph.
        averaged: Whether the parts give class scores.
    """

    def __init__(self, parts: Sequence[Features], widths: Sequence[int], view_of: ViewOf, averaged: bool) -> None:
        super().__init__({})
        self._parts = list(parts)
        self._widths = list(widths)
        self._view_of = view_of
        self._averaged = averaged
        self._lengths = torch.ones(len(parts))
        self._views: WeakKeyDictionary[Graph, list[InferenceViews]] = WeakKeyDictionary()

    def balance(self, graph: Graph) -> None:
        with torch.no_grad():
            lengths = [rows.var(0, correction=0).sum().sqrt() for rows in self._path_embeddings(graph)]
        self._lengths = torch.stack(lengths).clamp_min(1e-20)

    def embed(self, views: InferenceViews) -> Tensor:
        embeddings = self._path_embeddings(views(0).graph)
        if self._averaged:
            return torch.stack(embeddings).mean(0)
        return torch.cat([rows / length for rows, length in zip(embeddings, self._lengths, strict=True)], 1)

    def _path_embeddings(self, graph: Graph) -> list[Tensor]:
        if graph not in self._views:  # fine-tuning embeds one graph many times
            self._views[graph] = [cache(partial(self._view_of, path_graph(graph, path))) for path in graph.paths]
        return [part.embed(views) for part, views in zip(self._parts, self._views[graph], strict=True)]

    def tunable(self) -> nn.Module:
        return nn.ModuleList([part.tunable() for part in self._parts])

    def state(self) -> Bundle:
        tensors = {"lengths": self._lengths}
        notes = []
        for number, part in enumerate(self._parts):
            state = part.state()
            tensors |= prefixed(str(number), state.tensors)
            notes.append(state.notes)
        return Bundle(tensors, {"widths": self._widths, "parts": notes})

    def load_state(self, state: Bundle) -> None:
        self._lengths = state.tensors["lengths"]
        for number, part in enumerate(self._parts):
            part.load_state(Bundle(below(str(number), state.tensors), state.notes["parts"][number]))

    def move_to(self, device: torch.device) -> None:
        self._lengths = self._lengths.to(device)
        for part in self._parts:
            part.move_to(device)
