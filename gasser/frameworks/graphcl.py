"""GraphCL (You et al. 2020): contrasts two views of each graph with the other graphs in the batch."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from gasser import checks
from gasser.encoders.base import Encoder, Network
from gasser.frameworks.base import FIRST_VIEW, InferenceViews, Model, WholeGraphs
from gasser.view import View


@dataclass(kw_only=True)
class GraphCL(WholeGraphs):
    lr: float = 0.01
    tau: float = 0.2  # the temperature

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.number("tau", self.tau, 0.01)

    def build(self, encoder: Encoder, num_features: int) -> Model:
        return GraphCLModel(encoder.build(num_features), self.tau)


class GraphCLModel(Model):
    def __init__(self, network: Network, tau: float) -> None:
        super().__init__()
        self.network = network
        self.tau = tau
        width = network.width
        self.head = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width))

    def forward(self, views: Sequence[View]) -> Tensor:
        first, second = (self._project_graphs(view) for view in views)
        return nt_xent(first, second, self.tau)

    def _project_graphs(self, view: View) -> Tensor:
        return self.head(view.readout(self.network(view))).float()

    def embed(self, views: InferenceViews) -> Tensor:
        return self.network(views(FIRST_VIEW))


def nt_xent(first: Tensor, second: Tensor, tau: float) -> Tensor:
    """The paper's Eq. 3, for two views' graph embeddings (graphs, width). The denominator omits the positive pair."""
    similarities = (normalize(first) @ normalize(second).T).float() / tau
    is_positive = torch.eye(len(first), dtype=torch.bool, device=first.device)
    negatives = similarities.masked_fill(is_positive, -torch.inf)
    return (negatives.logsumexp(1) - similarities.diagonal()).mean()
