"""Eigenpairs at one end of the spectrum, by Chebyshev-filtered subspace iteration.

Iterating on a block of vectors finds repeated eigenvalues, which Lanczos solvers such as SciPy's `eigsh` silently miss.
A converged eigenpair is "locked": it leaves the block, and its direction is projected out of the block from then on.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from gasser.errors import GasserError
from gasser.spectrum.basis import orthonormal, ritz_pairs
from gasser.spectrum.operator import Operator
from gasser.support.products import product
from gasser.support.progress import progress
from gasser.support.sparse import SparseMatrix

EIGENVALUE_TOLERANCE = 1e-5  # eigenvalues that differ by at most this belong to one eigenspace
_SPARE_VECTORS = 24  # the block is wider than requested, which speeds up convergence
_MIN_SPARE_VECTORS = 8  # the block grows when it has fewer
_MAX_ROUNDS = 60
_MAX_DEGREE = 400
_MAX_LOG_GAIN = math.log(3e4)  # if a filter amplifies one direction much more than this, float32 loses the others
_CPU_CACHE_VALUES = 1_500_000  # about how many floats fit in the CPU's cache


def end_eigenpairs(
    operator: Operator, count: int, *, top: bool, skip_trivial: bool, tolerance: float = 1e-5
) -> tuple[Tensor, Tensor]:
    """Eigenvalues (k,) and eigenvectors (n, k), ordered from the top or the bottom of the spectrum inwards.

    k exceeds `count` if the last eigenvalue is repeated, so that its eigenspace is complete.
    """
    sign = 1.0 if top else -1.0  # the bottom of A's spectrum is the top of -A's
    subspace = _Subspace(operator, sign, count, skip_trivial, tolerance)
    for _ in range(_MAX_ROUNDS):
        subspace.estimate_pairs()
        if subspace.is_solved():
            values, order = subspace.values[: subspace.num_needed].sort(descending=True, stable=True)
            return sign * values, torch.cat([subspace.locked, subspace.block], 1)[:, order]
        subspace.lock_converged()
        subspace.widen_if_needed()
        subspace.filter_block()
    raise GasserError(
        f"The eigensolver did not converge on {count} eigenpairs, as on a very long chain. "
        "Use augmentation.band=uniform, which is approximate on large graphs, or augmentation=random."
    )


class _Subspace:
    """Estimates of the top eigenpairs of `sign * A`: the vectors `locked` (n, l) and then `block` (n, b).

    `values` (l + b,) covers both, and `residuals` (b,) the block. `num_needed` is `count` plus the last value's ties.
    """

    def __init__(self, operator: Operator, sign: float, count: int, skip_trivial: bool, tolerance: float) -> None:
        self.operator = operator
        self.count = count
        self.skip_trivial = skip_trivial
        self.tolerance = tolerance
        self.matrix = operator.to_float32(sign)
        dimension = operator.count_eigenpairs(skip_trivial)
        self.max_count = min(dimension, 2 * count + 500)  # limits k if the last eigenspace is huge
        self.max_width = min(dimension, self.max_count + _SPARE_VECTORS)
        self.block = operator.fixed_random_vectors(min(dimension, count + max(_SPARE_VECTORS, count // 4)))
        self.locked = self.block.new_zeros(operator.size, 0)
        self.num_locked = 0
        self.values = self.block.new_zeros(0)

    def estimate_pairs(self) -> None:
        basis = self._deflate(orthonormal(self._deflate(self.block)))
        block_values, self.block, self.residuals = ritz_pairs(self.matrix, basis)
        self.values = torch.cat([self.values[: self.num_locked], block_values])
        count_with_ties = int((self.values >= self.values[self.count - 1] - EIGENVALUE_TOLERANCE).sum())
        self.num_needed = min(self.max_count, count_with_ties)
        # The count of converged pairs ends at the first unconverged one.
        self.num_converged = self.num_locked + int((self.residuals <= self.tolerance).cumprod(0).sum())

    def is_solved(self) -> bool:
        if self.num_converged < self.num_needed:
            return False
        if self.num_needed == self.max_count:
            return True
        if self.num_needed == len(self.values):
            return False
        # The next eigenvalue must be accurate enough to be sure that it differs from the last needed one.
        eigengap = float(self.values[self.num_needed - 1] - self.values[self.num_needed])
        next_residual = float(self.residuals[max(0, self.num_needed - self.num_locked)])
        return next_residual <= max(self.tolerance, eigengap / 2)

    def lock_converged(self) -> None:
        num_to_lock = min(self.num_converged - self.num_locked, self.block.shape[1] - 1)  # the block keeps a vector
        self.locked = torch.cat([self.locked, self.block[:, :num_to_lock]], 1)
        self.num_locked += num_to_lock
        self.block = self.block[:, num_to_lock:]
        self.residuals = self.residuals[num_to_lock:]
        self.last_column = max(0, self.num_needed - self.num_locked - 1)  # the block's column for the last needed pair

    def widen_if_needed(self) -> None:
        width = len(self.values)
        if (self._is_stalled() or self.num_needed + _MIN_SPARE_VECTORS > width) and width < self.max_width:
            num_new = min(self.max_width, width * 3 // 2) - width
            self.block = torch.cat([self.block, self.operator.fixed_random_vectors(num_new, first_seed=width)], 1)

    def filter_block(self) -> None:
        """Damps the eigenvalues in [-1, cutoff], which must lie below the needed ones."""
        values, residuals = self.values[self.num_locked :], self.residuals
        last_value = float(values[self.last_column])
        margin = 1e-2 if self._is_stalled() and self.num_needed == self.max_count else 0
        cutoff = max(min(float(values[-1]), last_value - margin), -0.999)
        # While the first residual is large, the top eigenvalue may be far above its estimate, so assume 1.
        upper_bound = 1.0 if float(residuals[0]) > 0.05 else min(1.0, float(values[0] + residuals[0]))
        # After the needed pairs, the next one must converge too, to show that the last eigenspace is complete.
        num_to_refine = self.last_column + 2 if self.num_converged >= self.num_needed else self.last_column + 1
        reduction = float(residuals[:num_to_refine].max()) / self.tolerance
        degree = _filter_degree(reduction, last_value, upper_bound, cutoff)
        self.block = _apply_filter(self.matrix, self.block, cutoff, degree, self._deflate)

    def _is_stalled(self) -> bool:
        """Whether all the spare vectors share the last needed eigenvalue, so that no filter can separate them."""
        spread = float(self.values[self.num_locked + self.last_column]) - float(self.values[-1])
        return spread < EIGENVALUE_TOLERANCE and float(self.residuals[self.last_column]) < 1e-2

    def _deflate(self, vectors: Tensor) -> Tensor:
        """Projects out the locked eigenvectors, and the trivial ones if they are skipped."""
        if self.skip_trivial:
            vectors = self.operator.without_trivial(vectors)
        return vectors.sub_(product(self.locked, product(self.locked.T, vectors))) if self.num_locked else vectors


def _filter_degree(reduction: float, last_value: float, upper_bound: float, cutoff: float) -> int:
    """The degree that divides the residual at `last_value` by `reduction`, as far as float32 allows."""
    needed_degree = math.log(max(reduction, 1) * 3) / _log_gain(last_value, cutoff)  # 3 is a safety factor
    max_stable_degree = _MAX_LOG_GAIN / _log_gain(upper_bound, cutoff)
    return max(2, int(min(needed_degree + 1, max_stable_degree, _MAX_DEGREE)))


def _log_gain(value: float, cutoff: float) -> float:
    """The logarithm of the factor by which each degree of the filter amplifies the eigenvalue `value`."""
    return max(1e-6, math.acosh(max(1.0, (2 * value + 1 - cutoff) / (cutoff + 1))))


def _apply_filter(
    matrix: SparseMatrix, block: Tensor, cutoff: float, degree: int, deflate: Callable[[Tensor], Tensor]
) -> Tensor:
    """T(M) @ block, for the Chebyshev polynomial T of `degree`.

    M = (2 * matrix + (1 - cutoff) * I) / (1 + cutoff) maps the eigenvalues in [-1, cutoff] to [-1, 1], where |T| ≤ 1.
    """
    n = matrix.shape[0]
    nodes = torch.arange(n, device=matrix.device)
    diagonal = matrix.values.new_full((n,), (1 - cutoff) / 2)
    entries = torch.cat([matrix.values, diagonal]) * (4 / (cutoff + 1))
    rows = torch.cat([matrix.layout.rows, nodes])
    columns = torch.cat([matrix.layout.columns, nodes])
    doubled = SparseMatrix.from_entries(rows, columns, entries, matrix.shape)  # 2M
    # Rounding errors reintroduce the deflated directions, which grow fastest, so deflate every `period` steps.
    period = max(1, int(1.3 * _MAX_LOG_GAIN / _log_gain(1.0, cutoff)))
    # On the CPU, filter a multiple of 32 columns at a time, few enough to stay in the cache.
    chunk_width = max(32, _CPU_CACHE_VALUES // n // 32 * 32) if block.is_cpu else block.shape[1]
    filtered_chunks = []
    for chunk in progress(block.split(chunk_width, 1), "blocks", stage="Spectrum, one round"):
        previous = chunk.contiguous()
        current = (doubled @ previous).mul_(0.5)
        for step in range(1, degree):
            if step % period == 0:
                previous, current = deflate(previous), deflate(current)
            previous, current = current, (doubled @ current).sub_(previous)
        filtered_chunks.append(current)
    return torch.cat(filtered_chunks, 1)
