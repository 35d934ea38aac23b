"""GASSER's bands for a set of graphs, in which each graph has its own spectrum.

A band is `size` eigenvalues ω and eigenvectors Φ of a graph's normalised adjacency A. GASSER changes A by Φ C Φᵀ, for
a random (size, size) matrix C (Eq. 3 to 6 of the paper). A graph's pool is the eigenpairs that are stored for it.
The pool is the band itself, except for the band `uniform`, which each view samples from a larger pool.
"""

import logging
from collections.abc import Callable, Iterator
from dataclasses import astuple, dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from gasser.cache import Cache
from gasser.errors import GasserError
from gasser.graph import Graph
from gasser.members import Members
from gasser.spectrum import solver
from gasser.spectrum.bands import MIN_SIZE, UNIFORM_POOL_FACTOR, band_indexes
from gasser.spectrum.operator import Operator
from gasser.spectrum.subspace import EIGENVALUE_TOLERANCE
from gasser.support import memory
from gasser.support.files import digest
from gasser.support.logs import suppress_logs
from gasser.support.progress import progress
from gasser.support.runtime import CPU
from gasser.support.sampling import share_of, uniform
from gasser.support.sources import source_digest
from gasser.support.sparse import take_rows
from gasser.support.tensor_files import Bundle

log = logging.getLogger(__name__)

DEFAULT_SIZE = 64
_MAX_DENSE_NODES_LOW_OR_HIGH = 500  # for a low or high band of a larger graph, the iterative solver is faster
_ENTRIES_AT_ONCE = 1 << 22  # the most matrix entries in one batch of the dense solver
_BYTES_PER_ENTRY = 16  # the estimated peak memory for each entry of the eigenvectors


@dataclass(frozen=True)
class ScaledBand:
    """A band's settings. In a small graph, `size` and `skip` shrink until the band is at most `share` of the spectrum.

    `name` is `low`, `middle`, `high` or `uniform`. `skip` is the number of eigenpairs before a `low` band.
    """

    name: str
    size: int
    skip: int
    share: float
    skip_trivial: bool

    @property
    def max_dense_nodes(self) -> int:
        """A graph with at most this many non-isolated nodes is solved by the dense solver."""
        return _MAX_DENSE_NODES_LOW_OR_HIGH if self.name in ("low", "high") else solver.MAX_NODES_ALWAYS_DENSE

    def size_in(self, total: int) -> int:
        """The band's size in a spectrum of `total` eigenpairs. It is 0 if they are too few to mix."""
        if total < MIN_SIZE:
            return 0
        return max(MIN_SIZE, min(self.size, share_of(self.share, total)))

    def indexes_in(self, total: int) -> np.ndarray:
        """The pool's indexes in a spectrum of `total` eigenpairs."""
        scaled_size = self.size_in(total)
        scaled_skip = self.skip * scaled_size // self.size  # it shrinks in the same proportion as the size
        pool_size = scaled_size
        if self.name == "uniform" and scaled_size > 0:
            pool_size = min(total, UNIFORM_POOL_FACTOR * self.size)
        return band_indexes(self.name, total, pool_size, skip=min(scaled_skip, total - scaled_size))


