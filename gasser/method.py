"""A framework with its encoder and augmentation, before training and after."""

import copy
import math
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from gasser.augmentations.base import Augmentation
from gasser.cache import Cache
from gasser.encoders.base import Encoder
from gasser.errors import GasserError
from gasser.frameworks.base import Framework, Model, SelfSupervised, Supervised
from gasser.frameworks.solved import ClosedForm
from gasser.graph import Graph
from gasser.support import memory
from gasser.support.runtime import CPU
from gasser.support.scaling import Scaling
from gasser.support.seeds import global_stream
from gasser.support.sparse import count_entries, stays_sparse


@dataclass(frozen=True)
class Method:
    framework: Framework
    encoder: Encoder
    augmentation: Augmentation

    @property
    def supervised(self) -> bool:
        return isinstance(self.framework, Supervised)

    @property
    def uncapturable(self) -> list[str]:
        """The components that keep an epoch from being replayed as a CUDA graph."""
        able = [self.framework.capturable, self.encoder.capturable, self.augmentation.stateless]
        parts = [self.framework, self.encoder, self.augmentation]
        return [type(part).__name__ for part, can in zip(parts, able, strict=True) if not can]

    def build(self, num_features: int, num_classes: int, seed: int, stage: str = "pretraining") -> Model:
        """On the CPU, so that every device starts from the same weights."""
        with CPU, global_stream(seed, f"weights {stage}", CPU):
            if isinstance(self.framework, Supervised):
                return self.framework.build(self.encoder, num_features, num_classes)
            assert isinstance(self.framework, SelfSupervised)
            return self.framework.build(self.encoder, num_features)

    def estimated_bytes(self, graph: Graph, batch: int | None = None, device: torch.device = CPU) -> float:
        """The process's peak, training on the whole graph or on `batch` nodes at a time."""
        n, m, d, framework, encoder = graph.num_nodes, graph.num_edges, graph.num_features, self.framework, self.encoder
        features = 12 * count_entries(graph.features) if stays_sparse(graph.features, device) else 2 * n * d
        if isinstance(framework, ClosedForm):
            return 4 * (features + 20 * m + framework.floats(graph)) + 5e8
        widths, channels = encoder.widths, len(encoder.channel_names)
        weights = channels * sum(a * b for a, b in zip([d, *widths], [*widths, widths[-1]], strict=True))
        step = n * framework.floats_per_node(encoder) + m * (100 + encoder.floats_per_edge(d))
        if batch is not None:
            # Inference holds two layers of the whole graph, and training a batch beside every part's spectrum.
            # Batches differ in size, and the gaps that they leave in the heap take as much again.
            step = 28 * m + max(step * min(1, 2 / math.ceil(n / batch)) + 300 * n, n * max(widths) * (1 + channels))
        return 4 * (features + 8 * weights + step) + 5e8

    def require_memory(self, graph: Graph, device: torch.device, batch: int | None = None) -> None:
        work = f"Working on {graph.num_nodes:,} nodes and {graph.num_edges:,} edges"
        memory.require(self.estimated_bytes(graph, batch, device), device, work, self.memory_advice(device, batch))

    def memory_advice(self, device: torch.device, batch: int | None = None) -> str:
        """Only keys that this method reads."""
        if isinstance(self.framework, ClosedForm):
            fixes = ["lower framework.components"] if hasattr(self.framework, "components") else ["use method=auto"]
        else:
            fixes = ["lower encoder.hidden"]
            if self.framework.epochs and self.framework.in_batches:
                fixes.append("lower batches.size" if batch else "use batches=clusters")
        if device.type == "cuda":
            fixes.append("use device=cpu")
        return ", or ".join(fixes).capitalize()


@dataclass
class Trained:
    """A trained model, with what it takes to embed any graph that has the same features."""

    method: Method
    model: Model
    num_features: int
    num_classes: int = 0
    scaling: Scaling = field(default_factory=Scaling)
    schema: dict[str, Any] | None = None  # that of the graph trained on
    summary: dict[str, Any] | None = None  # likewise

    def copy(self) -> "Trained":
        """With weights of its own."""
        return replace(self, model=copy.deepcopy(self.model))

    def embed_graph(self, graph: Graph, cache: Cache) -> Tensor:
        """(n, width) in float32, whatever the precision of training. The features must be scaled already."""
        with torch.no_grad():
            rows = self.model.eval().embed(lambda index: self.method.augmentation.inference_view(graph, index, cache))
        if not all(map(math.isfinite, rows.aminmax())):  # which copies nothing
            raise GasserError("Training diverged, and the embeddings are not finite. Lower framework.lr.")
        return rows
