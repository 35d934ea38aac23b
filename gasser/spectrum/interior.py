"""Approximate eigenpairs anywhere in the spectrum of a large graph."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from gasser.spectrum.basis import orthonormal, ritz_pairs
from gasser.spectrum.operator import Operator

_DEGREE = 100
_DENSITY_PROBES = 16
_COLUMNS_AT_ONCE = 64
# A mixture of the eigenvectors that one filter passes has a residual near π / _DEGREE.
# A far smaller one shows that the filter found a single eigenspace.
SINGLE_EIGENSPACE_RESIDUAL = math.pi / _DEGREE / 8


def interior_eigenpairs(
    operator: Operator, quantiles: np.ndarray, skip_trivial: bool
) -> tuple[Tensor, Tensor]:
    """Ritz pairs of random vectors, each filtered to pass the eigenvalues near one quantile (0 is the top)."""
    orders = np.arange(_DEGREE + 1)
    step = math.pi / (_DEGREE + 2)
    jackson = ((_DEGREE + 2 - orders) * np.cos(orders * step) + np.sin(orders * step) / math.tan(step)) / (
        _DEGREE + 2
    )

    def start(count: int, first: int) -> Tensor:
        vectors = operator.fixed_random_vectors(count, first)
        return operator.without_trivial(vectors) if skip_trivial else vectors

    # The kernel polynomial method gives the share of the eigenvalues above cos(angle).
    probes = start(_DENSITY_PROBES, 2_000_000)
    moments = torch.stack([(term * probes).sum() for term in _chebyshev(operator, probes)]).cpu().numpy()
    angles = np.linspace(0, math.pi, 4001)
    weights = (jackson * moments / moments[0] / np.maximum(orders, 1))[1:]
    shares = (angles + 2 * np.sin(np.outer(angles, orders[1:])) @ weights) / math.pi
    centres = np.interp(quantiles, np.maximum.accumulate(shares), angles)

    peaks = np.cos(np.outer(orders, centres)) * (jackson * np.where(orders == 0, 1, 2))[:, None]
    coefficients = torch.from_numpy(peaks).float().to(probes.device)
    block = start(len(quantiles), 0)
    for columns, some in zip(
        block.split(_COLUMNS_AT_ONCE, 1), coefficients.split(_COLUMNS_AT_ONCE, 1), strict=True
    ):
        total = torch.zeros_like(columns, memory_format=torch.contiguous_format)
        for term, coefficient in zip(_chebyshev(operator, columns.contiguous()), some, strict=True):
            total.addcmul_(term, coefficient)
        columns.copy_(total)
    block = orthonormal(block)
    block = orthonormal(operator.without_trivial(block) if skip_trivial else block)
    return ritz_pairs(operator.single(), block)[:2]


def _chebyshev(operator: Operator, vectors: Tensor) -> Iterator[Tensor]:
    doubled = operator.single(2)
    previous, current = vectors, (doubled @ vectors) / 2
    yield previous
    for _ in range(_DEGREE):
        yield current
        previous, current = current, (doubled @ current).sub_(previous)
