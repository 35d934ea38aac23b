"""Approximate eigenpairs anywhere in the spectrum of a large graph."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from gasser.spectrum.basis import orthonormal, ritz_pairs
from gasser.spectrum.operator import Operator
from gasser.support.progress import progress

_DEGREE = 100  # of the Chebyshev filters
_DENSITY_PROBES = 16
_COLUMNS_AT_ONCE = 64
# A mixture of the eigenvectors that one filter passes has a residual near π / _DEGREE.
# A far smaller one shows that the filter found a single eigenspace.
SINGLE_EIGENSPACE_RESIDUAL = math.pi / _DEGREE / 8

ANGLES = np.linspace(0, math.pi, 4001)
_ORDERS = np.arange(_DEGREE + 1)
# Jackson's damping of each order's coefficient, which keeps a truncated series from ringing.
_STEP = math.pi / (_DEGREE + 2)
_JACKSON = (1 - _ORDERS / (_DEGREE + 2)) * np.cos(_ORDERS * _STEP)
_JACKSON += np.sin(_ORDERS * _STEP) / ((_DEGREE + 2) * math.tan(_STEP))


def energy_shares(operator: Operator, signals: Tensor) -> np.ndarray:
    """For each of ANGLES, the share of the signals' energy at eigenvalues above its cosine.

    This is the kernel polynomial method, smoothed over about π / 100.
    """
    moments = torch.stack([(term * signals).sum() for term in _chebyshev(operator, signals)]).cpu().numpy()
    weights = (_JACKSON * moments / moments[0])[1:] / _ORDERS[1:]
    shares = (ANGLES + 2 * np.sin(np.outer(ANGLES, _ORDERS[1:])) @ weights) / math.pi
    return np.maximum.accumulate(shares)  # rounding must not make them fall


def quantile_angles(operator: Operator, quantiles: np.ndarray, skip_trivial: bool) -> np.ndarray:
    """The arccosine of the eigenvalue at each quantile, where 0 is the top."""
    probes = _random_vectors(operator, _DENSITY_PROBES, first=2_000_000, skip_trivial=skip_trivial)
    return np.interp(quantiles, energy_shares(operator, probes), ANGLES)


def _random_vectors(operator: Operator, count: int, first: int, skip_trivial: bool) -> Tensor:
    vectors = operator.fixed_random_vectors(count, first)
    return operator.without_trivial(vectors) if skip_trivial else vectors


def interior_eigenpairs(operator: Operator, quantiles: np.ndarray, skip_trivial: bool) -> tuple[Tensor, Tensor]:
    """Ritz pairs of random vectors, each filtered to pass the eigenvalues near one quantile."""
    centres = quantile_angles(operator, quantiles, skip_trivial)
    # Each column holds the Chebyshev coefficients of a narrow peak at one centre.
    peaks = np.cos(np.outer(_ORDERS, centres)) * (_JACKSON * np.where(_ORDERS == 0, 1, 2))[:, None]
    block = _random_vectors(operator, len(quantiles), first=0, skip_trivial=skip_trivial)
    filters = torch.from_numpy(peaks).to(block).split(_COLUMNS_AT_ONCE, 1)
    blocks = progress(block.split(_COLUMNS_AT_ONCE, 1), "blocks", stage="Spectrum")
    for columns, coefficients in zip(blocks, filters, strict=True):
        total = torch.zeros_like(columns, memory_format=torch.contiguous_format)
        for term, coefficient in zip(_chebyshev(operator, columns.contiguous()), coefficients, strict=True):
            total.addcmul_(term, coefficient)
        columns.copy_(total)
    block = orthonormal(block)
    block = orthonormal(operator.without_trivial(block) if skip_trivial else block)
    values, vectors, _ = ritz_pairs(operator.single(), block)
    return values, vectors


def _chebyshev(operator: Operator, vectors: Tensor) -> Iterator[Tensor]:
    """T_0(A) X, T_1(A) X and so on, for the vectors X."""
    doubled = operator.single(2)
    previous, current = vectors, (doubled @ vectors) / 2
    yield previous
    for _ in range(_DEGREE):
        yield current
        previous, current = current, (doubled @ current).sub_(previous)
