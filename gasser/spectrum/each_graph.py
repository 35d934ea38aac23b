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
from gasser.spectrum.bands import band_indexes
from gasser.spectrum.operator import Operator
from gasser.spectrum.subspace import EQUAL_WITHIN
from gasser.support import memory
from gasser.support.files import digest
from gasser.support.logs import hushed
from gasser.support.progress import progress
from gasser.support.runtime import CPU
from gasser.support.sampling import share_of, uniform
from gasser.support.sources import source_digest
from gasser.support.sparse import take_rows
from gasser.support.tensor_files import Bundle

log = logging.getLogger(__name__)

DEFAULT_SIZE = 64
_DENSE_AT_AN_END = 500  # above so many nodes, the iterative solver finds a low or high band more quickly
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
        """The band's size in a spectrum of `total` eigenpairs. Mixing needs at least two."""
        return 0 if total < 2 else max(2, min(self.size, share_of(self.share, total)))

    def indexes_in(self, total: int) -> np.ndarray:
        """The band's indexes, or for `uniform` those of the pool from which each view samples it."""
        size = self.size_in(total)
        skip = min(self.skip * size // self.size, total - size)
        if self.name == "uniform" and size:
            size = min(total, 2 * self.size)
        return band_indexes(self.name, total, size, skip)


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
        first_rows = self.graph_of.int()[:, None] * self.size  # among all the matrices' rows
        rows = first_rows + torch.arange(self.size, device=vectors.device).int()
        return embedding_bag(rows, matrices.flatten(0, 1), mode="sum", per_sample_weights=vectors)


class EachBand:
    """The bands of a set's graphs, grouped by their sizes so that a draw takes a few batched steps."""

    def __init__(self, graph: Graph, members: Members, band: ScaledBand, cache: Cache) -> None:
        self._band = band
        self._graph = graph
        key = "spectra-" + digest(graph.structure_fingerprint, astuple(band), source_digest(__name__))
        stored = cache.get(key, lambda: _solve(graph.to(CPU), members.to(CPU), band)).tensors
        values = stored["values"].to(graph.device)
        vectors = stored["vectors"].to(graph.device)
        self._groups = []
        for (size, pool), graphs in _grouped_by(stored["sizes"], stored["pools"]):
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
            # Mixing within one eigenspace changes nothing, and its rounding errors must not choose the edges.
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
    """Whether each graph's band has more than one eigenvalue."""
    return values[:, 0] - values[:, -1] > EQUAL_WITHIN


def _grouped_by(*columns: Tensor) -> Iterator[tuple[list[int], Tensor]]:
    """Each combination of values in these columns, with the graphs that have it."""
    combinations, numbers = torch.stack(columns, 1).unique(dim=0, return_inverse=True)
    graphs = numbers.argsort(stable=True).split(numbers.bincount().tolist())
    return zip(combinations.tolist(), graphs, strict=True)


def _solve(graph: Graph, members: Members, band: ScaledBand) -> Bundle:
    """Values (g, p) and vectors (n, p), padded with zeros. The CPU solves small matrices more quickly than a GPU."""
    log.info("Solving the spectra of %s graphs.", f"{members.count:,}")
    operator = Operator.of(graph)
    graph_of = members.graph_of[operator.nodes]
    linked = Members(graph_of.bincount(minlength=members.count))  # each graph's nodes that have an edge
    trivial = torch.zeros_like(linked.sizes)  # how many eigenpairs each graph skips
    if band.skip_trivial:
        first_nodes = operator.trivial.layout.columns[operator.trivial.layout.pointers[:-1]]  # of each component
        trivial = graph_of[first_nodes].bincount(minlength=members.count)

    width = len(band.indexes_in(int((linked.sizes - trivial).max())))
    memory.require(16 * graph.num_nodes * width, CPU, "The spectra", "Lower augmentation.size")
    values = torch.zeros(members.count, width)
    vectors = torch.zeros(graph.num_nodes, width)
    sizes = torch.zeros_like(trivial)
    pools = torch.zeros_like(trivial)
    dense_limit = _DENSE_AT_AN_END if band.name in ("low", "high") else solver.ALWAYS_DENSE
    for (num_nodes, skipped), graphs in progress(list(_grouped_by(linked.sizes, trivial)), "sizes", stage="Spectra"):
        indexes = band.indexes_in(num_nodes - skipped)
        pool = len(indexes)
        sizes[graphs] = band.size_in(num_nodes - skipped)
        pools[graphs] = pool
        if not pool:
            continue
        if num_nodes > dense_limit:
            for one in graphs.split(1):
                pairs = _solved_alone(graph.subgraph(one), indexes, band.skip_trivial)
                values[one, :pool] = pairs.values
                vectors[members.nodes_of(one), :pool] = pairs.vectors.T
            continue
        for batch in graphs.split(max(1, _ENTRIES_AT_ONCE // num_nodes**2)):
            rows = linked.nodes_of(batch)
            blocks = _blocks(operator, linked, rows, num_nodes)
            values[batch, :pool], vectors[operator.nodes[rows], :pool] = _eigenpairs(blocks, skipped, indexes)
    return Bundle({"values": values, "vectors": vectors, "sizes": sizes, "pools": pools})


def _solved_alone(graph: Graph, indexes: np.ndarray, skip_trivial: bool) -> solver.Eigenpairs:
    spectrum = solver.Spectrum(graph, skip_trivial=skip_trivial)
    with hushed():
        try:
            return spectrum.select(indexes, iterate=True)
        except GasserError:  # it does not converge on a long chain
            return spectrum.select(indexes)


def _blocks(operator: Operator, linked: Members, rows: Tensor, num_nodes: int) -> np.ndarray:
    """The dense matrices, (g, num_nodes, num_nodes), of the graphs that these rows make up."""
    entries = take_rows(operator.matrix, rows)
    assert not isinstance(entries, Tensor)
    columns = entries.layout.columns
    blocks = entries.values.new_zeros(len(rows), num_nodes)
    blocks[entries.layout.rows, columns - linked.pointers[linked.graph_of[columns]]] = entries.values
    return blocks.view(-1, num_nodes, num_nodes).numpy()


def _eigenpairs(blocks: np.ndarray, skipped: int, indexes: np.ndarray) -> tuple[Tensor, Tensor]:
    """Values (g, k) and vectors (g × num_nodes, k), at `indexes` from the largest eigenvalue that is not skipped.

    As in `fix_basis`, each eigenspace's basis is the QR factorisation of fixed random vectors projected onto it.
    """
    values, vectors = np.linalg.eigh(blocks)
    values = np.flip(values, 1)[:, skipped:]
    vectors = np.flip(vectors, 2)[:, :, skipped:].copy()
    starts_a_space = np.diff(values, prepend=np.inf) < -1e-8
    spaces = starts_a_space.cumsum(1)  # the number of each pair's eigenspace
    anchors = np.random.default_rng(0).standard_normal((blocks.shape[1], len(indexes)))
    in_own_space = spaces[:, :, None] == spaces[:, None, indexes]
    rotation, triangle = np.linalg.qr((vectors.swapaxes(1, 2) @ anchors) * in_own_space)
    vectors = vectors @ (rotation * np.sign(triangle.diagonal(axis1=1, axis2=2))[:, None])
    return torch.from_numpy(values[:, indexes]).float(), torch.from_numpy(vectors).float().flatten(0, 1)
