"""Approximate eigenpairs anywhere in the spectrum of a large graph, by Chebyshev filters of the normalised adjacency A.

An eigenvalue is written as cos θ, so that the angle θ runs from 0 at the top of the spectrum to π at the bottom.
"""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from gasser.spectrum.basis import orthonormal, ritz_pairs
from gasser.spectrum.operator import Operator
from gasser.support.progress import progress

_DEGREE = 100  # of the Chebyshev filters
_DENSITY_VECTORS = 16  # the number of random vectors that estimate the density of eigenvalues
_DENSITY_SEED = 2_000_000  # far from the seeds of the filtered vectors, so that the two sets are independent
_COLUMNS_AT_ONCE = 64
# A filtered vector usually mixes nearby eigenvalues, which gives it a residual near π / _DEGREE.
# A residual far below that means that it lies in a single eigenspace.
SINGLE_EIGENSPACE_RESIDUAL = math.pi / _DEGREE / 8

ANGLES = np.linspace(0, math.pi, 4001)  # the grid of θ on which energies are evaluated
_ORDERS = np.arange(_DEGREE + 1)
# The Jackson kernel: a factor for each order's coefficient, which removes a truncated series' Gibbs oscillations.
_JACKSON_ANGLE = math.pi / (_DEGREE + 2)
_JACKSON = (1 - _ORDERS / (_DEGREE + 2)) * np.cos(_ORDERS * _JACKSON_ANGLE)
_JACKSON += np.sin(_ORDERS * _JACKSON_ANGLE) / ((_DEGREE + 2) * math.tan(_JACKSON_ANGLE))


def energy_shares(operator: Operator, signals: Tensor) -> np.ndarray:
    """For each θ in ANGLES, the share of the energy (squared norm) of `signals` (n, k) at eigenvalues above cos θ.

    It uses the kernel polynomial method, whose resolution in θ is about π / _DEGREE.
    """
    moments = torch.stack([(term * signals).sum() for term in _chebyshev_terms(operator, signals)]).cpu().numpy()
    damped_moments = _JACKSON * moments / moments[0]
    # The density is (1 + 2 Σ μⱼ cos jθ) / π for the moments μ, so its integral is (θ + 2 Σ μⱼ sin(jθ) / j) / π.
    sine_weights = damped_moments[1:] / _ORDERS[1:]
    shares = (ANGLES + 2 * np.sin(np.outer(ANGLES, _ORDERS[1:])) @ sine_weights) / math.pi
    return np.maximum.accumulate(shares)  # keeps the shares non-decreasing despite rounding


def quantile_angles(operator: Operator, quantiles: np.ndarray, skip_trivial: bool) -> np.ndarray:
    """The estimated θ of the eigenvalue at each quantile of the spectrum. Quantile 0 is the largest eigenvalue."""
    vectors = _random_vectors(operator, _DENSITY_VECTORS, first_seed=_DENSITY_SEED, skip_trivial=skip_trivial)
    return np.interp(quantiles, energy_shares(operator, vectors), ANGLES)


def _random_vectors(operator: Operator, count: int, first_seed: int, skip_trivial: bool) -> Tensor:
    vectors = operator.fixed_random_vectors(count, first_seed)
    return operator.without_trivial(vectors) if skip_trivial else vectors


def interior_eigenpairs(operator: Operator, quantiles: np.ndarray, skip_trivial: bool) -> tuple[Tensor, Tensor]:
    """Approximate eigenvalues (k,) and eigenvectors (n, k) near k quantiles of the spectrum.

    One random vector is band-pass filtered for each quantile. The result is the Ritz pairs of those vectors' span.
    """
    centre_angles = quantile_angles(operator, quantiles, skip_trivial)
    block = _random_vectors(operator, len(quantiles), first_seed=0, skip_trivial=skip_trivial)
    _band_pass_in_place(operator, block, centre_angles)
    # Orthonormalise twice, since one pass is inaccurate for nearly dependent columns.
    block = orthonormal(block)
    block = orthonormal(operator.without_trivial(block) if skip_trivial else block)
    values, vectors, _ = ritz_pairs(operator.to_float32(), block)
    return values, vectors


def _band_pass_in_place(operator: Operator, block: Tensor, centre_angles: np.ndarray) -> None:
    """Filters column j of `block` (n, k) by the Chebyshev series of a narrow peak at `centre_angles[j]`."""
    order_weights = _JACKSON * np.where(_ORDERS == 0, 1, 2)
    all_coefficients = np.cos(np.outer(_ORDERS, centre_angles)) * order_weights[:, None]  # (_DEGREE + 1, k)
    coefficient_chunks = torch.from_numpy(all_coefficients).to(block).split(_COLUMNS_AT_ONCE, 1)
    column_chunks = progress(block.split(_COLUMNS_AT_ONCE, 1), "blocks", stage="Spectrum")
    for columns, coefficients in zip(column_chunks, coefficient_chunks, strict=True):
        filtered = torch.zeros_like(columns, memory_format=torch.contiguous_format)
        for term, coefficient in zip(_chebyshev_terms(operator, columns.contiguous()), coefficients, strict=True):
            filtered.addcmul_(term, coefficient)
        columns.copy_(filtered)


def _chebyshev_terms(operator: Operator, vectors: Tensor) -> Iterator[Tensor]:
    """Yields T_j(A) @ vectors for j from 0 to _DEGREE, where T_j is the Chebyshev polynomial of order j."""
    doubled = operator.to_float32(scale=2)  # 2A
    previous, current = vectors, (doubled @ vectors) / 2
    yield previous
    for _ in range(_DEGREE):
        yield current
        previous, current = current, (doubled @ current).sub_(previous)
