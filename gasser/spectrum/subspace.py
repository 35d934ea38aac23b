"""Eigenpairs at one end of the spectrum of the normalised adjacency A, by Chebyshev-filtered subspace iteration.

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
_SPARE_SHARE = 0.25  # of the requested count; used if that gives more spare vectors
_MIN_SPARE_VECTORS = 8  # the block grows when it has fewer
_GROWTH_FACTOR = 1.5
_MAX_TIED_VECTORS = 500  # at most 2 * count plus this many eigenpairs are solved, even if the last eigenspace is larger
_STALLED_RESIDUAL = 1e-2  # below this residual, equal estimates are taken to be one repeated eigenvalue
_STALLED_MARGIN = 1e-2  # how far below such an eigenvalue the filter's cutoff is put
_RELIABLE_RESIDUAL = 0.05  # below this residual, the first estimate plus its residual bounds the top eigenvalue
_MIN_CUTOFF = -0.999  # keeps the damped interval [-1, cutoff] from being empty
_MAX_ROUNDS = 60
_MAX_DEGREE = 400
_MAX_LOG_GAIN = math.log(3e4)  # if a filter amplifies one direction much more than this, float32 loses the others
_MAX_LOG_GAIN_OF_DEFLATED = 1.3 * _MAX_LOG_GAIN  # deflated directions start as rounding errors, so may grow more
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
    """Estimates of the top eigenpairs of `sign * A`, in descending order: the locked pairs, and then the block's."""

    def __init__(self, operator: Operator, sign: float, count: int, skip_trivial: bool, tolerance: float) -> None:
        self.operator = operator
        self.count = count
        self.skip_trivial = skip_trivial
        self.tolerance = tolerance
        self.matrix = operator.to_float32(sign)
        dimension = operator.count_eigenpairs(skip_trivial)
        self.max_count = min(dimension, 2 * count + _MAX_TIED_VECTORS)
        self.max_width = min(dimension, self.max_count + _SPARE_VECTORS)
        self.num_needed = count  # `count`, plus the later pairs that share the last eigenvalue
        self.num_converged = 0  # the number of pairs before the first unconverged one

        num_spare = max(_SPARE_VECTORS, int(_SPARE_SHARE * count))
        initial_width = min(dimension, count + num_spare)
        self.block = operator.fixed_random_vectors(initial_width)  # (n, b)
        self.block_values = self.block.new_zeros(0)  # (b,) once estimated
        self.block_residuals = self.block.new_zeros(0)  # (b,) once estimated
        self.locked = self.block.new_zeros(operator.size, 0)  # (n, l)
        self.locked_values = self.block.new_zeros(0)  # (l,)

    @property
    def values(self) -> Tensor:
        return torch.cat([self.locked_values, self.block_values])

    @property
    def num_locked(self) -> int:
        return len(self.locked_values)

    @property
    def last_needed_column(self) -> int:
        """The block's column that holds the last needed pair, or 0 if that pair is locked."""
        return max(0, self.num_needed - self.num_locked - 1)

    def estimate_pairs(self) -> None:
        basis = orthonormal(self._deflate(self.block))
        basis = self._deflate(basis)  # again, since orthonormalising amplifies rounding errors
        self.block_values, self.block, self.block_residuals = ritz_pairs(self.matrix, basis)
        values = self.values
        count_with_ties = int((values >= values[self.count - 1] - EIGENVALUE_TOLERANCE).sum())
        self.num_needed = min(self.max_count, count_with_ties)
        self.num_converged = self.num_locked + _count_leading_true(self.block_residuals <= self.tolerance)

    def is_solved(self) -> bool:
        values = self.values
        if self.num_converged < self.num_needed:
            return False
        if self.num_needed == self.max_count:
            return True
        if self.num_needed == len(values):  # the last eigenspace may extend beyond the block
            return False
        # The next eigenvalue must be accurate enough to be sure that it differs from the last needed one.
        eigengap = float(values[self.num_needed - 1] - values[self.num_needed])
        next_column = max(0, self.num_needed - self.num_locked)
        return float(self.block_residuals[next_column]) <= max(self.tolerance, eigengap / 2)

    def lock_converged(self) -> None:
        num_to_lock = min(self.num_converged - self.num_locked, self.block.shape[1] - 1)  # the block keeps a vector
        self.locked = torch.cat([self.locked, self.block[:, :num_to_lock]], 1)
        self.locked_values = torch.cat([self.locked_values, self.block_values[:num_to_lock]])
        self.block = self.block[:, num_to_lock:]
        self.block_values = self.block_values[num_to_lock:]
        self.block_residuals = self.block_residuals[num_to_lock:]

    def widen_if_needed(self) -> None:
        """Appends random vectors, which get their estimates in the next round."""
        width = len(self.values)
        needs_more_vectors = self._is_stalled() or self.num_needed + _MIN_SPARE_VECTORS > width
        if needs_more_vectors and width < self.max_width:
            num_new = min(self.max_width, int(_GROWTH_FACTOR * width)) - width
            self.block = torch.cat([self.block, self.operator.fixed_random_vectors(num_new, first_seed=width)], 1)

    def filter_block(self) -> None:
        """Damps the eigenvalues in [-1, cutoff], which must lie below the needed ones."""
        last_needed_value = float(self.block_values[self.last_needed_column])
        cutoff = self._cutoff(last_needed_value)
        num_to_refine = self.last_needed_column + 1
        if self.num_converged >= self.num_needed:
            num_to_refine += 1  # the next pair must converge too, to show that the last eigenspace is complete
        reduction = float(self.block_residuals[:num_to_refine].max()) / self.tolerance
        degree = _filter_degree(reduction, last_needed_value, self._upper_bound(), cutoff)
        self.block = _apply_filter(self.matrix, self.block, cutoff, degree, self._deflate)

    def _cutoff(self, last_needed_value: float) -> float:
        cutoff = min(float(self.block_values[-1]), last_needed_value)
        if self._is_stalled() and self.num_needed == self.max_count:
            # The block cannot widen past the repeated eigenvalue, so the cutoff must be moved below it.
            cutoff = min(cutoff, last_needed_value - _STALLED_MARGIN)
        return max(cutoff, _MIN_CUTOFF)

    def _upper_bound(self) -> float:
        """An upper bound of the eigenvalues that are not yet locked. No eigenvalue exceeds 1."""
        if float(self.block_residuals[0]) > _RELIABLE_RESIDUAL:
            return 1.0
        return min(1.0, float(self.block_values[0] + self.block_residuals[0]))

    def _is_stalled(self) -> bool:
        """Whether all the spare vectors share the last needed eigenvalue, so that no filter can separate them."""
        column = self.last_needed_column
        spread = float(self.block_values[column]) - float(self.block_values[-1])
        return spread < EIGENVALUE_TOLERANCE and float(self.block_residuals[column]) < _STALLED_RESIDUAL

    def _deflate(self, vectors: Tensor) -> Tensor:
        """Projects out the locked eigenvectors, and the trivial ones if they are skipped."""
        if self.skip_trivial:
            vectors = self.operator.without_trivial(vectors)
        return vectors.sub_(product(self.locked, product(self.locked.T, vectors))) if self.num_locked else vectors


