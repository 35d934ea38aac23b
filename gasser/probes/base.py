"""What every probe provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, ClassVar, Self

import torch
from torch import Tensor

from gasser.evaluation.metrics import signed_score
from gasser.evaluation.supervision import Supervision
from gasser.graph import Graph
from gasser.heads.linear import Linear
from gasser.heads.scorer import Normalisation, Scorer
from gasser.method import Trained
from gasser.support.component import Component
from gasser.training.trainer import Trainer

# More examples than these would cost memory, and hardly move a linear head or the choice among a few.
MOST_TRAIN, MOST_VAL = 100_000, 20_000

# Fits an uncalibrated scorer to embeddings and other train labels, with the settings that validation chose.
Refit = Callable[[Tensor, Supervision], Scorer]


@dataclass(frozen=True, eq=False)
class Encoding:
    """A graph's embeddings, and what fine-tuning needs. Embeddings from outside gasser have no `trained`."""

    embeddings: Tensor  # (n, width)
    trained: Trained | None = None
    graph: Graph | None = None  # without labels
    trainer: Trainer | None = None

    @classmethod
    def of(cls, trained: Trained, graph: Graph, trainer: Trainer) -> "Encoding":
        return cls(trained.embed_graph(graph, trainer.cache), trained, graph, trainer)

    @property
    def seed(self) -> int:
        return self.trainer.seed if self.trainer else 0

    @property
    def channels(self) -> Sequence[str]:
        """The names of the equally wide groups of columns that a probe may take alone."""
        if self.trained is None:
            return ()
        encoder = self.trained.method.encoder
        # A framework that joins several encoders' outputs has no channels to tell apart.
        one_encoder = self.embeddings.shape[1] == len(encoder.channel_names) * encoder.widths[-1]
        return encoder.channel_names if one_encoder else ()


@dataclass(frozen=True, eq=False)
class Fitted(ABC):
    """What was learnt from one split's labels. It can score any of the graph's examples."""

    encoding: Encoding
    _: KW_ONLY
    settings: dict[str, Any] = field(default_factory=dict)  # what was chosen, for the result
    offsets: Tensor | None = None  # (outputs,), on the CPU: added to the scores before a class is decided

    @abstractmethod
    def scores_of(self, examples: Tensor) -> Tensor:
        """(examples, outputs)"""

    def decisive_scores(self, examples: Tensor) -> Tensor:
        """The scores plus `offsets`, on the CPU. Predictions and metrics are made from these."""
        scores = self.scores_of(examples).cpu()
        return scores if self.offsets is None else scores + self.offsets

    def extended(self, encoding: Encoding, known_nodes: Tensor) -> Self:
        """The same fit on a larger graph, in which the nodes that it learnt from are `known_nodes`."""
        return replace(self, encoding=encoding)

    @property
    def importance(self) -> dict[str, float]:
        """Each input's permutation importance on validation, if this kind of fit measures it."""
        return {}


@dataclass(frozen=True, eq=False)
class Fit(Fitted):
    """One scorer of the embeddings."""

    scorer: Scorer
    _: KW_ONLY
    validation: tuple[float, float] = (0.0, 0.0)  # see `validation_scores`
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
        supervision = supervision.thinned(MOST_TRAIN, MOST_VAL)
        outputs = scorer(encoding.embeddings, supervision.val_nodes)
        gain, shift = supervision.calibration(outputs)
        validation = tuple(validation_scores(outputs, supervision, metric).tolist())
        return cls(encoding, scorer.calibrated(gain, shift), settings=settings, validation=validation, refit=refit)

    @classmethod
    def of_outputs(cls, encoding: Encoding, supervision: Supervision) -> "Fit":
        """For a model that trained on the labels, whose embeddings are its outputs."""
        outputs = encoding.embeddings
        width = outputs.shape[1]
        identity = Linear.of(torch.eye(width, device=outputs.device), outputs.new_zeros(width))
        scorer = Scorer(Normalisation.unchanged(outputs), identity)
        return cls.calibrated(encoding, scorer, supervision, metric=None, settings={})

    def scores_of(self, examples: Tensor) -> Tensor:
        return self.scorer(self.encoding.embeddings, examples)


def validation_scores(outputs: Tensor, supervision: Supervision, metric: str | None) -> Tensor:
    """A score and a tie-break for each candidate's validation outputs (..., k, outputs). More is better.

    With no metric named, both are minus the loss after calibration, which varies less than an accuracy does.
    """
    labels = supervision.val_labels
    gain, shift = supervision.calibration(outputs)
    scores = outputs * gain + shift
    loss = supervision.losses(scores, labels).mean(-1).double()
    if metric is None:
        return torch.stack([-loss, -loss], -1)
    if supervision.kind != "numbers":
        loss = supervision.losses(outputs, labels).mean(-1).double()
    return torch.stack([signed_score(metric, scores, labels, supervision.positive), -loss], -1)


@dataclass(kw_only=True)
class Probe(Component, ABC):
    """Learns labels from embeddings and chooses its settings. It is given train and validation labels only."""

    trains_encoder: ClassVar[bool] = False

    @abstractmethod
    def apply(self, encoding: Encoding, splits: Sequence[Supervision], metric: str | None) -> list[Fit]:
        """A fit for each split. `metric` is the one that the user named for choosing, if any."""
