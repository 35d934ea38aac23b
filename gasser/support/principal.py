"""Principal components of features that may be sparse, or too large to copy."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from gasser.support.products import gram, product
from gasser.support.sparse import Matrix, SparseMatrix

_ROWS_AT_ONCE = 1 << 14
_OVERSAMPLING = 16
_POWER_ITERATIONS = 2
_RANK_TOLERANCE = 1e-6  # an eigenvalue below this fraction of the largest counts as 0
_RELATIVE_RIDGE = 1e-5
_ABSOLUTE_RIDGE = 1e-30  # for a column of zeros


def principal_axes(features: Matrix, mean: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Returns k ≤ `count` axes (d, k), and the centred features' sum of squares along each axis, descending.

    Up to `2 * count` columns are decomposed exactly. More use randomised subspace iteration (Halko et al. 2011).
    """
    n, d = features.shape
    if d <= 2 * count:
        scatter = sum(gram(rows - mean) for rows in row_blocks(features))  # (d, d)
        return top_eigenpairs(scatter, count)  # type: ignore[arg-type]
    start = np.random.default_rng(0).standard_normal((n, min(count + _OVERSAMPLING, n)), np.float32)
    scores = torch.from_numpy(start).to(mean.device)
    # The features are centred implicitly, so that sparse ones stay sparse. Below, p = count + _OVERSAMPLING.
    for _ in range(1 + _POWER_ITERATIONS):  # the first pass only finds the range
        scores.sub_(scores.mean(0))
        basis = orthonormal(product(features.T, scores))  # (d, p)
        scores = product(features, basis).sub_(mean @ basis)  # (n, p)
    axes, sums_of_squares = top_eigenpairs(gram(scores), count)
    return product(basis, axes), sums_of_squares


def top_eigenpairs(matrix: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The top `count` eigenvectors and eigenvalues. Eigenvalues near 0 are dropped, but one is always kept."""
    values, vectors = torch.linalg.eigh(matrix)
    values = values.flip(0)[:count]
    num_kept = max(1, int((values > _RANK_TOLERANCE * values[0]).sum()))
    vectors = vectors.flip(1)[:, :num_kept]
    # Each vector's largest entry is made positive, so that every solver and device gives the same sign.
    signs = vectors.gather(0, vectors.abs().argmax(0, keepdim=True)).sign()
    return (vectors * signs).contiguous(), values[:num_kept].clamp_min(1e-30)


def orthonormal(vectors: Tensor) -> Tensor:
    """Orthonormalises the columns by Cholesky QR, which is fast. A small ridge shrinks dependent columns to zero."""
    gram_matrix = gram(vectors.double())  # in float32, rounding errors could exceed the ridge
    gram_matrix.diagonal().mul_(1 + _RELATIVE_RIDGE).add_(_ABSOLUTE_RIDGE)
    lower = torch.linalg.cholesky(gram_matrix)
    inverse = torch.linalg.solve_triangular(lower, torch.eye(len(lower)).to(lower), upper=False)
    return product(vectors, inverse.T.float())


def row_blocks(features: Matrix) -> Iterator[Tensor]:
    for start in range(0, features.shape[0], _ROWS_AT_ONCE):
        end = min(start + _ROWS_AT_ONCE, features.shape[0])
        yield features.row_range(start, end).to_dense() if isinstance(features, SparseMatrix) else features[start:end]