def _count_leading_true(mask: Tensor) -> int:
    flags = mask.tolist()
    return flags.index(False) if False in flags else len(flags)


def _damped_interval(cutoff: float) -> tuple[float, float]:
    """The centre and the half-width of [-1, cutoff]."""
    return (cutoff - 1) / 2, (cutoff + 1) / 2


def _filter_degree(reduction: float, last_value: float, upper_bound: float, cutoff: float) -> int:
    """The degree that divides the residual at `last_value` by `reduction`, as far as float32 allows."""
    needed_degree = math.log(max(reduction, 1) * 3) / _log_gain(last_value, cutoff)  # 3 is a safety factor
    max_stable_degree = _MAX_LOG_GAIN / _log_gain(upper_bound, cutoff)
    return max(2, int(min(needed_degree + 1, max_stable_degree, _MAX_DEGREE)))


def _log_gain(value: float, cutoff: float) -> float:
    """The logarithm of the factor by which each degree of the filter amplifies the eigenvalue `value`."""
    centre, half_width = _damped_interval(cutoff)
    mapped_value = max(1.0, (value - centre) / half_width)
    return max(1e-6, math.acosh(mapped_value))  # never 0, since callers divide by it


def _apply_filter(
    matrix: SparseMatrix, block: Tensor, cutoff: float, degree: int, deflate: Callable[[Tensor], Tensor]
) -> Tensor:
    """T(M) @ block, for the Chebyshev polynomial T of `degree`.

    M = (matrix - centre * I) / half_width maps the eigenvalues in [-1, cutoff] to [-1, 1], where |T| ≤ 1.
    """
    doubled = _doubled_filter_matrix(matrix, cutoff)
    # Rounding errors reintroduce the deflated directions, which grow fastest, so deflate every `period` steps.
    period = max(1, int(_MAX_LOG_GAIN_OF_DEFLATED / _log_gain(1.0, cutoff)))
    filtered_chunks = []
    for chunk in progress(block.split(_chunk_width(block), 1), "blocks", stage="Spectrum, one round"):
        # T_0 = I, T_1 = M, and T_{j+1} = 2 M T_j - T_{j-1}.
        previous = chunk.contiguous()
        current = (doubled @ previous).mul_(0.5)
        for step in range(1, degree):
            if step % period == 0:
                previous, current = deflate(previous), deflate(current)
            previous, current = current, (doubled @ current).sub_(previous)
        filtered_chunks.append(current)
    return torch.cat(filtered_chunks, 1)


def _chunk_width(block: Tensor) -> int:
    """How many columns to filter at a time. On the CPU it is a multiple of 32, small enough to stay in the cache."""
    if not block.is_cpu:
        return block.shape[1]
    columns_in_cache = _CPU_CACHE_VALUES // len(block)
    return max(32, columns_in_cache // 32 * 32)


def _doubled_filter_matrix(matrix: SparseMatrix, cutoff: float) -> SparseMatrix:
    """2M = 2 * (matrix - centre * I) / half_width. `matrix` has no diagonal entries."""
    centre, half_width = _damped_interval(cutoff)
    nodes = torch.arange(matrix.shape[0], device=matrix.device)
    diagonal = matrix.values.new_full((len(nodes),), -centre)
    entries = torch.cat([matrix.values, diagonal]) * (2 / half_width)
    rows = torch.cat([matrix.layout.rows, nodes])
    columns = torch.cat([matrix.layout.columns, nodes])
    return SparseMatrix.from_entries(rows, columns, entries, matrix.shape)
