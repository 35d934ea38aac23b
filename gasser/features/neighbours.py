"""What a node's neighbours have, with no weights to learn."""

import torch
from torch import Tensor

from gasser.features.base import Block, Inputs, narrow_width
from gasser.features.smooth import smoothed
from gasser.graph import Graph
from gasser.support.sparse import SparseMatrix, reciprocal
from gasser.view import View


class Neighbours(Block):
    """The first columns of the block `of`, averaged over a node's edges, or over its `outgoing` or `incoming` ones."""

    width: Tensor

    def __init__(self, of: str, direction: str | None = None) -> None:
        self.reads = [of]
        self.direction = direction

    def applies_to(self, graph: Graph) -> bool:
        return self.direction is None or graph.directed

    def fit(self, inputs: Inputs) -> None:
        self.width = torch.tensor(narrow_width(inputs.graph))

    def transform(self, inputs: Inputs) -> Tensor:
        columns = inputs.columns(self.reads[0])[:, : int(self.width)].contiguous()
        if self.direction is None:
            return inputs.view.adjacency(self_loops=False) @ columns
        return inputs.view.directed_mean(outgoing=self.direction == "outgoing") @ columns


class Propagation(Block):
    """Â^steps X."""

    learns = False

    def __init__(self, steps: int) -> None:
        self.steps = steps

    def transform(self, inputs: Inputs) -> Tensor:
        return smoothed(inputs.view, inputs.view.dense_features(), self.steps, restart=0)


def neighbour_mean(view: View) -> SparseMatrix:
    """D⁻¹ A, (n, n)."""
    edges = view.matrix(self_loops=False)
    return edges.scaled(reciprocal(edges.row_sums()))
