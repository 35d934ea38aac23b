"""Eigenpairs at one end of the spectrum, by Chebyshev-filtered subspace iteration.

A block of vectors finds repeated eigenvalues, which Lanczos solvers such as SciPy's `eigsh` miss in silence.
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

EQUAL_WITHIN = 1e-5
_SPARE_VECTORS = 24  # beyond those wanted, which converge faster in a wider block
_MAX_ROUNDS = 60
_MAX_DEGREE = 400
# float32 keeps a direction only while no other outgrows it by much more than this (as a logarithm).
_MAX_GROWTH = math.log(3e4)
_CPU_CACHE_VALUES = 1_500_000


def end_eigenpairs(
    operator: Operator, count: int, *, top: bool, skip_trivial: bool, tolerance: float = 1e-5
) -> tuple[Tensor, Tensor]:
    """At least `count` pairs, from the chosen end inwards: more where that completes the last eigenspace."""
    sign = 1.0 if top else -1.0
    matrix = operator.single(sign)
    dimension = operator.count_eigenpairs(skip_trivial)
    most = min(dimension, 2 * count + 500)  # pairs to return, however large the last eigenspace is
    max_width = min(dimension, most + _SPARE_VECTORS)
    found_values = matrix.values.new_zeros(0)
    found = matrix.values.new_zeros(operator.size, 0)

    def deflate(vectors: Tensor) -> Tensor:
        """Removes the directions that are already known."""
        if skip_trivial:
            vectors = operator.without_trivial(vectors)
        return vectors.sub_(product(found, product(found.T, vectors))) if found.shape[1] else vectors

    width = min(dimension, count + max(_SPARE_VECTORS, count // 4))  # of the found vectors and the block together
    block = operator.fixed_random_vectors(width)
    for _ in range(_MAX_ROUNDS):
        values, block, errors = ritz_pairs(matrix, deflate(orthonormal(deflate(block))))
        spectrum = torch.cat([found_values, values])
        wanted = min(most, int((spectrum >= spectrum[count - 1] - EQUAL_WITHIN).sum()))  # `count`, and any ties
        converged = int((errors <= tolerance).cumprod(0).sum())  # the block's pairs before its first unconverged one
        found_all = len(found_values) + converged >= wanted
        if found_all and (wanted == most or _next_lies_apart(spectrum, errors, wanted, tolerance)):
            ordered, order = spectrum[:wanted].sort(descending=True, stable=True)
            return sign * ordered, torch.cat([found, block], 1)[:, order]

        # Converged pairs leave the block.
        locked = min(converged, len(values) - 1)
        found_values = spectrum[: len(found_values) + locked]
        found = torch.cat([found, block[:, :locked]], 1)
        values, block, errors = values[locked:], block[:, locked:], errors[locked:]

        # The block grows where it ends too near the last wanted pair.
        last = max(0, wanted - len(found_values) - 1)  # that pair's place in the block
        slowest = float(values[last])
        stalled = slowest - float(values[-1]) < EQUAL_WITHIN and float(errors[last]) < 1e-2
        if (stalled or wanted + 8 > width) and width < max_width:
            more = min(max_width, width * 3 // 2) - width
            block = torch.cat([block, operator.fixed_random_vectors(more, width)], 1)
            width += more

        # The filter damps [-1, cutoff]; it must stay below the pairs that are wanted.
        margin = 1e-2 if stalled and wanted == most else 0
        cutoff = max(min(float(values[-1]), slowest - margin), -0.999)
        # An unconverged block may hide eigenvalues far above its best Ritz value.
        highest = 1.0 if float(errors[0]) > 0.05 else min(1.0, float(values[0] + errors[0]))
        watched = last + 2 if found_all else last + 1  # once all are found, the next pair has to converge too
        degree = _degree(float(errors[:watched].max()) / tolerance, slowest, highest, cutoff)
        block = _filtered(matrix, block, cutoff, degree, deflate)
    raise GasserError(
        f"The eigensolver did not converge on {count} eigenpairs, as on a very long chain. "
        "Use augmentation.band=uniform, which is approximate on large graphs, or augmentation=random."
    )


def _next_lies_apart(spectrum: Tensor, errors: Tensor, wanted: int, tolerance: float) -> bool:
    """Whether the next pair is too well converged to be one more member of the last eigenspace."""
    if wanted == len(spectrum):
        return False
    gap = float(spectrum[wanted - 1] - spectrum[wanted])
    found = len(spectrum) - len(errors)  # these have left the block, and have no errors
    return float(errors[max(0, wanted - found)]) <= max(tolerance, gap / 2)


def _degree(reduction: float, slowest: float, highest: float, cutoff: float) -> int:
    """A degree that divides the error at `slowest` by `reduction`, or a lower one if `highest` would grow too much."""
    needed = math.log(max(reduction, 1) * 3) / _rate(slowest, cutoff)
    return max(2, int(min(needed + 1, _MAX_GROWTH / _rate(highest, cutoff), _MAX_DEGREE)))


def _rate(value: float, cutoff: float) -> float:
    """The logarithm of the filter's gain at `value`, for each degree."""
    return max(1e-6, math.acosh(max(1.0, (2 * value + 1 - cutoff) / (cutoff + 1))))


def _filtered(
    matrix: SparseMatrix, block: Tensor, cutoff: float, degree: int, deflate: Callable[[Tensor], Tensor]
) -> Tensor:
    """T(M) times the block, for the Chebyshev polynomial T of `degree`. M is the matrix, [-1, cutoff] mapped to ±1."""
    n = matrix.shape[0]
    nodes = torch.arange(n, device=matrix.device)
    entries = torch.cat([matrix.values, matrix.values.new_full((n,), (1 - cutoff) / 2)]) * (4 / (cutoff + 1))
    rows = torch.cat([matrix.layout.rows, nodes])
    columns = torch.cat([matrix.layout.columns, nodes])
    doubled = SparseMatrix.from_entries(rows, columns, entries, matrix.shape)  # 2M
    # Known directions come back as rounding errors and grow fastest, so they are removed every `period` steps.
    period = max(1, int(1.3 * _MAX_GROWTH / _rate(1.0, cutoff)))
    # A few columns at a time stay in the processor's cache through all the steps.
    part_width = max(32, _CPU_CACHE_VALUES // n // 32 * 32) if block.is_cpu else block.shape[1]
    results = []
    for part in progress(block.split(part_width, 1), "blocks", stage="Spectrum, one round"):
        previous = part.contiguous()
        current = (doubled @ previous).mul_(0.5)
        for done in range(1, degree):
            if done % period == 0:
                previous, current = deflate(previous), deflate(current)
            previous, current = current, (doubled @ current).sub_(previous)
        results.append(current)
    return torch.cat(results, 1)
