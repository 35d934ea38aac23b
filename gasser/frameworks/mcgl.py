"""Monte Carlo Graph Learning (Dong et al. 2020, arXiv 2006.13090): random walks spread the train labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import multi_margin_loss

from gasser import checks
from gasser.encoders.base import Encoder
from gasser.encoders.mlp import MLP
from gasser.errors import GasserError
from gasser.evaluation.supervision import Supervision
from gasser.frameworks.base import Classifier, Objective, Supervised, SupervisedObjective
from gasser.graph import Graph
from gasser.support.sparse import SparseMatrix, reciprocal
from gasser.view import View

_PROBABILITY_SCALE = 2**30  # makes probabilities integers, whose sums are exact and so identical on every device


@dataclass(kw_only=True)
class Mcgl(Supervised):
    """Trains the `base` classifier on the end nodes of random walks from the train nodes.

    An epoch is `batch` walks of `depth` steps (the paper's K). At inference, the scores are averaged over each node's
    neighbours `inference_depth` times (K').
    """

    epochs: int = 10_000
    weight_decay: float = 1e-3
    base: str = "mlp"
    batch: int = 50
    depth: int = 2
    inference_depth: int = 2

    capturable = True  # supports CUDA graphs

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
        base_encoder = encoder if self.base == "mlp" else replace(encoder, hidden=num_classes, layers=1)
        return McglModel(MLP(base_encoder, num_features, num_classes), self)


class _SamplingTable(NamedTuple):
    cumulative: Tensor  # the running sum of all transition probabilities, in CSR order
    row_starts: Tensor  # (n,): that sum at the start of each node's row
    row_totals: Tensor  # (n,): the sum of each node's row


class Walker:
    """Samples random walks over a view's edges and self-loops, with probabilities proportional to their weights."""

    def __init__(self, view: View) -> None:
        self.view = view
        matrix = view.matrix(self_loops=True)
        self.transitions: SparseMatrix = matrix.scaled(reciprocal(matrix.row_sums()))

    @cached_property
    def _table(self) -> _SamplingTable:
        cumulative = (self.transitions.values * _PROBABILITY_SCALE).long().cumsum(0)
        row_bounds = torch.cat([cumulative.new_zeros(1), cumulative])[self.transitions.layout.pointers]
        return _SamplingTable(cumulative, row_starts=row_bounds[:-1], row_totals=row_bounds.diff().double())

    def walk(self, nodes: Tensor, steps: int) -> Tensor:
        """The end node of one walk from each of `nodes`. Each step uses inverse transform sampling."""
        table = self._table
        for draws in torch.rand(steps, len(nodes), device=nodes.device):
            thresholds = table.row_starts[nodes] + (draws * table.row_totals[nodes]).long()
            entry_indices = torch.searchsorted(table.cumulative, thresholds, right=True)
            nodes = self.transitions.layout.columns[entry_indices]
        return nodes


class McglModel(Classifier):
    def __init__(self, base_classifier: MLP, settings: Mcgl) -> None:
        super().__init__()
        self.base = base_classifier  # stored models use this name as a key
        self.settings = settings
        self._walkers: dict[str, Walker] = {}

    def scores(self, view: View) -> Tensor:
        """Log-probabilities, or the SVM's margins, averaged over neighbours."""
        scores = self.base(view.graph.features).float()
        if self.settings.base != "svm":
            scores = _log_softmax(scores)
        for _ in range(self.settings.inference_depth):
            scores = self.walker(view).transitions @ scores
        return scores

    def objective(self, supervision: Supervision, validation_view: View) -> Objective:
        return WalkObjective(self, supervision, validation_view)

    def walker(self, view: View) -> Walker:
        """The view's walker. One is cached for training and one for evaluation, until the view's edges change."""
        mode = "train" if self.training else "eval"
        # Views with the same edges share one tensor of weights.
        has_same_edges = mode in self._walkers and self._walkers[mode].view.weights is view.weights
        if not has_same_edges:
            self._walkers[mode] = Walker(view)
        return self._walkers[mode]


class WalkObjective(SupervisedObjective):
    """The loss on the walks' end nodes, each of which takes the label of its walk's start node."""

    classifier: McglModel

    def __init__(self, classifier: McglModel, supervision: Supervision, validation_view: View) -> None:
        super().__init__(classifier, supervision, validation_view)
        self.settings = classifier.settings
        self._layers = tuple(classifier.base.modules())

    def forward(self, views: Sequence[View]) -> Tensor:
        view = views[0]
        supervision = self.supervision
        train_indices = torch.randint(len(supervision.train_nodes), (self.settings.batch,), device=view.graph.device)
        end_nodes = self.classifier.walker(view).walk(supervision.train_nodes[train_indices], self.settings.depth)
        scores = self.classifier.base(view.graph.features[end_nodes], view.feature_mask)
        return self.criterion(scores, supervision.train_labels[train_indices])

    def criterion(self, scores: Tensor, labels: Tensor) -> Tensor:
        if self.settings.base == "svm":
            return multi_margin_loss(scores.float(), labels)
        return super().criterion(scores, labels)

    def stopping_loss(self, loss: Tensor) -> Tensor:
        """Ignores the training `loss`, and returns the validation loss without propagating the scores in each epoch.

        Let L (n, classes) be the base classifier's log-probabilities, P the transition matrix, and Y the one-hot
        validation labels divided by their number. The loss is -⟨Y, P^K' L⟩ = -⟨(Pᵀ)^K' Y, L⟩, and only L changes.
        """
        if self.settings.base == "svm":  # the margin loss is not linear in the scores
            return super().stopping_loss(loss)
        self._set_training(False)
        scores = self.classifier.base(self.validation_view.graph.features).float()
        self._set_training(True)
        log_probabilities = _log_softmax(scores).T.flatten()  # its transpose is contiguous, so this is no copy
        return -(log_probabilities @ self._propagated_labels)

    @cached_property
    def _propagated_labels(self) -> Tensor:
        """(Pᵀ)^K' Y, flattened one class after another."""
        supervision = self.supervision
        transposed = Walker(self.validation_view).transitions.T
        labels = transposed.values.new_zeros(transposed.shape[0], supervision.num_classes)
        labels[supervision.val_nodes, supervision.val_labels] = 1 / len(supervision.val_nodes)
        for _ in range(self.settings.inference_depth):
            labels = transposed @ labels
        return labels.T.flatten()

    def _set_training(self, training: bool) -> None:
        """Equivalent to `self.classifier.base.train(training)`, which would take a tenth of each step's time."""
        for layer in self._layers:
            vars(layer)["training"] = training  # bypasses the slow `nn.Module.__setattr__`


def _log_softmax(scores: Tensor) -> Tensor:
    """`scores.log_softmax(1)` for (n, classes). It is twice as fast on the transposed matrix."""
    return scores.T.contiguous().log_softmax(0).T
