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
    matrix = operator.to_float32(sign)
    dimension = operator.count_eigenpairs(skip_trivial)
    max_count = min(dimension, 2 * count + 500)  # limits k if the last eigenspace is huge
    max_width = min(dimension, max_count + _SPARE_VECTORS)
    locked_values = matrix.values.new_zeros(0)
    locked = matrix.values.new_zeros(operator.size, 0)

    def deflate(vectors: Tensor) -> Tensor:
        """Projects out the locked eigenvectors, and the trivial ones if they are skipped."""
        if skip_trivial:
            vectors = operator.without_trivial(vectors)
        return vectors.sub_(product(locked, product(locked.T, vectors))) if locked.shape[1] else vectors

    width = min(dimension, count + max(_SPARE_VECTORS, count // 4))  # locked columns plus block columns
    block = operator.fixed_random_vectors(width)
    for _ in range(_MAX_ROUNDS):
        # Estimate the eigenpairs in the block's span, and return if all that are needed have converged.
        values, block, residuals = ritz_pairs(matrix, deflate(orthonormal(deflate(block))))
        all_values = torch.cat([locked_values, values])
        count_with_ties = int((all_values >= all_values[count - 1] - EIGENVALUE_TOLERANCE).sum())
        num_needed = min(max_count, count_with_ties)
        num_converged = int((residuals <= tolerance).cumprod(0).sum())  # counts up to the first unconverged pair
        has_converged = len(locked_values) + num_converged >= num_needed
        is_capped = num_needed == max_count
        if has_converged and (is_capped or _is_eigenspace_complete(all_values, residuals, num_needed, tolerance)):
            sorted_values, order = all_values[:num_needed].sort(descending=True, stable=True)
            return sign * sorted_values, torch.cat([locked, block], 1)[:, order]

        # Lock the converged pairs, but leave at least one vector in the block.
        num_to_lock = min(num_converged, len(values) - 1)
        locked_values = all_values[: len(locked_values) + num_to_lock]
        locked = torch.cat([locked, block[:, :num_to_lock]], 1)
        values, block, residuals = values[num_to_lock:], block[:, num_to_lock:], residuals[num_to_lock:]

        # Widen the block if it has few spare vectors, or if they all share the last needed eigenvalue.
        last_index = max(0, num_needed - len(locked_values) - 1)  # the block's column for the last needed pair
        last_value = float(values[last_index])
        is_stalled = last_value - float(values[-1]) < EIGENVALUE_TOLERANCE and float(residuals[last_index]) < 1e-2
        if (is_stalled or num_needed + _MIN_SPARE_VECTORS > width) and width < max_width:
            num_new = min(max_width, width * 3 // 2) - width
            block = torch.cat([block, operator.fixed_random_vectors(num_new, first_seed=width)], 1)
            width += num_new

        # Filter the block to damp the eigenvalues in [-1, cutoff], which must lie below the needed ones.
        margin = 1e-2 if is_stalled and is_capped else 0
        cutoff = max(min(float(values[-1]), last_value - margin), -0.999)
        # While the first residual is large, the top eigenvalue may be far above its estimate, so assume 1.
        upper_bound = 1.0 if float(residuals[0]) > 0.05 else min(1.0, float(values[0] + residuals[0]))
        # After the needed pairs, the next one must converge too, to show that the last eigenspace is complete.
        num_to_refine = last_index + 2 if has_converged else last_index + 1
        reduction = float(residuals[:num_to_refine].max()) / tolerance
        degree = _filter_degree(reduction, last_value, upper_bound, cutoff)
        block = _apply_filter(matrix, block, cutoff, degree, deflate)
    raise GasserError(
        f"The eigensolver did not converge on {count} eigenpairs, as on a very long chain. "
        "Use augmentation.band=uniform, which is approximate on large graphs, or augmentation=random."
    )


def _is_eigenspace_complete(all_values: Tensor, residuals: Tensor, num_needed: int, tolerance: float) -> bool:
    """Whether the next eigenvalue is accurate enough to be sure that it differs from the last needed one."""
    if num_needed == len(all_values):
        return False
    eigengap = float(all_values[num_needed - 1] - all_values[num_needed])
    num_locked = len(all_values) - len(residuals)  # `residuals` covers the block only
    next_residual = float(residuals[max(0, num_needed - num_locked)])
    return next_residual <= max(tolerance, eigengap / 2)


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
