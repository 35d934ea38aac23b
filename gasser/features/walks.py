"""Counts walks of two and three steps between pairs of nodes, on the CPU, as features for link prediction.

N = D^-1/2 A D^-1/2, without the edges' weights. So that hubs do not make the cost quadratic, matrices are pruned to the
largest entries of each row. In N, those are the neighbours of lowest degree. The limits are multiples of a `fanout`,
which is lower the larger the graph is.
"""

from functools import cached_property

import numpy as np
import torch
from scipy.sparse import csr_array, vstack
from torch import Tensor

from gasser.graph import Graph
from gasser.support.sparse import Layout, SparseMatrix

_FANOUTS = (1024, 512, 256, 128, 64, 32, 16, 8)
_MAX_WALKS = 1 << 25  # of two steps, in the whole graph
# A row of N keeps this many entries per unit of fanout, up to the maximum.
_NEIGHBOURS_PER_FANOUT = 8
_MAX_NEIGHBOURS = 1024
# The same two limits for a row of N².
_TWO_STEP_ENTRIES_PER_FANOUT = 4
_MAX_TWO_STEP_ENTRIES = 128

_WALKS_AT_ONCE = 1 << 22
_NODES_AT_ONCE = 1 << 10


def affordable_fanout(graph: Graph) -> int:
    """The largest fanout that gives at most `_MAX_WALKS` walks of two steps. If none does, the smallest fanout."""
    degrees = graph.neighbour_counts.cpu().numpy()
    affordable = [fanout for fanout in _FANOUTS if _count_two_step_walks(degrees, fanout) <= _MAX_WALKS]
    return max(affordable, default=min(_FANOUTS))


def _count_two_step_walks(degrees: np.ndarray, fanout: int) -> int:
    """A walk enters its middle node by any edge, and leaves it by one of at most `fanout`."""
    return degrees @ np.minimum(degrees, fanout)


