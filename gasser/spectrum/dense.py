"""All eigenpairs of the normalised adjacency, by a dense solver on each connected component."""

import numpy as np
import torch
from torch import Tensor

from gasser.spectrum.operator import Operator
from gasser.support.progress import estimated

_OPERATIONS_PER_SECOND = 5e9  # for the progress display's estimate of the time that `eigh` takes


def all_eigenpairs(operator: Operator, skip_trivial: bool) -> tuple[Tensor, Tensor]:
    """Eigenvalues (k,), descending, and eigenvectors (n, k), in float64. Components of equal size form one batch.

    `skip_trivial` leaves out each component's trivial eigenpair, whose eigenvalue is 1.
    """
    component_sizes = operator.components.bincount()
    component_size_of_node = component_sizes[operator.components]
    values = []
    vectors = operator.matrix.values.new_zeros(operator.size, operator.count_eigenpairs(skip_trivial))
    num_solved = 0
    for size in component_sizes.unique().tolist():
        nodes, blocks = _dense_blocks(operator, component_size_of_node == size, size)
        with estimated("Spectrum", seconds=len(blocks) * size**3 / _OPERATIONS_PER_SECOND):
            block_values, block_vectors = robust_eigh(blocks)
        # `eigh` sorts in ascending order, so a component's trivial eigenpair is its last.
        num_kept = size - 1 if skip_trivial else size
        values.append(block_values[:, :num_kept].flatten())

        # Write each component's eigenvectors into the rows of its own nodes, and into the next free columns.
        columns = torch.arange(num_solved, num_solved + len(blocks) * num_kept, device=nodes.device)
        row_index = nodes.view(len(blocks), size, 1)
        column_index = columns.view(len(blocks), 1, num_kept)
        vectors[row_index, column_index] = block_vectors[:, :, :num_kept]
        num_solved += len(columns)
    sorted_values, order = torch.cat(values).sort(descending=True, stable=True)
    return sorted_values, vectors[:, order]


def robust_eigh(matrices: Tensor) -> tuple[Tensor, Tensor]:
    """`torch.linalg.eigh`, or NumPy's where that does not converge, as can happen with many repeated eigenvalues."""
    try:
        return torch.linalg.eigh(matrices)
    except torch.linalg.LinAlgError:
        values, vectors = np.linalg.eigh(matrices.cpu().numpy())
        return torch.from_numpy(values).to(matrices.device), torch.from_numpy(vectors).to(matrices.device)


def _dense_blocks(operator: Operator, node_mask: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """The nodes (c * size,) and the adjacencies (c, size, size) of the c components that `node_mask` selects."""
    # List the nodes component by component. Position p in that list is row p % size of block p // size.
    nodes = node_mask.nonzero().squeeze(1)
    nodes = nodes[operator.components[nodes].argsort(stable=True)]
    positions = nodes.new_zeros(operator.size)
    positions[nodes] = torch.arange(len(nodes), device=nodes.device)

    matrix = operator.matrix
    entry_mask = node_mask[matrix.layout.rows]
    rows = positions[matrix.layout.rows[entry_mask]]
    columns = positions[matrix.layout.columns[entry_mask]]
    blocks = matrix.values.new_zeros(len(nodes) // size, size, size)
    blocks[rows // size, rows % size, columns % size] = matrix.values[entry_mask]
    return nodes, blocks
