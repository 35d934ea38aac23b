"""The paths of two and three steps between pairs of nodes, in time that no hub can make quadratic.

N = D^-1/2 A D^-1/2, without the edges' weights. A walk leaves a node by its `reach` heaviest entries of N, which lead
to its neighbours of least degree. In a small graph, that is all of them.
"""

from functools import cached_property

import numpy as np
import torch
from scipy.sparse import csr_array, vstack
from torch import Tensor

from gasser.graph import Graph
from gasser.support.sparse import Layout, SparseMatrix

_REACHES = (1024, 512, 256, 128, 64, 32, 16, 8)
_WALKS = 1 << 25  # the most walks of two steps in the whole graph
_MOST_NEIGHBOURS = 1024  # of a node, when two nodes' neighbours are compared
_MOST_ENDS = 128  # that are kept of a node's two-step walks
_WALKS_AT_ONCE = 1 << 22
_NODES_AT_ONCE = 1 << 10


def affordable_reach(graph: Graph) -> int:
    degrees = graph.neighbour_counts.cpu().numpy()
    for reach in _REACHES:
        if np.minimum(degrees, reach) @ degrees <= _WALKS:
            break
    return reach


class Walks:
    """Counts the short paths between one graph's nodes, on the CPU."""

    def __init__(self, graph: Graph, reach: int) -> None:
        layout, _ = graph.layout
        edges = _as_csr(layout, (layout.rows != layout.columns).cpu().numpy().astype(np.float32))
        edges.eliminate_zeros()  # the diagonal
        lengths = np.diff(edges.indptr)
        self.degrees = lengths.astype(np.float32)
        edges.data /= np.sqrt(self.degrees.repeat(lengths) * self.degrees[edges.indices])
        self._neighbours = _heaviest(edges, min(8 * reach, _MOST_NEIGHBOURS))
        self._steps = _heaviest(self._neighbours, reach)
        self._reach = reach

    @cached_property
    def _two_steps(self) -> csr_array:
        """The heaviest entries of N², less its diagonal."""
        parts = []
        for nodes in _batches(self._steps):
            ends = self._steps[nodes] @ self._steps
            ends.data[ends.indices == nodes[_rows(ends)]] = 0
            ends.eliminate_zeros()
            parts.append(_heaviest(ends, min(4 * self._reach, _MOST_ENDS)).sorted_indices())
        return vstack(parts, format="csr")

    def shared_neighbours(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """(pairs, 3): their number, Adamic-Adar's index and resource allocation (Zhou et al. 2009)."""
        shared = self._neighbours[first] * self._neighbours[second]
        pairs, degrees = _rows(shared), self.degrees[shared.indices]
        counts = np.bincount(pairs, minlength=len(first))
        adamic_adar = np.bincount(pairs, 1 / np.log(degrees.clip(2)), len(first))
        resource_allocation = np.bincount(pairs, 1 / degrees, len(first))
        return np.stack([counts, adamic_adar, resource_allocation], 1).astype(np.float32)

    def three_steps(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """(pairs,): their entries of N³, which is GF-CF's linear filter (Shen et al. 2021)."""
        return (self._two_steps[first] * self._neighbours[second]).sum(1)

    def best_ends(self, nodes: Tensor, targets: Tensor, count: int, known: SparseMatrix) -> Tensor:
        """(nodes, count): the `targets` that most walks end at, and that are not `known`; -1 where there are too few.

        Two steps lead to a node's own kind, and three to the other.
        """
        excluded = _as_csr(known.layout, np.ones(len(known.values), bool))
        sources, wanted = nodes.cpu().numpy(), targets.cpu().numpy()
        factors = np.zeros_like(self.degrees)
        factors[wanted] = np.sqrt(self.degrees[wanted])  # N divides by it, and a popular end is a likelier one
        other_kind = not np.isin(sources, wanted).any()
        best = np.full((len(sources), count), -1, np.int32)
        for start in range(0, len(sources), _NODES_AT_ONCE):
            part = slice(start, start + _NODES_AT_ONCE)
            ends = self._two_steps[sources[part]]
            if other_kind:
                ends = ends @ self._neighbours  # by `_steps`, no walk would end at a popular node
            ends.data *= factors[ends.indices]
            ends = _heaviest(ends - ends * excluded[sources[part]], count)  # the difference keeps no zeros
            filled = np.arange(count) < np.diff(ends.indptr)[:, None]
            best[part][filled] = ends.indices
        return torch.from_numpy(best).to(nodes.device)


def _as_csr(layout: Layout, values: np.ndarray) -> csr_array:
    return csr_array((values, layout.columns.int().cpu().numpy(), layout.pointers.int().cpu().numpy()), layout.shape)


def _heaviest(matrix: csr_array, count: int) -> csr_array:
    """Keeps the `count` largest entries of each row. All entries must be above 0."""
    lengths = np.diff(matrix.indptr)
    if lengths.max(initial=0) <= count:
        return matrix
    rows = _rows(matrix)
    order = np.argsort(rows - matrix.data / (2 * float(matrix.data.max())))  # by row, and in it from the heaviest
    kept = np.zeros(matrix.nnz, bool)
    kept[order] = np.arange(matrix.nnz) - matrix.indptr[rows] < count
    pointers = np.concatenate([[0], np.cumsum(lengths.clip(max=count))]).astype(matrix.indptr.dtype)
    return csr_array((matrix.data[kept], matrix.indices[kept], pointers), matrix.shape)


def _rows(matrix: csr_array) -> np.ndarray:
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))


def _batches(steps: csr_array) -> list[np.ndarray]:
    """Divides the rows into runs, each of which starts about `_WALKS_AT_ONCE` walks of two steps."""
    walks = np.cumsum(np.diff(steps.indptr)[steps.indices])
    firsts = np.searchsorted(walks, np.arange(_WALKS_AT_ONCE, walks.max(initial=0), _WALKS_AT_ONCE))
    return np.split(np.arange(steps.shape[0]), np.unique(np.searchsorted(steps.indptr, firsts)))