class Walks:
    """Scores pairs by the walks between them, from two pruned matrices: `_adjacency` is N, and `_two_steps` is N²."""

    def __init__(self, graph: Graph, fanout: int) -> None:
        adjacency = _binary_adjacency(graph)
        self.degrees = np.diff(adjacency.indptr).astype(np.float32)
        # Divide each entry (i, j) by √(dᵢ dⱼ), which turns A into N.
        adjacency.data /= np.sqrt(self.degrees[_row_indices(adjacency)] * self.degrees[adjacency.indices])
        self._adjacency = _top_k_per_row(adjacency, min(_NEIGHBOURS_PER_FANOUT * fanout, _MAX_NEIGHBOURS))
        self._fanout = fanout

    @cached_property
    def _two_steps(self) -> csr_array:
        """The largest entries in each row of N², without its diagonal. N is first pruned to `fanout` entries a row."""
        one_step = _top_k_per_row(self._adjacency, self._fanout)
        entries_per_row = min(_TWO_STEP_ENTRIES_PER_FANOUT * self._fanout, _MAX_TWO_STEP_ENTRIES)
        batches = []
        for nodes in _row_batches(one_step):
            squared = one_step[nodes] @ one_step
            is_diagonal = squared.indices == nodes[_row_indices(squared)]
            squared.data[is_diagonal] = 0
            squared.eliminate_zeros()
            batches.append(_top_k_per_row(squared, entries_per_row).sorted_indices())
        return vstack(batches, format="csr")

    def shared_neighbours(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """(pairs, 3): the common neighbour count, the Adamic-Adar index and resource allocation (Zhou et al. 2009)."""
        shared = self._adjacency[first] * self._adjacency[second]
        pair_indices = _row_indices(shared)  # one for each common neighbour
        degrees = self.degrees[shared.indices]
        counts = np.bincount(pair_indices, minlength=len(first))
        adamic_adar = np.bincount(pair_indices, weights=1 / np.log(degrees.clip(min=2)), minlength=len(first))
        resource_allocation = np.bincount(pair_indices, weights=1 / degrees, minlength=len(first))
        return np.stack([counts, adamic_adar, resource_allocation], 1).astype(np.float32)

    def three_steps(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """(pairs,): each pair's entry of N³, which is GF-CF's linear filter (Shen et al. 2021)."""
        return (self._two_steps[first] * self._adjacency[second]).sum(1)

    def top_k_targets(self, nodes: Tensor, targets: Tensor, count: int, excluded: SparseMatrix) -> Tensor:
        """(nodes, count): each node's `targets` with the highest walk scores, without `excluded` pairs, padded with -1.

        Walks have two steps, or three if `nodes` and `targets` are disjoint, as the sides of a bipartite graph are.
        """
        is_excluded = _as_csr(excluded.layout, np.ones(len(excluded.values), bool))
        sources, target_nodes = nodes.cpu().numpy(), targets.cpu().numpy()
        # This undoes N's division by √degree, since a hub is likelier to gain an edge. Non-targets get 0.
        target_weights = np.zeros_like(self.degrees)
        target_weights[target_nodes] = np.sqrt(self.degrees[target_nodes])
        is_bipartite = not np.isin(sources, target_nodes).any()
        best = np.empty((len(sources), count), np.int32)
        for start in range(0, len(sources), _NODES_AT_ONCE):
            batch = slice(start, start + _NODES_AT_ONCE)
            scores = self._two_steps[sources[batch]]
            if is_bipartite:
                scores = scores @ self._adjacency
            scores.data *= target_weights[scores.indices]
            scores = _without_entries(scores, is_excluded[sources[batch]])
            best[batch] = _top_k_columns(scores, count)
        return torch.from_numpy(best).to(nodes.device)


def _binary_adjacency(graph: Graph) -> csr_array:
    layout, _ = graph.layout  # the adjacency's sparsity pattern, which includes the diagonal
    is_off_diagonal = (layout.rows != layout.columns).cpu().numpy()
    adjacency = _as_csr(layout, is_off_diagonal.astype(np.float32))
    adjacency.eliminate_zeros()
    return adjacency


def _as_csr(layout: Layout, values: np.ndarray) -> csr_array:
    columns = layout.columns.int().cpu().numpy()
    pointers = layout.pointers.int().cpu().numpy()
    return csr_array((values, columns, pointers), layout.shape)


def _without_entries(matrix: csr_array, mask: csr_array) -> csr_array:
    """Removes the masked entries, and any stored zeros. SciPy's subtraction stores no entry that comes to 0."""
    return matrix - matrix * mask


def _top_k_columns(matrix: csr_array, count: int) -> np.ndarray:
    """(rows, count): the columns of each row's largest entries, padded with -1."""
    top = _top_k_per_row(matrix, count)
    columns = np.full((top.shape[0], count), -1, np.int32)
    columns[_row_indices(top), _positions_in_row(top)] = top.indices
    return columns


def _top_k_per_row(matrix: csr_array, count: int) -> csr_array:
    """Keeps the `count` largest entries of each row. All entries must be above 0."""
    lengths = np.diff(matrix.indptr)
    if lengths.max(initial=0) <= count:
        return matrix
    # Sort by row, and then by descending value. One key does both, since a value scaled into (0, 1/2] cannot move an
    # entry past another row. It is faster than `np.lexsort`.
    scaled_values = matrix.data / (2 * float(matrix.data.max()))
    order = np.argsort(_row_indices(matrix) - scaled_values)
    # Sorting moves entries only within their rows, so the first `count` positions of each row now hold its largest.
    largest_entries = order[_positions_in_row(matrix) < count]
    kept = np.zeros(matrix.nnz, bool)
    kept[largest_entries] = True
    pointers = np.concatenate([[0], np.cumsum(lengths.clip(max=count))]).astype(matrix.indptr.dtype)
    return csr_array((matrix.data[kept], matrix.indices[kept], pointers), matrix.shape)


def _row_indices(matrix: csr_array) -> np.ndarray:
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))


def _positions_in_row(matrix: csr_array) -> np.ndarray:
    """For each stored entry, how many come before it in its row."""
    row_starts = matrix.indptr[:-1].repeat(np.diff(matrix.indptr))
    return np.arange(matrix.nnz) - row_starts


def _row_batches(matrix: csr_array) -> list[np.ndarray]:
    """Splits the row indices into consecutive batches, each of which starts about `_WALKS_AT_ONCE` two-step walks."""
    out_degrees = np.diff(matrix.indptr)
    cumulative_walks = np.cumsum(out_degrees[matrix.indices])  # by entry
    thresholds = np.arange(_WALKS_AT_ONCE, cumulative_walks.max(initial=0), _WALKS_AT_ONCE)
    # Find the entry at which each batch starts, and then the next row boundary.
    first_entries = np.searchsorted(cumulative_walks, thresholds)
    first_rows = np.unique(np.searchsorted(matrix.indptr, first_entries))
    return np.split(np.arange(matrix.shape[0]), first_rows)
