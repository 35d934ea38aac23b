"""Recall@10 and NDCG@10 of each user's top-ranked items, in a bipartite graph."""

import math

import torch
from torch import Tensor

from gasser.evaluation.names import NUM_RECOMMENDATIONS
from gasser.graph import Graph
from gasser.heads.scorer import Normalisation, Scorer
from gasser.tasks.bipartite import bipartite_sides
from gasser.tasks.rankers import ProductRanker, Ranker, dot_product_head, known_pairs, side_nodes

METRICS = ("recall_at_10", "ndcg_at_10")

_MAX_USERS = 20_000  # with more users, an evenly spaced subsample is scored


def recommendation_scores(ranker: Ranker, known_graph: Graph, edges: Tensor) -> dict[str, float]:
    """The means, in percent, over the users (side 0) that have one of the held-out `edges` (k, 2).

    All items are ranked, except those that the user has an edge to in `known_graph`.
    """
    sides = bipartite_sides(known_graph)
    assert sides is not None
    _users, all_items = side_nodes(sides, known_graph.device)
    first, second = edges.cpu().T
    starts_at_user = sides[first] == 0
    edge_users = torch.where(starts_at_user, first, second)
    edge_items = torch.where(starts_at_user, second, first)
    users, num_relevant = edge_users.unique(return_counts=True)
    step = math.ceil(len(users) / _MAX_USERS)
    users, num_relevant = users[::step], num_relevant[::step]
    hits = _hits(ranker, known_graph, users, all_items, relevant=(edge_users, edge_items))
    recall = hits.sum(1).double() / num_relevant
    return {"recall_at_10": 100 * float(recall.mean()), "ndcg_at_10": 100 * float(_ndcg(hits, num_relevant).mean())}


def _hits(ranker: Ranker, known_graph: Graph, users: Tensor, items: Tensor, relevant: tuple[Tensor, Tensor]) -> Tensor:
    """(users, 10): whether each recommendation is one of the `relevant` (users, items) pairs."""
    excluded = known_pairs(known_graph)
    top_scores, top_items = ranker.top_k(users.to(known_graph.device), items, NUM_RECOMMENDATIONS, excluded)
    is_padding = ~top_scores.cpu().isfinite()  # for a user with too few items left
    # The key `user * n + item` identifies a pair.
    n = known_graph.num_nodes
    relevant_users, relevant_items = relevant
    relevant_keys = relevant_users * n + relevant_items
    recommended_keys = users[:, None] * n + top_items.cpu()
    return torch.isin(recommended_keys, relevant_keys) & ~is_padding


def _ndcg(hits: Tensor, num_relevant: Tensor) -> Tensor:
    ranks = torch.arange(1, NUM_RECOMMENDATIONS + 1, dtype=torch.float64)
    discounts = 1 / (ranks + 1).log2()
    num_ideal_hits = num_relevant.clamp_max(NUM_RECOMMENDATIONS)
    ideal_dcg = discounts.cumsum(0)[num_ideal_hits - 1]
    return hits.double() @ discounts / ideal_dcg


def popularity_ranker(graph: Graph) -> Ranker:
    """The baseline that recommends the nodes of highest degree to everyone.

    It is a dot product of one-column embeddings: (deg(user) + 1) * (deg(item) + 1) orders any user's items by degree.
    Without the + 1, an isolated user would score every item 0.
    """
    embeddings = graph.neighbour_counts.float()[:, None] + 1
    scorer = Scorer(Normalisation.unchanged(embeddings), dot_product_head(embeddings))
    return ProductRanker(scorer, embeddings)
