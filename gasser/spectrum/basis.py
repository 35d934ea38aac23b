"""Linear algebra for the eigensolvers: orthonormal bases, Ritz pairs and residuals. Vectors are columns, (n, k)."""

from itertools import pairwise

import torch
from torch import Tensor

from gasser.spectrum.operator import Operator
from gasser.support.products import gram, product
from gasser.support.sparse import SparseMatrix

_ROWS_AT_ONCE = 16_384
_BASIS_SEED = 1_000_000  # far from the seeds of the solvers' start vectors, so that the vectors are independent


def canonicalise_basis(operator: Operator, values: Tensor, vectors: Tensor, tolerance: float) -> None:
    """Replaces the basis of each eigenspace, in place, with one that does not depend on the solver.

    A solver's signs and rotations within an eigenspace are arbitrary, and would change GASSER's views. The new basis
    is fixed random vectors, projected onto the eigenspace and orthonormalised. `values` must be sorted.
    """
    eigenspace_starts = (values.diff().abs() > tolerance).nonzero().squeeze(1) + 1
    bounds = [0, *eigenspace_starts.tolist(), len(values)]
    repeated_ranges = [(start, end) for start, end in pairwise(bounds) if end - start > 1]
    max_multiplicity = max((end - start for start, end in repeated_ranges), default=1)
    random_vectors = operator.fixed_random_vectors(max_multiplicity, first_seed=_BASIS_SEED).to(vectors.dtype)
    # Fix each vector's sign, which is all that a simple eigenvalue needs.
    signs = torch.where(random_vectors[:, 0] @ vectors < 0, -1, 1)
    vectors *= signs
    for start, end in repeated_ranges:
        eigenspace = vectors[:, start:end]
        projections = eigenspace.T @ random_vectors[:, : end - start]
        q, r = torch.linalg.qr(projections.double())
        rotation = q * r.diagonal().sign()  # QR is unique once R's diagonal is positive
        eigenspace.copy_(eigenspace @ rotation.to(eigenspace.dtype))


def precise_gram(vectors: Tensor) -> Tensor:
    """VᵀV in float64, without holding a float64 copy of the vectors."""
    total = vectors.new_zeros(vectors.shape[1], vectors.shape[1], dtype=torch.float64)
    for rows in vectors.split(_ROWS_AT_ONCE):
        total += gram(rows.double())
    return total


def orthonormal(vectors: Tensor) -> Tensor:
    """A basis of the columns' span by Cholesky QR, orthonormal to about 1e-7 times their condition number."""
    gram_matrix = precise_gram(vectors)
    inverse_norms = gram_matrix.diagonal().clamp_min(1e-300).rsqrt()  # the floor is for a column of zeros
    gram_matrix *= inverse_norms[:, None] * inverse_norms  # as if the columns had length 1
    gram_matrix.diagonal().add_(1e-12)  # keeps it positive definite if columns are dependent
    r = torch.linalg.cholesky(gram_matrix, upper=True)
    transform = torch.linalg.solve_triangular(r, torch.diag(inverse_norms), upper=True, left=False)  # diag(…) R⁻¹
    return product(vectors, transform.float())


def ritz_pairs(matrix: SparseMatrix, basis: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Rayleigh-Ritz: the best eigenvalues (descending) and eigenvectors in the basis's span, and their residuals."""
    matrix_times_basis = matrix @ basis
    # The basis B is only nearly orthonormal. With BᵀB = L Lᵀ, the (k, k) matrix to solve is L⁻¹ (BᵀAB) L⁻ᵀ.
    lower = torch.linalg.cholesky(gram(basis).double())
    projected = product(basis.T, matrix_times_basis).double()  # BᵀAB
    projected = torch.linalg.solve_triangular(lower, projected, upper=False)
    projected = torch.linalg.solve_triangular(lower, projected.T, upper=False)
    values, rotation = torch.linalg.eigh(projected)
    # The flips put the pairs in descending order, and L⁻ᵀ turns the eigenvectors into coefficients of B's columns.
    coefficients = torch.linalg.solve_triangular(lower.T, rotation.flip(1), upper=True).float()
    values = values.flip(0).float()
    vectors = product(basis, coefficients)
    return values, vectors, residuals(matrix, values, vectors)


def residuals(matrix: SparseMatrix, values: Tensor, vectors: Tensor) -> Tensor:
    """‖matrix @ vector - value * vector‖ for each eigenpair."""
    errors = (matrix @ vectors).addcmul_(vectors, values, value=-1)
    return errors.square_().sum(0).sqrt()
