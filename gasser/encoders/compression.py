"""Scales features by their kind, and keeps their principal components."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import normalize

from gasser.frameworks.solved import Sized
from gasser.support.principal import principal_axes
from gasser.support.sparse import Matrix, SparseMatrix, column_moments, column_sums, reciprocal
from gasser.support.words import like_words

_WORDS_DENSITY = 0.2


class Compression(Sized):
    """Words get the root of their inverse document frequency and rows of length 1. Other columns are standardised."""

    weights: Tensor  # (d,): of the columns
    words: Tensor  # whether rows get length 1
    mean: Tensor  # (d,): after the scaling
    axes: Tensor  # (d, k)
    squares: Tensor  # (k,): the sum of squares along each axis

    def __init__(self) -> None:
        super().__init__()
        for name in ("weights", "words", "mean", "axes", "squares"):
            self.register_buffer(name, torch.zeros(()))

    def fit(self, features: Matrix, count: int, texts: Sequence[Sequence[int]] = ()) -> None:
        """`texts` are the starts and ends of the columns that hold a table's text, which is weighted already."""
        n, d = features.shape
        words = None if texts else _as_words(features)
        self.words = self.words.new_tensor(words is not None)
        if words is None:
            deviation, mean = (
                torch.std_mean(features, 0, correction=0) if isinstance(features, Tensor) else column_moments(features)
            )
            self.weights = reciprocal(deviation.where(deviation > 1e-5 * mean.abs(), 0))
            for start, end in texts:  # standardised, thousands of rare words would drown the other columns
                self.weights[start:end] = 1
        else:
            rarity = (n / (1 + words.layout.columns.bincount(minlength=d))).log().clamp_min(0.01).sqrt()
            self.weights = rarity if _are_counts(words) else torch.ones_like(rarity)
        scaled = self.scaled(features)
        self.mean = scaled.mean(0) if isinstance(scaled, Tensor) else column_sums(scaled, scaled.values).float() / n
        self.axes, self.squares = principal_axes(scaled, self.mean, count)

    def scaled(self, features: Matrix) -> Matrix:
        if isinstance(features, Tensor):
            return normalize(features * self.weights) if self.words else features * self.weights
        weighted = features.with_values(features.values * self.weights[features.layout.columns])
        lengths = weighted.with_values(weighted.values.square()).row_sums()
        return weighted.scaled(reciprocal(lengths, 0.5)) if self.words else weighted

    def forward(self, features: Matrix, mask: Tensor | None = None, rotation: Tensor | None = None) -> Tensor:
        """The centred features along the axes, (n, k), or along `axes @ rotation`. A masked column is at its mean."""
        axes = self.axes if rotation is None else self.axes @ rotation
        axes = axes if mask is None else axes * mask[:, None]
        return (self.scaled(features) @ axes).float().sub_(self.mean @ axes)


def _as_words(features: Matrix) -> SparseMatrix | None:
    values = features if isinstance(features, Tensor) else features.values
    n, d = features.shape
    if int(values.count_nonzero()) > _WORDS_DENSITY * n * d:
        return None
    sparse = SparseMatrix.from_dense(features) if isinstance(features, Tensor) else features
    return sparse if like_words(sparse) else None


def _are_counts(words: SparseMatrix) -> bool:
    """Whole multiples of their row's least value, since `dataset.normalize` may have divided the rows already."""
    rows = words.layout.rows
    least = words.values.new_ones(words.shape[0]).scatter_reduce_(0, rows, words.values, "amin", include_self=False)
    multiples = words.values / least[rows]
    return bool(((multiples - multiples.round()).abs() < 1e-3).float().mean() > 0.9)
