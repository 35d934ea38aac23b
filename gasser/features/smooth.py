"""The features smoothed over the edges, by CCA-SSG's objective for a linear encoder, solved exactly.

The encoder is Z = P X W, where X (n, k) is the block `own`, the features' principal components, and P is
personalised PageRank. With H = P X on each of two views, CCA-SSG makes the views agree and decorrelates Z's columns:

    minimise tr(Wᵀ N W)  subject to  Wᵀ S W = I,    N = (H₁ - H₂)ᵀ(H₁ - H₂),   S = (H₁ᵀH₂ + H₂ᵀH₁) / 2.

So W holds the generalised eigenvectors S w = λ N w of largest λ: λ is the ratio of signal S to noise N.
"""

from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from gasser.features.base import LARGE, Block, DrawViews, Inputs
from gasser.features.own import FeaturePCA
from gasser.graph import Graph
from gasser.support.principal import top_eigenpairs
from gasser.support.products import gram, product
from gasser.support.progress import progress
from gasser.view import View


class Smooth(Block):
    """The linear encoder Z = P X W. The settings are documented in `frameworks.cca_exact.CcaExact`."""

    weight: Tensor  # W (k, width)
    length: Tensor  # the typical norm of an embedding

    def __init__(self, width: int, steps: int, restart: float, ridge: float, pairs: int) -> None:
        self.width = width
        self.steps = steps
        self.restart = restart
        self.ridge = ridge
        self.pairs = pairs
        # `fit` caches a large graph's embeddings here, since smoothing again would double the work.
        self._cached_embeddings: WeakKeyDictionary[Graph, Tensor] = WeakKeyDictionary()

    def fit(self, inputs: Inputs) -> None:
        own, graph = _own_block(inputs), inputs.graph
        if inputs.draw_views is not None:
            signal, noise = self._sampled_moments(own, inputs.draw_views)
            self._solve(signal, noise, graph)
            return
        # With no augmentation, S = HᵀH and N = XᵀX, as if each view added noise with the features' covariance.
        centred = self._smoothed(own, inputs.view)
        mean = centred.mean(0)
        centred -= mean
        self._solve(gram(centred), torch.diag(own.squares), graph)
        if graph.num_nodes > LARGE:
            self._cached_embeddings[graph] = product(centred.add_(mean), self.weight)

    def transform(self, inputs: Inputs) -> Tensor:
        if inputs.graph in self._cached_embeddings:
            return self._cached_embeddings[inputs.graph]
        return self._smoothed(_own_block(inputs), inputs.view, self.weight)

    def typical_length(self, inputs: Inputs, name: str) -> Tensor:
        return self.length

    def tunable(self) -> nn.Module:
        self._cached_embeddings.clear()
        self.weight = nn.Parameter(self.weight)
        return nn.ParameterList([self.weight])

    def _solve(self, signal: Tensor, noise: Tensor, graph: Graph) -> None:
        noise.diagonal().add_(self.ridge * noise.diagonal().mean() + 1e-20)
        directions, ratios = generalised_eigenpairs(signal, noise, self.width)
        # Directions are weighted by their signal-to-noise ratios. Whitening would give noisy ones equal variance.
        self.weight = directions * (ratios / ratios[0]).sqrt()
        self.length = (ratios.square().sum() / ratios[0] / graph.num_nodes).sqrt()

    def _sampled_moments(self, own: FeaturePCA, draw_views: DrawViews) -> tuple[Tensor, Tensor]:
        """S and N, averaged over sampled pairs of views. It uses 4 S = (H₁ + H₂)ᵀ(H₁ + H₂) - N."""
        gram_of_sums = gram_of_differences = own.mean.new_zeros(())
        for _ in range(self.pairs):
            first, second = (self._smoothed(own, view) for view in draw_views())
            first -= first.mean(0)
            second -= second.mean(0)
            gram_of_sums = gram_of_sums + gram(first + second)
            gram_of_differences = gram_of_differences + gram(first.sub_(second))
        return (gram_of_sums - gram_of_differences) / (4 * self.pairs), gram_of_differences / self.pairs

    def _smoothed(self, own: FeaturePCA, view: View, rotation: Tensor | None = None) -> Tensor:
        """H = P X, or H times `rotation`."""
        components = own.project(view.graph.features, view.feature_mask, rotation)
        return smoothed(view, components, self.steps, self.restart)


def _own_block(inputs: Inputs) -> FeaturePCA:
    block = inputs.blocks["own"]
    assert isinstance(block, FeaturePCA)
    return block


def smoothed(view: View, columns: Tensor, steps: int, restart: float) -> Tensor:
    """Personalised PageRank's power iteration, on the view's weights with self-loops."""
    adjacency = view.adjacency(self_loops=True)
    hidden = columns
    for _ in progress(range(steps), "steps", steps, "Smoothing"):
        hidden = (adjacency @ hidden).lerp_(columns, restart)
    return hidden


def generalised_eigenpairs(signal: Tensor, noise: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The top solutions (w, λ) of S w = λ N w. With N = L Lᵀ, w = L⁻ᵀ v for the eigenvectors v of L⁻¹ S L⁻ᵀ."""
    identity = torch.eye(len(noise), device=noise.device)
    whitening = torch.linalg.solve_triangular(torch.linalg.cholesky(noise), identity, upper=False)
    vectors, ratios = top_eigenpairs(whitening @ signal @ whitening.T, count)
    return whitening.T @ vectors, ratios
