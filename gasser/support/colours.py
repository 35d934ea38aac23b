"""Weisfeiler-Lehman colours as 64-bit hashes, so that a colour means the same in every graph and every process."""

import numpy as np
import scipy  # its parts load when first used
from torch import Tensor

from gasser.support.ids import scrambled
from gasser.support.sparse import Matrix


def as_csr(matrix: Matrix) -> "scipy.sparse.csr_array":
    if isinstance(matrix, Tensor):
        return scipy.sparse.csr_array(matrix.cpu().numpy())
    parts = (matrix.values, matrix.layout.columns, matrix.layout.pointers)
    return scipy.sparse.csr_array(tuple(part.cpu().numpy() for part in parts), matrix.shape)


def row_colours(rows: "scipy.sparse.csr_array", columns: np.ndarray | None = None) -> np.ndarray:
    """Equal rows of float32 get one colour. `columns` is a mask of those that count."""
    entries = rows.indices.astype(np.uint64) << np.uint64(32) | rows.data.view(np.uint32)  # column, then value
    counted = rows.data != 0
    if columns is not None:
        counted &= columns[rows.indices]
    return run_sums(scrambled(entries) * counted, rows.indptr)


def run_sums(colours: np.ndarray, pointers: np.ndarray) -> np.ndarray:
    """Sums the colours between each two pointers. The sums wrap around, so the order of the terms does not matter."""
    totals = np.zeros(len(colours) + 1, np.uint64)
    np.cumsum(colours, out=totals[1:])
    return np.diff(totals[pointers])


def adjacency_of(edges: Tensor, num_nodes: int) -> "scipy.sparse.csr_array":
    """The symmetric adjacency matrix of undirected edges, without their weights."""
    lower, higher = edges.cpu().int().numpy()
    ends = np.concatenate([lower, higher]), np.concatenate([higher, lower])
    return scipy.sparse.csr_array((np.ones(len(ends[0]), np.uint64), ends), (num_nodes, num_nodes))


def refined(colours: np.ndarray, adjacency: "scipy.sparse.csr_array") -> np.ndarray:
    """One round of refinement: hashes each node's colour together with the multiset of its neighbours' colours."""
    return scrambled(colours + adjacency @ scrambled(colours))
