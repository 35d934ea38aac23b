"""The framework interface. A `Framework` holds a method's settings, and builds its blocks.

A block computes some columns for each example, and `Features` is the container of a method's blocks.
A `NetworkFramework` builds a `Model`, which is a network with its loss. It is either `SelfSupervised` or `Supervised`.
"""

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
from gasser.evaluation.supervision import MULTICLASS, Supervision
from gasser.features.base import Block, InferenceViews, Inputs
from gasser.features.features import Features
from gasser.graph import Graph
from gasser.support.component import Component
from gasser.view import View

# Indices of an augmentation's two views.
FIRST_VIEW = 0  # a framework that shares one encoder between the views uses this view at inference
SECOND_VIEW = 1  # a single-view framework uses this view, because some augmentations leave the first unchanged

# Rough estimates of memory, in floats.
_FLOATS_PER_WEIGHT = 8  # includes its gradient and the optimiser's state
_TEMPORARIES_PER_UNIT = 5  # per node and unit of the widest layer, beside the saved activations
_TRAINING_FLOATS_PER_EDGE = 100  # for each edge that a step trains on: the augmentation and the views' matrices
_FULL_GRAPH_FLOATS_PER_EDGE = 28  # with mini-batches, for each edge of the full graph, which stays in memory
_EIGENVECTOR_FLOATS_PER_NODE = 300  # with mini-batches, GASSER stores a band of eigenvectors for each cluster
_BATCHES_IN_MEMORY = 2  # the next batch differs in size, so it often cannot reuse the memory that the last one freed


class Framework(Component, ABC):
    """Builds a method's blocks, each of which computes some columns of the embeddings."""

    view_indexes: ClassVar[tuple[int, ...]] = (0, 1)  # the augmentation's views that each training step receives
    defaults_to_gasser: ClassVar[bool] = True  # whether a two-view framework uses GASSER's augmentation by default
    supports_batches: ClassVar[bool] = False
    encoder_class: ClassVar[type[Encoder]] = GCN  # the encoder that its authors use
    encoder_defaults: ClassVar[Mapping[str, Any]] = {}  # the authors' settings that differ from that class's defaults

    def suited_to(self, graph: Graph) -> "Framework":
        """Fills in the settings that depend on the graph. Raises an error if it cannot train on this graph."""
        return self

    def for_link_prediction(self) -> "Framework":
        """The framework to use for link prediction."""
        return self

    @property
    def needs_aligned_nodes(self) -> bool:
        """Whether its loss compares a node with itself in the other view, so that both views must keep every node."""
        return len(self.view_indexes) > 1

    @property
    def takes_steps(self) -> bool:
        """Whether it trains by gradient steps. Only then do mini-batches and distributed training apply."""
        return False

    @abstractmethod
    def build_features(self, encoder: Encoder, num_features: int, num_outputs: int) -> Features:
        """Builds its blocks, which are not yet fitted."""

    @abstractmethod
    def peak_floats(self, encoder: Encoder, graph: Graph, batch_size: int | None) -> float:
        """Its estimated peak memory in floats, without the input. `batch_size` is in nodes, or None for full batch."""

    @abstractmethod
    def memory_advice(self, batch_size: int | None) -> list[str]:
        """Advice on how to lower its peak memory."""


class Objective(nn.Module, ABC):
    """The module whose loss the training loop minimises. It holds the weights, and any labels that they train on."""

    has_validation_loss = False  # whether `stopping_loss` is a validation loss

    def forward(self, views: Sequence[View]) -> Tensor:
        """The loss on one step's views."""
        raise GasserError(f"{type(self).__name__} needs a forward(views) that returns the loss.")

    def stopping_loss(self, loss: Tensor) -> Tensor:
        """The loss that early stopping monitors. By default it is the training loss."""
        return loss

    def after_step(self, epoch: Tensor) -> None:
        """A hook that runs after each optimiser step, with gradients disabled."""


class Model(Objective):
    """A network with its loss. It may use torch's global random generator, which the job seeds."""

    @abstractmethod
    def embed(self, views: InferenceViews) -> Tensor:
        """Each node's embedding or class scores. `views(i)` is the augmentation's view i, in its inference form."""


