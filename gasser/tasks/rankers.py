"""Rankers, which score a graph's pairs and find each node's likeliest missing edges."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial

import torch
from torch import Tensor

from gasser.features.base import Inputs
from gasser.features.pairs import PairBlock, PairFeatures
from gasser.graph import Graph
from gasser.heads.linear import Linear
from gasser.heads.scorer import Scorer
from gasser.method import Trained
from gasser.probes.base import Fit
from gasser.support.neighbours import top_k_targets
from gasser.support.progress import progress
from gasser.support.sparse import SparseMatrix
from gasser.tasks.bipartite import bipartite_sides
from gasser.view import View

_SCORING_CHUNK = 1 << 18  # pairs
_FEATURE_CHUNK = 1 << 14  # pairs: few enough for their nodes' rows to fit in the CPU's cache
_CANDIDATE_BUDGET = 1 << 20  # the candidates that one retrieval method may return, summed over all nodes
_CANDIDATES_PER_RESULT = 3  # if the budget allows, each retrieval method returns this many times k for each node
_NO_CANDIDATE = -1


class Ranker(ABC):
    @abstractmethod
    def scores(self, pairs: Tensor) -> Tensor:
        """For pairs (p, 2), the logits (p, 2) of being a non-edge and of being an edge."""

    @abstractmethod
    def top_k(self, nodes: Tensor, targets: Tensor, k: int, excluded: SparseMatrix) -> tuple[Tensor, Tensor]:
        """Returns the log odds and the indices of each node's `k` best `targets`, both (len(nodes), k).

        Pairs that are entries of `excluded` are skipped. If too few targets remain, the log odds are padded with -inf.
        """

    def log_odds(self, pairs: Tensor) -> Tensor:
        """The edge logit minus the non-edge logit, for each pair."""
        scores = self.scores(pairs)
        return scores[:, 1] - scores[:, 0]


@dataclass(frozen=True, eq=False)
class ProductRanker(Ranker):
    """Applies a head to the elementwise product of a pair's embeddings."""

    scorer: Scorer
    embeddings: Tensor

    def scores(self, pairs: Tensor) -> Tensor:
        return self.scorer(self.embeddings, pairs)

    def top_k(self, nodes: Tensor, targets: Tensor, k: int, excluded: SparseMatrix) -> tuple[Tensor, Tensor]:
        rows = self.scorer.normalisation(self.embeddings)
        return top_k_targets(self.scorer.pair_margins, rows, nodes, targets, k, excluded)


