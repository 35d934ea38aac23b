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
from gasser.tasks.bipartite import bipartite_kinds
from gasser.view import View

_SCORING_CHUNK = 1 << 18  # pairs
_FEATURE_CHUNK = 1 << 14  # pairs: few enough for their nodes' rows to fit in the CPU's cache
_CANDIDATE_BUDGET = 1 << 20  # the candidates that one retrieval method may return, summed over all nodes
_NO_CANDIDATE = -1


class Ranker(ABC):
    @abstractmethod
    def scores(self, pairs: Tensor) -> Tensor:
        """For pairs (k, 2), the logits (k, 2) of being a non-edge and of being an edge."""

    @abstractmethod
    def best(self, nodes: Tensor, targets: Tensor, count: int, excluded: SparseMatrix) -> tuple[Tensor, Tensor]:
        """Returns the margins and the indices of each node's `count` best `targets`, both (len(nodes), count).

        Pairs that are entries of `excluded` are skipped. If too few targets remain, the margins are padded with -inf.
        """

    def margins(self, pairs: Tensor) -> Tensor:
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

    def best(self, nodes: Tensor, targets: Tensor, count: int, excluded: SparseMatrix) -> tuple[Tensor, Tensor]:
        rows = self.scorer.normalisation(self.embeddings)
        return top_k_targets(self.scorer.pair_margins, rows, nodes, targets, count, excluded)


@dataclass(frozen=True, eq=False)
class PairFeatureRanker(Ranker):
    """Applies a head to hand-made pair features, such as path counts and cosines."""

    scorer: Scorer
    pair_features: PairFeatures

    def scores(self, pairs: Tensor) -> Tensor:
        return torch.cat([self.scorer(pair_rows(self.pair_features, chunk)) for chunk in pairs.split(_SCORING_CHUNK)])

    def best(self, nodes: Tensor, targets: Tensor, count: int, excluded: SparseMatrix) -> tuple[Tensor, Tensor]:
        """Retrieves candidates by short walks and by similar embeddings, and then ranks only those with the head."""
        num_candidates = max(count, min(3 * count, _CANDIDATE_BUDGET // excluded.shape[0]))  # per node and method
        retrieved = [self.pair_features.walks.top_k_targets(nodes, targets, num_candidates, excluded)]
        for embeddings, weights in self.pair_features.retrieval_embeddings():
            similarity = partial(_weighted_dot_products, weights)
            similarities, neighbours = top_k_targets(similarity, embeddings, nodes, targets, num_candidates, excluded)
            retrieved.append(neighbours.masked_fill_(similarities.isinf(), _NO_CANDIDATE).int())

        best_margins, best_targets = [], []
        chunk_size = max(1, _SCORING_CHUNK // (num_candidates * len(retrieved)))
        for start in progress(range(0, max(len(nodes), 1), chunk_size), "blocks", stage="Links"):
            chunk = slice(start, start + chunk_size)
            candidates = torch.cat([indices[chunk] for indices in retrieved], 1).long().sort(1).values
            top = self._candidate_margins(nodes[chunk], candidates).topk(count, dim=1)
            best_margins.append(top.values)
            best_targets.append(candidates.gather(1, top.indices))
        return torch.cat(best_margins), torch.cat(best_targets)

    def _candidate_margins(self, nodes: Tensor, candidates: Tensor) -> Tensor:
        """Scores each node with its sorted row of `candidates`. Padding and duplicates get minus infinity."""
        padding = candidates.new_full((len(nodes), 1), _NO_CANDIDATE)
        is_distinct = candidates.diff(dim=1, prepend=padding) > 0
        rows, columns = is_distinct.nonzero(as_tuple=True)
        margins = torch.full(candidates.shape, -torch.inf, device=candidates.device)
        if len(rows):
            pairs = torch.stack([nodes[rows], candidates[rows, columns]], 1)
            margins[rows, columns] = self.margins(pairs)
        return margins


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


def pair_block(trained: Trained | None) -> PairBlock | None:
    """The method's block that computes pair features, or None if the method only embeds nodes."""
    blocks = () if trained is None else trained.features.blocks.values()
    return next((block for block in blocks if isinstance(block, PairBlock)), None)


def pair_features_of(trained: Trained, graph: Graph) -> PairFeatures:
    """Prepares to compute the features of any pairs of `graph`."""
    block = pair_block(trained)
    assert block is not None
    with torch.no_grad():
        return block.pair_features(Inputs(lambda index: View(graph), trained.features.blocks), bipartite_kinds(graph))


def pair_rows(pair_features: PairFeatures, pairs: Tensor) -> Tensor:
    """The features of each pair, (k, width)."""
    return torch.cat([concat_groups(pair_features.groups(chunk)) for chunk in pairs.split(_FEATURE_CHUNK)])


def concat_groups(groups: Mapping[str, Tensor]) -> Tensor:
    return torch.cat(list(groups.values()), 1)


def dot_product_head(embeddings: Tensor) -> Linear:
    """A head whose edge logit is the dot product of a pair's embeddings, and whose non-edge logit is 0."""
    weight = embeddings.new_tensor([[0.0], [1.0]]).repeat(1, embeddings.shape[1])
    return Linear.of(weight, weight.new_zeros(2))


def ranker_for(scorer: Scorer, trained: Trained, graph: Graph, embed: Callable[[], Tensor]) -> Ranker:
    """A trained model's ranker for `graph`, which must be scaled and on the model's device."""
    if pair_block(trained) is None:
        return ProductRanker(scorer, embed())
    return PairFeatureRanker(scorer, pair_features_of(trained, graph))


def known_pairs(graph: Graph) -> SparseMatrix:
    """The adjacency matrix with self-loops. Its entries are the pairs that must not be proposed as missing edges."""
    layout, _ = graph.layout
    return SparseMatrix(layout, graph.weights.new_ones(()).expand(len(layout.rows)))


def queries_and_targets(graph: Graph) -> Iterator[tuple[Tensor, Tensor]]:
    """Yields (nodes, their possible targets): all nodes twice, or in a bipartite graph each side with the other."""
    kinds = bipartite_kinds(graph)
    if kinds is None:
        nodes = torch.arange(graph.num_nodes, device=graph.device)
        yield nodes, nodes
        return
    first, second = ((kinds == kind).nonzero().squeeze(1).to(graph.device) for kind in (0, 1))
    yield first, second
    yield second, first


def _weighted_dot_products(weights: Tensor, queries: Tensor, rows: Tensor) -> Tensor:
    return (queries * weights) @ rows.T
