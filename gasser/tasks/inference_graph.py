"""The graph that a trained model is applied to. It may be new, or the training graph again."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from gasser.cache import Cache
from gasser.errors import GasserError
from gasser.features.structural import structure_digest
from gasser.graph import Graph
from gasser.method import Trained
from gasser.support import memory
from gasser.support.runtime import torch_defaults


@dataclass(frozen=True, eq=False)
class InferenceGraph:
    """A graph and the trained model that is applied to it. The embeddings are computed on first use."""

    graph: Graph  # has the same feature columns as the training graph, unscaled, and may have labels
    trained: Trained
    device: torch.device

    @cached_property
    def scaled_graph(self) -> Graph:
        """The graph as the model takes it: scaled, without labels, and on the device."""
        return self.graph.without_labels().scaled(self.trained.scaling).to(self.device)

    @property
    def can_embed(self) -> bool:
        """False if the model's features were computed from the training graph's edges, and this graph differs."""
        schema = self.trained.schema
        has_real_features = "structure" not in schema
        if has_real_features:
            return True
        by_id = schema.get("by_id", True)  # whether nodes are identified by id; older formats used their row order
        return schema["structure"] == structure_digest(self.graph, by_id)

    @cached_property
    def embeddings(self) -> Tensor:
        if not self.can_embed:
            raise GasserError(
                "This model's graph had no features, so they were built from its edges, and describe that graph only. "
                "Train again on the new graph, or give the nodes features."
            )
        advice = "Use a machine with more memory" if self.device.type == "cpu" else "Embed it with device=cpu"
        with torch_defaults(self.device), memory.explain_out_of_memory(self.device, advice):
            return self.trained.embed_graph(self.scaled_graph, Cache())
