"""The block `own`: the principal components of the nodes' features, computed without the edges."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from gasser.features.base import Block, Inputs
from gasser.graph import Graph
from gasser.support.principal import principal_axes
from gasser.support.products import product
from gasser.support.sparse import (
    Matrix,
    SparseMatrix,
    as_sparse,
    column_moments,
    column_sums,
    reciprocal,
    stored_values,
)
from gasser.support.words import looks_like_words

_MAX_WORDS_DENSITY = 0.2
_MIN_IDF = 0.01


class FeaturePCA(Block):
    """PCA of scaled features. A bag of words gets √IDF weights and L2-normalised rows. Others are standardised."""

    # Stored models use these names as keys.
    weights: Tensor  # (d,): a factor for each column
    words: Tensor  # bool: whether the features are a bag of words
    mean: Tensor  # (d,): of the scaled features
    axes: Tensor  # (d, k): the principal axes
    squares: Tensor  # (k,): the sum of squares along each axis

    def __init__(self, components: int) -> None:
        self.components = components

    def fit(self, inputs: Inputs) -> None:
        self.fit_features(inputs.graph, self.components)

    def fit_features(self, graph: Graph, components: int) -> None:
        # The ranges of features that encode a table's text columns. Such a table is not treated as one bag of words,
        # since its other columns must be standardised.
        text_ranges = graph.schema.get("texts", ())
        word_matrix = None if text_ranges else as_words(graph.own_features)
        self.words = torch.tensor(word_matrix is not None, device=graph.device)
        if word_matrix is not None:
            self.weights = torch.cat([_word_weights(word_matrix), _aggregate_weights(graph)])
        else:
            self.weights = _standardising_weights(graph)
            # Text is TF-IDF already. If it were standardised, its rare words would outweigh the other columns.
            for start, end in text_ranges:
                self.weights[start:end] = 1
        scaled = self._scaled(graph.features)
        if isinstance(scaled, Tensor):
            self.mean = scaled.mean(0)
        else:
            self.mean = column_sums(scaled, scaled.values).float() / graph.num_nodes
        self.axes, self.squares = principal_axes(scaled, self.mean, components)

    def transform(self, inputs: Inputs) -> Tensor:
        return self.project(inputs.graph.features)

    def project(self, features: Matrix, keep_mask: Tensor | None = None, output_map: Tensor | None = None) -> Tensor:
        """The principal components (n, k) of the features (n, d).

        Args:
            keep_mask: (d,), 1 to keep a feature and 0 to replace it by its mean.
            output_map: (k, out), a matrix that the components are multiplied by. The result is then (n, out).
        """
        axes = self.axes if output_map is None else self.axes @ output_map
        if keep_mask is not None:
            # Zeroing a row of the axes equals zeroing that centred feature, which sets the feature to its mean.
            axes = axes * keep_mask[:, None]
        return product(self._scaled(features), axes).float().sub_(self.mean @ axes)

    def _scaled(self, features: Matrix) -> Matrix:
        if isinstance(features, Tensor):
            return normalize(features * self.weights) if self.words else features * self.weights
        weighted = features.with_values(features.values * self.weights[features.layout.columns])
        if not self.words:
            return weighted
        squared_norms = weighted.with_values(weighted.values.square()).row_sums()
        return weighted.scaled(reciprocal(squared_norms, power=0.5))


def _standardising_weights(graph: Graph) -> Tensor:
    """1 / standard deviation for each column, or 0 for a column that is constant up to rounding error."""
    if isinstance(graph.features, Tensor):
        deviation, mean = torch.std_mean(graph.features, 0, correction=0)
    else:
        deviation, mean = column_moments(graph.features)
    return reciprocal(deviation.where(deviation > 1e-5 * mean.abs(), 0))


def _aggregate_weights(graph: Graph) -> Tensor:
    """Weights that standardise the edge aggregates (the last features), and scale them to a row norm of about 1/2."""
    num_aggregates = len(graph.scaling.aggregate_names)
    if not num_aggregates:
        return torch.zeros(0, device=graph.device)
    return _standardising_weights(graph)[-num_aggregates:] / (2 * num_aggregates**0.5)


def _word_weights(words: SparseMatrix) -> Tensor:
    """√IDF for each column, or 1 if the values are not counts and so are weighted already."""
    n, d = words.shape
    if not _are_counts(words):
        return words.values.new_ones(d)
    document_frequencies = words.layout.columns.bincount(minlength=d)
    return (n / (1 + document_frequencies)).log().clamp_min(_MIN_IDF).sqrt()


def as_words(features: Matrix) -> SparseMatrix | None:
    """The features as a sparse matrix if they look like a bag of words, and otherwise None."""
    n, d = features.shape
    if int(stored_values(features).count_nonzero()) > _MAX_WORDS_DENSITY * n * d:
        return None
    sparse = as_sparse(features)
    return sparse if looks_like_words(sparse) else None


def _are_counts(words: SparseMatrix) -> bool:
    """Whether most values are integer multiples of their row's minimum. This holds for row-normalised counts too."""
    rows = words.layout.rows
    row_minima = words.values.new_ones(words.shape[0])
    row_minima.scatter_reduce_(0, rows, words.values, "amin", include_self=False)
    multiples = words.values / row_minima[rows]
    is_integer = (multiples - multiples.round()).abs() < 1e-3
    return bool(is_integer.float().mean() > 0.9)
