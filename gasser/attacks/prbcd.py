"""PRBCD (Geisler et al. 2021), through PyTorch Geometric: flips the edges that hurt a surrogate GCN most."""

import warnings
import weakref
from dataclasses import dataclass, field
from functools import lru_cache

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

_HIDDEN = 16
_SURROGATE_EPOCHS = 200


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
        if supervision is None or supervision.kind != "classes" or supervision.examples != "nodes":
            raise GasserError("attack=prbcd learns from the train nodes' classes: use task=classify, or attack=random.")
        num_pairs = graph.num_nodes * (graph.num_nodes - 1) // 2
        budget = self.changes(graph, num_pairs)
        if not budget:
            return graph
        labels = tensor_digest(supervision.train_nodes, supervision.train_labels)
        problem = _Problem(
            weakref.ref(graph),
            supervision,
            content=(graph.fingerprint, labels, supervision.num_classes),
            budget=budget,
            block=max(min(self.block, num_pairs), 2 * budget),
            steps=self.steps,
            seed=int(rng.integers(2**62)),
        )
        return with_edges(graph, _attacked_edges(problem))


@dataclass(frozen=True)
class _Problem:
    """All that the attack reads. In comparisons, `content` stands for the graph and the supervision."""

    graph: weakref.ref[Graph] = field(compare=False)  # weak, so that the cache keeps no graph alive
    supervision: Supervision = field(compare=False)
    content: tuple[str, str, int]
    budget: int
    block: int
    steps: int
    seed: int


@lru_cache(maxsize=16)  # a sweep meets the same attack once for each method, and it takes longer than most of them
def _attacked_edges(problem: _Problem) -> Tensor:
    with warnings.catch_warnings(action="ignore"):  # that the package is experimental
        from torch_geometric.contrib.nn import PRBCDAttack

    graph = problem.graph()
    assert graph is not None
    supervision = problem.supervision
    edge_index, _ = View(graph).kept_edges()
    with global_stream(problem.seed, "prbcd", CPU), CPU:
        surrogate, hidden = _fitted(graph, edge_index, supervision)
        labels = surrogate(hidden, edge_index).argmax(1)
        labels[supervision.train_nodes] = supervision.train_labels
        targets = torch.ones_like(labels).index_fill(0, supervision.train_nodes, 0).nonzero().squeeze(1)
        attack = PRBCDAttack(surrogate, problem.block, problem.steps, problem.steps * 4 // 5, lr=2000, log=False)
        return attack.attack(hidden, edge_index, labels, problem.budget, targets)[0]


class _Surrogate(nn.Module):
    """A GCN after its first product with the features, which no edge changes."""

    def __init__(self, classes: int) -> None:
        from torch_geometric.nn import GCNConv

        super().__init__()
        self.first = GCNConv(_HIDDEN, _HIDDEN)
        self.second = GCNConv(_HIDDEN, classes)
        self.first.lin = nn.Identity()

    def forward(self, hidden: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        return self.second(self.first(hidden, edge_index, edge_weight).relu(), edge_index, edge_weight)


def _fitted(graph: Graph, edge_index: Tensor, supervision: Supervision) -> tuple[nn.Module, Tensor]:
    surrogate = _Surrogate(supervision.num_classes)
    weight = nn.init.xavier_uniform_(nn.Parameter(torch.empty(graph.num_features, _HIDDEN)))
    optimizer = torch.optim.Adam([weight, *surrogate.parameters()], 0.01, weight_decay=5e-4)
    for _ in range(_SURROGATE_EPOCHS):
        optimizer.zero_grad()
        scores = surrogate(graph.features @ weight, edge_index)
        cross_entropy(scores[supervision.train_nodes], supervision.train_labels).backward()
        optimizer.step()
    return surrogate.requires_grad_(False), graph.features @ weight.detach()
