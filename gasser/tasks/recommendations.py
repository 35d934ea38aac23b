"""Recall and NDCG of each user's top items, for a graph with two kinds of node."""

import math

import torch
from torch import Tensor

from gasser.evaluation.names import RECOMMENDED
from gasser.graph import Graph
from gasser.heads.scorer import Normalisation, Scorer
from gasser.tasks.rankers import ByProduct, Ranker, dot_product_head, known_pairs, sides

METRICS = ("recall_at_10", "ndcg_at_10")

_MOST_USERS = 20_000  # that are scored, taken at even steps


def recommendation_scores(ranker: Ranker, known: Graph, edges: Tensor) -> dict[str, float]:
    """The means, in percent, over the users (the first kind of node) that have one of the held-out `edges` (k, 2).

    All items are ranked, except those that the user has an edge to in `known`.
    """
    n, edges = known.num_nodes, edges.cpu()
    all_users, all_items = next(sides(known))
    starts_at_user = torch.isin(edges[:, 0], all_users.cpu())
    edge_users, edge_items = torch.where(starts_at_user, edges.T, edges.T.flip(0))
    users, relevant = edge_users.unique(return_counts=True)
    step = math.ceil(len(users) / _MOST_USERS)
    users, relevant = users[::step], relevant[::step]
    margins, best = ranker.best(users.to(known.device), all_items, RECOMMENDED, known_pairs(known))
    hits = torch.isin(users[:, None] * n + best.cpu(), edge_users * n + edge_items) & margins.cpu().isfinite()

    gains = 1 / torch.arange(2, RECOMMENDED + 2, dtype=torch.float64).log2()
    ideal = gains.cumsum(0)[relevant.clamp_max(RECOMMENDED) - 1]
    recall = hits.sum(1).double() / relevant
    ndcg = hits.double() @ gains / ideal
    return {name: 100 * float(values.mean()) for name, values in zip(METRICS, (recall, ndcg), strict=True)}


def popularity(graph: Graph) -> Ranker:
    """The baseline that recommends the nodes of highest degree to everyone."""
    degrees = graph.neighbour_counts.float()[:, None] + 1
    return ByProduct(Scorer(Normalisation.unchanged(degrees), dot_product_head(degrees)), degrees)