@dataclass(frozen=True, eq=False)
class PairFeatureRanker(Ranker):
    """Applies a head to hand-made pair features, such as path counts and cosines."""

    scorer: Scorer
    featuriser: PairFeatures

    def scores(self, pairs: Tensor) -> Tensor:
        chunks = pairs.split(_SCORING_CHUNK)
        return torch.cat([self.scorer(compute_pair_features(self.featuriser, chunk)) for chunk in chunks])

    def top_k(self, nodes: Tensor, targets: Tensor, k: int, excluded: SparseMatrix) -> tuple[Tensor, Tensor]:
        """Retrieves some candidates for each node, and ranks only those with the head."""
        top_log_odds = torch.empty(len(nodes), k, device=nodes.device)
        top_targets = nodes.new_empty(len(nodes), k)
        retrieved = self._retrieve(nodes, targets, k, excluded)
        candidates_per_node = sum(indices.shape[1] for indices in retrieved)
        chunk_size = max(1, _SCORING_CHUNK // candidates_per_node)
        for start in progress(range(0, len(nodes), chunk_size), "chunks", stage="Links"):
            chunk = slice(start, start + chunk_size)
            candidates = torch.cat([indices[chunk] for indices in retrieved], 1).long()
            candidates = candidates.sort(1).values  # so that duplicates are adjacent
            top = self._candidate_log_odds(nodes[chunk], candidates).topk(k, dim=1)
            top_log_odds[chunk] = top.values
            top_targets[chunk] = candidates.gather(1, top.indices)
        return top_log_odds, top_targets

    def _retrieve(self, nodes: Tensor, targets: Tensor, k: int, excluded: SparseMatrix) -> list[Tensor]:
        """The candidates (len(nodes), at least k) of each retrieval method: short walks, and similar embeddings."""
        num_graph_nodes = excluded.shape[0]
        budget_per_node = _CANDIDATE_BUDGET // num_graph_nodes
        num_candidates = max(k, min(_CANDIDATES_PER_RESULT * k, budget_per_node))
        retrieved = [self.featuriser.walks.top_k_targets(nodes, targets, num_candidates, excluded)]
        for embeddings, weights in self.featuriser.retrieval_embeddings():
            similarity = partial(_weighted_dot_products, weights)
            similarities, neighbours = top_k_targets(similarity, embeddings, nodes, targets, num_candidates, excluded)
            retrieved.append(neighbours.masked_fill_(similarities.isinf(), _NO_CANDIDATE).int())
        return retrieved

    def _candidate_log_odds(self, nodes: Tensor, candidates: Tensor) -> Tensor:
        """Scores each node with its sorted row of `candidates`. Padding and duplicates get minus infinity."""
        is_padding = candidates == _NO_CANDIDATE
        is_duplicate = torch.zeros_like(is_padding)
        is_duplicate[:, 1:] = candidates[:, 1:] == candidates[:, :-1]
        rows, columns = (~is_padding & ~is_duplicate).nonzero(as_tuple=True)
        log_odds = torch.full(candidates.shape, -torch.inf, device=candidates.device)
        if len(rows):
            pairs = torch.stack([nodes[rows], candidates[rows, columns]], 1)
            log_odds[rows, columns] = self.log_odds(pairs)
        return log_odds


@dataclass(frozen=True, eq=False)
class LinkFit(Fit):
    """A fit for link prediction, which scores node pairs with its `ranker`."""

    ranker: Ranker = field(kw_only=True)
    measured_importance: dict[str, float] = field(default_factory=dict)

    @property
    def graph(self) -> Graph:
        assert self.encoding.graph is not None
        return self.encoding.graph

    def scores_of(self, examples: Tensor) -> Tensor:
        return self.ranker.scores(examples)

    @property
    def importance(self) -> dict[str, float]:
        return self.measured_importance


def find_pair_block(trained: Trained | None) -> PairBlock | None:
    """The method's block that computes pair features, or None if the method only embeds nodes."""
    blocks = () if trained is None else trained.extractor.blocks.values()
    return next((block for block in blocks if isinstance(block, PairBlock)), None)


def pair_featuriser(trained: Trained, graph: Graph) -> PairFeatures:
    """Prepares to compute the features of any pairs of `graph`."""
    block = find_pair_block(trained)
    assert block is not None
    inputs = Inputs(lambda view_index: View(graph), trained.extractor.blocks)  # every view is the unaugmented graph
    with torch.no_grad():
        return block.pair_features(inputs, bipartite_sides(graph))


def compute_pair_features(featuriser: PairFeatures, pairs: Tensor) -> Tensor:
    """The features of each pair, (pairs, width)."""
    chunk_features = [concat_groups(featuriser.groups(chunk)) for chunk in pairs.split(_FEATURE_CHUNK)]
    return torch.cat(chunk_features)


def concat_groups(groups: Mapping[str, Tensor]) -> Tensor:
    """Joins the named groups of feature columns that `PairFeatures.groups` returns."""
    return torch.cat(list(groups.values()), 1)


def dot_product_head(embeddings: Tensor) -> Linear:
    """A head whose edge logit is the dot product of a pair's embeddings, and whose non-edge logit is 0."""
    ones = embeddings.new_ones(embeddings.shape[1])
    weight = torch.stack([torch.zeros_like(ones), ones])  # the non-edge class's weights, and the edge class's
    return Linear.of(weight, weight.new_zeros(2))


def ranker_for(scorer: Scorer, trained: Trained, graph: Graph, embed: Callable[[], Tensor]) -> Ranker:
    """A trained model's ranker for `graph`, which must be scaled and on the model's device."""
    if find_pair_block(trained) is None:
        return ProductRanker(scorer, embed())
    return PairFeatureRanker(scorer, pair_featuriser(trained, graph))


def known_pairs(graph: Graph) -> SparseMatrix:
    """The adjacency matrix with self-loops. Its entries are the pairs that must not be proposed as missing edges."""
    layout, _weight_indices = graph.layout
    ones = graph.weights.new_ones(1).expand(len(layout.rows))  # expanded, so that it takes no memory
    return SparseMatrix(layout, ones)


def queries_and_targets(graph: Graph) -> Iterator[tuple[Tensor, Tensor]]:
    """Yields (nodes, their possible targets): (all, all), or in a bipartite graph each side with the other side."""
    sides = bipartite_sides(graph)
    if sides is None:
        nodes = torch.arange(graph.num_nodes, device=graph.device)
        yield nodes, nodes
        return
    first, second = side_nodes(sides, graph.device)
    yield first, second
    yield second, first


def side_nodes(sides: Tensor, device: torch.device) -> tuple[Tensor, Tensor]:
    """The nodes on side 0 of a bipartite graph, and those on side 1."""
    first = (sides == 0).nonzero().squeeze(1)
    second = (sides == 1).nonzero().squeeze(1)
    return first.to(device), second.to(device)


def _weighted_dot_products(weights: Tensor, queries: Tensor, rows: Tensor) -> Tensor:
    return (queries * weights) @ rows.T
