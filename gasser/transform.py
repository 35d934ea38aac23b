"""GASSER as a PyTorch Geometric transform."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch_geometric.data import Data
from torch_geometric.transforms import BaseTransform

from gasser.augmentations.gasser import Gasser
from gasser.cache import Cache
from gasser.errors import GasserError
from gasser.graph import Graph
from gasser.support.runtime import torch_defaults
from gasser.view import View


class GASSER(BaseTransform):
    """Returns a new view at each call: a `Data` with a symmetric `edge_index`, `edge_weight` and masked `x`.

    It takes the settings of `augmentation=gasser`, but masks no features unless asked to. The spectrum is
    solved once for each graph, and kept in `cache_dir` if one is given. Sampling follows `torch.manual_seed`,
    unless `seed` is given. `edge_attr` is left out, since added edges would have none.

    Args:
        band: `low`, `middle`, `high`, `uniform`, `auto`, or a list of eigenpairs' indexes.
        drop, add, mask: The shares of edges dropped, edges added and feature columns masked.
        seed: Seeds a separate random generator for the views, so that torch's global one is not used.
        cache_dir: Keeps spectra between processes.
        settings: `size`, `skip`, `pivot` and the augmentation's other keys.

    >>> augment = GASSER(band="low", drop=0.3, seed=0)
    >>> first, second = augment(data), augment(data)
    """

    def __init__(
        self,
        band: str | Sequence[int] = "low",
        *,
        drop: float = 0.3,
        add: float = 0.0,
        mask: float = 0.0,
        seed: int | None = None,
        cache_dir: str | os.PathLike[str] | None = None,
        **settings: Any,
    ) -> None:
        self._unprepared = Gasser(band=band, drop=drop, add=add, mask=mask, **settings)
        self._cache = Cache(None if cache_dir is None else Path(cache_dir))
        self._seed_generator = None if seed is None else torch.Generator().manual_seed(seed)
        # The augmentation with the last graph's spectrum, and that graph's (fingerprint, feature count, device).
        self._prepared = self._unprepared
        self._prepared_for: tuple[str, int, torch.device] | None = None
        self._num_calls = 0

    def forward(self, data: Data) -> Data:
        if getattr(data, "edge_index", None) is None:
            raise GasserError("GASSER needs a Data with an edge_index.")
        with torch_defaults(data.edge_index.device):
            view = self._draw(self._prepare(data))
        if data.x is None:
            data.num_nodes = view.graph.num_nodes
        elif view.feature_mask is not None:
            data.x = data.x * view.feature_mask.to(data.x.dtype)
        data.edge_index, data.edge_weight = view.kept_edges()
        data.edge_attr = None
        return data

    def _draw(self, augmentation: Gasser) -> View:
        seed = int(torch.randint(2**62, (), generator=self._seed_generator, device="cpu"))
        generator = torch.Generator(augmentation.graph.device).manual_seed(seed)
        # If a rate is a pair, with a value for each view, successive calls alternate between the two views.
        rates = (augmentation.drop, augmentation.add, augmentation.mask)
        has_rate_per_view = any(isinstance(rate, Sequence) for rate in rates)
        index = self._num_calls % 2 if has_rate_per_view else 0
        self._num_calls += 1
        return augmentation.view(index, generator)

    def _prepare(self, data: Data) -> Gasser:
        """The augmentation, prepared for this graph. It is reused while the graph stays the same."""
        num_features = max(1, data.num_node_features)
        # Only band="auto" reads the features' values. Otherwise a placeholder is enough.
        reads_features = self._unprepared.band == "auto" and data.x is not None
        placeholder = torch.ones(1, 1, dtype=torch.float32, device=data.edge_index.device).expand(data.num_nodes, 1)
        features = data.x.reshape(data.num_nodes, -1) if reads_features else placeholder
        graph = Graph.build(features, data.edge_index, data.edge_weight)
        fingerprint = graph.fingerprint if reads_features else graph.structure_fingerprint
        key = (fingerprint, num_features, graph.device)
        if key != self._prepared_for:
            augmentation = replace(self._unprepared)  # a new instance with the same settings
            if not reads_features:  # The mask needs the true width. Widening only now keeps `Graph.build` cheap.
                graph = replace(graph, features=placeholder.expand(-1, num_features))
            augmentation.prepare(graph, self._cache)
            self._prepared = augmentation
            self._prepared_for = key
        return self._prepared

    def __repr__(self) -> str:
        return "GASSER" + repr(self._unprepared).removeprefix("Gasser")
