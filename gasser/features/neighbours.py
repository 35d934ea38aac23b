"""Blocks that aggregate features over a node's neighbours, with no weights to learn."""

import torch
from torch import Tensor

from gasser.features.base import Block, Inputs, max_block_width
from gasser.features.smooth import smoothed
from gasser.graph import Graph
from gasser.support.sparse import SparseMatrix, reciprocal
from gasser.view import View


class Neighbours(Block):
    """D^-1/2 A D^-1/2 X, where X holds the columns of the block named `source`.

    With a `direction`, it is instead the mean of X over each node's `outgoing` or `incoming` edges.
    """

    width: Tensor  # how many leading columns of X are used. It is a tensor, so that the model stores it.

    def __init__(self, source: str, direction: str | None = None) -> None:
        self.reads = [source]
        self.direction = direction

    def applies_to(self, graph: Graph) -> bool:
        return self.direction is None or graph.directed

    def fit(self, inputs: Inputs) -> None:
        self.width = torch.tensor(max_block_width(inputs.graph))

    def transform(self, inputs: Inputs) -> Tensor:
        columns = inputs.columns(self.reads[0])[:, : int(self.width)].contiguous()
        if self.direction is None:
            return inputs.view.adjacency(self_loops=False) @ columns
        return inputs.view.directed_mean(outgoing=self.direction == "outgoing") @ columns


class Propagation(Block):
    """SGC's propagation, Â^steps X, where Â is the normalised adjacency with self-loops."""

    learns = False

    def __init__(self, steps: int) -> None:
        self.steps = steps

    def transform(self, inputs: Inputs) -> Tensor:
        return smoothed(inputs.view, inputs.view.dense_features(), self.steps, restart=0)


def neighbour_mean(view: View) -> SparseMatrix:
    """The matrix D⁻¹ A, (n, n), which averages over each node's neighbours."""
    adjacency = view.matrix(self_loops=False)
    return adjacency.scaled(reciprocal(adjacency.row_sums()))
