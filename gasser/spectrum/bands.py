"""Chooses the band: the eigenpairs of the normalised adjacency that GASSER perturbs (Section 4.1 of its paper).

Eigenpairs are indexed from the largest eigenvalue, which is the lowest frequency. A `low` band starts at index `skip`.
The pool is the eigenpairs that are computed. It is the band itself, except with `uniform`, where each view samples its
band from a larger pool.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gasser.errors import GasserError
from gasser.spectrum.solver import Eigenpairs, Spectrum
from gasser.spectrum.subspace import EIGENVALUE_TOLERANCE
from gasser.support.sampling import uniform

log = logging.getLogger(__name__)

NAMES = ("low", "middle", "high", "uniform", "auto")
DEFAULT_SIZE = 200
DEFAULT_SKIP = 50
MIN_SIZE = 2  # GASSER needs two eigenvectors to mix
MAX_SIZE = 4_000
# If a graph is too large for a full eigendecomposition, `uniform` computes this many times `size` eigenpairs.
UNIFORM_POOL_FACTOR = 2
# Features count as smooth from this `feature_smoothness` up. Homophilic benchmarks have ≥ 0.3, and heterophilic ≤ 0.08.
MIN_SMOOTHNESS = 0.1


class FlatBandError(GasserError):
    """The band's eigenvalues are all equal."""


@dataclass(frozen=True, eq=False)
class Band:
    """Each view uses `size` eigenpairs: all of `pool`, or a new random sample of it if the pool is larger."""

    name: str
    pool: Eigenpairs
    size: int
    skip: int

    def draw(self, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """One view's eigenvalues (size,), descending, and contiguous eigenvectors (n, size)."""
        pool = self.pool
        if self.size == len(pool.values):
            return pool.values, pool.vectors.T.contiguous()
        random_keys = uniform(len(pool.values), generator)
        chosen = random_keys.topk(self.size).indices.sort().values  # a sample without replacement
        return pool.values[chosen], pool.vectors.index_select(0, chosen).T.contiguous()

    def report(self) -> dict[str, Any]:
        pool = self.pool
        return {
            "band": self.name,
            "size": self.size,
            "skip": self.skip,
            "eigenvalues": [float(pool.values[0]), float(pool.values[-1])],
            "approximate": pool.approximate,
            "residual": pool.residual,
        }


def choose_band(spectrum: Spectrum, band: str | Sequence[int], size: int | None, skip: int | None) -> Band:
    """`band` is a name or a list of eigenpair indexes. A `size` or `skip` of None takes the default."""
    total = spectrum.size
    if total < MIN_SIZE:
        raise GasserError("This graph has too few edges to have a band to perturb: use augmentation=random.")
    if isinstance(band, str):
        size, skip = _size_and_skip(total, size, skip if band == "low" else 0)
        indexes = _pool_indexes(spectrum, band, size, skip)
    else:
        indexes = np.sort(band)
        size, skip = len(band), 0
        if indexes[-1] >= total:
            raise GasserError(
                f"augmentation.band names eigenpair {indexes[-1]}, past the spectrum: the last is {total - 1}."
            )
    pool = spectrum.select(indexes)
    if pool.all_equal:
        value = round(float(pool.values.mean()), 3) + 0  # adding 0 turns -0 into 0
        raise FlatBandError(
            f"The band's eigenvalues all equal {value:g}, so perturbing it "
            f"would change nothing. Use {_flat_band_advice(spectrum, band, size)}."
        )
    if pool.approximate:
        log.info("The band is approximate on a graph this large (residual %.2g).", pool.residual)
    if size == len(pool.values):
        # Every view uses the whole pool. Storing it in column-major order saves `Band.draw` a copy for each view.
        column_major_vectors = pool.vectors.T.contiguous().T
        pool = replace(pool, vectors=column_major_vectors)
    return Band(band if isinstance(band, str) else "listed", pool, size, skip)


def automatic_band(spectrum: Spectrum, smoothness: float, size: int | None, skip: int | None) -> Band:
    """Chooses `low` if the features are smooth over the edges, which suggests homophily, and otherwise `uniform`."""
    # `smoothness` is a Rayleigh quotient, so it is a weighted mean of the eigenvalues.
    evidence = f"the features' mean eigenvalue is {smoothness:.3f}"
    if smoothness < MIN_SMOOTHNESS:
        log.info("band=auto chooses uniform: %s, under %g.", evidence, MIN_SMOOTHNESS)
        return choose_band(spectrum, "uniform", size, skip)
    try:
        band = choose_band(spectrum, "low", size, skip)
    except FlatBandError:
        log.info("band=auto chooses uniform: %s, but the low band's eigenvalues are all equal.", evidence)
        return choose_band(spectrum, "uniform", size, skip)
    log.info("band=auto chooses low: %s, at least %g.", evidence, MIN_SMOOTHNESS)
    return band


def _size_and_skip(total: int, user_size: int | None, user_skip: int | None) -> tuple[int, int]:
    """Fills in the defaults. If the band does not fit in `total` eigenpairs, the skip shrinks first, then the size.

    A value that the user set never shrinks.
    """
    size = DEFAULT_SIZE if user_size is None else user_size
    skip = DEFAULT_SKIP if user_skip is None else user_skip
    if size + skip <= total:
        return size, skip
    if user_skip is None:
        min_size = MIN_SIZE if user_size is None else user_size
        room_for_skip = max(0, total - min_size)
        skip = min(skip, room_for_skip, total // 5)  # at most a fifth of the spectrum is skipped
    if user_size is None:
        room_for_size = max(MIN_SIZE, total - skip)
        size = min(size, room_for_size)
    if size + skip > total:
        raise GasserError(
            f"The band (skip {skip}, size {size}) runs past the spectrum, which has {total} eigenpairs. "
            "Lower augmentation.size or augmentation.skip."
        )
    log.info("The spectrum has %d eigenpairs, so the band shrinks to skip %d, size %d.", total, skip, size)
    return size, skip


def _pool_indexes(spectrum: Spectrum, band: str, size: int, skip: int) -> np.ndarray:
    """The indexes of the eigenpairs to solve. For `uniform`, these are more than `size`, and each view samples them."""
    total = spectrum.size
    pool_size = size
    if band == "uniform":
        pool_size = total if spectrum.fits_dense else min(total, UNIFORM_POOL_FACTOR * size)
    return band_indexes(band, total, pool_size, skip)


def band_indexes(band: str, total: int, size: int, skip: int) -> np.ndarray:
    if band == "uniform":
        return (2 * np.arange(size) + 1) * total // (2 * size)  # the midpoints of `size` equal intervals
    first = {"low": skip, "middle": (total - size) // 2, "high": total - size}[band]
    return np.arange(first, first + size)


def _flat_band_advice(spectrum: Spectrum, flat_band: object, size: int) -> str:
    values = spectrum.select(_pool_indexes(spectrum, "uniform", size, 0)).values
    if float(values[0] - values[-1]) <= EIGENVALUE_TOLERANCE:
        return "augmentation=random: no band of this graph would work"
    # With the dense solver, `values` is the whole spectrum, so its first `size` values are the band `low` at skip 0.
    if spectrum.fits_dense and float(values[0] - values[size - 1]) > EIGENVALUE_TOLERANCE:
        return "augmentation.band=low augmentation.skip=0, or augmentation.band=uniform"
    return "augmentation=random" if flat_band == "uniform" else "augmentation.band=uniform"
