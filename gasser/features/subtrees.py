"""Blocks for a set of graphs, from the Weisfeiler-Lehman subtrees around their nodes (Shervashidze et al. 2011)."""

from collections.abc import Iterator

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from gasser.features.base import Block, Inputs
from gasser.graph import Graph
from gasser.support import colours
from gasser.support.principal import top_eigenpairs

_FEW_VALUES = 16  # a column with at most this many different values counts as a category
_GRAPHS_AT_ONCE = 2048


def categorical_columns(features: csr_array) -> np.ndarray:
    """A mask of the columns with few values. It has none if together they tell most nodes apart, as words do."""
    pairs = np.unique(features.indices.astype(np.int64) << 32 | features.data.view(np.uint32))  # column, then value
    few = np.bincount(pairs >> 32, minlength=features.shape[1]) <= _FEW_VALUES
    different = len(np.unique(colours.row_colours(features, few)))
    return few & (different <= max(100, features.shape[0] / 2))


class _Coloured(Block):
    """A node starts with the colour of its categories. A colour of depth k stands for the subtree of that depth."""

    def __init__(self, depth: int) -> None:
        self.depth = depth

    def fit(self, inputs: Inputs) -> None:
        self.categorical = torch.from_numpy(categorical_columns(colours.as_csr(inputs.graph.features)))

    def subtrees(self, graph: Graph) -> np.ndarray:
        """Each node's colour after each round of refinement, (n, depth + 1)."""
        adjacency = colours.adjacency_of(graph.edges, graph.num_nodes)
        rounds = [colours.row_colours(colours.as_csr(graph.features), self.categorical.cpu().numpy())]
        for _ in range(self.depth):
            rounds.append(colours.refined(rounds[-1], adjacency))
        return np.stack(rounds, 1).view(np.int64)


class SubtreeCounts(_Coloured):
    """The logarithm of how often a graph holds each of the subtrees that the most graphs hold."""

    def __init__(self, depth: int = 3, width: int = 512) -> None:
        super().__init__(depth)
        self.width = width

    def title(self, graph: Graph, name: str) -> str:
        return "common subtrees"

    def fit(self, inputs: Inputs) -> None:
        super().fit(inputs)
        parts = _parts(inputs.graph, self.subtrees(inputs.graph))
        held = [_bags(subtrees, owners)[0] for subtrees, owners in parts]  # a subtree once for each graph that has it
        subtrees, num_graphs = np.unique(np.concatenate(held), return_counts=True)
        commonest = np.argsort(-num_graphs, kind="stable")[: self.width]
        self.common = torch.from_numpy(np.sort(subtrees[commonest]))

    def transform(self, inputs: Inputs) -> Tensor:
        graph, common = inputs.graph, self.common.cpu().numpy()
        parts = _parts(graph, self.subtrees(graph))
        counts = [_counts(subtrees, owners, common).toarray() for subtrees, owners in parts]
        return torch.from_numpy(np.concatenate(counts)).log1p_().to(graph.device)


