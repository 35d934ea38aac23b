"""Where in the graph a node lies."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from gasser.features.base import Block, Inputs, narrow_width
from gasser.features.structural import node_ranks
from gasser.graph import Graph
from gasser.support.principal import orthonormal, top_eigenpairs
from gasser.support.products import gram, product
from gasser.support.sparse import reciprocal
from gasser.view import View

_ITERATIONS = 4


class Place(Block):
    """The top singular vectors of the normalised adjacency, times their values, in rows of length 1.

    Each degree is raised by the mean degree (Qin and Rohe 2013), or the small components would take every vector.
    """

    reads_features = False

    def applies_to(self, graph: Graph) -> bool:
        return graph.members is None and graph.num_edges > 0

    def is_local(self, inputs: Inputs) -> bool:
        return True

    def transform(self, inputs: Inputs) -> Tensor:
        graph = inputs.graph
        width = min(narrow_width(graph), graph.num_nodes)
        _, rows = leading_subspace(inputs.view, width, _ITERATIONS)
        axes, _ = top_eigenpairs(gram(rows), width)
        return normalize(product(rows, axes))

    def typical_length(self, inputs: Inputs, name: str) -> Tensor:
        return inputs.graph.weights.new_ones(())


def leading_subspace(view: View, width: int, iterations: int) -> tuple[Tensor, Tensor]:
    """A basis (n, width) for roughly the normalised adjacency's top singular vectors, and the adjacency times it."""
    graph, edges = view.graph, view.matrix(self_loops=False)
    degrees = edges.row_sums()
    scale = reciprocal(degrees + degrees.mean(), 0.5)
    adjacency = edges.scaled(scale, scale)
    start = np.random.default_rng(0).standard_normal((graph.num_nodes, width), np.float32)
    basis = torch.from_numpy(start).to(graph.device)[node_ranks(graph)]
    for _ in range(iterations):
        basis = orthonormal(adjacency @ (adjacency @ basis))
    return basis, adjacency @ basis
