"""Combines the models that a method trained on a heterogeneous graph, one for each metapath."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from gasser.features.base import InferenceViews
from gasser.features.features import Features
from gasser.features.path_graphs import path_graph
from gasser.graph import Graph
from gasser.support.state import prefixed, unprefixed
from gasser.support.tensor_files import Bundle
from gasser.view import View

InferenceView = Callable[[Graph, int], View]


class Joined(Features):
    """Concatenates the metapaths' embeddings, scaled to the same typical norm, or averages their class scores.

    Args:
        models: The fitted blocks of each metapath.
        widths: The number of features in each metapath's graph.
        inference_view: Maps a graph and the index of a training view to the view that is used at inference.
        is_supervised: Whether the models give class scores.
    """

    def __init__(
        self, models: Sequence[Features], widths: Sequence[int], inference_view: InferenceView, is_supervised: bool
    ) -> None:
        super().__init__({})
        self._models = list(models)
        self._widths = list(widths)
        self._inference_view = inference_view
        self._is_supervised = is_supervised
        self._lengths = torch.ones(len(models))
        self._views: WeakKeyDictionary[Graph, list[InferenceViews]] = WeakKeyDictionary()

    def balance(self, graph: Graph) -> None:
        """Measures the root-mean-square norm of each metapath's centred embeddings, which `embed` divides by."""
        with torch.no_grad():
            lengths = [rows.var(0, correction=0).sum().sqrt() for rows in self._path_embeddings(graph)]
        self._lengths = torch.stack(lengths).clamp_min(1e-20)

    def embed(self, views: InferenceViews) -> Tensor:
        embeddings = self._path_embeddings(views(0).graph)
        if self._is_supervised:
            return torch.stack(embeddings).mean(0)
        return torch.cat([rows / length for rows, length in zip(embeddings, self._lengths, strict=True)], 1)

    def _path_embeddings(self, graph: Graph) -> list[Tensor]:
        if graph not in self._views:  # cached, since fine-tuning embeds one graph many times
            path_graphs = [path_graph(graph, path) for path in graph.paths]
            self._views[graph] = [cache(partial(self._inference_view, homogeneous)) for homogeneous in path_graphs]
        return [model.embed(views) for model, views in zip(self._models, self._views[graph], strict=True)]

    def tunable(self) -> nn.Module:
        return nn.ModuleList([model.tunable() for model in self._models])

    def state(self) -> Bundle:
        tensors = {"lengths": self._lengths}
        notes = []
        for index, model in enumerate(self._models):
            state = model.state()
            tensors |= prefixed(str(index), state.tensors)
            notes.append(state.notes)
        return Bundle(tensors, {"widths": self._widths, "parts": notes})

    def load_state(self, state: Bundle) -> None:
        self._lengths = state.tensors["lengths"]
        for index, model in enumerate(self._models):
            model.load_state(Bundle(unprefixed(str(index), state.tensors), state.notes["parts"][index]))

    def move_to(self, device: torch.device) -> None:
        self._lengths = self._lengths.to(device)
        for model in self._models:
            model.move_to(device)
