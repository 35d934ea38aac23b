"""The features smoothed over the edges, by CCA-SSG's objective for a linear encoder, solved exactly.

The encoder is Z = P X W, where X (n, k) holds the features' principal components, and P (n, n) is the propagation
matrix of personalised PageRank. With H = P X on each of two views, CCA-SSG makes the views agree and decorrelates Z:

    minimise tr(Wᵀ N W)  subject to  Wᵀ S W = I,    N = (H₁ - H₂)ᵀ(H₁ - H₂),   S = (H₁ᵀH₂ + H₂ᵀH₁) / 2.

So W holds the generalised eigenvectors S w = λ N w of largest λ: λ is the ratio of signal S to noise N.
The constraint fixes only the directions here. Each w is rescaled to wᵀ N w = λ / λ₁, so that noisy ones count for less.
"""

from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from gasser.features.base import LARGE_GRAPH_NODES, Block, DrawViews, Inputs
from gasser.features.own import FeaturePCA
from gasser.graph import Graph
from gasser.support.principal import top_eigenpairs
from gasser.support.products import gram, product
from gasser.support.progress import progress
from gasser.view import View

_EPSILON = 1e-20  # keeps N positive definite if the views are identical


class Smooth(Block):
    """The linear encoder Z = P X W. The settings are documented in `frameworks.cca_exact.CcaExact`."""

    weight: Tensor  # W (k, width)
    length: Tensor  # the root-mean-square norm of the centred embeddings; stored models use this name as a key

    def __init__(self, width: int, steps: int, restart: float, ridge: float, num_view_pairs: int) -> None:
        self.width = width
        self.steps = steps
        self.restart = restart
        self.ridge = ridge
        self.num_view_pairs = num_view_pairs
        # `fit` caches a large graph's embeddings here, since smoothing again would double the work.
        self._cached_embeddings: WeakKeyDictionary[Graph, Tensor] = WeakKeyDictionary()

    def fit(self, inputs: Inputs) -> None:
        pca, graph = _feature_pca(inputs), inputs.graph
        if inputs.draw_views is not None:
            signal, noise = self._sampled_moments(pca, inputs.draw_views)
            self._solve(signal, noise, graph)
            return
        # With no augmentation, S = HᵀH and N = XᵀX, as if each view added noise with the features' covariance.
        hidden = self._smoothed(pca, inputs.view)
        mean = hidden.mean(0)
        hidden -= mean  # in place, to save memory
        noise = torch.diag(pca.squares)  # principal components are uncorrelated, so XᵀX is their sums of squares
        self._solve(gram(hidden), noise, graph)
        if graph.num_nodes > LARGE_GRAPH_NODES:
            hidden += mean  # the embeddings are not centred
            self._cached_embeddings[graph] = product(hidden, self.weight)

    def transform(self, inputs: Inputs) -> Tensor:
        if inputs.graph in self._cached_embeddings:
            return self._cached_embeddings[inputs.graph]
        return self._smoothed(_feature_pca(inputs), inputs.view, self.weight)

    def rms_norm(self, inputs: Inputs, name: str) -> Tensor:
        return self.length

    def trainable_modules(self) -> nn.Module:
        self._cached_embeddings.clear()
        self.weight = nn.Parameter(self.weight)
        return nn.ParameterList([self.weight])

    def _solve(self, signal: Tensor, noise: Tensor, graph: Graph) -> None:
        noise.diagonal().add_(self.ridge * noise.diagonal().mean() + _EPSILON)
        directions, eigenvalues = generalised_eigenpairs(signal, noise, self.width)
        self.weight = directions * (eigenvalues / eigenvalues[0]).sqrt()
        # Each direction has wᵀ S w = λ, so after that scaling ‖H W‖² = Σ λ² / λ₁.
        sum_of_squares = eigenvalues.square().sum() / eigenvalues[0]
        self.length = (sum_of_squares / graph.num_nodes).sqrt()

    def _sampled_moments(self, pca: FeaturePCA, draw_views: DrawViews) -> tuple[Tensor, Tensor]:
        """S and N, averaged over sampled pairs of views. It uses 4 S = (H₁ + H₂)ᵀ(H₁ + H₂) - N."""
        gram_of_sums = gram_of_differences = pca.mean.new_zeros(())  # a scalar zero on the right device
        for _ in range(self.num_view_pairs):
            first, second = (self._smoothed(pca, view) for view in draw_views())
            first -= first.mean(0)
            second -= second.mean(0)
            gram_of_sums = gram_of_sums + gram(first + second)
            gram_of_differences = gram_of_differences + gram(first.sub_(second))  # in place, to save memory
        signal = (gram_of_sums - gram_of_differences) / (4 * self.num_view_pairs)
        noise = gram_of_differences / self.num_view_pairs
        return signal, noise

    def _smoothed(self, pca: FeaturePCA, view: View, weight: Tensor | None = None) -> Tensor:
        """H = P X or, with a `weight`, H W. That is computed as P (X W), which has fewer columns to smooth."""
        components = pca.project(view.graph.features, view.feature_mask, weight)
        return smoothed(view, components, self.steps, self.restart)


def _feature_pca(inputs: Inputs) -> FeaturePCA:
    block = inputs.blocks["own"]  # the block of the nodes' own features
    assert isinstance(block, FeaturePCA)
    return block


def smoothed(view: View, columns: Tensor, steps: int, restart: float) -> Tensor:
    """Personalised PageRank: repeats H = (1 - restart) Â H + restart X, for the view's Â with self-loops."""
    adjacency = view.adjacency(self_loops=True)
    hidden = columns
    for _ in progress(range(steps), "steps", steps, "Smoothing"):
        hidden = (adjacency @ hidden).lerp_(columns, restart)
    return hidden


def smoothing_floats(graph: Graph, width: int) -> int:
    """The estimated peak memory of `smoothed` in floats: 20 per edge for Â, and four copies of the columns."""
    return 20 * graph.num_edges + 4 * graph.num_nodes * width


def generalised_eigenpairs(signal: Tensor, noise: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The top solutions (w, λ) of S w = λ N w. With N = L Lᵀ, w = L⁻ᵀ v for the eigenvectors v of L⁻¹ S L⁻ᵀ."""
    identity = torch.eye(len(noise), device=noise.device)
    whitening = torch.linalg.solve_triangular(torch.linalg.cholesky(noise), identity, upper=False)
    vectors, eigenvalues = top_eigenpairs(whitening @ signal @ whitening.T, count)
    return whitening.T @ vectors, eigenvalues
