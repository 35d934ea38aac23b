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

_MAX_CATEGORIES = 16  # a column with at most this many different values counts as a category
_FEW_COLOURS = 100  # categorical columns that give at most this many node colours are always used
_GRAPHS_AT_ONCE = 2048
_POWER_ITERATIONS = 2
_MAX_LANDMARKS = 4096
_NUM_COMMON_SUBTREES = 512


def categorical_columns(features: csr_array) -> np.ndarray:
    """A mask of the columns with few distinct values.

    It is all False if those columns together identify most nodes, as bags of words do, since no subtree would repeat.
    """
    # Pack each entry's (column, float32 value) into one int64, to find the distinct ones.
    packed_entries = (features.indices.astype(np.int64) << 32) | features.data.view(np.uint32)
    distinct_entries = np.unique(packed_entries)
    values_per_column = np.bincount(distinct_entries >> 32, minlength=features.shape[1])
    has_few_values = values_per_column <= _MAX_CATEGORIES
    num_colours = len(np.unique(colours.row_colours(features, has_few_values)))
    num_nodes = features.shape[0]
    identifies_most_nodes = num_colours > num_nodes / 2
    if identifies_most_nodes and num_colours > _FEW_COLOURS:
        return np.zeros_like(has_few_values)
    return has_few_values


class _ColourRefinement(Block):
    """Colour refinement from the categorical features. After k rounds, a colour is a hash of the depth-k subtree."""

    categorical: Tensor  # (d,), bool: the features that make the initial colours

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
        return np.stack(rounds, 1).view(np.int64)  # the hashes are uint64, which torch barely supports


class SubtreeCounts(_ColourRefinement):
    """A graph's log count of each of the subtrees that occur in the most training graphs."""

    common: Tensor  # the colours of those subtrees, sorted

    def title(self, graph: Graph, name: str) -> str:
        return "common subtrees"

    def fit(self, inputs: Inputs) -> None:
        super().fit(inputs)
        occurrences = []  # each subtree, once for each graph that contains it
        for subtrees, graph_of in _batches(inputs.graph, self.subtrees(inputs.graph)):
            distinct_subtrees, _, _ = _count_pairs(subtrees, graph_of)
            occurrences.append(distinct_subtrees)
        subtrees, num_graphs = np.unique(np.concatenate(occurrences), return_counts=True)
        commonest = np.argsort(-num_graphs, kind="stable")[:_NUM_COMMON_SUBTREES]
        self.common = torch.from_numpy(np.sort(subtrees[commonest]))

    def transform(self, inputs: Inputs) -> Tensor:
        graph, common = inputs.graph, self.common.cpu().numpy()
        batches = _batches(graph, self.subtrees(graph))
        counts = [_count_matrix(subtrees, graph_of, common).toarray() for subtrees, graph_of in batches]
        return torch.from_numpy(np.concatenate(counts)).log1p_().to(graph.device)


class SubtreeKernel(_ColourRefinement):
    """Kernel principal components, where the kernel is the Tanimoto similarity of two graphs' multisets of subtrees.

    The size of the multisets' intersection is the optimal assignment kernel of Kriege et al. 2016. As in Nyström's
    method, a graph is compared only with a sample of the training graphs, the landmarks.
    """

    vocabulary: Tensor  # the landmarks' distinct tokens, sorted: see `_tokens`
    token_indices: Tensor  # the tokens of one landmark after another, as indices into `vocabulary`
    landmark_sizes: Tensor  # (landmarks,): each landmark's number of tokens
    projection: Tensor  # (landmarks, width): maps a row of the kernel to its components

    def __init__(self, depth: int = 4, width: int = 512) -> None:
        super().__init__(depth)
        self.width = width

    def title(self, graph: Graph, name: str) -> str:
        return "shared subtrees"

    def fit(self, inputs: Inputs) -> None:
        super().fit(inputs)
        landmarks = _sample_landmarks(inputs.graph)
        assert landmarks.members is not None
        graph_of = landmarks.members.graph_of.cpu().numpy().repeat(self.depth + 1)  # a node has depth + 1 subtrees
        tokens, graph_of = _tokens(self.subtrees(landmarks).ravel(), graph_of)
        vocabulary, token_indices = np.unique(tokens, return_inverse=True)
        self.vocabulary = torch.from_numpy(vocabulary)
        self.token_indices = torch.from_numpy(token_indices).int()
        self.landmark_sizes = torch.from_numpy(np.bincount(graph_of))
        kernel = torch.cat(list(self._similarities(landmarks)))
        vectors, values = _kernel_eigenpairs(kernel, self.width)
        self.projection = vectors * values.rsqrt()

    def transform(self, inputs: Inputs) -> Tensor:
        projection = self.projection.cpu()
        return torch.cat([rows @ projection for rows in self._similarities(inputs.graph)]).to(inputs.graph.device)

    def rms_norm(self, inputs: Inputs, name: str) -> Tensor:
        return inputs.graph.weights.new_tensor(0.7)  # a constant estimate, since the kernel is costly to compute

    def _similarities(self, graph: Graph) -> Iterator[Tensor]:
        """Yields the kernel between each batch of graphs and the landmarks, (graphs, landmarks)."""
        vocabulary = self.vocabulary.cpu().numpy()
        landmark_sizes = self.landmark_sizes.cpu().numpy()
        incidence = self._incidence_matrix()
        # A dense product is faster for the tokens that occur in over 2% of the landmarks.
        landmarks_per_token = np.diff(incidence.indptr)
        is_common = landmarks_per_token > len(landmark_sizes) / 50
        common_incidence = torch.from_numpy(incidence[is_common].toarray())
        rare_incidence = incidence[~is_common]
        for subtrees, graph_of in _batches(graph, self.subtrees(graph)):
            tokens, token_graphs = _tokens(subtrees, graph_of)
            token_counts = _count_matrix(tokens, token_graphs, vocabulary)  # (graphs, vocabulary)
            intersections = torch.from_numpy(token_counts[:, is_common].toarray()) @ common_incidence
            rare_intersections = token_counts[:, ~is_common] @ rare_incidence
            intersections += torch.from_numpy(rare_intersections.toarray())
            graph_sizes = np.bincount(token_graphs)  # each graph's number of tokens
            size_sums = np.add.outer(graph_sizes, landmark_sizes, dtype=np.float32)
            unions = torch.from_numpy(size_sums) - intersections
            yield intersections / unions

    def _incidence_matrix(self) -> csr_array:
        """(vocabulary, landmarks), with a 1 where the landmark contains the token."""
        columns = self.token_indices.cpu().numpy()
        row_pointers = np.append(0, self.landmark_sizes.cpu().numpy().cumsum())
        ones = np.ones(len(columns), np.float32)
        landmark_by_token = csr_array((ones, columns, row_pointers))
        return landmark_by_token.T.tocsr()


