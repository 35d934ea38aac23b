"""CCA-SSG's objective for a linear encoder, solved exactly. `gasser.features.smooth` has the derivation."""

from dataclasses import dataclass

from gasser import checks
from gasser.encoders.base import Encoder
from gasser.features.base import Block
from gasser.features.features import Features
from gasser.features.own import FeaturePCA
from gasser.features.smooth import Smooth, smoothing_floats
from gasser.frameworks.base import Framework
from gasser.graph import Graph


@dataclass(kw_only=True)
class CcaExact(Framework):
    """Computes the embeddings in closed form, with no gradient training.

    Args:
        components: The number of principal components of the features, X, that are kept.
        width: The maximum width of the embeddings.
        steps, restart: X is smoothed by repeating H = (1 - restart) Â H + restart X, `steps` times, as in APPNP.
        ridge: Regularises the covariance of the two views' difference, as a multiple of its mean diagonal entry.
        pairs: The number of pairs of views to sample. With no augmentation, none is sampled, and the views'
            difference is modelled as noise.

    >>> embeddings = gasser.fit(data, framework=CcaExact(width=128)).embed(data)
    """

    components: int = 512
    width: int = 256
    steps: int = 10
    restart: float = 0.1
    ridge: float = 2.0
    pairs: int = 2

    defaults_to_gasser = False  # by default it uses no augmentation

    def __post_init__(self) -> None:
        checks.whole("components", self.components, 1, 8192)
        checks.whole("width", self.width, 1, 8192)
        checks.whole("steps", self.steps, 0, 1000)
        checks.number("restart", self.restart, 0, 1)
        checks.number("ridge", self.ridge, 1e-3)
        checks.whole("pairs", self.pairs, 1, 1000)

    def unused(self) -> dict[str, str]:
        return {"encoder": "this framework has no network", "batches": "nothing is trained in steps"}

    def blocks(self) -> dict[str, Block]:
        smooth = Smooth(self.width, self.steps, self.restart, self.ridge, num_view_pairs=self.pairs)
        # "own" is the PCA of the nodes' own features. `Smooth` finds it by that name.
        return {"own": FeaturePCA(self.components), "smooth": smooth}

    def build_features(self, encoder: Encoder, num_features: int, num_outputs: int) -> Features:
        return Features(self.blocks())

    def peak_floats(self, encoder: Encoder, graph: Graph, batch_size: int | None) -> float:
        return smoothing_floats(graph, width=min(self.components, graph.num_features))

    def memory_advice(self, batch_size: int | None) -> list[str]:
        return ["lower framework.components"]
