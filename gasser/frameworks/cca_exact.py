"""CCA-SSG's objective for a linear encoder, solved exactly.

The encoder is Z = P X W, where X (n, k) holds the compressed features and P smooths them over the edges. With H = P X
on each of two views, CCA-SSG asks that the views agree while the columns of Z stay uncorrelated:

    minimise tr(Wᵀ N W)  subject to  Wᵀ S W = I,    N = (H₁ - H₂)ᵀ(H₁ - H₂),   S = (H₁ᵀH₂ + H₂ᵀH₁) / 2.

So W holds the generalised eigenvectors S w = λ N w of largest λ: the most signal for the least noise.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from gasser import checks
from gasser.encoders.base import Encoder
from gasser.encoders.compression import Compression
from gasser.frameworks.base import InferenceViews
from gasser.frameworks.solved import ClosedForm, Draw, Sized, Solved
from gasser.graph import Graph
from gasser.support.principal import gram, top_eigenpairs
from gasser.support.progress import progress
from gasser.view import View

LARGE = 250_000  # nodes
# A large graph's weight and embeddings from its solution, while the graph lives: smoothing is most of the work.
_EMBEDDED: WeakKeyDictionary[Graph, tuple[Any, Any]] = WeakKeyDictionary()


@dataclass(kw_only=True)
class CcaExact(ClosedForm):
    """Solves for the embeddings in one step.

    Args:
        components: The features' principal components that are kept, k.
        width: Of the embeddings, at most.
        steps, restart: P is `steps` times H = (1 - restart) Â H + restart X.
        ridge: Is added to the noise, as a multiple of its mean diagonal.
        pairs: Of views to draw. With no augmentation, the noise is that of the features themselves.

    >>> embeddings = gasser.fit(data, framework=CcaExact(width=128)).embed(data)
    """

    components: int = 512
    width: int = 256
    steps: int = 10
    restart: float = 0.1
    ridge: float = 2.0
    pairs: int = 2

    augmented = False

    def __post_init__(self) -> None:
        checks.whole("components", self.components, 1, 8192)
        checks.whole("width", self.width, 1, 8192)
        checks.whole("steps", self.steps, 0, 1000)
        checks.number("restart", self.restart, 0, 1)
        checks.number("ridge", self.ridge, 1e-3)
        checks.whole("pairs", self.pairs, 1, 1000)

    def build(self, encoder: Encoder, num_features: int) -> Solved:
        return CcaExactModel(self)

    def floats(self, graph: Graph) -> float:
        return 4 * graph.num_nodes * min(self.components, graph.num_features)


class CcaExactModel(Sized, Solved):
    length: Tensor  # of a typical embedding

    def __init__(self, settings: CcaExact) -> None:
        super().__init__()
        self.settings, self.compression = settings, Compression()
        self.weight = nn.Parameter(torch.zeros(()))  # W (k, width)
        self.register_buffer("length", torch.zeros(()))

    def solve(self, graph: Graph, draw: Draw) -> None:
        self.compression.fit(graph.features, self.settings.components, (graph.schema or {}).get("texts", ()))
        if draw is None:
            # The analytic form: a view swaps some of what a node hears for noise with the features' own covariance.
            mean = (heard := self.heard(View(graph))).mean(0)
            signal, noise = gram(heard.sub_(mean)), torch.diag(self.compression.squares)
        else:
            signal, noise = self.drawn_moments(draw)
        noise.diagonal().add_(self.settings.ridge * noise.diagonal().mean() + 1e-20)
        directions, ratios = generalised_eigenpairs(signal, noise, self.settings.width)
        # Whitening would give a direction that is mostly noise as much room as the best one.
        self.weight.data = weight = directions * (ratios / ratios[0]).sqrt()
        self.length = (ratios.square().sum() / ratios[0] / graph.num_nodes).sqrt()
        if draw is None and graph.num_nodes > LARGE:
            _EMBEDDED[graph] = weight.clone(), heard.add_(mean) @ weight

    def drawn_moments(self, draw: Callable[[], Sequence[View]]) -> tuple[Tensor, Tensor]:
        """S and N over pairs of views. As 4 S = (H₁ + H₂)ᵀ(H₁ + H₂) - N, each takes one symmetric product."""
        sums = differences = self.weight.new_zeros(())
        for _ in range(self.settings.pairs):
            first, second = (each.sub_(each.mean(0)) for each in map(self.heard, draw()))
            sums, differences = sums + gram(first + second), differences + gram(first.sub_(second))
        return (sums - differences) / (4 * self.settings.pairs), differences / self.settings.pairs

    def heard(self, view: View, rotation: Tensor | None = None) -> Tensor:
        """H = P X, or H times `rotation`."""
        own = self.compression(view.graph.features, view.feature_mask, rotation)
        return smoothed(view, own, self.settings.steps, self.settings.restart)

    def embed(self, views: InferenceViews) -> Tensor:
        weight, known = _EMBEDDED.get((view := views(0)).graph, (None, None))
        if known is not None and not torch.is_grad_enabled() and torch.equal(weight, self.weight):
            return known
        return self.heard(view, self.weight)


def smoothed(view: View, own: Tensor, steps: int, restart: float) -> Tensor:
    """Personalised PageRank's power iteration, on the view's weights with self-loops."""
    adjacency, hidden = view.adjacency(self_loops=True), own
    for _ in progress(range(steps), "steps", steps, "Smoothing"):
        hidden = (adjacency @ hidden).lerp_(own, restart)
    return hidden


def generalised_eigenpairs(signal: Tensor, noise: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """With N = L Lᵀ, S w = λ N w is the ordinary problem of L⁻¹ S L⁻ᵀ, and w = L⁻ᵀ v."""
    identity = torch.eye(len(noise), device=noise.device)
    whitening = torch.linalg.solve_triangular(torch.linalg.cholesky(noise), identity, upper=False)
    vectors, ratios = top_eigenpairs(whitening @ signal @ whitening.T, count)
    return whitening.T @ vectors, ratios
