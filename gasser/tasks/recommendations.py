"""With two kinds of node: how well each node's best few of the other kind hit its held-out edges."""

import math

import torch
from torch import Tensor

from gasser.evaluation.names import RECOMMENDED
from gasser.graph import Graph
from gasser.heads.linear import Linear
from gasser.heads.scorer import Normalisation, Scorer
from gasser.tasks.rankers import ByProduct, Ranker, known_pairs, sides

METRICS = ("recall_at_10", "ndcg_at_10")

_MOST_NODES = 20_000  # that are scored, taken at even steps


def recommendation_scores(ranker: Ranker, known: Graph, edges: Tensor) -> dict[str, float]:
    """In percent, as the mean over the nodes of the first kind that have one of the held-out `edges` (k, 2).

    Every node of the other kind competes, unless `known` has the edge to it.
    """
    n, edges = known.num_nodes, edges.cpu()
    askers, targets = next(sides(known))
    users, items = torch.where(torch.isin(edges[:, 0], askers.cpu()), edges.T, edges.T.flip(0))
    nodes, wanted = users.unique(return_counts=True)
    step = math.ceil(len(nodes) / _MOST_NODES)
    nodes, wanted = nodes[::step], wanted[::step]
    margins, best = ranker.best(nodes.to(known.device), targets, RECOMMENDED, known_pairs(known))
    hits = torch.isin(nodes[:, None] * n + best.cpu(), users * n + items) & margins.cpu().isfinite()

    gains = 1 / torch.arange(2, RECOMMENDED + 2, dtype=torch.float64).log2()
    ideal = gains.cumsum(0)[wanted.clamp_max(RECOMMENDED) - 1]
    recall = hits.sum(1).double() / wanted
    ndcg = hits.double() @ gains / ideal
    return {name: 100 * float(values.mean()) for name, values in zip(METRICS, (recall, ndcg), strict=True)}


def popularity(graph: Graph) -> Ranker:
    """Offers every node those with the most edges."""
    degrees = graph.neighbour_counts.float()[:, None] + 1
    product = Linear.of(degrees.new_tensor([[0.0], [1.0]]), degrees.new_zeros(2))
    return ByProduct(Scorer(Normalisation.unchanged(degrees), product), degrees)
