"""A framework with its encoder and augmentation, before training and after."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor

from gasser.augmentations.base import Augmentation
from gasser.cache import Cache
from gasser.encoders.base import Encoder
from gasser.errors import GasserError
from gasser.features.base import InferenceViews
from gasser.features.features import Features
from gasser.features.metapath_ensemble import MetapathEnsemble
from gasser.frameworks.base import Framework, Supervised
from gasser.graph import Graph
from gasser.support import memory
from gasser.support.runtime import CPU
from gasser.support.scaling import Scaling
from gasser.support.seeds import global_stream
from gasser.support.sparse import count_entries, stays_sparse
from gasser.view import View

_PROCESS_BYTES = 5e8  # about what Python and torch take before any data
_FLOATS_PER_SPARSE_ENTRY = 12  # an estimate, which includes the indices and working copies
_DENSE_FEATURE_COPIES = 2


@dataclass(frozen=True)
class Method:
    framework: Framework
    encoder: Encoder
    augmentation: Augmentation

    @property
    def supervised(self) -> bool:
        return isinstance(self.framework, Supervised)

    @property
    def uncapturable_components(self) -> list[str]:
        """The names of the components that prevent an epoch from being replayed as a CUDA graph."""
        names = [type(component).__name__ for component in (self.framework, self.encoder) if not component.capturable]
        # An augmentation is `stateless` if it is `capturable` and does not reuse its sampled edges between epochs.
        if not self.augmentation.stateless:
            names.append(type(self.augmentation).__name__)
        return names

    def draw_views(self, generator: torch.Generator) -> list[View]:
        """Draws the views that the framework takes. The augmentation must have been prepared."""
        return [self.augmentation.view(index, generator) for index in self.framework.view_indexes]

    def build(self, num_features: int, num_outputs: int, seed: int, stage: str = "pretraining") -> Features:
        """Makes the untrained feature extractor on the CPU, so that every device starts from the same weights."""
        with torch.device("cpu"), global_stream(seed, f"weights {stage}", CPU):
            return self.framework.build_features(self.encoder, num_features, num_outputs)

    def metapath_ensemble(self, extractors: Sequence[Features], widths: Sequence[int]) -> MetapathEnsemble:
        """Concatenates the embeddings of one extractor per metapath. `widths` holds each one's number of inputs."""
        inference_view = partial(self.augmentation.inference_view, cache=Cache())
        return MetapathEnsemble(extractors, widths, inference_view, is_supervised=self.supervised)

    def estimated_bytes(self, graph: Graph, batch_size: int | None = None, device: torch.device = CPU) -> float:
        """The process's peak memory when training on the full graph, or on `batch_size` nodes at a time."""
        if stays_sparse(graph.features, device):
            feature_floats = _FLOATS_PER_SPARSE_ENTRY * count_entries(graph.features)
        else:
            feature_floats = _DENSE_FEATURE_COPIES * graph.num_nodes * graph.num_features
        floats = feature_floats + self.framework.peak_floats(self.encoder, graph, batch_size)
        return floats * torch.float32.itemsize + _PROCESS_BYTES

    def require_memory(self, graph: Graph, device: torch.device, batch_size: int | None = None) -> None:
        work = f"Working on {graph.num_nodes:,} nodes and {graph.num_edges:,} edges"
        needed_bytes = self.estimated_bytes(graph, batch_size, device)
        memory.require(needed_bytes, device, work, self.memory_advice(device, batch_size))

    def memory_advice(self, device: torch.device, batch_size: int | None = None) -> str:
        advice = self.framework.memory_advice(batch_size)
        if device.type == "cuda":
            advice.append("use device=cpu")
        sentence = ", or ".join(advice)
        return sentence[:1].upper() + sentence[1:]


@dataclass
class Trained:
    """A method's fitted feature extractor, with the preprocessing to embed any graph that has the same inputs."""

    method: Method
    extractor: Features
    num_features: int
    num_classes: int = 0
    scaling: Scaling = field(default_factory=Scaling)
    schema: dict[str, Any] = field(default_factory=dict)  # the training graph's `Graph.schema`
    summary: dict[str, Any] = field(default_factory=dict)  # the training graph's `Graph.summary`

    def inference_views(self, graph: Graph, cache: Cache) -> InferenceViews:
        """A function from a view's index, 0 or 1, to that view of `graph` in its inference form."""
        return lambda index: self.method.augmentation.inference_view(graph, index, cache)

    def embed_graph(self, graph: Graph, cache: Cache) -> Tensor:
        """(n, width) in float32, whatever the precision of training. The features must be scaled already."""
        with torch.no_grad():
            embeddings = self.extractor.embed(self.inference_views(graph, cache))
        # Checking the minimum and maximum avoids the (n, width) mask that `isfinite` would allocate.
        lowest, highest = embeddings.aminmax()
        if not (math.isfinite(lowest) and math.isfinite(highest)):
            raise GasserError("Training diverged, and the embeddings are not finite. Lower framework.lr.")
        return embeddings
