"""What every framework provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from torch import Tensor, nn

from gasser import checks
from gasser.encoders.base import Encoder
from gasser.errors import GasserError
from gasser.evaluation.supervision import Supervision
from gasser.support.component import Component
from gasser.view import View

# Gives, for a view's index, what the encoder trained on that view sees of the graph under evaluation.
InferenceViews = Callable[[int], View]

# A framework with one view takes the second, which is the one that every augmentation changes.
ONLY_VIEW = 1


class Model(nn.Module, ABC):
    """What the training loop trains. It draws from torch's global generator, which the loop seeds."""

    def forward(self, views: Sequence[View]) -> Tensor:
        """The loss on one step's views."""
        raise GasserError(f"{type(self).__name__} needs a forward(views) that returns the loss.")

    @abstractmethod
    def embed(self, views: InferenceViews) -> Tensor:
        """A row for each node: its embedding, or its class scores."""

    def after_step(self, epoch: Tensor) -> None:
        """Runs without gradients."""

    def stopping_loss(self, loss: Tensor) -> Tensor:
        """What early stopping watches."""
        return loss


@dataclass(kw_only=True)
class Framework(Component):
    """The settings of training, from which `build` makes the model.

    Args:
        epochs: At most.
        lr, weight_decay: Adam's.
        patience: Stops after so many epochs without a better loss, and restores the best weights.

    >>> gasser.fit(data, framework=CcaSsg(epochs=100, lr=5e-4))
    """

    epochs: int = 50
    lr: float = 1e-3
    weight_decay: float = 0.0
    patience: int | None = None

    view_indexes: ClassVar[tuple[int, ...]] = (0, 1)
    decoupled_decay: ClassVar[bool] = False  # AdamW in place of Adam
    in_batches: ClassVar[bool] = True  # whether it can train on a piece of the graph
    augmented: ClassVar[bool] = True  # whether it gets GASSER's views by default, if it takes two
    encoder_defaults: ClassVar[Mapping[str, Any]] = {}  # where its authors' encoder differs from `GCN()`

    def __post_init__(self) -> None:
        checks.whole("epochs", self.epochs, 0, 10_000_000)
        checks.positive("lr", self.lr)
        checks.number("weight_decay", self.weight_decay)
        if self.patience is not None:
            checks.whole("patience", self.patience)

    def lr_factor(self, epoch: Tensor) -> Tensor | None:
        return None

    def floats_per_node(self, encoder: Encoder) -> float:
        """About the most that an epoch holds at once, for the estimate of memory."""
        return len(self.view_indexes) * encoder.floats_per_node + 5 * max(encoder.widths) * len(encoder.channel_names)


class SelfSupervised(Framework, ABC):
    """Is never handed labels. A linear probe evaluates its embeddings."""

    @abstractmethod
    def build(self, encoder: Encoder, num_features: int) -> Model: ...


class Classifier(Model):
    """Trains on the train nodes of its views, and stops on the validation nodes of the graph itself."""

    supervision: Supervision
    validation_view: View

    @abstractmethod
    def scores(self, view: View) -> Tensor:
        """(n, classes)"""

    def criterion(self, scores: Tensor, labels: Tensor) -> Tensor:
        return self.supervision.loss(scores.float(), labels)

    def forward(self, views: Sequence[View]) -> Tensor:
        given = self.supervision
        scores = self.scores(views[0]).index_select(0, given.train_nodes)
        return self.criterion(scores, given.train_labels) if len(scores) else scores.sum()  # a batch may have none

    def validation_loss(self, scores: Tensor, labels: Tensor) -> Tensor:
        return self.criterion(scores, labels)

    def stopping_loss(self, loss: Tensor) -> Tensor:
        self.eval()
        scores = self.scores(self.validation_view).index_select(0, self.supervision.val_nodes)
        self.train()
        return self.validation_loss(scores, self.supervision.val_labels)

    def embed(self, views: InferenceViews) -> Tensor:
        return self.scores(views(ONLY_VIEW))


@dataclass(kw_only=True)
class Supervised(Framework, ABC):
    """Trains once for each split, and needs no probe."""

    epochs: int = 3000
    lr: float = 0.005
    weight_decay: float = 5e-4
    patience: int | None = 100

    view_indexes = (ONLY_VIEW,)
    encoder_defaults: ClassVar[Mapping[str, Any]] = {"hidden": 64, "dropout": 0.5}
    in_batches = False
    learns: ClassVar[tuple[str, ...]] = ("classes",)  # the kinds of `Supervision` that its loss serves

    def unused(self) -> dict[str, str]:
        return dict.fromkeys(["probe", "attack.stage"], "the framework trains on labels")

    @abstractmethod
    def build(self, encoder: Encoder, num_features: int, num_classes: int) -> Classifier: ...
