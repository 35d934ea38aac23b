"""Principal components of features that may be sparse, or too many to copy."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from gasser.support.products import gram, product
from gasser.support.sparse import Matrix, SparseMatrix

_ROWS_AT_ONCE = 1 << 14
_OVERSAMPLING = 16
_ITERATIONS = 2


def principal_axes(features: Matrix, mean: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Axes (d, k) and the centred features' sum of squares along each, descending, with k ≤ `count`.

    Few columns are decomposed exactly. Many are first cut down to a subspace by randomised iteration.
    """
    n, d = features.shape
    if d <= 2 * count:
        return top_eigenpairs(sum(gram(rows - mean) for rows in row_blocks(features)), count)  # type: ignore[arg-type]
    start = np.random.default_rng(0).standard_normal((n, min(count + _OVERSAMPLING, n)), np.float32)
    scores = torch.from_numpy(start).to(mean.device)
    for _ in range(_ITERATIONS + 1):
        basis = orthonormal(product(features.T, scores.sub_(scores.mean(0))))
        scores = product(features, basis).sub_(mean @ basis)
    axes, squares = top_eigenpairs(gram(scores), count)
    return product(basis, axes), squares


def top_eigenpairs(matrix: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The top eigenvectors and their values: at least one, and else none whose value is only rounding error."""
    values, vectors = torch.linalg.eigh(matrix)
    values = values.flip(0)[:count]
    kept = max(1, int((values > 1e-6 * values[0]).sum()))
    vectors = vectors.flip(1)[:, :kept]
    # Each vector's largest entry is made positive, so that every solver and device gives the same sign.
    signs = vectors.gather(0, vectors.abs().argmax(0, keepdim=True)).sign()
    return (vectors * signs).contiguous(), values[:kept].clamp_min(1e-30)


def orthonormal(vectors: Tensor) -> Tensor:
    """Orthonormalises the columns by Cholesky QR, which is fast. A small ridge lets dependent ones fade to zero."""
    products = gram(vectors.double())  # in float32, the rounding of equal columns can outweigh the ridge
    products.diagonal().mul_(1 + 1e-5).add_(1e-30)
    lower = torch.linalg.cholesky(products)
    inverse = torch.linalg.solve_triangular(lower, torch.eye(len(lower)).to(lower), upper=False)
    return product(vectors, inverse.T.float())


def row_blocks(features: Matrix) -> Iterator[Tensor]:
    """Yields the features as dense blocks of rows."""
    for start in range(0, features.shape[0], _ROWS_AT_ONCE):
        end = min(start + _ROWS_AT_ONCE, features.shape[0])
        yield features.row_range(start, end).to_dense() if isinstance(features, SparseMatrix) else features[start:end]
