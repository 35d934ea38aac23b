"""The matrix whose spectrum GASSER perturbs."""

from dataclasses import dataclass

import numpy as np
import scipy  # its parts load when first used
import torch
from torch import Tensor

from gasser.graph import Graph
from gasser.support.sparse import Layout, SparseMatrix, reciprocal


@dataclass(frozen=True, eq=False)
class Operator:
    """D^-1/2 A D^-1/2 without self-loops, in float64, on the nodes that have an edge."""

    matrix: SparseMatrix
    nodes: Tensor  # the graph's number for each row
    components: Tensor  # each row's component
    trivial: SparseMatrix  # a row for each component: its eigenvector of eigenvalue 1

    @classmethod
    def of(cls, graph: Graph) -> "Operator":
        nodes, edges = graph.edges.unique(return_inverse=True)
        n = len(nodes)
        rows, columns = torch.cat([edges.flip(0), edges], 1)
        layout, order = Layout.sorting(rows, columns, (n, n))
        weights = SparseMatrix(layout, graph.weights.double().repeat(2)[order], symmetric=True)
        degrees = weights.row_sums()
        scale = reciprocal(degrees, 0.5)

        pattern = scipy.sparse.coo_array((np.ones(graph.num_edges), tuple(edges.cpu().numpy())), (n, n))
        count, labels = scipy.sparse.csgraph.connected_components(pattern, directed=False)
        components = torch.from_numpy(labels).long().to(graph.device)
        # A component's trivial eigenvector holds the square root of each node's share of its summed degrees.
        volumes = SparseMatrix.from_entries(components, torch.arange(n, device=graph.device), degrees, (count, n))
        shares = volumes.scaled(reciprocal(volumes.row_sums()))
        trivial = shares.with_values(shares.values.sqrt())
        return cls(weights.scaled(scale, scale), nodes, components, trivial)

    @property
    def size(self) -> int:
        return len(self.nodes)

    def count_eigenpairs(self, skip_trivial: bool) -> int:
        return self.size - self.trivial.shape[0] if skip_trivial else self.size

    def single(self, factor: float = 1.0) -> SparseMatrix:
        """The matrix times `factor`, in single precision."""
        return SparseMatrix(self.matrix.layout, (factor * self.matrix.values).float(), symmetric=True)

    def without_trivial(self, vectors: Tensor) -> Tensor:
        trivial = self.trivial.with_values(self.trivial.values.to(vectors.dtype))
        return vectors - trivial.T @ (trivial @ vectors)

    def fixed_random_vectors(self, count: int, first: int = 0) -> Tensor:
        """(size, count). Vector number i is the same whatever the count, the device and the job's seed."""
        rows = np.empty((count, self.size), np.float32)
        for number, row in enumerate(rows, first):
            np.random.default_rng(number).standard_normal(dtype=np.float32, out=row)
        return torch.from_numpy(rows).to(self.nodes.device).T.contiguous()
