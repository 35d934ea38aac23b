"""The matrix whose spectrum GASSER perturbs."""

from dataclasses import dataclass

import numpy as np
import scipy  # SciPy imports its submodules on first use
import torch
from torch import Tensor

from gasser.graph import Graph
from gasser.support.sparse import Layout, SparseMatrix, reciprocal


@dataclass(frozen=True, eq=False)
class Operator:
    """The normalised adjacency D^-1/2 A D^-1/2 in float64, without self-loops and without isolated nodes."""

    matrix: SparseMatrix
    nodes: Tensor  # (size,): each row's node index in the graph
    components: Tensor  # (size,): each row's connected component
    trivial: SparseMatrix  # (components, size): each component's trivial eigenvector, whose eigenvalue is 1

    @classmethod
    def of(cls, graph: Graph) -> "Operator":
        nodes, edges = graph.edges.unique(return_inverse=True)  # drops the isolated nodes, and renumbers the others
        n = len(nodes)
        rows, columns = torch.cat([edges.flip(0), edges], 1)  # each edge in both directions
        layout, order = Layout.from_unsorted(rows, columns, (n, n))
        adjacency = SparseMatrix(layout, graph.weights.double().repeat(2)[order], symmetric=True)
        degrees = adjacency.row_sums()
        inverse_sqrt_degrees = reciprocal(degrees, power=0.5)
        components = _connected_components(edges, n)
        trivial = _trivial_eigenvectors(components, degrees)
        return cls(adjacency.scaled(inverse_sqrt_degrees, inverse_sqrt_degrees), nodes, components, trivial)

    @property
    def size(self) -> int:
        return len(self.nodes)

    def count_eigenpairs(self, skip_trivial: bool) -> int:
        return self.size - self.trivial.shape[0] if skip_trivial else self.size

    def first_row_of_components(self) -> Tensor:
        """Each component's first node, as a row of `matrix`: the first nonzero entry of its trivial eigenvector."""
        layout = self.trivial.layout
        row_starts = layout.pointers[:-1]
        return layout.columns[row_starts]

    def to_float32(self, scale: float = 1.0) -> SparseMatrix:
        return SparseMatrix(self.matrix.layout, (scale * self.matrix.values).float(), symmetric=True)

    def without_trivial(self, vectors: Tensor) -> Tensor:
        """Projects the trivial eigenvectors out of `vectors` (size, k)."""
        trivial = self.trivial.with_values(self.trivial.values.to(vectors.dtype))
        return vectors - trivial.T @ (trivial @ vectors)

    def fixed_random_vectors(self, count: int, first_seed: int = 0) -> Tensor:
        """Gaussian vectors (size, count). Column i depends only on the seed `first_seed + i`, not on the job's seed."""
        rows = np.empty((count, self.size), np.float32)
        for seed, row in enumerate(rows, first_seed):
            np.random.default_rng(seed).standard_normal(dtype=np.float32, out=row)
        return torch.from_numpy(rows).to(self.nodes.device).T.contiguous()


def _connected_components(edges: Tensor, num_nodes: int) -> Tensor:
    sources, targets = edges.cpu().numpy()
    pattern = scipy.sparse.coo_array((np.ones(len(sources)), (sources, targets)), (num_nodes, num_nodes))
    _, components = scipy.sparse.csgraph.connected_components(pattern, directed=False)
    return torch.from_numpy(components).long().to(edges.device)


def _trivial_eigenvectors(components: Tensor, degrees: Tensor) -> SparseMatrix:
    """A row for each component, which is √(degree / the component's total degree) on its nodes, and 0 elsewhere."""
    n = len(degrees)
    num_components = len(components.unique())
    nodes = torch.arange(n, device=degrees.device)
    component_degrees = SparseMatrix.from_entries(components, nodes, degrees, (num_components, n))
    degree_shares = component_degrees.scaled(reciprocal(component_degrees.row_sums()))
    return degree_shares.with_values(degree_shares.values.sqrt())
