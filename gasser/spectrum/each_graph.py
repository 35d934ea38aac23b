"""A band of each graph's own spectrum, in a set of graphs."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from gasser.cache import Cache
from gasser.errors import GasserError
from gasser.graph import Graph
from gasser.members import Members
from gasser.spectrum import solver
from gasser.spectrum.operator import Operator
from gasser.spectrum.subspace import EQUAL_WITHIN
from gasser.support import memory
from gasser.support.files import digest
from gasser.support.logs import hushed
from gasser.support.progress import progress
from gasser.support.runtime import CPU
from gasser.support.sampling import uniform
from gasser.support.sources import source_digest
from gasser.support.sparse import take_rows
from gasser.support.tensor_files import Bundle

log = logging.getLogger(__name__)

DEFAULT_SIZE = 64
_DENSE_AT_AN_END = 500  # nodes; above, the iterative solver is the quicker
_ENTRIES_AT_ONCE = 1 << 22


@dataclass(frozen=True)
class ScaledBand:
    """`size` and `skip` shrink in proportion, until the band is at most the `share` of a spectrum."""

    name: str
    size: int
    skip: int
    share: float
    skip_trivial: bool

    def size_in(self, total: int) -> int:
        """In a spectrum of `total` eigenpairs. One pair cannot be mixed."""
        return 0 if total < 2 else max(2, min(self.size, int(self.share * total + 1e-7)))

    def indexes_in(self, total: int) -> np.ndarray:
        """Those of the band, or for `uniform` of the pool from which each view samples it."""
        size = self.size_in(total)
        if self.name == "uniform" and size:
            pool = min(total, 2 * self.size)
            return (2 * np.arange(pool) + 1) * total // (2 * pool)  # the middle of each of `pool` equal stretches
        skip = min(self.skip * size // self.size, total - size)
        first = {"middle": (total - size) // 2, "high": total - size}.get(self.name, skip)
        return np.arange(first, first + size)


@dataclass(frozen=True, eq=False)
class _Group:
    """The g graphs, with n nodes in all, whose bands are `size` of a pool of p eigenpairs."""

    size: int
    nodes: Tensor  # (n,): their numbers in the set
    graph_of: Tensor  # (n,): from 0 to g - 1
    values: Tensor  # (g, p), descending
    vectors: Tensor  # (n, p)

    def draw(self, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """ω (g, size) and Φ (n, size)."""
        if self.size == self.values.shape[1]:
            return self.values, self.vectors
        draws = uniform(self.values.numel(), generator).view_as(self.values)
        chosen = draws.topk(self.size).indices.sort().values
        return self.values.gather(1, chosen), self.vectors.gather(1, chosen[self.graph_of])

    def times(self, vectors: Tensor, matrices: Tensor) -> Tensor:
        """Each node's row times its graph's (size, size) matrix: a weighted sum of that matrix's rows."""
        rows = self.graph_of.int()[:, None] * self.size + torch.arange(self.size, device=vectors.device).int()
        return embedding_bag(rows, matrices.flatten(0, 1), mode="sum", per_sample_weights=vectors)


class EachBand:
    """The bands of a set's graphs, grouped by their sizes so that a draw takes a few batched steps."""

    def __init__(self, graph: Graph, members: Members, band: ScaledBand, cache: Cache) -> None:
        self._band = band
        self._graph = graph
        key = "spectra-" + digest(graph.structure_fingerprint, astuple(band), source_digest(__name__))
        stored = cache.get(key, lambda: _solve(graph.to(CPU), members.to(CPU), band)).tensors
        values, vectors = stored["values"].to(graph.device), stored["vectors"].to(graph.device)
        self._groups = []
        for (size, pool), graphs in _alike(stored["sizes"], stored["pools"]):
            if size:
                graphs = graphs.to(graph.device)
                nodes = members.nodes_of(graphs)
                graph_of = torch.repeat_interleave(members.sizes[graphs])
                self._groups.append(_Group(size, nodes, graph_of, values[graphs, :pool], vectors[nodes, :pool]))

    def draw_change(
        self, draw_matrices: Callable[[Tensor, torch.Generator], Tensor], generator: torch.Generator
    ) -> tuple[Tensor, Tensor]:
        """ΦC and Φ for all nodes, padded with zeros to the widest band. `draw_matrices` makes each C from its ω."""
        width = max((group.size for group in self._groups), default=1)
        changed, padded = self._graph.weights.new_zeros(2, self._graph.num_nodes, width)
        for group in self._groups:
            values, vectors = group.draw(generator)
            matrices = draw_matrices(values, generator) * _unequal(values)[:, None, None]
            changed[group.nodes, : group.size] = group.times(vectors, matrices)
            padded[group.nodes, : group.size] = vectors
        return changed, padded

    def report(self) -> dict[str, Any]:
        band = self._band
        perturbed = sum(int(_unequal(group.values).sum()) for group in self._groups)
        report = {"band": band.name, "size": band.size, "skip": band.skip, "share": band.share}
        return report | {"unperturbed_graphs": self._graph.num_examples - perturbed}


