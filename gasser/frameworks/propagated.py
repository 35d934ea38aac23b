"""A baseline with no weights: the features, propagated over the edges."""

from dataclasses import dataclass

from gasser import checks
from gasser.encoders.base import Encoder
from gasser.features.features import Features
from gasser.features.neighbours import Propagation
from gasser.features.smooth import smoothing_floats
from gasser.frameworks.base import Framework
from gasser.graph import Graph


@dataclass(kw_only=True)
class Propagated(Framework):
    """Â^steps X for the normalised adjacency Â and the features X, as in SGC (Wu et al. 2019)."""

    steps: int = 2

    view_indexes = ()  # it uses no augmented views

    def __post_init__(self) -> None:
        checks.whole("steps", self.steps, 0, 1000)

    def unused(self) -> dict[str, str]:
        return dict.fromkeys(["encoder", "augmentation", "batches"], "nothing is pretrained")

    def build_features(self, encoder: Encoder, num_features: int, num_outputs: int) -> Features:
        return Features({"propagated": Propagation(self.steps)})

    def peak_floats(self, encoder: Encoder, graph: Graph, batch_size: int | None) -> float:
        return smoothing_floats(graph, width=graph.num_features)

    def memory_advice(self, batch_size: int | None) -> list[str]:
        return ["use method=auto, which compresses the features"]
