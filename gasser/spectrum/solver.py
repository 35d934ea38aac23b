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
from gasser.spectrum.basis import fix_basis, residuals
from gasser.spectrum.dense import all_eigenpairs
from gasser.spectrum.interior import SINGLE_EIGENSPACE_RESIDUAL, interior_eigenpairs
from gasser.spectrum.operator import Operator
from gasser.spectrum.subspace import EQUAL_WITHIN, end_eigenpairs
from gasser.support import memory
from gasser.support.files import digest
from gasser.support.runtime import tf32
from gasser.support.sources import source_digest
from gasser.support.tensor_files import Bundle

log = logging.getLogger(__name__)

ALWAYS_DENSE = 4_000  # up to so many nodes with an edge, the dense solver finds every band
DENSE_LIMIT = 8_000  # above so many, no nodes-by-nodes matrix is ever made
_END_LIMIT = 2_000  # the iterative solver reaches at most so many eigenpairs in from an end


@dataclass(frozen=True, eq=False)
class Eigenpairs:
    values: Tensor  # (k,), descending
    vectors: Tensor  # (k, n): a row each, zero at isolated nodes
    residual: float  # the largest |Aφ - ωφ|
    approximate: bool

    def take(self, places: Tensor) -> "Eigenpairs":
        places = places.to(self.values.device)
        return replace(self, values=self.values[places], vectors=self.vectors[places])

    def to(self, device: torch.device) -> "Eigenpairs":
        return replace(self, values=self.values.to(device), vectors=self.vectors.to(device))

    @property
    def all_equal(self) -> bool:
        spread = float(self.values[0] - self.values[-1])
        one_space = self.approximate and max(self.residual, spread) < SINGLE_EIGENSPACE_RESIDUAL
        return spread <= EQUAL_WITHIN or one_space


class Spectrum:
    """A graph's eigenpairs, numbered from the largest eigenvalue.

    With `skip_trivial` the numbering starts after eigenvalue 1, which comes once for each component.
    """

    def __init__(self, graph: Graph, cache: Cache | None = None, skip_trivial: bool = True) -> None:
        self._graph = graph
        self._cache = cache or Cache()
        self._skip_trivial = skip_trivial
        self._operator = Operator.of(graph)
        self.size = self._operator.count_eigenpairs(skip_trivial)

    @property
    def fits_dense(self) -> bool:
        return self._operator.size <= DENSE_LIMIT

    def select(self, indexes: np.ndarray, iterate: bool = False) -> Eigenpairs:
        """The pairs at these ascending indexes, approximate only in the interior of a large graph.

        With `iterate`, those near an end come from the iterative solver in a small graph too.
        """
        places = torch.from_numpy(indexes)
        from_top = int(indexes[-1]) + 1
        from_bottom = self.size - int(indexes[0])
        depth = min(from_top, from_bottom)
        iterate = iterate or self._operator.size > ALWAYS_DENSE
        near_an_end = iterate and depth <= min(_END_LIMIT, self.size // 4)
        if near_an_end and from_top <= from_bottom:
            pairs = self._end(depth, top=True).take(places)
        elif near_an_end:
            pairs = self._end(depth, top=False).take(places - int(indexes[0]))
        elif self.fits_dense:
            pairs = self.whole().take(places)
        else:
            quantiles = (indexes + 0.5) / self.size
            solve = partial(interior_eigenpairs, self._operator, quantiles, self._skip_trivial)
            pairs = self._solved(["interior", indexes.tolist()], 8 * len(indexes), solve)
        return pairs.to(self._graph.device)

    def whole(self) -> Eigenpairs:
        def solve() -> tuple[Tensor, Tensor]:
            values, vectors = all_eigenpairs(self._operator, self._skip_trivial)
            fix_basis(self._operator, values, vectors, tolerance=1e-8)
            return values.float(), vectors.float()

        return self._solved(["dense"], 10 * self._operator.size, solve)

    def _end(self, count: int, top: bool) -> Eigenpairs:
        def solve() -> tuple[Tensor, Tensor]:
            values, vectors = end_eigenpairs(self._operator, count, top=top, skip_trivial=self._skip_trivial)
            if not top:
                values, vectors = values.flip(0), vectors.flip(1)
            fix_basis(self._operator, values, vectors, EQUAL_WITHIN)
            kept = slice(count) if top else slice(-count, None)
            return values[kept], vectors[:, kept]

        return self._solved(["top" if top else "bottom", count], 10 * count, solve)

    def _solved(
        self, request: list[object], floats_per_node: int, solve: Callable[[], tuple[Tensor, Tensor]]
    ) -> Eigenpairs:
        """The cached answer to `request`, whose first item names the solver. `floats_per_node` is its memory."""
        graph = self._graph
        operator = self._operator

        def compute() -> Bundle:
            needed = 4 * floats_per_node * operator.size
            memory.require(needed, graph.device, "The spectrum", "Lower augmentation.size or augmentation.skip")
            log.info("Solving the spectrum (%s) of %s nodes.", request[0], f"{operator.size:,}")
            with tf32(False):
                values, vectors = solve()
                residual = float(residuals(operator.single(), values, vectors).max())
            rows = vectors.new_zeros(len(values), graph.num_nodes).index_copy_(1, operator.nodes, vectors.T)
            memory.return_freed_memory()
            return Bundle({"values": values, "vectors": rows}, {"residual": residual})

        # The device is in the key so that a cache hit never changes a draw.
        settings = [request, self._skip_trivial, graph.device.type, source_digest(__name__)]
        stored = self._cache.get("spectrum-" + digest(graph.structure_fingerprint, settings), compute)
        return Eigenpairs(**stored.tensors, residual=stored.notes["residual"], approximate=request[0] == "interior")
