"""Bases of subspaces."""

from itertools import pairwise

import torch
from torch import Tensor

from gasser.spectrum.operator import Operator
from gasser.support.products import gram, product
from gasser.support.sparse import SparseMatrix

_ROWS_AT_ONCE = 16_384


def fix_basis(operator: Operator, values: Tensor, vectors: Tensor, tolerance: float) -> None:
    """Gives each eigenspace, in place, a basis that does not depend on how it was solved.

    A sign or a rotation within an eigenspace would change GASSER's views. The basis is the QR
    factorisation of fixed random vectors projected onto the space.
    """
    jumps = (values.diff().abs() > tolerance).nonzero().squeeze(1) + 1
    bounds = [0, *jumps.tolist(), len(values)]
    spaces = [(start, end) for start, end in pairwise(bounds) if end - start > 1]  # of the repeated eigenvalues
    widest = max((end - start for start, end in spaces), default=1)
    anchors = operator.fixed_random_vectors(widest, first=1_000_000).to(vectors.dtype)
    vectors *= torch.where(anchors[:, 0] @ vectors < 0, -1, 1)  # a simple eigenvalue needs only a sign
    for start, end in spaces:
        space = vectors[:, start:end]
        rotation, triangle = torch.linalg.qr((space.T @ anchors[:, : end - start]).double())
        space.copy_(space @ (rotation * triangle.diagonal().sign()).to(space.dtype))


def precise_gram(vectors: Tensor) -> Tensor:
    """VᵀV in float64, without holding a float64 copy of the vectors."""
    total = vectors.new_zeros(vectors.shape[1], vectors.shape[1], dtype=torch.float64)
    for rows in vectors.split(_ROWS_AT_ONCE):
        total += gram(rows.double())
    return total


def orthonormal(vectors: Tensor) -> Tensor:
    """A basis of the columns' span by Cholesky QR, orthonormal to about 1e-7 times their condition number."""
    overlaps = precise_gram(vectors)
    scale = overlaps.diagonal().clamp_min(1e-300).rsqrt()
    overlaps *= scale[:, None] * scale
    overlaps.diagonal().add_(1e-12)
    triangle = torch.linalg.cholesky(overlaps, upper=True)
    mix = torch.linalg.solve_triangular(triangle, torch.diag(scale), upper=True, left=False)
    return product(vectors, mix.float())


def ritz_pairs(matrix: SparseMatrix, basis: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Values (descending), vectors and residuals of the best eigenpairs in a nearly orthonormal basis."""
    images = matrix @ basis
    # With BᵀB = L Lᵀ for the basis B, the small problem to solve is that of L⁻¹ (BᵀAB) L⁻ᵀ.
    lower = torch.linalg.cholesky(gram(basis).double())
    half = torch.linalg.solve_triangular(lower, product(basis.T, images).double(), upper=False)
    projected = torch.linalg.solve_triangular(lower, half.T, upper=False)
    values, rotation = torch.linalg.eigh(projected)
    rotation = torch.linalg.solve_triangular(lower.T, rotation.flip(1), upper=True).float()
    values = values.flip(0).float()
    vectors = product(basis, rotation)
    return values, vectors, residuals(matrix, values, vectors)


def residuals(matrix: SparseMatrix, values: Tensor, vectors: Tensor) -> Tensor:
    """‖Aφ - ωφ‖ for each eigenpair."""
    return (matrix @ vectors).addcmul_(vectors, values, value=-1).square_().sum(0).sqrt()
