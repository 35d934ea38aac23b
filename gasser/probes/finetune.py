"""Fine-tuning: the encoder and a linear head train together, from the pretrained weights."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import torch
from torch import Tensor, nn

from gasser import checks
from gasser.augmentations.none import NoAugmentation
from gasser.batches.full import Full
from gasser.errors import GasserError
from gasser.evaluation.supervision import Numbers, Supervision
from gasser.frameworks.base import Classifier, Framework, InferenceViews, Model
from gasser.probes.base import Encoding, Fit, Probe
from gasser.probes.head import Form, Head
from gasser.probes.logistic import Logistic
from gasser.support.runtime import Runtime
from gasser.view import View


@dataclass(kw_only=True)
class Finetune(Probe):
    """The head starts as the logistic probe's, which protects the pretrained features (Kumar et al. 2022).

    Training stops on the validation loss, and restores its best weights.
    """

    epochs: int = 100
    lr: float = 1e-4
    weight_decay: float = 5e-4
    patience: int = 10

    def __post_init__(self) -> None:
        checks.whole("epochs", self.epochs)
        self._settings = Framework(
            epochs=self.epochs, lr=self.lr, weight_decay=self.weight_decay, patience=self.patience
        )

    def apply(self, encoding: Encoding, splits: Sequence[Supervision], metric: str | None) -> list[Fit]:
        starts = zip(splits, Logistic().apply(encoding, splits, metric), strict=True)
        return [self._tuned(fit, given, metric, f"finetune-{place}") for place, (given, fit) in enumerate(starts)]

    def _tuned(self, start: Fit, given: Supervision, metric: str | None, stage: str) -> Fit:
        pretrained, graph, trainer = start.encoding.trained, start.encoding.graph, start.encoding.trainer
        if pretrained is None or graph is None or trainer is None:
            raise GasserError("probe=finetune needs an encoder to train: for embeddings alone, use probe=logistic.")
        trained, method = pretrained.copy(), pretrained.method
        views = cache(lambda index: method.augmentation.inference_view(graph, index, trainer.cache))
        model = _Tuned(trained.model, views, start.head, given)
        # The encoder sees what it sees at inference, and its curve is not the pretraining's.
        plain = replace(method, framework=self._settings, augmentation=NoAugmentation())
        alone = Runtime(trainer.runtime.device, trainer.runtime.precision)
        quiet = replace(trainer, log_epoch=lambda row: None, runtime=alone, batches=Full())
        plain.require_memory(graph, graph.device)
        history = quiet.train(model, plain, graph, stage)
        encoding = replace(start.encoding, trained=trained, embeddings=trained.embed_graph(graph, trainer.cache))
        head = Head(start.head.form, model.weight.detach(), model.bias.detach())
        return Fit.calibrated(encoding, head, given, metric, start.settings | {"epochs": len(history.curve)})


class _Tuned(Classifier):
    def __init__(self, encoder: Model, views: InferenceViews, head: Head, given: Supervision) -> None:
        super().__init__()
        self.encoder, self.views, self.supervision = encoder, views, given
        self.form: Form = head.form
        if isinstance(given, Numbers):  # a model learns them standardised
            deviation, mean = given.calibration(head.bias)
            head = head.scaled(1 / deviation, -mean / deviation)
        self.weight, self.bias = nn.Parameter(head.weight.clone()), nn.Parameter(head.bias.clone())

    def outputs(self, examples: Tensor | None) -> Tensor:
        return torch.addmm(self.bias, self.form(self.encoder.embed(self.views).float(), examples), self.weight.T)

    def scores(self, view: View) -> Tensor:
        return self.outputs(None)

    def forward(self, views: Sequence[View]) -> Tensor:
        return self.criterion(self.outputs(self.supervision.train_nodes), self.supervision.train_labels)

    def stopping_loss(self, loss: Tensor) -> Tensor:
        outputs = self.eval().outputs(self.supervision.val_nodes)
        self.train()
        return self.criterion(outputs, self.supervision.val_labels)
