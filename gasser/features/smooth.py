"""The features smoothed over the edges, by CCA-SSG's objective for a linear encoder, solved exactly.

The encoder is Z = P X W, where X (n, k) is the block `own` and P smooths it over the edges. With H = P X on each of two
views, CCA-SSG asks that the views agree while the columns of Z stay uncorrelated:

    minimise tr(Wᵀ N W)  subject to  Wᵀ S W = I,    N = (H₁ - H₂)ᵀ(H₁ - H₂),   S = (H₁ᵀH₂ + H₂ᵀH₁) / 2.

So W holds the generalised eigenvectors S w = λ N w of largest λ: the most signal for the least noise.
"""

from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from gasser.features.base import LARGE, Block, DrawViews, Inputs
from gasser.features.own import Own
from gasser.graph import Graph
from gasser.support.principal import top_eigenpairs
from gasser.support.products import gram, product
from gasser.support.progress import progress
from gasser.view import View


class Smooth(Block):
    """`CcaExact` describes the settings."""

    weight: Tensor  # W (k, width)
    length: Tensor  # of a typical embedding

    def __init__(self, width: int, steps: int, restart: float, ridge: float, pairs: int) -> None:
        self.width = width
        self.steps = steps
        self.restart = restart
        self.ridge = ridge
        self.pairs = pairs
        # `fit` leaves a large graph's embeddings here, since smoothing again would double the work.
        self._solved: WeakKeyDictionary[Graph, Tensor] = WeakKeyDictionary()

    def fit(self, inputs: Inputs) -> None:
        own, graph = _own(inputs), inputs.graph
        if inputs.draw_views is not None:
            signal, noise = self._drawn_moments(own, inputs.draw_views)
            self._solve(signal, noise, graph)
            return
        # The analytic form: as if each view added noise with the features' own covariance.
        centred = self._smoothed(own, inputs.view)
        mean = centred.mean(0)
        centred -= mean
        self._solve(gram(centred), torch.diag(own.squares), graph)
        if graph.num_nodes > LARGE:
            self._solved[graph] = product(centred.add_(mean), self.weight)

    def transform(self, inputs: Inputs) -> Tensor:
        if inputs.graph in self._solved:
            return self._solved[inputs.graph]
        return self._smoothed(_own(inputs), inputs.view, self.weight)

    def typical_length(self, inputs: Inputs, name: str) -> Tensor:
        return self.length

    def tunable(self) -> nn.Module:
        self._solved.clear()
        self.weight = nn.Parameter(self.weight)
        return nn.ParameterList([self.weight])

    def _solve(self, signal: Tensor, noise: Tensor, graph: Graph) -> None:
        noise.diagonal().add_(self.ridge * noise.diagonal().mean() + 1e-20)
        directions, ratios = generalised_eigenpairs(signal, noise, self.width)
        # Whitening would give a direction that is mostly noise as much room as the best one.
        self.weight = directions * (ratios / ratios[0]).sqrt()
        self.length = (ratios.square().sum() / ratios[0] / graph.num_nodes).sqrt()

    def _drawn_moments(self, own: Own, draw_views: DrawViews) -> tuple[Tensor, Tensor]:
        """S and N over pairs of views. As 4 S = (H₁ + H₂)ᵀ(H₁ + H₂) - N, each takes one symmetric product."""
        sums = differences = own.mean.new_zeros(())
        for _ in range(self.pairs):
            first, second = (self._smoothed(own, view) for view in draw_views())
            first -= first.mean(0)
            second -= second.mean(0)
            sums = sums + gram(first + second)
            differences = differences + gram(first.sub_(second))
        return (sums - differences) / (4 * self.pairs), differences / self.pairs

    def _smoothed(self, own: Own, view: View, rotation: Tensor | None = None) -> Tensor:
        """H = P X, or H times `rotation`."""
        components = own.project(view.graph.features, view.feature_mask, rotation)
        return smoothed(view, components, self.steps, self.restart)


def _own(inputs: Inputs) -> Own:
    block = inputs.blocks["own"]
    assert isinstance(block, Own)
    return block


def smoothed(view: View, columns: Tensor, steps: int, restart: float) -> Tensor:
    """Personalised PageRank's power iteration, on the view's weights with self-loops."""
    adjacency = view.adjacency(self_loops=True)
    hidden = columns
    for _ in progress(range(steps), "steps", steps, "Smoothing"):
        hidden = (adjacency @ hidden).lerp_(columns, restart)
    return hidden


def generalised_eigenpairs(signal: Tensor, noise: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """With N = L Lᵀ, S w = λ N w is the ordinary problem of L⁻¹ S L⁻ᵀ, and w = L⁻ᵀ v."""
    identity = torch.eye(len(noise), device=noise.device)
    whitening = torch.linalg.solve_triangular(torch.linalg.cholesky(noise), identity, upper=False)
    vectors, ratios = top_eigenpairs(whitening @ signal @ whitening.T, count)
    return whitening.T @ vectors, ratios
