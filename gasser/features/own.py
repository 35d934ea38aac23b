"""Each node's own features, scaled by their kind and cut to their principal components."""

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
from gasser.support.words import like_words

_WORDS_DENSITY = 0.2


class Own(Block):
    """Words get the root of their inverse document frequency and rows of length 1. Other columns are standardised."""

    weights: Tensor  # (d,): a factor for each column
    words: Tensor  # whether rows get length 1
    mean: Tensor  # (d,): after the scaling
    axes: Tensor  # (d, k)
    squares: Tensor  # (k,): the sum of squares along each axis

    def __init__(self, components: int) -> None:
        self.components = components

    def fit(self, inputs: Inputs) -> None:
        graph = inputs.graph
        texts = graph.schema.get("texts", ())
        words = None if texts else as_words(graph.own_features)
        self.words = torch.tensor(words is not None, device=graph.device)
        self.weights = _standardising_weights(graph) if words is None else _word_weights(words)
        if len(self.weights) < graph.num_features:  # activity follows the words, and is scaled to rows of length 1/2
            activity = _standardising_weights(graph)[len(self.weights) :]
            self.weights = torch.cat([self.weights, activity / (2 * len(activity) ** 0.5)])
        for start, end in texts:  # TF-IDF already; standardised, its rare words would drown the other columns
            self.weights[start:end] = 1
        scaled = self._scaled(graph.features)
        if isinstance(scaled, Tensor):
            self.mean = scaled.mean(0)
        else:
            self.mean = column_sums(scaled, scaled.values).float() / graph.num_nodes
        self.axes, self.squares = principal_axes(scaled, self.mean, self.components)

    def transform(self, inputs: Inputs) -> Tensor:
        return self.project(inputs.graph.features)

    def project(self, features: Matrix, mask: Tensor | None = None, rotation: Tensor | None = None) -> Tensor:
        """The centred features along the axes, (n, k), or along `axes @ rotation`. A masked column is at its mean."""
        axes = self.axes if rotation is None else self.axes @ rotation
        if mask is not None:
            axes = axes * mask[:, None]
        return product(self._scaled(features), axes).float().sub_(self.mean @ axes)

    def _scaled(self, features: Matrix) -> Matrix:
        if isinstance(features, Tensor):
            return normalize(features * self.weights) if self.words else features * self.weights
        weighted = features.with_values(features.values * self.weights[features.layout.columns])
        if not self.words:
            return weighted
        squared_lengths = weighted.with_values(weighted.values.square()).row_sums()
        return weighted.scaled(reciprocal(squared_lengths, 0.5))


def _standardising_weights(graph: Graph) -> Tensor:
    """1 / deviation for each column, or 0 for one that is constant but for rounding."""
    if isinstance(graph.features, Tensor):
        deviation, mean = torch.std_mean(graph.features, 0, correction=0)
    else:
        deviation, mean = column_moments(graph.features)
    return reciprocal(deviation.where(deviation > 1e-5 * mean.abs(), 0))


def _word_weights(words: SparseMatrix) -> Tensor:
    n, d = words.shape
    if not _are_counts(words):  # they are weighted already
        return words.values.new_ones(d)
    documents = words.layout.columns.bincount(minlength=d)
    return (n / (1 + documents)).log().clamp_min(0.01).sqrt()


def as_words(features: Matrix) -> SparseMatrix | None:
    n, d = features.shape
    if int(stored_values(features).count_nonzero()) > _WORDS_DENSITY * n * d:
        return None
    sparse = as_sparse(features)
    return sparse if like_words(sparse) else None


def _are_counts(words: SparseMatrix) -> bool:
    """Whether they are whole multiples of their row's least value: `dataset.normalize` may have scaled the rows."""
    rows = words.layout.rows
    least = words.values.new_ones(words.shape[0]).scatter_reduce_(0, rows, words.values, "amin", include_self=False)
    multiples = words.values / least[rows]
    return bool(((multiples - multiples.round()).abs() < 1e-3).float().mean() > 0.9)