class SubtreeKernel(_Coloured):
    """Principal components of the share of their subtrees that two graphs have in common.

    The number in common is the optimal assignment kernel of Kriege et al. 2016, and the share its Tanimoto form.
    A graph is compared with some of those that were fitted to, the landmarks, as in Nyström's method.
    """

    def __init__(self, depth: int = 4, landmarks: int = 4096, width: int = 512) -> None:
        super().__init__(depth)
        self.landmarks = landmarks
        self.width = width

    def title(self, graph: Graph, name: str) -> str:
        return "shared subtrees"

    def fit(self, inputs: Inputs) -> None:
        super().fit(inputs)
        graph = inputs.graph
        # A large set takes fewer, since every graph is compared with each.
        count = self.landmarks if graph.num_examples <= 2 * self.landmarks else self.landmarks // 2
        chosen = np.sort(np.random.default_rng(0).permutation(graph.num_examples)[:count])
        landmarks = graph.subgraph(torch.from_numpy(chosen).to(graph.device))
        assert landmarks.members is not None
        owners = landmarks.members.graph_of.cpu().numpy().repeat(self.depth + 1)
        tokens, owners = _tokens(self.subtrees(landmarks).ravel(), owners)
        vocabulary, places = np.unique(tokens, return_inverse=True)
        self.vocabulary = torch.from_numpy(vocabulary)
        self.places = torch.from_numpy(places).int()  # each landmark's tokens in turn, as places in the vocabulary
        self.totals = torch.from_numpy(np.bincount(owners))  # how many tokens each landmark has
        kernel = torch.cat(list(self._similarities(landmarks)))
        vectors, values = _kernel_eigenpairs(kernel, self.width)
        self.projection = vectors * values.rsqrt()

    def transform(self, inputs: Inputs) -> Tensor:
        projection = self.projection.cpu()
        return torch.cat([rows @ projection for rows in self._similarities(inputs.graph)]).to(inputs.graph.device)

    def typical_length(self, inputs: Inputs, name: str) -> Tensor:
        return inputs.graph.weights.new_tensor(0.7)

    def _similarities(self, graph: Graph) -> Iterator[Tensor]:
        """Yields the kernel between some graphs at a time and the landmarks, (graphs, landmarks)."""
        vocabulary, places, totals = (tensor.cpu().numpy() for tensor in (self.vocabulary, self.places, self.totals))
        pointers = np.append(0, totals.cumsum())
        held = csr_array((np.ones(len(places), np.float32), places, pointers)).T.tocsr()  # (vocabulary, landmarks)
        # A dense product is the faster one for the tokens that many landmarks hold.
        is_common = np.diff(held.indptr) > len(totals) / 50
        common = torch.from_numpy(held[is_common].toarray())
        rare = held[~is_common]
        for subtrees, owners in _parts(graph, self.subtrees(graph)):
            tokens = _counts(*_tokens(subtrees, owners), vocabulary)
            shared = torch.from_numpy(tokens[:, is_common].toarray()) @ common
            shared += torch.from_numpy((tokens[:, ~is_common] @ rare).toarray())
            both = torch.from_numpy(np.add.outer(np.bincount(owners), totals, dtype=np.float32))
            yield shared / (both - shared)


def _parts(graph: Graph, subtrees: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yields the subtrees of some graphs at a time, and their owners: each one's graph, from 0 in each part."""
    assert graph.members is not None
    start = 0
    for sizes in graph.members.sizes.cpu().split(_GRAPHS_AT_ONCE):
        end = start + int(sizes.sum())
        yield subtrees[start:end].ravel(), np.arange(len(sizes)).repeat(sizes.numpy() * subtrees.shape[1])
        start = end


def _bags(subtrees: np.ndarray, owners: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct pairs of a subtree and its owner, as three arrays: the subtrees, the owners and the counts."""
    different, codes = np.unique(subtrees, return_inverse=True)
    pairs, counts = np.unique(owners * len(different) + codes, return_counts=True)
    return different[pairs % len(different)], pairs // len(different), counts


def _tokens(subtrees: np.ndarray, owners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Gives each copy of a subtree in a graph a token of its own. A dot product then counts the shared copies."""
    subtrees, owners, counts = _bags(subtrees, owners)
    copies = np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)
    return subtrees.repeat(counts) + copies, owners.repeat(counts)


def _counts(tokens: np.ndarray, owners: np.ndarray, vocabulary: np.ndarray) -> csr_array:
    """How often each graph holds each token of the sorted `vocabulary`, (graphs, vocabulary)."""
    places = np.searchsorted(vocabulary, tokens).clip(max=len(vocabulary) - 1)
    known = vocabulary[places] == tokens
    entries = np.ones(known.sum(), np.float32), (owners[known], places[known])
    return csr_array(entries, (owners[-1] + 1, len(vocabulary)))


def _kernel_eigenpairs(kernel: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The kernel's top eigenvectors and values. A large one's are approximated by randomised subspace iteration."""
    if len(kernel) <= 2 * count:
        return top_eigenpairs(kernel, count)
    basis = torch.from_numpy(np.random.default_rng(0).standard_normal((len(kernel), count), np.float32))
    for _ in range(2):
        basis, _ = torch.linalg.qr(kernel @ basis)
    vectors, values = top_eigenpairs(basis.T @ kernel @ basis, count)
    return basis @ vectors, values
