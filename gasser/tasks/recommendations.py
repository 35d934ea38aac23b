"""Recall@10 and NDCG@10 of each user's top-ranked items, in a bipartite graph."""

import math

import torch
from torch import Tensor

from gasser.evaluation.names import NUM_RECOMMENDATIONS
from gasser.graph import Graph
from gasser.heads.scorer import Normalisation, Scorer
from gasser.tasks.rankers import ProductRanker, Ranker, dot_product_head, known_pairs, queries_and_targets

METRICS = ("recall_at_10", "ndcg_at_10")

_MAX_USERS = 20_000  # with more users, an evenly spaced subsample is scored


def recommendation_scores(ranker: Ranker, known_graph: Graph, edges: Tensor) -> dict[str, float]:
    """The means, in percent, over the users (the first kind of node) that have one of the held-out `edges` (k, 2).

    All items are ranked, except those that the user has an edge to in `known_graph`.
    """
    n, edges = known_graph.num_nodes, edges.cpu()
    all_users, all_items = next(queries_and_targets(known_graph))
    starts_at_user = torch.isin(edges[:, 0], all_users.cpu())
    edge_users, edge_items = torch.where(starts_at_user, edges.T, edges.T.flip(0))  # orients each edge user -> item
    users, num_relevant = edge_users.unique(return_counts=True)
    step = math.ceil(len(users) / _MAX_USERS)
    users, num_relevant = users[::step], num_relevant[::step]
    excluded = known_pairs(known_graph)
    margins, top_items = ranker.best(users.to(known_graph.device), all_items, NUM_RECOMMENDATIONS, excluded)
    # The key `user * n + item` identifies a pair. An infinite margin is padding, for a user with too few items left.
    recommended_keys = users[:, None] * n + top_items.cpu()
    hits = torch.isin(recommended_keys, edge_users * n + edge_items) & margins.cpu().isfinite()  # (users, 10)

    discounts = 1 / torch.arange(2, NUM_RECOMMENDATIONS + 2, dtype=torch.float64).log2()
    ideal_dcg = discounts.cumsum(0)[num_relevant.clamp_max(NUM_RECOMMENDATIONS) - 1]
    recall = hits.sum(1).double() / num_relevant
    ndcg = hits.double() @ discounts / ideal_dcg
    return {name: 100 * float(values.mean()) for name, values in zip(METRICS, (recall, ndcg), strict=True)}


def popularity(graph: Graph) -> Ranker:
    """The baseline that recommends the nodes of highest degree to everyone."""
    degrees = graph.neighbour_counts.float()[:, None] + 1
    return ProductRanker(Scorer(Normalisation.unchanged(degrees), dot_product_head(degrees)), degrees)
