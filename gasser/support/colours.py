"""Weisfeiler-Lehman colours as 64-bit hashes, so that a colour means the same in every graph and every process."""

import numpy as np
import scipy  # scipy.sparse is loaded lazily, on first use
from torch import Tensor

from gasser.support.ids import splitmix64
from gasser.support.sparse import Matrix


def as_csr(matrix: Matrix) -> "scipy.sparse.csr_array":
    if isinstance(matrix, Tensor):
        return scipy.sparse.csr_array(matrix.cpu().numpy())
    csr_tensors = (matrix.values, matrix.layout.columns, matrix.layout.pointers)
    return scipy.sparse.csr_array(tuple(tensor.cpu().numpy() for tensor in csr_tensors), matrix.shape)


def row_colours(rows: "scipy.sparse.csr_array", column_mask: np.ndarray | None = None) -> np.ndarray:
    """Hashes each float32 row, so that equal rows get the same colour. `column_mask` selects the columns to use."""
    # Pack each (column, value) into one uint64: the column in the high 32 bits, and the value in the low 32.
    entries = rows.indices.astype(np.uint64) << np.uint64(32)
    entries |= rows.data.view(np.uint32)
    is_used = rows.data != 0
    if column_mask is not None:
        is_used &= column_mask[rows.indices]
    hashes = splitmix64(entries)
    hashes[~is_used] = 0
    return segment_sums(hashes, rows.indptr)


def segment_sums(colours: np.ndarray, pointers: np.ndarray) -> np.ndarray:
    """Sums each `colours[pointers[i]:pointers[i + 1]]` modulo 2**64, which hashes that segment as a multiset."""
    totals = np.zeros(len(colours) + 1, np.uint64)
    np.cumsum(colours, out=totals[1:])
    return np.diff(totals[pointers])


def adjacency_of(edges: Tensor, num_nodes: int) -> "scipy.sparse.csr_array":
    """The symmetric adjacency matrix of undirected edges, without their weights."""
    lower, higher = edges.cpu().int().numpy()
    rows, columns = np.concatenate([lower, higher]), np.concatenate([higher, lower])
    return scipy.sparse.csr_array((np.ones(len(rows), np.uint64), (rows, columns)), (num_nodes, num_nodes))


def refined(colours: np.ndarray, adjacency: "scipy.sparse.csr_array") -> np.ndarray:
    """One round of refinement: hashes each node's colour together with the multiset of its neighbours' colours."""
    neighbour_hashes = adjacency @ splitmix64(colours)  # a sum, so the neighbours' order does not matter
    return splitmix64(colours + neighbour_hashes)
