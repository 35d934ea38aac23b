"""GASSER's bands for a set of graphs, in which each graph has its own spectrum.

A band is `size` eigenvalues ω and eigenvectors Φ of a graph's normalised adjacency A. GASSER changes A by Φ C Φᵀ, for
a random (size, size) matrix C (Eq. 3 to 6 of the paper). A graph's pool is the eigenpairs that are stored for it.
The pool is the band itself, except for the band `uniform`, which each view samples from a larger pool.
"""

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
_MAX_DENSE_END_NODES = 500  # for a low or high band of a graph with more nodes, the iterative solver is faster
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

    def size_in(self, total: int) -> int:
        """The band's size in a spectrum of `total` eigenpairs. GASSER needs two to mix, so it is never 1."""
        return 0 if total < 2 else max(2, min(self.size, share_of(self.share, total)))

    def indexes_in(self, total: int) -> np.ndarray:
        """The pool's indexes in a spectrum of `total` eigenpairs."""
        size = self.size_in(total)
        skip = min(self.skip * size // self.size, total - size)
        pool_size = min(total, 2 * self.size) if self.name == "uniform" and size else size
        return band_indexes(self.name, total, pool_size, skip)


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
        return embedding_bag(row_indices, stacked_rows, mode="sum", per_sample_weights=vectors)


class EachBand:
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
                graph_of = torch.repeat_interleave(members.sizes[graphs])
                group = _Group(size, nodes, graph_of, values[graphs, :pool_size], vectors[nodes, :pool_size])
                self._groups.append(group)

    def draw_change(
        self, draw_matrices: Callable[[Tensor, torch.Generator], Tensor], generator: torch.Generator
    ) -> tuple[Tensor, Tensor]:
        """ΦC and Φ, each with a row for every node of the set, and padded with zeros to the largest band size.

        `draw_matrices` maps eigenvalues (g, size) to the random matrices C (g, size, size).
        """
        width = max((group.size for group in self._groups), default=1)
        mixed_vectors, vectors = self._graph.weights.new_zeros(2, self._graph.num_nodes, width)
        for group in self._groups:
            values, group_vectors = group.draw(generator)
            # If a band's eigenvalues are all equal, C is only rounding error. Zero it, so that it selects no edges.
            matrices = draw_matrices(values, generator) * _has_distinct_values(values)[:, None, None]
            mixed_vectors[group.nodes, : group.size] = group.matmul_per_graph(group_vectors, matrices)
            vectors[group.nodes, : group.size] = group_vectors
        return mixed_vectors, vectors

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
    operator = Operator.of(graph)  # has a row for each non-isolated node
    graph_of_row = members.graph_of[operator.nodes]
    non_isolated = Members(graph_of_row.bincount(minlength=members.count))
    trivial_counts = torch.zeros_like(non_isolated.sizes)
    if band.skip_trivial:  # each connected component has one trivial eigenpair, with eigenvalue 1
        trivial_counts = graph_of_row[operator.first_row_of_components()].bincount(minlength=members.count)

    largest_spectrum = int((non_isolated.sizes - trivial_counts).max())
    width = len(band.indexes_in(largest_spectrum))
    memory.require(_BYTES_PER_ENTRY * graph.num_nodes * width, CPU, "The spectra", "Lower augmentation.size")
    values = torch.zeros(members.count, width)
    vectors = torch.zeros(graph.num_nodes, width)
    sizes = torch.zeros_like(trivial_counts)
    pool_sizes = torch.zeros_like(trivial_counts)
    dense_limit = _MAX_DENSE_END_NODES if band.name in ("low", "high") else solver.ALWAYS_DENSE
    groups = list(_group_graphs(non_isolated.sizes, trivial_counts))
    for (num_nodes, num_trivial), graphs in progress(groups, "sizes", stage="Spectra"):
        indexes = band.indexes_in(num_nodes - num_trivial)
        pool_size = len(indexes)
        sizes[graphs] = band.size_in(num_nodes - num_trivial)
        pool_sizes[graphs] = pool_size
        if not pool_size:
            continue
        if num_nodes > dense_limit:
            for graph_index in graphs.split(1):
                pairs = _solve_large_graph(graph.subgraph(graph_index), indexes, band.skip_trivial)
                values[graph_index, :pool_size] = pairs.values
                vectors[members.nodes_of(graph_index), :pool_size] = pairs.vectors.T
            continue
        for batch in graphs.split(max(1, _ENTRIES_AT_ONCE // num_nodes**2)):
            rows = non_isolated.nodes_of(batch)
            adjacencies = _dense_adjacencies(operator, non_isolated, rows, num_nodes)
            batch_values, batch_vectors = _solve_dense_batch(adjacencies, num_trivial, indexes)
            values[batch, :pool_size] = batch_values
            vectors[operator.nodes[rows], :pool_size] = batch_vectors
    return Bundle({"values": values, "vectors": vectors, "sizes": sizes, "pool_sizes": pool_sizes})


def _solve_large_graph(graph: Graph, indexes: np.ndarray, skip_trivial: bool) -> solver.Eigenpairs:
    spectrum = solver.Spectrum(graph, skip_trivial=skip_trivial)
    with suppress_logs():
        try:
            return spectrum.select(indexes, iterate=True)
        except GasserError:  # the iterative solver did not converge, as happens on a long chain
            return spectrum.select(indexes)


def _dense_adjacencies(operator: Operator, non_isolated: Members, rows: Tensor, num_nodes: int) -> np.ndarray:
    """The normalised adjacencies (g, num_nodes, num_nodes) of the g graphs that occupy these rows of the operator."""
    entries = take_rows(operator.matrix, rows)
    assert not isinstance(entries, Tensor)
    columns = entries.layout.columns
    local_columns = columns - non_isolated.pointers[non_isolated.graph_of[columns]]  # from 0 within each graph
    adjacencies = entries.values.new_zeros(len(rows), num_nodes)
    adjacencies[entries.layout.rows, local_columns] = entries.values
    return adjacencies.view(-1, num_nodes, num_nodes).numpy()


def _solve_dense_batch(adjacencies: np.ndarray, num_trivial: int, indexes: np.ndarray) -> tuple[Tensor, Tensor]:
    """Eigenvalues (g, k) and eigenvectors (g * num_nodes, k) at the k `indexes`, which start after the trivial ones.

    `eigh` returns an arbitrary basis of each eigenspace. To make it reproducible, it is replaced by fixed random
    vectors that are projected onto the eigenspace and orthonormalised.
    """
    values, vectors = np.linalg.eigh(adjacencies)
    values = np.flip(values, 1)[:, num_trivial:]  # (g, total), descending
    vectors = np.flip(vectors, 2)[:, :, num_trivial:].copy()  # (g, num_nodes, total)
    is_new_eigenvalue = np.diff(values, prepend=np.inf) < -1e-8
    eigenspace_ids = is_new_eigenvalue.cumsum(1)  # (g, total)
    is_same_eigenspace = eigenspace_ids[:, :, None] == eigenspace_ids[:, None, indexes]  # (g, total, k)

    random_vectors = np.random.default_rng(0).standard_normal((adjacencies.shape[1], len(indexes)))
    projections = (vectors.swapaxes(1, 2) @ random_vectors) * is_same_eigenspace  # (g, total, k), in the eigenbasis
    q, r = np.linalg.qr(projections)
    signs = np.sign(r.diagonal(axis1=1, axis2=2))  # (g, k): QR is unique once R's diagonal is positive
    vectors = vectors @ (q * signs[:, None])  # (g, num_nodes, k)
    return torch.from_numpy(values[:, indexes]).float(), torch.from_numpy(vectors).float().flatten(0, 1)
