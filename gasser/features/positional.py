"""A spectral positional encoding of the nodes."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from gasser.features.base import Block, Inputs, max_block_width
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

    def is_transductive(self, inputs: Inputs) -> bool:
        return True  # another graph has other singular vectors

    def transform(self, inputs: Inputs) -> Tensor:
        graph = inputs.graph
        width = min(max_block_width(graph), graph.num_nodes)
        _, projected = leading_subspace(inputs.view, width, _POWER_ITERATIONS)
        # `projected` is Â Q, for the normalised adjacency Â and an orthonormal basis Q of its leading subspace.
        # The SVD of Â Q is U Σ Vᵀ, where V holds the eigenvectors of its Gram matrix. So Â Q V = U Σ.
        right_vectors, _ = top_eigenpairs(gram(projected), width)
        return normalize(product(projected, right_vectors))

    def rms_norm(self, inputs: Inputs, name: str) -> Tensor:
        return inputs.graph.weights.new_ones(())  # the rows are L2-normalised


def leading_subspace(view: View, width: int, iterations: int) -> tuple[Tensor, Tensor]:
    """Randomised subspace iteration on Â, the adjacency normalised by the degrees plus the mean degree.

    Returns an orthonormal basis Q (n, width) that approximately spans Â's top singular vectors, and Â Q.
    """
    graph = view.graph
    unnormalised = view.matrix(self_loops=False)
    degrees = unnormalised.row_sums()
    scale = reciprocal(degrees + degrees.mean(), power=0.5)
    adjacency = unnormalised.scaled(scale, scale)
    random_rows = np.random.default_rng(0).standard_normal((graph.num_nodes, width), np.float32)
    # Each node takes the random row at its rank by id, so that the result does not depend on the nodes' order.
    basis = torch.from_numpy(random_rows).to(graph.device)[node_ranks(graph)]
    for _ in range(iterations):
        basis = orthonormal(adjacency @ (adjacency @ basis))
    return basis, adjacency @ basis
