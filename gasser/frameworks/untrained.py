"""The encoder with its initial weights: the floor that pretraining has to beat."""

from dataclasses import dataclass, field

from torch import Tensor

from gasser.encoders.base import Encoder, Network
from gasser.frameworks.base import InferenceViews, Model, SelfSupervised


@dataclass(kw_only=True)
class Untrained(SelfSupervised):
    epochs: int = field(default=0, init=False)

    view_indexes = ()

    def unused(self) -> dict[str, str]:
        keys = ["augmentation", "batches", "encoder.dropout", "encoder.input_dropout"]
        return dict.fromkeys(keys, "nothing is pretrained")

    def build(self, encoder: Encoder, num_features: int) -> Model:
        return UntrainedModel(encoder.build(num_features))


class UntrainedModel(Model):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def embed(self, views: InferenceViews) -> Tensor:
        return self.network(views(0))