@dataclass(kw_only=True)
class NetworkFramework(Framework):
    """The settings of a network's training.

    Args:
        epochs: The maximum number of epochs.
        lr, weight_decay: Adam's learning rate and weight decay.
        patience: Stops after this many epochs without a better loss, and restores the best weights.

    >>> gasser.fit(data, framework=CcaSsg(epochs=100, lr=5e-4))
    """

    epochs: int = 50
    lr: float = 1e-3
    weight_decay: float = 0.0
    patience: int | None = None

    decoupled_decay: ClassVar[bool] = False  # AdamW in place of Adam
    supports_batches = True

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
        """`SelfSupervised` and `Supervised` override this to call their `build`, each with its own arguments."""
        raise GasserError(f"{type(self).__name__} must be a subclass of SelfSupervised or Supervised.")

    def build_features(self, encoder: Encoder, num_features: int, num_outputs: int) -> Features:
        model = self.model(encoder, num_features, num_outputs)
        return Features({"encoder": NetworkBlock(model, learns=self.takes_steps)})

    def lr_factor(self, epoch: Tensor) -> Tensor | None:
        """The learning rate schedule: the factor on `lr` in this epoch, or None for a constant rate."""
        return None

    def floats_per_node(self, encoder: Encoder) -> float:
        """The estimated peak memory of a training step, in floats per node."""
        saved_activations = len(self.view_indexes) * encoder.floats_per_node
        # A channel is a group of output columns with its own layers. Most encoders have only one.
        temporaries = _TEMPORARIES_PER_UNIT * max(encoder.widths) * len(encoder.channel_names)
        return saved_activations + temporaries

    def peak_floats(self, encoder: Encoder, graph: Graph, batch_size: int | None) -> float:
        n, m = graph.num_nodes, graph.num_edges
        weight_floats = _FLOATS_PER_WEIGHT * _count_weights(encoder, graph.num_features)
        floats_per_edge = _TRAINING_FLOATS_PER_EDGE + encoder.floats_per_edge(graph.num_features)
        full_batch_floats = n * self.floats_per_node(encoder) + m * floats_per_edge
        if batch_size is None:
            return weight_floats + full_batch_floats
        num_batches = math.ceil(n / batch_size)
        share_in_memory = min(1, _BATCHES_IN_MEMORY / num_batches)
        training_floats = full_batch_floats * share_in_memory + _EIGENVECTOR_FLOATS_PER_NODE * n
        # Inference holds one layer's input, and its output in each channel, for all nodes.
        inference_floats = n * max(encoder.widths) * (1 + len(encoder.channel_names))
        return weight_floats + _FULL_GRAPH_FLOATS_PER_EDGE * m + max(training_floats, inference_floats)

    def memory_advice(self, batch_size: int | None) -> list[str]:
        if not (self.takes_steps and self.supports_batches):
            return ["lower encoder.hidden"]
        if batch_size is None:
            return ["lower encoder.hidden", "use batches=clusters"]
        return ["lower encoder.hidden", "lower batches.size (for a set, batches.graphs)"]


def _count_weights(encoder: Encoder, num_features: int) -> int:
    """The weights of the encoder's linear layers, and of one more that stands for a projection head."""
    layer_widths = [num_features, *encoder.widths, encoder.widths[-1]]
    weights_per_channel = sum(inputs * outputs for inputs, outputs in pairwise(layer_widths))
    return len(encoder.channel_names) * weights_per_channel


class NetworkBlock(Block):
    """A network's embeddings, as a block. The training loop fits it."""

    def __init__(self, model: Model, learns: bool) -> None:
        self.model = model.eval()
        self.learns = learns

    def transform(self, inputs: Inputs) -> Tensor:
        return self.model.embed(inputs.views)

    def trainable_modules(self) -> nn.Module:
        return self.model

    def state(self) -> dict[str, Tensor]:
        return self.model.state_dict()

    def load_state(self, state: Mapping[str, Tensor]) -> None:
        self.model.load_state_dict(state)

    def move_to(self, device: torch.device) -> None:
        self.model.to(device)


def network_of(features: Features) -> Model:
    """The `Model` inside the `Features` that a `NetworkFramework` built."""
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
    """A framework for sets of graphs only, whose loss contrasts the graphs of a batch with each other."""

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
    def needs_aligned_nodes(self) -> bool:
        return False


class Classifier(Model):
    """A model that is trained on labels. Its class scores also serve as its embeddings."""

    @abstractmethod
    def scores(self, view: View) -> Tensor:
        """Each node's class scores, (n, classes)."""

    def embed(self, views: InferenceViews) -> Tensor:
        return self.scores(views(SECOND_VIEW))

    def objective(self, supervision: Supervision, validation_view: View) -> Objective:
        return SupervisedObjective(self, supervision, validation_view)


class SupervisedObjective(Objective):
    """A classifier's loss on the train examples. Early stopping monitors its validation loss on `validation_view`."""

    has_validation_loss = True

    def __init__(self, classifier: Classifier, supervision: Supervision, validation_view: View) -> None:
        super().__init__()
        self.classifier = classifier
        self.supervision = supervision
        self.validation_view = validation_view

    def criterion(self, scores: Tensor, labels: Tensor) -> Tensor:
        return self.supervision.loss(scores.float(), labels)

    def forward(self, views: Sequence[View]) -> Tensor:
        view = views[0]  # a supervised framework draws only one view
        batch_examples = view.graph.batch_examples  # None in full-batch training
        supervision = self.supervision if batch_examples is None else self.supervision.within(batch_examples)
        scores = self._scores(view, supervision.train_nodes)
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
    """A framework that trains end to end on labels, once for each split, and so needs no probe."""

    epochs: int = 3000
    lr: float = 0.005
    weight_decay: float = 5e-4
    patience: int | None = 100

    view_indexes = (SECOND_VIEW,)
    encoder_defaults: ClassVar[Mapping[str, Any]] = {"hidden": 64, "dropout": 0.5}
    supports_batches = False
    supervision_kinds: ClassVar[tuple[str, ...]] = (MULTICLASS,)  # the supported values of `Supervision.kind`

    def unused(self) -> dict[str, str]:
        """The config keys that have no effect, each with the reason."""
        return dict.fromkeys(["probe", "attack.stage"], "the framework trains on labels")

    @abstractmethod
    def build(self, encoder: Encoder, num_features: int, num_classes: int) -> Classifier: ...

    def model(self, encoder: Encoder, num_features: int, num_outputs: int) -> Model:
        return self.build(encoder, num_features, num_outputs)
