"""A spectral positional encoding of the nodes."""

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

_POWER_ITERATIONS = 4


class SpectralEncoding(Block):
    """The normalised adjacency's top singular vectors times their singular values, with L2-normalised rows.

    The mean degree is added to each degree (Qin and Rohe 2013). Otherwise all the top vectors would be localised on
    small connected components.
    """

    reads_features = False

    def applies_to(self, graph: Graph) -> bool:
        return graph.members is None and graph.num_edges > 0

    def is_local(self, inputs: Inputs) -> bool:
        return True

    def transform(self, inputs: Inputs) -> Tensor:
        graph = inputs.graph
        width = min(narrow_width(graph), graph.num_nodes)
        _, projected = leading_subspace(inputs.view, width, _POWER_ITERATIONS)
        rotation, _ = top_eigenpairs(gram(projected), width)
        return normalize(product(projected, rotation))

    def typical_length(self, inputs: Inputs, name: str) -> Tensor:
        return inputs.graph.weights.new_ones(())


def leading_subspace(view: View, width: int, iterations: int) -> tuple[Tensor, Tensor]:
    """Approximates the span of the normalised adjacency's top singular vectors, by randomised subspace iteration.

    Returns an orthonormal basis (n, width), and `adjacency @ basis`.
    """
    graph = view.graph
    unnormalised = view.matrix(self_loops=False)
    degrees = unnormalised.row_sums()
    scale = reciprocal(degrees + degrees.mean(), 0.5)
    adjacency = unnormalised.scaled(scale, scale)
    start = np.random.default_rng(0).standard_normal((graph.num_nodes, width), np.float32)
    basis = torch.from_numpy(start).to(graph.device)[node_ranks(graph)]  # independent of the nodes' order
    for _ in range(iterations):
        basis = orthonormal(adjacency @ (adjacency @ basis))
    return basis, adjacency @ basis
