"""The whole spectrum, exactly, component by component."""

import torch
from torch import Tensor

from gasser.spectrum.operator import Operator
from gasser.support.progress import estimated


def all_eigenpairs(operator: Operator, skip_trivial: bool) -> tuple[Tensor, Tensor]:
    """Values (k,), descending, and vectors (n, k), in float64. Components of one size are one batch."""
    matrix = operator.matrix
    sizes = operator.components.bincount()[operator.components]  # of each node's component
    values = []
    vectors = matrix.values.new_zeros(operator.size, operator.count_eigenpairs(skip_trivial))
    filled = 0
    for size in sizes.unique().tolist():
        # Each component of this size becomes one dense block.
        nodes = (sizes == size).nonzero().squeeze(1)
        nodes = nodes[operator.components[nodes].argsort(stable=True)]
        place = torch.zeros_like(sizes)
        place[nodes] = torch.arange(len(nodes), device=nodes.device)
        inside = sizes[matrix.layout.rows] == size
        rows = place[matrix.layout.rows[inside]]
        columns = place[matrix.layout.columns[inside]]
        blocks = vectors.new_zeros(len(nodes) // size, size, size)
        blocks[rows // size, rows % size, columns % size] = matrix.values[inside]

        with estimated("Spectrum", seconds=len(blocks) * size**3 / 5e9):
            block_values, block_vectors = torch.linalg.eigh(blocks)
        kept = size - 1 if skip_trivial else size  # eigenvalue 1 is simple in a component, and comes last
        slots = torch.arange(filled, filled + len(blocks) * kept, device=nodes.device)
        vectors[nodes.view(-1, size, 1), slots.view(-1, 1, kept)] = block_vectors[:, :, :kept]
        values.append(block_values[:, :kept].flatten())
        filled += len(slots)
    ordered, order = torch.cat(values).sort(descending=True, stable=True)
    return ordered, vectors[:, order]
