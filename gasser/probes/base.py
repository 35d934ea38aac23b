"""The base class of probes, their input (`Encoding`) and their output (`Fit`)."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, ClassVar, Self

import torch
from torch import Tensor

from gasser.evaluation.metrics import signed_score
from gasser.evaluation.supervision import REGRESSION, Supervision
from gasser.graph import Graph
from gasser.heads.linear import Linear
from gasser.heads.scorer import Normalisation, Scorer
from gasser.method import Trained
from gasser.support.component import Component
from gasser.training.trainer import Trainer

# Probes subsample larger splits to these sizes. More examples would cost memory and barely change the result.
MAX_TRAIN, MAX_VAL = 100_000, 20_000

# Fits a new, uncalibrated scorer to (embeddings, supervision), with the hyperparameters that were already chosen.
Refit = Callable[[Tensor, Supervision], Scorer]


@dataclass(frozen=True, eq=False)
class Encoding:
    """A graph's embeddings, and the model, graph and trainer that made them (None for a user's own array)."""

    embeddings: Tensor  # (n, width)
    trained: Trained | None = None
    graph: Graph | None = None  # without labels
    trainer: Trainer | None = None

    @classmethod
    def of(cls, trained: Trained, graph: Graph, trainer: Trainer) -> "Encoding":
        """Runs inference on the whole graph."""
        return cls(trained.embed_graph(graph, trainer.cache), trained, graph, trainer)

    @property
    def seed(self) -> int:
        return self.trainer.seed if self.trainer else 0

    @property
    def channels(self) -> Sequence[str]:
        """The names of the encoder's channels: equally wide column groups, each of which a probe may try alone."""
        if self.trained is None:
            return ()
        encoder = self.trained.method.encoder
        # If the framework concatenates several encoders' outputs, the columns do not correspond to channels.
        is_one_encoder = self.embeddings.shape[1] == len(encoder.channel_names) * encoder.widths[-1]
        return encoder.channel_names if is_one_encoder else ()


@dataclass(frozen=True, eq=False)
class BaseFit(ABC):
    """Any model that was fitted to one split's labels: a single head (`Fit`), or a blend of several."""

    encoding: Encoding
    _: KW_ONLY
    settings: dict[str, Any] = field(default_factory=dict)  # the chosen hyperparameters, for result.json
    offsets: Tensor | None = None  # (outputs,), on the CPU: decision thresholds, as amounts added to the scores

    @abstractmethod
    def scores_of(self, examples: Tensor) -> Tensor:
        """Returns the calibrated scores (examples, outputs)."""

    def decision_scores(self, examples: Tensor) -> Tensor:
        """The scores plus `offsets`, on the CPU. Predictions and metrics are made from these."""
        scores = self.scores_of(examples).cpu()
        return scores if self.offsets is None else scores + self.offsets

    def on_larger_graph(self, encoding: Encoding, known_nodes: Tensor) -> Self:
        """This fit for the `encoding` of a graph that contains the training graph, as in inductive evaluation.

        `known_nodes` are the indices of the training graph's nodes in the larger graph. Only a blend uses them.
        """
        return replace(self, encoding=encoding)

    @property
    def importance(self) -> dict[str, float]:
        """Each input's permutation importance on validation, if this kind of fit measures it."""
        return {}


@dataclass(frozen=True, eq=False)
class Fit(BaseFit):
    """A single head that was fitted to the embeddings."""

    scorer: Scorer
    _: KW_ONLY
    selection_key: tuple[float, float] = (0.0, 0.0)  # (validation metric, tie-break): see `selection_keys`
    refit: Refit | None = None

    @classmethod
    def calibrated(
        cls,
        encoding: Encoding,
        scorer: Scorer,
        supervision: Supervision,
        metric: str | None,
        settings: dict[str, Any],
        refit: Refit | None = None,
    ) -> "Fit":
        """Calibrates `scorer` on validation, so that it gives calibrated logits or numbers in the labels' unit."""
        supervision = supervision.subsampled(MAX_TRAIN, MAX_VAL)
        outputs = scorer(encoding.embeddings, supervision.val_nodes)
        gain, shift = supervision.calibration(outputs)
        key = tuple(selection_keys(outputs, supervision, metric).tolist())
        return cls(encoding, scorer.calibrated(gain, shift), settings=settings, selection_key=key, refit=refit)

    @classmethod
    def of_outputs(cls, encoding: Encoding, supervision: Supervision) -> "Fit":
        """Wraps a supervised model, whose "embeddings" are already its predictions, in an identity head."""
        outputs = encoding.embeddings
        width = outputs.shape[1]
        identity = Linear.of(torch.eye(width, device=outputs.device), outputs.new_zeros(width))
        scorer = Scorer(Normalisation.unchanged(outputs), identity)
        return cls.calibrated(encoding, scorer, supervision, metric=None, settings={})

    def scores_of(self, examples: Tensor) -> Tensor:
        return self.scorer(self.encoding.embeddings, examples)


def selection_keys(outputs: Tensor, supervision: Supervision, metric: str | None) -> Tensor:
    """Maps `outputs` (..., validation examples, classes) to (..., 2) sort keys. The model with the highest key is best.

    A key is (validation metric, negative loss), so the loss breaks ties.
    If `metric` is None, the calibrated loss takes the metric's place too, since it is less noisy than accuracy.
    """
    labels = supervision.val_labels
    gain, shift = supervision.calibration(outputs)
    calibrated = outputs * gain + shift
    if metric is None:
        loss = supervision.per_example_losses(calibrated, labels).mean(-1).double()
        return torch.stack([-loss, -loss], -1)
    # Logits are compared as they are. Regression outputs need calibration, which restores the labels' unit.
    outputs_for_loss = calibrated if supervision.kind == REGRESSION else outputs
    loss = supervision.per_example_losses(outputs_for_loss, labels).mean(-1).double()
    return torch.stack([signed_score(metric, calibrated, labels, supervision.positive), -loss], -1)


@dataclass(kw_only=True)
class Probe(Component, ABC):
    """Fits a head to embeddings and chooses its hyperparameters. It receives train and validation labels only."""

    trains_encoder: ClassVar[bool] = False

    @abstractmethod
    def apply(self, encoding: Encoding, splits: Sequence[Supervision], metric: str | None) -> list[Fit]:
        """Returns a fit for each split. `metric` is the user's metric for model selection, or None."""
