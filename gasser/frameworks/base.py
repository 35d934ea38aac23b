"""What every framework provides."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from gasser import checks
from gasser.encoders.base import Encoder
from gasser.encoders.gcn import GCN
from gasser.encoders.gin import GIN
from gasser.errors import GasserError
from gasser.evaluation.supervision import Supervision
from gasser.features.base import Block, InferenceViews, Inputs
from gasser.features.features import Features
from gasser.graph import Graph
from gasser.support.component import Component
from gasser.view import View

# A framework with one view takes the second, which is the one that every augmentation changes.
ONLY_VIEW = 1


class Framework(Component, ABC):
    """The settings from which a method's blocks are made."""

    view_indexes: ClassVar[tuple[int, ...]] = (0, 1)
    augmented: ClassVar[bool] = True  # whether it gets GASSER's views by default, if it takes two
    in_batches: ClassVar[bool] = False  # whether it can train on a piece of the graph
    encoder_class: ClassVar[type[Encoder]] = GCN  # the encoder that its authors use
    encoder_defaults: ClassVar[Mapping[str, Any]] = {}  # where their settings differ from that class's

    def suited_to(self, graph: Graph) -> "Framework":
        """Fills in the settings that depend on the graph. Refuses a graph that it cannot learn from."""
        return self

    def for_pairs(self) -> "Framework":
        """The framework to use where the examples are pairs of nodes."""
        return self

    @property
    def pairs_nodes(self) -> bool:
        """Whether its loss compares a node with itself in the other view, so that both views must keep every node."""
        return len(self.view_indexes) > 1

    @property
    def takes_steps(self) -> bool:
        """Whether it trains in steps, which batches and processes could share."""
        return False

    @abstractmethod
    def features(self, encoder: Encoder, num_features: int, num_outputs: int) -> Features:
        """Its blocks, not yet fitted."""

    @abstractmethod
    def peak_floats(self, encoder: Encoder, graph: Graph, batch: int | None) -> float:
        """An estimate of its peak memory in floats, beside the graph's features. `batch` is a batch's nodes."""

    @abstractmethod
    def memory_fixes(self, batch: int | None) -> list[str]:
        """Advice on how to lower its peak memory."""


class Objective(nn.Module, ABC):
    """What the training loop minimises. It holds the weights, and whatever labels they are trained on."""

    validates = False  # whether `stopping_loss` is that of the validation nodes

    def forward(self, views: Sequence[View]) -> Tensor:
        """The loss on one step's views."""
        raise GasserError(f"{type(self).__name__} needs a forward(views) that returns the loss.")

    def stopping_loss(self, loss: Tensor) -> Tensor:
        """What early stopping watches."""
        return loss

    def after_step(self, epoch: Tensor) -> None:
        """Is called after each optimiser step, without gradients."""


class Model(Objective):
    """A network with its loss. It draws from torch's global generator, which the job seeds."""

    @abstractmethod
    def embed(self, views: InferenceViews) -> Tensor:
        """A row for each node: its embedding, or its class scores."""


@dataclass(kw_only=True)
class NetworkFramework(Framework):
    """The settings of a network's training.

    Args:
        epochs: The most epochs to train for.
        lr, weight_decay: Adam's learning rate and weight decay.
        patience: Stops after so many epochs without a better loss, and restores the best weights.

    >>> gasser.fit(data, framework=CcaSsg(epochs=100, lr=5e-4))
    """

    epochs: int = 50
    lr: float = 1e-3
    weight_decay: float = 0.0
    patience: int | None = None

    decoupled_decay: ClassVar[bool] = False  # AdamW in place of Adam
    in_batches = True

    def __post_init__(self) -> None:
        checks.whole("epochs", self.epochs, 0, 10_000_000)
        checks.positive("lr", self.lr)
        checks.number("weight_decay", self.weight_decay)
        if self.patience is not None:
            checks.whole("patience", self.patience)

    @property
    def takes_steps(self) -> bool:
        return self.epochs > 0

    def model(self, encoder: Encoder, num_features: int, num_outputs: int) -> Model:
        raise GasserError(f"{type(self).__name__} must be a subclass of SelfSupervised or Supervised.")

    def features(self, encoder: Encoder, num_features: int, num_outputs: int) -> Features:
        model = self.model(encoder, num_features, num_outputs)
        return Features({"encoder": NetworkBlock(model, learns=self.takes_steps)})

    def lr_factor(self, epoch: Tensor) -> Tensor | None:
        """The schedule: what multiplies `lr` in this epoch, or None for a constant rate."""
        return None

    def floats_per_node(self, encoder: Encoder) -> float:
        """An estimate of a training step's peak memory, for each node."""
        return len(self.view_indexes) * encoder.floats_per_node + 5 * max(encoder.widths) * len(encoder.channel_names)

    def peak_floats(self, encoder: Encoder, graph: Graph, batch: int | None) -> float:
        n, m, d = graph.num_nodes, graph.num_edges, graph.num_features
        widths = encoder.widths
        channels = len(encoder.channel_names)
        weights = channels * sum(inputs * outputs for inputs, outputs in pairwise([d, *widths, widths[-1]]))
        step = n * self.floats_per_node(encoder) + m * (100 + encoder.floats_per_edge(d))
        if batch is None:
            return 8 * weights + step
        # A batch counts twice: batches differ in size, so they leave gaps in the heap.
        share = min(1, 2 / math.ceil(n / batch))
        training = step * share + 300 * n  # the second term is the parts' eigenvectors
        inference = n * max(widths) * (1 + channels)  # two layers of the whole graph
        return 8 * weights + 28 * m + max(training, inference)

    def memory_fixes(self, batch: int | None) -> list[str]:
        if not (self.takes_steps and self.in_batches):
            return ["lower encoder.hidden"]
        smaller = "lower batches.size (for a set, batches.graphs)" if batch else "use batches=clusters"
        return ["lower encoder.hidden", smaller]


