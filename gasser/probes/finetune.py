"""Fine-tuning: the encoder and a linear head train together, from the pretrained weights."""

import copy
import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from gasser import checks
from gasser.augmentations.none import NoAugmentation
from gasser.batches.full import Full
from gasser.errors import GasserError
from gasser.evaluation.supervision import RegressionSupervision, Supervision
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
        # The trainer reads its settings from a framework, so this one carries them. It also validates them.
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
        pretrained = linear_fit.encoding
        if pretrained.trained is None or pretrained.graph is None or pretrained.trainer is None:
            raise GasserError("probe=finetune needs an encoder to train: for embeddings alone, use probe=logistic.")
        graph, trainer = pretrained.graph, pretrained.trainer
        model = replace(pretrained.trained, extractor=copy.deepcopy(pretrained.trained.extractor))
        get_view = model.inference_views(graph, trainer.cache)
        get_view = functools.cache(get_view)  # every epoch uses the same views
        objective = _FinetuningObjective(model.extractor, get_view, linear_fit.scorer, supervision)

        # Fine-tuning runs full-batch in one process, without augmentation. Its epochs are not logged.
        method = replace(model.method, framework=self._training_settings, augmentation=NoAugmentation())
        method.require_memory(graph, graph.device)
        one_process = Runtime(trainer.runtime.device, trainer.runtime.precision)
        finetune_trainer = replace(trainer, log_epoch=lambda row: None, runtime=one_process, batches=Full())
        history = finetune_trainer.train(objective, method, graph, stage)

        head = Linear.of(objective.weight.detach(), objective.bias.detach())
        scorer = Scorer(linear_fit.scorer.normalisation, head)
        settings = linear_fit.settings | {"epochs": len(history.curve)}
        return Fit.calibrated(Encoding.of(model, graph, trainer), scorer, supervision, metric, settings)


class _FinetuningObjective(Objective):
    """The supervised loss of the encoder and a linear head."""

    has_validation_loss = True

    def __init__(self, encoder: Features, get_view: InferenceViews, scorer: Scorer, supervision: Supervision) -> None:
        super().__init__()
        self.encoder = encoder
        self.tuned = encoder.trainable_modules()  # never read: assigning it registers its parameters with this module
        self.get_view = get_view
        self.supervision = supervision
        self.normalisation = scorer.normalisation
        assert isinstance(scorer.head, Linear)
        head = scorer.head.scaled(scorer.gain, scorer.shift)  # folds the calibration into the weights
        if isinstance(supervision, RegressionSupervision):  # the regression loss expects standardised outputs
            std, mean = supervision.std_and_mean
            head = head.scaled(1 / std, -mean / std)
        self.weight = nn.Parameter(head.weight.clone())
        self.bias = nn.Parameter(head.bias.clone())

    def forward(self, views: Sequence[View]) -> Tensor:
        """The train loss. It ignores the trainer's `views`, since the encoder is tuned on its inference views."""
        return self._loss(self.supervision.train_nodes, self.supervision.train_labels)

    def stopping_loss(self, loss: Tensor) -> Tensor:
        """Early stopping monitors the validation loss, in place of the train `loss`."""
        self.eval()
        val_loss = self._loss(self.supervision.val_nodes, self.supervision.val_labels)
        self.train()
        return val_loss

    def _loss(self, examples: Tensor, labels: Tensor) -> Tensor:
        embeddings = self.encoder.embed(self.get_view).float()
        rows = self.normalisation(embeddings, examples)
        outputs = torch.addmm(self.bias, rows, self.weight.T)
        return self.supervision.loss(outputs.float(), labels)