def _unequal(values: Tensor) -> Tensor:
    """Mixing within one eigenspace changes nothing, and its rounding errors must not choose the edges."""
    return values[:, 0] - values[:, -1] > EQUAL_WITHIN


def _alike(*columns: Tensor) -> Iterator[tuple[list[int], Tensor]]:
    """Each combination of values in these columns, with the graphs that have it."""
    combinations, numbers = torch.stack(columns, 1).unique(dim=0, return_inverse=True)
    graphs = numbers.argsort(stable=True).split(numbers.bincount().tolist())
    return zip(combinations.tolist(), graphs, strict=True)


def _solve(graph: Graph, members: Members, band: ScaledBand) -> Bundle:
    """Values (g, p) and vectors (n, p), padded with zeros. On the CPU, which is the quicker for small matrices."""
    log.info("Solving the spectra of %s graphs.", f"{members.count:,}")
    operator = Operator.of(graph)
    graph_of = members.graph_of[operator.nodes]
    joined = Members(graph_of.bincount(minlength=members.count))  # the nodes that have an edge
    trivial = torch.zeros_like(joined.sizes)
    if band.skip_trivial:
        first_nodes = operator.trivial.layout.columns[operator.trivial.layout.pointers[:-1]]  # of each component
        trivial = graph_of[first_nodes].bincount(minlength=members.count)

    width = len(band.indexes_in(int((joined.sizes - trivial).max())))
    memory.require(16 * graph.num_nodes * width, CPU, "The spectra", "Lower augmentation.size")
    values, vectors = torch.zeros(members.count, width), torch.zeros(graph.num_nodes, width)
    sizes, pools = torch.zeros_like(trivial), torch.zeros_like(trivial)
    for (order, skipped), graphs in progress(list(_alike(joined.sizes, trivial)), "sizes", stage="Spectra"):
        indexes = band.indexes_in(order - skipped)
        pool = len(indexes)
        sizes[graphs], pools[graphs] = band.size_in(order - skipped), pool
        if not pool:
            continue
        if order > (_DENSE_AT_AN_END if band.name in ("low", "high") else solver.ALWAYS_DENSE):
            for one in graphs.split(1):
                pairs = _solved_alone(graph.subgraph(one), indexes, band.skip_trivial)
                values[one, :pool], vectors[members.nodes_of(one), :pool] = pairs.values, pairs.vectors.T
            continue
        for batch in graphs.split(max(1, _ENTRIES_AT_ONCE // order**2)):
            rows = joined.nodes_of(batch)
            blocks = _blocks(operator, joined, rows, order)
            values[batch, :pool], vectors[operator.nodes[rows], :pool] = _eigenpairs(blocks, skipped, indexes)
    return Bundle({"values": values, "vectors": vectors, "sizes": sizes, "pools": pools})


def _solved_alone(graph: Graph, indexes: np.ndarray, skip_trivial: bool) -> solver.Eigenpairs:
    spectrum = solver.Spectrum(graph, None, skip_trivial)
    with hushed():
        try:
            return spectrum.select(indexes, iterate=True)
        except GasserError:  # it does not converge on a long chain
            return spectrum.select(indexes)


def _blocks(operator: Operator, joined: Members, rows: Tensor, order: int) -> np.ndarray:
    """The dense matrices, (g, order, order), of the graphs that these rows make up."""
    entries = take_rows(operator.matrix, rows)
    assert not isinstance(entries, Tensor)
    columns = entries.layout.columns
    blocks = entries.values.new_zeros(len(rows), order)
    blocks[entries.layout.rows, columns - joined.pointers[joined.graph_of[columns]]] = entries.values
    return blocks.view(-1, order, order).numpy()


def _eigenpairs(blocks: np.ndarray, skipped: int, indexes: np.ndarray) -> tuple[Tensor, Tensor]:
    """Values (g, k) and vectors (g × order, k), at `indexes` from the largest eigenvalue that is not skipped.

    As in `fix_basis`, each eigenspace's basis is the QR factorisation of fixed random vectors projected onto it.
    """
    values, vectors = np.linalg.eigh(blocks)
    values = np.flip(values, 1)[:, skipped:]
    vectors = np.flip(vectors, 2)[:, :, skipped:].copy()
    spaces = (np.diff(values, prepend=2) < -1e-8).cumsum(1)
    anchors = np.random.default_rng(0).standard_normal((blocks.shape[1], len(indexes)))
    in_own_space = spaces[:, :, None] == spaces[:, None, indexes]
    rotation, triangle = np.linalg.qr((vectors.swapaxes(1, 2) @ anchors) * in_own_space)
    vectors = vectors @ (rotation * np.sign(triangle.diagonal(0, 1, 2))[:, None])
    return torch.from_numpy(values[:, indexes]).float(), torch.from_numpy(vectors).float().flatten(0, 1)