@dataclass(frozen=True, eq=False)
class _Group:
    """g graphs, with n nodes in total, that have the same band size and the same pool size."""

    size: int
    nodes: Tensor  # (n,): the nodes' indices in the set
    graph_of: Tensor  # (n,): each node's graph, from 0 to g - 1
    values: Tensor  # (g, pool_size), descending
    vectors: Tensor  # (n, pool_size)

    def draw(self, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """Samples `size` eigenpairs from each graph's pool: eigenvalues (g, size) and eigenvectors (n, size)."""
        pool_size = self.values.shape[1]
        if self.size == pool_size:
            return self.values, self.vectors
        random_keys = uniform(self.values.numel(), generator).view_as(self.values)
        chosen = random_keys.topk(self.size).indices.sort().values
        return self.values.gather(1, chosen), self.vectors.gather(1, chosen[self.graph_of])

    def matmul_per_graph(self, vectors: Tensor, matrices: Tensor) -> Tensor:
        """Row i is `vectors[i] @ matrices[graph_of[i]]`, computed without an (n, size, size) tensor."""
        stacked_rows = matrices.flatten(0, 1)  # (g * size, size)
        offsets = self.graph_of.int()[:, None] * self.size
        row_indices = offsets + torch.arange(self.size, device=vectors.device).int()  # (n, size)
        # Each bag is a weighted sum of the rows of the node's own matrix.
        return embedding_bag(row_indices, stacked_rows, mode="sum", per_sample_weights=vectors)


class PerGraphBands:
    """The bands of all the graphs in a set. Graphs with equal band and pool sizes are processed as one batch."""

    def __init__(self, graph: Graph, members: Members, band: ScaledBand, cache: Cache) -> None:
        self._band = band
        self._graph = graph
        key = "spectra-" + digest(graph.structure_fingerprint, astuple(band), source_digest(__name__))
        stored = cache.get(key, lambda: _solve(graph.to(CPU), members.to(CPU), band)).tensors
        values = stored["values"].to(graph.device)
        vectors = stored["vectors"].to(graph.device)
        self._groups = []
        for (size, pool_size), graphs in _group_graphs(stored["sizes"], stored["pool_sizes"]):
            if size:
                graphs = graphs.to(graph.device)
                nodes = members.nodes_of(graphs)
                graph_of = torch.repeat_interleave(members.sizes[graphs])  # sizes [2, 1] give [0, 0, 1]
                group = _Group(size, nodes, graph_of, values[graphs, :pool_size], vectors[nodes, :pool_size])
                self._groups.append(group)

    def draw_change(
        self, draw_matrices: Callable[[Tensor, torch.Generator], Tensor], generator: torch.Generator
    ) -> tuple[Tensor, Tensor]:
        """ΦC and Φ, each with a row for every node of the set, and padded with zeros to the largest band size.

        `draw_matrices` maps eigenvalues (g, size) to the random matrices C (g, size, size).
        """
        width = max((group.size for group in self._groups), default=1)
        phi = torch.zeros(self._graph.num_nodes, width, device=self._graph.device)
        phi_c = torch.zeros_like(phi)
        for group in self._groups:
            values, vectors = group.draw(generator)
            # If a band's eigenvalues are all equal, C is only rounding error.
            # Zero it, since the caller flips the edges where Φ C Φᵀ is largest.
            is_flat = ~_has_distinct_values(values)
            matrices = draw_matrices(values, generator).masked_fill(is_flat[:, None, None], 0)
            phi_c[group.nodes, : group.size] = group.matmul_per_graph(vectors, matrices)
            phi[group.nodes, : group.size] = vectors
        return phi_c, phi

    def report(self) -> dict[str, Any]:
        band = self._band
        num_perturbed = sum(int(_has_distinct_values(group.values).sum()) for group in self._groups)
        report = {"band": band.name, "size": band.size, "skip": band.skip, "share": band.share}
        return report | {"unperturbed_graphs": self._graph.num_examples - num_perturbed}


def _has_distinct_values(values: Tensor) -> Tensor:
    return values[:, 0] - values[:, -1] > EIGENVALUE_TOLERANCE


def _group_graphs(*keys: Tensor) -> Iterator[tuple[list[int], Tensor]]:
    """Groups the graphs by keys of shape (g,). Gives each distinct combination of keys, and its graphs' indices."""
    combinations, group_of = torch.stack(keys, 1).unique(dim=0, return_inverse=True)
    graphs = group_of.argsort(stable=True).split(group_of.bincount().tolist())
    return zip(combinations.tolist(), graphs, strict=True)


def _solve(graph: Graph, members: Members, band: ScaledBand) -> Bundle:
    """Solves each graph's pool, on the CPU, which is faster than a GPU for small matrices.

    The result holds `values` (g, width) and `vectors` (n, width), padded with zeros to the largest pool size,
    and each graph's band size and pool size.
    """
    log.info("Solving the spectra of %s graphs.", f"{members.count:,}")
    operator = Operator.of(graph)
    row_counts, trivial_counts = _count_rows_and_trivial_pairs(operator, members, band.skip_trivial)
    first_rows = row_counts.cumsum(0) - row_counts  # where each graph's rows start in the operator

    largest_spectrum = int((row_counts - trivial_counts).max())
    width = len(band.indexes_in(largest_spectrum))
    memory.require(_BYTES_PER_ENTRY * graph.num_nodes * width, CPU, "The spectra", "Lower augmentation.size")
    values = torch.zeros(members.count, width)
    vectors = torch.zeros(graph.num_nodes, width)
    sizes = torch.zeros_like(row_counts)
    pool_sizes = torch.zeros_like(row_counts)

    groups = list(_group_graphs(row_counts, trivial_counts))
    for (num_rows, num_trivial), graphs in progress(groups, "sizes", stage="Spectra"):
        indexes = band.indexes_in(num_rows - num_trivial)
        sizes[graphs] = band.size_in(num_rows - num_trivial)
        pool_sizes[graphs] = len(indexes)
        if not len(indexes):
            continue
        if num_rows > band.max_dense_nodes:
            solutions = _solve_one_by_one(graph, members, graphs, indexes, band.skip_trivial)
        else:
            solutions = _solve_in_batches(operator, first_rows, graphs, num_rows, indexes, num_trivial)
        for solution in solutions:
            values[solution.graphs, : len(indexes)] = solution.values
            vectors[solution.nodes, : len(indexes)] = solution.vectors
    return Bundle({"values": values, "vectors": vectors, "sizes": sizes, "pool_sizes": pool_sizes})


def _count_rows_and_trivial_pairs(operator: Operator, members: Members, skip_trivial: bool) -> tuple[Tensor, Tensor]:
    """For each graph, the number of its operator rows (its non-isolated nodes) and of its skipped trivial pairs."""
    graph_of_row = members.graph_of[operator.nodes]
    row_counts = graph_of_row.bincount(minlength=members.count)
    if not skip_trivial:
        return row_counts, torch.zeros_like(row_counts)
    # Each connected component has one trivial eigenpair, with eigenvalue 1.
    graph_of_component = graph_of_row[operator.first_row_of_components()]
    return row_counts, graph_of_component.bincount(minlength=members.count)


class _Solution(NamedTuple):
    """k eigenpairs for each of g graphs, which have n nodes in total."""

    graphs: Tensor  # (g,): their indices in the set
    nodes: Tensor  # (n,): their nodes' indices in the set
    values: Tensor  # (g, k)
    vectors: Tensor  # (n, k)


def _solve_one_by_one(
    union: Graph, members: Members, graphs: Tensor, indexes: np.ndarray, skip_trivial: bool
) -> Iterator[_Solution]:
    """Solves large graphs, with the iterative solver where possible."""
    for graph_index in graphs.split(1):
        spectrum = solver.Spectrum(union.subgraph(graph_index), skip_trivial=skip_trivial)
        with suppress_logs():
            try:
                pairs = spectrum.select(indexes, iterate=True)
            except GasserError:  # it did not converge, as on a long chain, so fall back to the dense solver
                pairs = spectrum.select(indexes, iterate=False)
        yield _Solution(graph_index, members.nodes_of(graph_index), pairs.values[None], pairs.vectors.T)


def _solve_in_batches(
    operator: Operator, first_rows: Tensor, graphs: Tensor, num_rows: int, indexes: np.ndarray, num_trivial: int
) -> Iterator[_Solution]:
    """Solves small graphs, which all have `num_rows` operator rows, with a batched dense solver."""
    for batch in graphs.split(max(1, _ENTRIES_AT_ONCE // num_rows**2)):
        rows = first_rows[batch, None] + torch.arange(num_rows)  # (g, num_rows)
        adjacencies = _dense_adjacencies(operator, rows)
        values, vectors = _solve_dense_batch(adjacencies, num_trivial, indexes)
        yield _Solution(batch, operator.nodes[rows.flatten()], values, vectors)


def _dense_adjacencies(operator: Operator, rows: Tensor) -> np.ndarray:
    """The normalised adjacencies (g, num_rows, num_rows) of the graphs at the operator's `rows` (g, num_rows)."""
    num_rows = rows.shape[1]
    entries = take_rows(operator.matrix, rows.flatten())
    assert not isinstance(entries, Tensor)
    graph_of_entry = entries.layout.rows // num_rows
    local_columns = entries.layout.columns - rows[graph_of_entry, 0]  # from 0 within each graph
    adjacencies = entries.values.new_zeros(rows.numel(), num_rows)
    adjacencies[entries.layout.rows, local_columns] = entries.values
    return adjacencies.view(-1, num_rows, num_rows).numpy()


def _solve_dense_batch(adjacencies: np.ndarray, num_trivial: int, indexes: np.ndarray) -> tuple[Tensor, Tensor]:
    """Eigenvalues (g, k) and eigenvectors (g * num_rows, k) at the k `indexes`, which start after the trivial ones.

    `eigh` returns an arbitrary basis of each eigenspace. To make it reproducible, it is replaced by fixed random
    vectors that are projected onto the eigenspace and orthonormalised.
    """
    values, vectors = np.linalg.eigh(adjacencies)
    values = np.flip(values, 1)[:, num_trivial:]  # (g, total), descending
    vectors = np.flip(vectors, 2)[:, :, num_trivial:].copy()  # (g, num_rows, total)
    gaps = -np.diff(values, prepend=np.inf)  # from the previous eigenvalue; infinite for the first
    is_new_eigenvalue = gaps > solver.FLOAT64_EIGENVALUE_TOLERANCE
    eigenspace_ids = is_new_eigenvalue.cumsum(1)  # (g, total)
    is_same_eigenspace = eigenspace_ids[:, :, None] == eigenspace_ids[:, None, indexes]  # (g, total, k)

    random_vectors = np.random.default_rng(0).standard_normal((adjacencies.shape[1], len(indexes)))
    projections = (vectors.swapaxes(1, 2) @ random_vectors) * is_same_eigenspace  # (g, total, k), in the eigenbasis
    q, r = np.linalg.qr(projections)
    signs = np.sign(r.diagonal(axis1=1, axis2=2))  # (g, k): QR is unique once R's diagonal is positive
    vectors = vectors @ (q * signs[:, None])  # (g, num_rows, k)
    return torch.from_numpy(values[:, indexes]).float(), torch.from_numpy(vectors).float().flatten(0, 1)
