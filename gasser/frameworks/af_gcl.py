"""AF-GCL (Wang et al. 2022): positives are the most similar nodes nearby, so one view is enough."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from gasser import checks
from gasser.encoders.base import Encoder, Network
from gasser.encoders.layers import dropout
from gasser.frameworks.base import SECOND_VIEW, InferenceViews, Model, SelfSupervised
from gasser.support.products import Linear, product
from gasser.view import View


@dataclass(kw_only=True)
class AfGcl(SelfSupervised):
    """Each step samples a pool of `pool` nodes within `hops` hops of `seeds` random nodes.

    A node's `positives` are the most similar nodes in the pool, itself included, and its `negatives` are random ones.
    """

    epochs: int = 500
    weight_decay: float = 0.01
    seeds: int = 256  # a number of nodes, unrelated to the job's random seed
    pool: int = 512
    hops: int = 2
    positives: int = 5
    negatives: int = 100

    view_indexes = (SECOND_VIEW,)
    decoupled_decay = True
    capturable = True  # supports CUDA graphs
    encoder_defaults = {"hidden": 1024, "activation": "prelu", "activate_last": True, "dropout": 0.3}

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("seeds", "pool", "hops", "positives", "negatives"):
            checks.whole(name, getattr(self, name), 1, 8192)

    def build(self, encoder: Encoder, num_features: int) -> Model:
        return AfGclModel(encoder.build(num_features), self, encoder.dropout)


class AfGclModel(Model):
    def __init__(self, network: Network, settings: AfGcl, dropout: float) -> None:
        super().__init__()
        self.network = network
        self.settings = settings
        self.dropout = dropout
        width = network.width
        self.head = nn.Sequential(Linear(width, width), nn.ReLU(), Linear(width, width))

    def forward(self, views: Sequence[View]) -> Tensor:
        # The authors apply dropout after each layer, so it is disabled on the features and applied to the output.
        self.network.eval()  # only to switch off the input dropout
        projected = self.network.project(views[0])
        self.network.train(self.training)
        embeddings = self.network.propagate(views[0], projected)
        pool_embeddings = embeddings.index_select(0, self.draw_pool(views[0]))
        if self.training:
            pool_embeddings = dropout(pool_embeddings, self.dropout)
        head_outputs = self.head(pool_embeddings.relu()).float()  # the ReLU follows the authors
        return af_gcl_loss(normalize(head_outputs), self.settings.positives, self.settings.negatives)

    def draw_pool(self, view: View) -> Tensor:
        """The indices of random nodes near the seed nodes. If there are too few, other random nodes fill the pool."""
        seeds = _top_indices(_random_keys(view), self.settings.seeds)
        reached = view.weights.new_zeros(view.graph.num_nodes, 1).index_fill_(0, seeds, 1)
        for _ in range(self.settings.hops):
            reached = (view.adjacency(self_loops=True) @ reached).sign()
        # `reached` is 0 or 1 and the random keys are below 1, so the reached nodes rank first.
        return _top_indices(reached.squeeze(1) + _random_keys(view), self.settings.pool)

    def embed(self, views: InferenceViews) -> Tensor:
        return self.network(views(SECOND_VIEW))


def af_gcl_loss(embeddings: Tensor, num_positives: int, num_negatives: int) -> Tensor:
    """-2 * the mean positive similarity + the sum of the squared negative similarities, for L2-normalised embeddings.

    As in the authors' code, a node is its own first positive. They sample each node's negatives from the pool, and
    this loss is the expectation over those samples.
    """
    similarities = product(embeddings, embeddings.T).float()
    positive_similarities = similarities.topk(min(num_positives, len(embeddings)), dim=1).values
    return -2 * positive_similarities.mean() + num_negatives * similarities.square().mean()


def _random_keys(view: View) -> Tensor:
    return torch.rand(view.graph.num_nodes, device=view.graph.device)


def _top_indices(scores: Tensor, count: int) -> Tensor:
    return scores.topk(min(count, len(scores))).indices
