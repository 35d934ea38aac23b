"""Rankers, which score a graph's pairs and find each node's likeliest missing edges."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial

import torch
from torch import Tensor

from gasser.features.base import Inputs
from gasser.features.pairs import Description, PairBlock
from gasser.graph import Graph
from gasser.heads.linear import Linear
from gasser.heads.scorer import Scorer
from gasser.method import Trained
from gasser.probes.base import Fit
from gasser.support.neighbours import best_others
from gasser.support.progress import progress
from gasser.support.sparse import SparseMatrix
from gasser.tasks.kinds import two_kinds
from gasser.view import View

_PAIRS_AT_ONCE = 1 << 18
_PAIRS_DESCRIBED_AT_ONCE = 1 << 14
_CANDIDATES = 1 << 20  # from each search, for all nodes together: a large graph gets fewer spare ones


class Ranker(ABC):
    @abstractmethod
    def scores(self, pairs: Tensor) -> Tensor:
        """For pairs (k, 2), the logits (k, 2) of being a non-edge and of being an edge."""

    @abstractmethod
    def best(self, nodes: Tensor, targets: Tensor, count: int, known: SparseMatrix) -> tuple[Tensor, Tensor]:
        """As `best_others`: the margins and the indexes of each node's best targets, except the `known` pairs."""

    def margins(self, pairs: Tensor) -> Tensor:
        scores = self.scores(pairs)
        return scores[:, 1] - scores[:, 0]


@dataclass(frozen=True, eq=False)
class ByProduct(Ranker):
    """A head on the product of a pair's embeddings."""

    scorer: Scorer
    embeddings: Tensor

    def scores(self, pairs: Tensor) -> Tensor:
        return self.scorer(self.embeddings, pairs)

    def best(self, nodes: Tensor, targets: Tensor, count: int, known: SparseMatrix) -> tuple[Tensor, Tensor]:
        rows = self.scorer.normalisation(self.embeddings)
        return best_others(self.scorer.pair_margins, rows, nodes, targets, count, known)


@dataclass(frozen=True, eq=False)
class ByDescription(Ranker):
    """A head on a pair's path counts and cosines. It ranks only the candidates that walks or cosines find."""

    scorer: Scorer
    description: Description

    def scores(self, pairs: Tensor) -> Tensor:
        return torch.cat([self.scorer(pair_rows(self.description, part)) for part in pairs.split(_PAIRS_AT_ONCE)])

    def best(self, nodes: Tensor, targets: Tensor, count: int, known: SparseMatrix) -> tuple[Tensor, Tensor]:
        width = max(count, min(3 * count, _CANDIDATES // known.shape[0]))
        found = [self.description.walks.best_ends(nodes, targets, width, known)]
        for rows, weights in self.description.searches():
            values, others = best_others(partial(_products, weights), rows, nodes, targets, width, known)
            found.append(others.masked_fill_(values.isinf(), -1).int())
        margins, best = [], []
        step = max(1, _PAIRS_AT_ONCE // (width * len(found)))
        for start in progress(range(0, max(len(nodes), 1), step), "blocks", stage="Links"):
            candidates = torch.cat([others[start : start + step] for others in found], 1).long().sort(1).values
            top = self._margins(nodes[start : start + step], candidates).topk(count, dim=1)
            margins.append(top.values)
            best.append(candidates.gather(1, top.indices))
        return torch.cat(margins), torch.cat(best)

    def _margins(self, nodes: Tensor, candidates: Tensor) -> Tensor:
        """Each row of `candidates` must be sorted. Padding (-1) and repeats get minus infinity."""
        before = candidates.new_full((len(nodes), 1), -1)
        rows, places = (candidates.diff(dim=1, prepend=before) > 0).nonzero(as_tuple=True)
        margins = torch.full(candidates.shape, -torch.inf, device=candidates.device)
        if len(rows):
            margins[rows, places] = self.margins(torch.stack([nodes[rows], candidates[rows, places]], 1))
        return margins


@dataclass(frozen=True, eq=False)
class Ranked(Fit):
    """A fit whose examples are pairs."""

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
    blocks = () if trained is None else trained.features.blocks.values()
    return next((block for block in blocks if isinstance(block, PairBlock)), None)


def describe(trained: Trained, graph: Graph) -> Description:
    block = pair_block(trained)
    assert block is not None
    with torch.no_grad():
        return block.describe(Inputs(lambda index: View(graph), trained.features.blocks), two_kinds(graph))


def pair_rows(description: Description, pairs: Tensor) -> Tensor:
    """A head's row for each pair. They are made a few at a time, so that the nodes' rows fit in the CPU's cache."""
    return torch.cat([joined(description.groups(part)) for part in pairs.split(_PAIRS_DESCRIBED_AT_ONCE)])


def joined(groups: Mapping[str, Tensor]) -> Tensor:
    return torch.cat(list(groups.values()), 1)


def dot_product_head(embeddings: Tensor) -> Linear:
    """Its edge logit is the sum of a pair's elementwise product, and its non-edge logit is 0."""
    weight = embeddings.new_tensor([[0.0], [1.0]]).repeat(1, embeddings.shape[1])
    return Linear.of(weight, weight.new_zeros(2))


def ranker_for(scorer: Scorer, trained: Trained, graph: Graph, embed: Callable[[], Tensor]) -> Ranker:
    """A trained model's ranker for `graph`, which must be scaled and on the model's device."""
    if pair_block(trained) is None:
        return ByProduct(scorer, embed())
    return ByDescription(scorer, describe(trained, graph))


def known_pairs(graph: Graph) -> SparseMatrix:
    """The pairs that cannot be missing edges: the edges both ways, and each node with itself."""
    layout, _ = graph.layout
    return SparseMatrix(layout, graph.weights.new_ones(()).expand(len(layout.rows)))


def sides(graph: Graph) -> Iterator[tuple[Tensor, Tensor]]:
    """Yields nodes and their possible targets: all with all, or each of two kinds with the other."""
    kinds = two_kinds(graph)
    if kinds is None:
        nodes = torch.arange(graph.num_nodes, device=graph.device)
        yield nodes, nodes
        return
    first, second = ((kinds == kind).nonzero().squeeze(1).to(graph.device) for kind in (0, 1))
    yield first, second
    yield second, first


def _products(weights: Tensor, queries: Tensor, rows: Tensor) -> Tensor:
    return (queries * weights) @ rows.T
