"""Monte Carlo Graph Learning (Dong et al. 2020, arXiv 2006.13090): random walks spread the train labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import multi_margin_loss

from gasser import checks
from gasser.encoders.base import Encoder
from gasser.encoders.mlp import MLP
from gasser.errors import GasserError
from gasser.evaluation.supervision import Supervision
from gasser.frameworks.base import Classifier, Objective, Supervised, Supervising
from gasser.graph import Graph
from gasser.support.sparse import SparseMatrix, reciprocal
from gasser.view import View


@dataclass(kw_only=True)
class Mcgl(Supervised):
    """An epoch is one batch of walks of `depth` (K) steps. Inference averages `inference_depth` (K') times."""

    epochs: int = 10_000
    weight_decay: float = 1e-3
    base: str = "mlp"
    batch: int = 50
    depth: int = 2
    inference_depth: int = 2

    capturable = True

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.choice("base", self.base, ("mlp", "logistic", "svm"))
        checks.whole("batch", self.batch, 1, 1_000_000)
        checks.whole("depth", self.depth, 0, 1000)
        checks.whole("inference_depth", self.inference_depth, 0, 1000)

    def suited_to(self, graph: Graph) -> "Mcgl":
        if graph.members is not None:
            raise GasserError("MCGL walks from labelled nodes, and a set's labels are its graphs': use framework=gcn.")
        return self

    def unused(self) -> dict[str, str]:
        reasons = super().unused() | MLP.unused | {"encoder.self_loops": "a walk may always stay in place"}
        if self.base != "mlp":
            keys = [f"encoder.{name}" for name in ("hidden", "layers", "activation", "norm")]
            reasons |= dict.fromkeys(keys, f"base={self.base} has one layer")
        return reasons

    def build(self, encoder: Encoder, num_features: int, num_classes: int) -> Classifier:
        layers = encoder if self.base == "mlp" else replace(encoder, hidden=num_classes, layers=1)
        return McglModel(MLP(layers, num_features, num_classes), self)


class Walker:
    """Steps along a view's edges and self-loops, by their weights."""

    def __init__(self, view: View) -> None:
        self.view = view
        matrix = view.matrix(self_loops=True)
        self.transitions: SparseMatrix = matrix.scaled(reciprocal(matrix.row_sums()))

    @cached_property
    def _intervals(self) -> tuple[Tensor, Tensor, Tensor]:
        """Lays all transition probabilities end to end: where each ends, and each node's start and total length."""
        # As whole numbers, which sum exactly, and so alike on every run and device.
        ends = (self.transitions.values * 2**30).long().cumsum(0)
        bounds = torch.cat([ends.new_zeros(1), ends])[self.transitions.layout.pointers]
        return ends, bounds[:-1], bounds.diff().double()

    def walk(self, nodes: Tensor, steps: int) -> Tensor:
        ends, starts, totals = self._intervals
        for draws in torch.rand(steps, len(nodes), device=nodes.device):
            points = starts[nodes] + (draws * totals[nodes]).long()
            nodes = self.transitions.layout.columns[torch.searchsorted(ends, points, right=True)]
        return nodes


class McglModel(Classifier):
    def __init__(self, base: MLP, settings: Mcgl) -> None:
        super().__init__()
        self.base = base
        self.settings = settings
        self._walkers: dict[bool, Walker] = {}  # by `self.training`

    def scores(self, view: View) -> Tensor:
        """Log-probabilities, or the SVM's margins, averaged over neighbours."""
        scores = self.base(view.graph.features).float()
        if self.settings.base != "svm":
            scores = scores.T.contiguous().log_softmax(0).T  # twice as fast as log_softmax(1)
        for _ in range(self.settings.inference_depth):
            scores = self.walker(view).transitions @ scores
        return scores

    def objective(self, supervision: Supervision, validation_view: View) -> Objective:
        return Walking(self, supervision, validation_view)

    def walker(self, view: View) -> Walker:
        """One for training and one for validation, each kept while its view's edges stay the same."""
        walker = self._walkers.get(self.training)
        if walker is None or walker.view.weights is not view.weights:
            self._walkers[self.training] = Walker(view)
        return self._walkers[self.training]


class Walking(Supervising):
    """Trains on the ends of walks from the train nodes, each with the label of its start."""

    classifier: McglModel

    def __init__(self, classifier: McglModel, supervision: Supervision, validation_view: View) -> None:
        super().__init__(classifier, supervision, validation_view)
        self.settings = classifier.settings
        self._layers = tuple(classifier.base.modules())

    def forward(self, views: Sequence[View]) -> Tensor:
        view = views[0]
        supervision = self.supervision
        starts = torch.randint(len(supervision.train_nodes), (self.settings.batch,), device=view.graph.device)
        ends = self.classifier.walker(view).walk(supervision.train_nodes[starts], self.settings.depth)
        scores = self.classifier.base(view.graph.features[ends], view.feature_mask)
        return self.criterion(scores, supervision.train_labels[starts])

    def criterion(self, scores: Tensor, labels: Tensor) -> Tensor:
        if self.settings.base == "svm":
            return multi_margin_loss(scores.float(), labels)
        return super().criterion(scores, labels)

    def stopping_loss(self, loss: Tensor) -> Tensor:
        """Averaging is linear, so it is applied once to the labels, and not to the scores of every step."""
        if self.settings.base == "svm":
            return super().stopping_loss(loss)
        self._set_training(False)
        scores = self.classifier.base(self.validation_view.graph.features).float()
        self._set_training(True)
        log_probabilities = scores.T.contiguous().log_softmax(0)  # (classes, n)
        return log_probabilities.flatten() @ self._label_weights

    @cached_property
    def _label_weights(self) -> Tensor:
        """What each log-probability, (classes, n) flattened, adds to the validation loss."""
        supervision = self.supervision
        backwards = Walker(self.validation_view).transitions.T
        weights = backwards.values.new_zeros(backwards.shape[0], supervision.num_classes)
        weights[supervision.val_nodes, supervision.val_labels] = -1 / len(supervision.val_nodes)
        for _ in range(self.settings.inference_depth):
            weights = backwards @ weights
        return weights.T.flatten()

    def _set_training(self, training: bool) -> None:
        # `Module.train` would take a tenth of each step.
        for layer in self._layers:
            vars(layer)["training"] = training