def _sample_landmarks(graph: Graph) -> Graph:
    # A large set uses half as many landmarks, since the cost is graphs times landmarks.
    count = _MAX_LANDMARKS if graph.num_examples <= 2 * _MAX_LANDMARKS else _MAX_LANDMARKS // 2
    chosen = np.sort(np.random.default_rng(0).permutation(graph.num_examples)[:count])
    return graph.subgraph(torch.from_numpy(chosen).to(graph.device))


def _batches(graph: Graph, subtrees: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each batch of graphs, yields the flattened subtrees and the index of each one's graph within the batch."""
    assert graph.members is not None
    start = 0
    for sizes in graph.members.sizes.cpu().split(_GRAPHS_AT_ONCE):
        end = start + int(sizes.sum())
        graph_of = np.arange(len(sizes)).repeat(sizes.numpy() * subtrees.shape[1])
        yield subtrees[start:end].ravel(), graph_of
        start = end


def _count_pairs(subtrees: np.ndarray, graph_of: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct (subtree, graph) pairs, as three arrays: the subtrees, the graphs and the counts."""
    distinct, codes = np.unique(subtrees, return_inverse=True)
    pair_keys, counts = np.unique(graph_of * len(distinct) + codes, return_counts=True)
    pair_graphs, pair_codes = np.divmod(pair_keys, len(distinct))
    return distinct[pair_codes], pair_graphs, counts


def _tokens(subtrees: np.ndarray, graph_of: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Turns the i-th copy of a subtree in a graph into the token `colour + i`. Returns the tokens and their graphs.

    Two graphs then share min(count₁, count₂) tokens of a subtree, so a dot product gives the multisets' intersection.
    """
    subtrees, graph_of, counts = _count_pairs(subtrees, graph_of)
    starts = counts.cumsum() - counts
    copy_numbers = np.arange(counts.sum()) - starts.repeat(counts)  # counts [2, 3] give [0, 1, 0, 1, 2]
    return subtrees.repeat(counts) + copy_numbers, graph_of.repeat(counts)


def _count_matrix(tokens: np.ndarray, graph_of: np.ndarray, vocabulary: np.ndarray) -> csr_array:
    """How often each token of the sorted `vocabulary` occurs in each graph, (graphs, vocabulary)."""
    indices = np.searchsorted(vocabulary, tokens).clip(max=len(vocabulary) - 1)
    is_in_vocabulary = vocabulary[indices] == tokens
    rows, columns = graph_of[is_in_vocabulary], indices[is_in_vocabulary]
    num_graphs = graph_of[-1] + 1
    return csr_array((np.ones(len(rows), np.float32), (rows, columns)), (num_graphs, len(vocabulary)))


def _kernel_eigenpairs(kernel: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The kernel's top eigenvectors and eigenvalues. For a large kernel, by randomised subspace iteration."""
    if len(kernel) <= 2 * count:
        return top_eigenpairs(kernel, count)
    basis = torch.from_numpy(np.random.default_rng(0).standard_normal((len(kernel), count), np.float32))
    for _ in range(_POWER_ITERATIONS):
        basis, _ = torch.linalg.qr(kernel @ basis)
    vectors, values = top_eigenpairs(basis.T @ kernel @ basis, count)
    return basis @ vectors, values
