"""The baselines that train on labels: GCN, GCN* and the MLP."""

from dataclasses import dataclass

from torch import Tensor

from gasser import checks
from gasser.encoders.base import Encoder, Network
from gasser.encoders.mlp import MLP
from gasser.frameworks.base import Classifier, Supervised
from gasser.view import View


class Gcn(Supervised):
    """The configured encoder, end to end."""

    def build(self, encoder: Encoder, num_features: int, num_classes: int) -> Classifier:
        return EncoderClassifier(encoder.build(num_features, num_classes))


@dataclass(kw_only=True)
class GcnStar(Supervised):
    """softmax(Â^K MLP(X)), with K = `depth`, from the MCGL paper."""

    depth: int = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.whole("depth", self.depth, 0, 1000)

    def build(self, encoder: Encoder, num_features: int, num_classes: int) -> Classifier:
        return SmoothedMLP(MLP(encoder, num_features, num_classes), self.depth, encoder.self_loops)


class Mlp(Supervised):
    def build(self, encoder: Encoder, num_features: int, num_classes: int) -> Classifier:
        return SmoothedMLP(MLP(encoder, num_features, num_classes), 0, encoder.self_loops)


class EncoderClassifier(Classifier):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def scores(self, view: View) -> Tensor:
        return self.network(view)


class SmoothedMLP(Classifier):
    def __init__(self, mlp: MLP, depth: int, self_loops: bool) -> None:
        super().__init__()
        self.mlp, self.depth, self.self_loops = mlp, depth, self_loops

    def scores(self, view: View) -> Tensor:
        scores = self.mlp(view.graph.features, view.feature_mask)
        for _ in range(self.depth):
            scores = view.adjacency(self.self_loops) @ scores
        return scores
