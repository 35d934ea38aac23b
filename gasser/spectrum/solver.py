"""Chooses a solver for the eigenpairs that are asked for, and caches its answer."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from gasser.cache import Cache
from gasser.graph import Graph
from gasser.spectrum.basis import canonicalise_basis, residuals
from gasser.spectrum.dense import all_eigenpairs
from gasser.spectrum.interior import SINGLE_EIGENSPACE_RESIDUAL, interior_eigenpairs
from gasser.spectrum.operator import Operator
from gasser.spectrum.subspace import EIGENVALUE_TOLERANCE, end_eigenpairs
from gasser.support import memory
from gasser.support.files import digest
from gasser.support.runtime import tf32
from gasser.support.sources import source_digest
from gasser.support.tensor_files import Bundle

log = logging.getLogger(__name__)

MAX_NODES_ALWAYS_DENSE = 4_000  # up to this many non-isolated nodes, the dense solver is the default
DENSE_LIMIT = 8_000  # graphs with more non-isolated nodes never use it
FLOAT64_EIGENVALUE_TOLERANCE = 1e-8  # as `EIGENVALUE_TOLERANCE`, for the dense solver, which is more precise
_MAX_END_COUNT = 2_000  # the most eigenpairs that the iterative solver computes at one end of the spectrum
# Each solver's estimated peak memory, in floats for each node and each eigenpair.
_FLOATS_PER_ENTRY = {"dense": 10, "top": 10, "bottom": 10, "interior": 8}


@dataclass(frozen=True, eq=False)
class Eigenpairs:
    """k eigenvalues ω and eigenvectors φ of the normalised adjacency A of n nodes."""

    values: Tensor  # (k,), descending
    vectors: Tensor  # (k, n): one eigenvector in each row, with zeros at isolated nodes
    residual: float  # the largest ‖Aφ - ωφ‖
    approximate: bool

    def take(self, indexes: np.ndarray) -> "Eigenpairs":
        positions = torch.from_numpy(indexes).to(self.values.device)
        return replace(self, values=self.values[positions], vectors=self.vectors[positions])

    def to(self, device: torch.device) -> "Eigenpairs":
        return replace(self, values=self.values.to(device), vectors=self.vectors.to(device))

    @property
    def all_equal(self) -> bool:
        """Whether all the pairs share one eigenvalue, up to the solver's accuracy."""
        spread = float(self.values[0] - self.values[-1])
        is_approximately_equal = self.approximate and max(self.residual, spread) < SINGLE_EIGENSPACE_RESIDUAL
        return spread <= EIGENVALUE_TOLERANCE or is_approximately_equal


class Spectrum:
    """A graph's eigenpairs, numbered from the largest eigenvalue.

    Each connected component has one trivial eigenpair, with eigenvalue 1. `skip_trivial` leaves those out.
    """

    def __init__(self, graph: Graph, cache: Cache | None = None, skip_trivial: bool = True) -> None:
        self._graph = graph
        self._cache = cache or Cache()
        self._skip_trivial = skip_trivial
        self._operator = Operator.of(graph)
        self.size = self._operator.count_eigenpairs(skip_trivial)  # `operator.size` counts nodes instead

    @property
    def fits_dense(self) -> bool:
        return self._operator.size <= DENSE_LIMIT

    def select(self, indexes: np.ndarray, iterate: bool = False) -> Eigenpairs:
        """The eigenpairs at these ascending indexes. They are approximate only in the interior of a large spectrum.

        With `iterate`, eigenpairs near an end of the spectrum come from the iterative solver even in a small graph.
        """
        # The iterative solver must compute every eigenpair from an end of the spectrum to the farthest index.
        count_from_top = int(indexes[-1]) + 1
        count_from_bottom = self.size - int(indexes[0])
        count = min(count_from_top, count_from_bottom)
        prefers_iterative = iterate or self._operator.size > MAX_NODES_ALWAYS_DENSE
        max_count = min(_MAX_END_COUNT, self.size // 4)  # it solves at most a quarter of the spectrum
        is_iterative = prefers_iterative and count <= max_count
        if is_iterative and count_from_top <= count_from_bottom:
            pairs = self._solve_end(count, top=True).take(indexes)
        elif is_iterative:
            first_solved = self.size - count  # the spectrum's index of the first of the bottom `count` pairs
            pairs = self._solve_end(count, top=False).take(indexes - first_solved)
        elif self.fits_dense:
            pairs = self.solve_all().take(indexes)
        else:
            quantiles = (indexes + 0.5) / self.size
            solve = partial(interior_eigenpairs, self._operator, quantiles, self._skip_trivial)
            pairs = self._solve_cached("interior", solve, num_pairs=len(indexes), arguments=[indexes.tolist()])
        return pairs.to(self._graph.device)

    def solve_all(self) -> Eigenpairs:
        def solve() -> tuple[Tensor, Tensor]:
            values, vectors = all_eigenpairs(self._operator, self._skip_trivial)
            canonicalise_basis(self._operator, values, vectors, FLOAT64_EIGENVALUE_TOLERANCE)
            return values.float(), vectors.float()

        return self._solve_cached("dense", solve, num_pairs=self._operator.size, arguments=[])

    def _solve_end(self, count: int, top: bool) -> Eigenpairs:
        """The `count` largest eigenpairs if `top`, and otherwise the `count` smallest, in descending order."""

        def solve() -> tuple[Tensor, Tensor]:
            values, vectors = end_eigenpairs(self._operator, count, top=top, skip_trivial=self._skip_trivial)
            if not top:
                values, vectors = values.flip(0), vectors.flip(1)
            canonicalise_basis(self._operator, values, vectors, EIGENVALUE_TOLERANCE)
            kept = slice(count) if top else slice(-count, None)  # the solver may return more than `count`
            return values[kept], vectors[:, kept]

        return self._solve_cached("top" if top else "bottom", solve, num_pairs=count, arguments=[count])

    def _solve_cached(
        self, solver_name: str, solve: Callable[[], tuple[Tensor, Tensor]], num_pairs: int, arguments: list[object]
    ) -> Eigenpairs:
        """Calls `solve`, unless its result is in the cache. The solver's `arguments` are part of the cache key."""
        graph = self._graph
        operator = self._operator

        def compute() -> Bundle:
            num_bytes = torch.float32.itemsize * _FLOATS_PER_ENTRY[solver_name] * num_pairs * operator.size
            memory.require(num_bytes, graph.device, "The spectrum", "Lower augmentation.size or augmentation.skip")
            log.info("Solving the spectrum (%s) of %s nodes.", solver_name, f"{operator.size:,}")
            with tf32(False):
                values, vectors = solve()
                residual = float(residuals(operator.to_float32(), values, vectors).max())
            rows = vectors.new_zeros(len(values), graph.num_nodes)
            rows.index_copy_(1, operator.nodes, vectors.T)  # the operator leaves out the isolated nodes
            memory.return_freed_memory()
            return Bundle({"values": values, "vectors": rows}, {"residual": residual})

        # Devices round differently, so the key includes the device: a cache hit must not change the results.
        settings = [solver_name, arguments, self._skip_trivial, graph.device.type, source_digest(__name__)]
        stored = self._cache.get("spectrum-" + digest(graph.structure_fingerprint, settings), compute)
        return Eigenpairs(**stored.tensors, residual=stored.notes["residual"], approximate=solver_name == "interior")
