"""PRBCD (Geisler et al. 2021), through PyTorch Geometric: flips the edges that hurt a surrogate GCN most."""

import warnings
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from gasser import checks
from gasser.attacks.base import BudgetedAttack, InformedAttack, with_edges
from gasser.errors import GasserError
from gasser.evaluation.supervision import Supervision
from gasser.graph import Graph, tensor_digest
from gasser.support.runtime import CPU
from gasser.support.seeds import global_stream
from gasser.view import View

_HIDDEN, _SURROGATE_EPOCHS = 16, 200
# A sweep meets the same attack once for each method, and it takes longer than most of them.
_MOST_REMEMBERED = 16
_remembered: dict[tuple[object, ...], Tensor] = {}


@dataclass(kw_only=True)
class Prbcd(BudgetedAttack, InformedAttack):
    """Sees the first split's train labels only. For all other nodes it takes the surrogate's own predictions.

    It changes at most floor(budget * m) pairs, and weighs `block` candidates at a time for `steps` steps.
    """

    block: int = 250_000
    steps: int = 125

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.whole("block", self.block, 2)
        checks.whole("steps", self.steps, 2)

    def __call__(self, graph: Graph, rng: np.random.Generator, supervision: Supervision | None = None) -> Graph:
        if supervision is None or supervision.kind != "classes" or supervision.train_nodes.dim() > 1:
            raise GasserError("attack=prbcd learns from the train nodes' classes: use task=classify, or attack=random.")
        if not (budget := self.changes(graph, graph.num_nodes * (graph.num_nodes - 1) // 2)):
            return graph
        seed, labels = int(rng.integers(2**62)), tensor_digest(supervision.train_nodes, supervision.train_labels)
        key = (graph.fingerprint, labels, supervision.num_classes, budget, self.block, self.steps, seed)
        if key not in _remembered:
            if len(_remembered) == _MOST_REMEMBERED:
                del _remembered[next(iter(_remembered))]
            _remembered[key] = self._attacked_edges(graph, supervision, budget, seed)
        return with_edges(graph, _remembered[key])

    def _attacked_edges(self, graph: Graph, supervision: Supervision, budget: int, seed: int) -> Tensor:
        with warnings.catch_warnings(action="ignore"):  # that the package is experimental
            from torch_geometric.contrib.nn import PRBCDAttack

        edge_index, _ = View(graph).kept_edges()
        with global_stream(seed, "prbcd", CPU), CPU:
            surrogate, hidden = _fitted(graph, edge_index, supervision)
            labels = (
                surrogate(hidden, edge_index).argmax(1).index_copy(0, supervision.train_nodes, supervision.train_labels)
            )
            targets = (
                torch.ones_like(labels, dtype=torch.bool).index_fill(0, supervision.train_nodes, False).nonzero()[:, 0]
            )
            block = max(min(self.block, graph.num_nodes * (graph.num_nodes - 1) // 2), 2 * budget)
            attack = PRBCDAttack(surrogate, block, self.steps, self.steps * 4 // 5, lr=2000, log=False)
            return attack.attack(hidden, edge_index, labels, budget, targets)[0]


class _Surrogate(nn.Module):
    """A GCN after its first product with the features, which no edge changes."""

    def __init__(self, classes: int) -> None:
        from torch_geometric.nn import GCNConv

        super().__init__()
        self.first, self.second = GCNConv(_HIDDEN, _HIDDEN), GCNConv(_HIDDEN, classes)
        self.first.lin = nn.Identity()

    def forward(self, hidden: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        return self.second(self.first(hidden, edge_index, edge_weight).relu(), edge_index, edge_weight)


def _fitted(graph: Graph, edge_index: Tensor, supervision: Supervision) -> tuple[nn.Module, Tensor]:
    surrogate = _Surrogate(supervision.num_classes)
    weight = nn.init.xavier_uniform_(nn.Parameter(torch.empty(graph.num_features, _HIDDEN)))
    optimizer = torch.optim.Adam([weight, *surrogate.parameters()], 0.01, weight_decay=5e-4)
    for _ in range(_SURROGATE_EPOCHS):
        optimizer.zero_grad()
        cross_entropy(
            surrogate(graph.features @ weight, edge_index)[supervision.train_nodes], supervision.train_labels
        ).backward()
        optimizer.step()
    return surrogate.requires_grad_(False), graph.features @ weight.detach()
