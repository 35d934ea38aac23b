"""Fine-tuning: the encoder and a linear head train together, from the pretrained weights."""

import copy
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
from gasser.features.base import InferenceViews
from gasser.features.features import Features
from gasser.frameworks.base import NetworkFramework, Objective
from gasser.heads.linear import Linear
from gasser.heads.scorer import Scorer
from gasser.probes.base import Encoding, Fit, Probe
from gasser.probes.logistic import Logistic
from gasser.support.runtime import Runtime
from gasser.view import View


@dataclass(kw_only=True)
class Finetune(Probe):
    """Initialises the head from a linear probe, which limits the distortion of the features (Kumar et al. 2022).

    Training stops early on the validation loss, and restores the best weights.
    """

    epochs: int = 100
    lr: float = 1e-4
    weight_decay: float = 5e-4
    patience: int = 10

    trains_encoder = True

    def __post_init__(self) -> None:
        checks.whole("epochs", self.epochs)
        self._training_settings = NetworkFramework(
            epochs=self.epochs, lr=self.lr, weight_decay=self.weight_decay, patience=self.patience
        )

    def apply(self, encoding: Encoding, splits: Sequence[Supervision], metric: str | None) -> list[Fit]:
        linear_fits = Logistic().apply(encoding, splits, metric)
        return [
            self._finetune(linear_fits[index], split, metric, stage=f"finetune-{index}")
            for index, split in enumerate(splits)
        ]

    def _finetune(self, linear_fit: Fit, supervision: Supervision, metric: str | None, stage: str) -> Fit:
        pretrained, graph, trainer = linear_fit.encoding.trained, linear_fit.encoding.graph, linear_fit.encoding.trainer
        if pretrained is None or graph is None or trainer is None:
            raise GasserError("probe=finetune needs an encoder to train: for embeddings alone, use probe=logistic.")
        trained = replace(pretrained, features=copy.deepcopy(pretrained.features))
        views = cache(trained.inference_views(graph, trainer.cache))
        objective = _FinetuningObjective(trained.features, views, linear_fit.scorer, supervision)

        # Fine-tuning runs full-batch in one process, without augmentation. Its epochs are not logged.
        method = replace(trained.method, framework=self._training_settings, augmentation=NoAugmentation())
        method.require_memory(graph, graph.device)
        one_process = Runtime(trainer.runtime.device, trainer.runtime.precision)
        tuner = replace(trainer, log_epoch=lambda row: None, runtime=one_process, batches=Full())
        history = tuner.train(objective, method, graph, stage)

        encoding = Encoding.of(trained, graph, trainer)
        scorer = Scorer(linear_fit.scorer.normalisation, Linear.of(objective.weight.detach(), objective.bias.detach()))
        settings = linear_fit.settings | {"epochs": len(history.curve)}
        return Fit.calibrated(encoding, scorer, supervision, metric, settings)


class _FinetuningObjective(Objective):
    """The supervised loss of the encoder and a linear head."""

    has_validation_loss = True

    def __init__(self, features: Features, views: InferenceViews, scorer: Scorer, supervision: Supervision) -> None:
        super().__init__()
        self.features, self.views, self.supervision = features, views, supervision
        self.tuned = features.tunable()  # assigning the module registers its parameters with this one
        self.normalisation = scorer.normalisation
        assert isinstance(scorer.head, Linear)
        head = scorer.head.scaled(scorer.gain, scorer.shift)  # folds the calibration into the weights
        if isinstance(supervision, Numbers):  # the regression loss expects standardised outputs
            std, mean = supervision.calibration(head.bias)  # for regression, the argument is ignored
            head = head.scaled(1 / std, -mean / std)
        self.weight = nn.Parameter(head.weight.clone())
        self.bias = nn.Parameter(head.bias.clone())

    def forward(self, views: Sequence[View]) -> Tensor:
        return self._loss(self.supervision.train_nodes, self.supervision.train_labels)

    def stopping_loss(self, loss: Tensor) -> Tensor:
        self.eval()
        loss = self._loss(self.supervision.val_nodes, self.supervision.val_labels)
        self.train()
        return loss

    def _loss(self, examples: Tensor, labels: Tensor) -> Tensor:
        rows = self.normalisation(self.features.embed(self.views).float(), examples)
        outputs = torch.addmm(self.bias, rows, self.weight.T)
        return self.supervision.loss(outputs.float(), labels)