class NetworkBlock(Block):
    """A network's embeddings, as a block. The training loop fits it."""

    def __init__(self, model: Model, learns: bool) -> None:
        self.model = model.eval()
        self.learns = learns

    def transform(self, inputs: Inputs) -> Tensor:
        return self.model.embed(inputs.views)

    def tunable(self) -> nn.Module:
        return self.model

    def state(self) -> dict[str, Tensor]:
        return self.model.state_dict()

    def load_state(self, state: Mapping[str, Tensor]) -> None:
        self.model.load_state_dict(state)

    def move_to(self, device: torch.device) -> None:
        self.model.to(device)


def network_of(features: Features) -> Model:
    """The model in the blocks that a `NetworkFramework` made."""
    block = features.blocks["encoder"]
    assert isinstance(block, NetworkBlock)
    return block.model


class SelfSupervised(NetworkFramework, ABC):
    """A framework that never sees labels. A probe evaluates its embeddings."""

    @abstractmethod
    def build(self, encoder: Encoder, num_features: int) -> Model: ...

    def model(self, encoder: Encoder, num_features: int, num_outputs: int) -> Model:
        return self.build(encoder, num_features)


@dataclass(kw_only=True)
class WholeGraphs(SelfSupervised, ABC):
    """A framework for sets of graphs only, whose loss tells the graphs of a batch apart."""

    epochs: int = 20

    encoder_class = GIN

    def suited_to(self, graph: Graph) -> Framework:
        if graph.members is None:
            raise GasserError(
                f"{type(self).__name__} tells whole graphs apart, and this is one graph: use a set of graphs, such as "
                "dataset=mutag, or a framework for nodes, such as framework=grace."
            )
        return self

    @property
    def pairs_nodes(self) -> bool:
        return False


class Classifier(Model):
    @abstractmethod
    def scores(self, view: View) -> Tensor:
        """Each node's class scores, (n, classes)."""

    def embed(self, views: InferenceViews) -> Tensor:
        return self.scores(views(ONLY_VIEW))

    def objective(self, supervision: Supervision, validation_view: View) -> Objective:
        return Supervising(self, supervision, validation_view)


class Supervising(Objective):
    """A classifier's loss on the train examples. Early stopping watches its validation loss on the plain graph."""

    validates = True

    def __init__(self, classifier: Classifier, supervision: Supervision, validation_view: View) -> None:
        super().__init__()
        self.classifier = classifier
        self.supervision = supervision
        self.validation_view = validation_view

    def criterion(self, scores: Tensor, labels: Tensor) -> Tensor:
        return self.supervision.loss(scores.float(), labels)

    def forward(self, views: Sequence[View]) -> Tensor:
        examples = views[0].graph.batch_nodes
        supervision = self.supervision if examples is None else self.supervision.within(examples)
        scores = self._scores(views[0], supervision.train_nodes)
        if not len(scores):  # a batch with no train node has a loss of 0
            return scores.sum()
        return self.criterion(scores, supervision.train_labels)

    def stopping_loss(self, loss: Tensor) -> Tensor:
        self.eval()
        scores = self._scores(self.validation_view, self.supervision.val_nodes)
        self.train()
        return self.criterion(scores, self.supervision.val_labels)

    def after_step(self, epoch: Tensor) -> None:
        self.classifier.after_step(epoch)

    def _scores(self, view: View, examples: Tensor) -> Tensor:
        return view.readout(self.classifier.scores(view)).index_select(0, examples)


@dataclass(kw_only=True)
class Supervised(NetworkFramework, ABC):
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

    def model(self, encoder: Encoder, num_features: int, num_outputs: int) -> Model:
        return self.build(encoder, num_features, num_outputs)
