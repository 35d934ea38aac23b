"""The baselines that train on labels: GCN, GCN* and the MLP."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from gasser import checks
from gasser.encoders.base import Encoder, Network
from gasser.encoders.mlp import MLP
from gasser.evaluation.supervision import MULTICLASS, MULTILABEL, REGRESSION
from gasser.frameworks.base import Classifier, Model, Supervised
from gasser.graph import Graph
from gasser.view import View


@dataclass(kw_only=True)
class EndToEnd(Supervised):
    """Trains the configured encoder on labels. Its last layer gives class scores or regression outputs."""

    lr: float = 0.01
    whole_graphs: bool = False  # whether the examples are a set's graphs; `suited_to` sets it

    supports_batches = True
    supervision_kinds = (MULTICLASS, MULTILABEL, REGRESSION)
    capturable = True  # supports CUDA graphs

    def suited_to(self, graph: Graph) -> "EndToEnd":
        return replace(self, whole_graphs=graph.members is not None)

    def build(self, encoder: Encoder, num_features: int, num_classes: int) -> Classifier:
        return EncoderClassifier(encoder.build(num_features, num_classes))

    def model(self, encoder: Encoder, num_features: int, num_outputs: int) -> Model:
        """The classifier from `build`, which subclasses override, plus an intercept on a set of graphs."""
        classifier = self.build(encoder, num_features, num_outputs)
        return WithIntercept(classifier, num_outputs) if self.whole_graphs else classifier


@dataclass(kw_only=True)
class GcnStar(EndToEnd):
    """The MCGL paper's GCN*: softmax(Â^depth MLP(X)), for the normalised adjacency Â and the features X."""

    depth: int = 2

    capturable = True  # `Component` resets this flag in any subclass that does not declare it

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.whole("depth", self.depth, 0, 1000)

    def unused(self) -> dict[str, str]:
        return super().unused() | MLP.unused

    def build(self, encoder: Encoder, num_features: int, num_classes: int) -> Classifier:
        return SmoothedMLP(MLP(encoder, num_features, num_classes), self.depth, encoder.self_loops)


class Mlp(EndToEnd):
    """The framework that trains an `MLP` network on the features alone."""

    capturable = True  # `Component` resets this flag in any subclass that does not declare it

    def unused(self) -> dict[str, str]:
        keys = ["encoder.self_loops", "augmentation.drop", "augmentation.add"]
        return super().unused() | MLP.unused | dict.fromkeys(keys, "an MLP sees no edges")

    def build(self, encoder: Encoder, num_features: int, num_classes: int) -> Classifier:
        return SmoothedMLP(MLP(encoder, num_features, num_classes), depth=0, self_loops=encoder.self_loops)


class EncoderClassifier(Classifier):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def scores(self, view: View) -> Tensor:
        return self.network(view)


class WithIntercept(Classifier):
    """Adds a bias to each graph's scores, which are the sums of its nodes' scores.

    A bias per node would grow with the graph's size, so each node gets the intercept divided by that size.
    """

    def __init__(self, classifier: Classifier, num_outputs: int) -> None:
        super().__init__()
        self.classifier = classifier
        self.intercept = nn.Parameter(torch.zeros(num_outputs))

    def scores(self, view: View) -> Tensor:
        members = view.graph.members
        assert members is not None
        return self.classifier.scores(view) + self.intercept / members.sizes[members.graph_of, None]


class SmoothedMLP(Classifier):
    def __init__(self, mlp: MLP, depth: int, self_loops: bool) -> None:
        super().__init__()
        self.mlp = mlp
        self.depth = depth
        self.self_loops = self_loops

    def scores(self, view: View) -> Tensor:
        scores = self.mlp(view.graph.features, view.feature_mask)
        for _ in range(self.depth):
            scores = view.adjacency(self.self_loops) @ scores
        return scores
