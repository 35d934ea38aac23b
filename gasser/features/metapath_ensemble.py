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


class MetapathEnsemble(Features):
    """Concatenates the metapaths' embeddings, scaled to the same RMS norm, or averages their class scores.

    Args:
        models: The fitted blocks of each metapath.
        widths: The number of features in each metapath's graph, which a stored model needs to rebuild `models`.
        make_view: `make_view(graph, i)` is the input of encoder i at inference.
        is_supervised: Whether the models give class scores.
    """

    def __init__(
        self,
        models: Sequence[Features],
        widths: Sequence[int],
        make_view: Callable[[Graph, int], View],
        is_supervised: bool,
    ) -> None:
        super().__init__(blocks={})  # the blocks are inside `models`
        self._models = list(models)
        self._widths = list(widths)
        self._make_view = make_view
        self._is_supervised = is_supervised
        self._rms_norms = torch.ones(len(models))
        self._views: WeakKeyDictionary[Graph, list[InferenceViews]] = WeakKeyDictionary()  # for each metapath

    def fit_scales(self, graph: Graph) -> None:
        """Measures the root-mean-square norm of each metapath's centred embeddings, which `embed` divides by."""
        with torch.no_grad():
            # The columns' variances sum to the mean squared norm of the centred rows.
            norms = [rows.var(0, correction=0).sum().sqrt() for rows in self._path_embeddings(graph)]
        self._rms_norms = torch.stack(norms).clamp_min(1e-20)

    def embed(self, views: InferenceViews) -> Tensor:
        graph = views(0).graph  # every encoder's view has the same graph
        embeddings = self._path_embeddings(graph)
        if self._is_supervised:
            return torch.stack(embeddings).mean(0)
        return torch.cat([rows / norm for rows, norm in zip(embeddings, self._rms_norms, strict=True)], 1)

    def _path_embeddings(self, graph: Graph) -> list[Tensor]:
        if graph not in self._views:
            self._views[graph] = [self._cached_views(path_graph(graph, path)) for path in graph.paths]
        return [model.embed(views) for model, views in zip(self._models, self._views[graph], strict=True)]

    def _cached_views(self, metapath_graph: Graph) -> InferenceViews:
        """Makes each view only once, since fine-tuning embeds one graph many times."""
        return cache(partial(self._make_view, metapath_graph))

    def trainable_modules(self) -> nn.Module:
        return nn.ModuleList([model.trainable_modules() for model in self._models])

    def state(self) -> Bundle:
        # The keys "lengths" and "parts" are fixed by the format of stored models.
        tensors = {"lengths": self._rms_norms}
        notes = []
        for index, model in enumerate(self._models):
            state = model.state()
            tensors |= prefixed(str(index), state.tensors)
            notes.append(state.notes)
        return Bundle(tensors, {"widths": self._widths, "parts": notes})

    def load_state(self, state: Bundle) -> None:
        self._rms_norms = state.tensors["lengths"]
        for index, model in enumerate(self._models):
            model.load_state(Bundle(unprefixed(str(index), state.tensors), state.notes["parts"][index]))

    def move_to(self, device: torch.device) -> None:
        self._rms_norms = self._rms_norms.to(device)
        for model in self._models:
            model.move_to(device)
