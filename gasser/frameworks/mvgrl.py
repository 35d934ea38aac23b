"""MVGRL (Hassani and Khasahmadi 2020): two encoders, whose nodes are contrasted with the other view's summary."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from gasser import checks
from gasser.encoders.base import Encoder, Network
from gasser.errors import GasserError
from gasser.frameworks.base import InferenceViews, Model, SelfSupervised
from gasser.frameworks.dgi import Discriminator, random_order, real_and_shuffled
from gasser.frameworks.infograph import Projection, jensen_shannon
from gasser.graph import Graph
from gasser.view import View


@dataclass(kw_only=True)
class Mvgrl(SelfSupervised):
    """`combine` is how the two encoders' embeddings are joined: `sum` or `concatenate`.

    `whole_graphs` selects InfoGraph's graph-level loss in place of DGI's. It is true by default on a set of graphs.
    """

    epochs: int = 3000
    patience: int | None = 20
    combine: str = "sum"
    whole_graphs: bool | None = None

    capturable = True  # supports CUDA graphs
    encoder_defaults = {"layers": 1, "activation": "prelu", "activate_last": True}

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.choice("combine", self.combine, ("sum", "concatenate"))
        if self.whole_graphs is not None:
            checks.flag("whole_graphs", self.whole_graphs)

    def suited_to(self, graph: Graph) -> "Mvgrl":
        if graph.members is not None:
            return replace(self, whole_graphs=True) if self.whole_graphs is None else self
        if self.whole_graphs:
            raise GasserError("framework.whole_graphs=true needs a set of graphs, and this is one graph: leave it out.")
        return self

    @property
    def needs_aligned_nodes(self) -> bool:
        return not self.whole_graphs

    def build(self, encoder: Encoder, num_features: int) -> Model:
        model_class = GraphLevel if self.whole_graphs else NodeLevel
        return model_class(encoder.build(num_features), encoder.build(num_features), self.combine)

    def floats_per_node(self, encoder: Encoder) -> float:
        return super().floats_per_node(encoder) + 2 * encoder.floats_per_node  # memory for the two shuffled passes


class MvgrlModel(Model):
    def __init__(self, first: Network, second: Network, combine: str) -> None:
        super().__init__()
        self.first = first
        self.second = second
        self.combine = combine

    def embed(self, views: InferenceViews) -> Tensor:
        first, second = self.first(views(0)), self.second(views(1))
        return first + second if self.combine == "sum" else torch.cat([first, second], 1)


class NodeLevel(MvgrlModel):
    """DGI's loss, between each view's nodes and the other view's summary vector."""

    def __init__(self, first: Network, second: Network, combine: str) -> None:
        super().__init__(first, second, combine)
        self.scorer = Discriminator(first.width)  # stored models use this name as a key

    def forward(self, views: Sequence[View]) -> Tensor:
        order = random_order(views[0])
        first, first_shuffled = real_and_shuffled(self.first, views[0], order)
        second, second_shuffled = real_and_shuffled(self.second, views[1], order)
        first_loss = self.scorer.loss(first, first_shuffled, summary_of=second)
        second_loss = self.scorer.loss(second, second_shuffled, summary_of=first)
        return (first_loss + second_loss) / 2


class GraphLevel(MvgrlModel):
    """InfoGraph's loss, between each view's nodes and the other view's graphs."""

    def __init__(self, first: Network, second: Network, combine: str) -> None:
        super().__init__(first, second, combine)
        self.node_head = Projection(first.width, "prelu")
        self.graph_head = Projection(first.width, "prelu")

    def forward(self, views: Sequence[View]) -> Tensor:
        first, second = self.first(views[0]), self.second(views[1])
        first_loss = jensen_shannon(self.node_head(first), self._project_graphs(views[1], second), views[0])
        second_loss = jensen_shannon(self.node_head(second), self._project_graphs(views[0], first), views[1])
        return first_loss + second_loss

    def _project_graphs(self, view: View, node_embeddings: Tensor) -> Tensor:
        return self.graph_head(view.readout(node_embeddings))
