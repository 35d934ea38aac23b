"""All eigenpairs of the normalised adjacency, by a dense solver on each connected component."""

import torch
from torch import Tensor

from gasser.spectrum.operator import Operator
from gasser.support.progress import estimated

_OPERATIONS_PER_SECOND = 5e9  # for the progress display's estimate of the time that `eigh` takes


def all_eigenpairs(operator: Operator, skip_trivial: bool) -> tuple[Tensor, Tensor]:
    """Eigenvalues (k,), descending, and eigenvectors (n, k), in float64. Components of equal size form one batch."""
    matrix = operator.matrix
    component_size_of = operator.components.bincount()[operator.components]  # (n,)
    values = []
    vectors = matrix.values.new_zeros(operator.size, operator.count_eigenpairs(skip_trivial))
    num_solved = 0
    for size in component_size_of.unique().tolist():
        # List the nodes component by component. Position p in that list is row p % size of block p // size.
        nodes = (component_size_of == size).nonzero().squeeze(1)
        nodes = nodes[operator.components[nodes].argsort(stable=True)]
        positions = torch.zeros_like(component_size_of)
        positions[nodes] = torch.arange(len(nodes), device=nodes.device)
        entry_mask = component_size_of[matrix.layout.rows] == size
        rows = positions[matrix.layout.rows[entry_mask]]
        columns = positions[matrix.layout.columns[entry_mask]]
        blocks = vectors.new_zeros(len(nodes) // size, size, size)
        blocks[rows // size, rows % size, columns % size] = matrix.values[entry_mask]

        with estimated("Spectrum", seconds=len(blocks) * size**3 / _OPERATIONS_PER_SECOND):
            block_values, block_vectors = torch.linalg.eigh(blocks)
        # `eigh` sorts in ascending order, so a component's trivial eigenpair, with eigenvalue 1, is its last.
        num_kept = size - 1 if skip_trivial else size
        pair_indices = torch.arange(num_solved, num_solved + len(blocks) * num_kept, device=nodes.device)
        vectors[nodes.view(-1, size, 1), pair_indices.view(-1, 1, num_kept)] = block_vectors[:, :, :num_kept]
        values.append(block_values[:, :num_kept].flatten())
        num_solved += len(pair_indices)
    sorted_values, order = torch.cat(values).sort(descending=True, stable=True)
    return sorted_values, vectors[:, order]
