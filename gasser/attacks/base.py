"""What every attack provides."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from gasser import checks
from gasser.cache import Cache
from gasser.errors import GasserError
from gasser.evaluation.supervision import Supervision
from gasser.graph import UNLABELLED, Graph
from gasser.support.component import Component
from gasser.support.sampling import Integers, share_of


@dataclass(kw_only=True)
class Attack(Component, ABC):
    """Turns a graph into another with the same nodes.

    At the `downstream` stage the encoder is pretrained on the clean graph; at `pretrain`, on the attacked one.

    >>> class CutFirst(Attack):
    ...     def __call__(self, graph, rng):
    ...         return edited(graph, removed=np.array([0]))
    """

    stage: str = "downstream"

    def __post_init__(self) -> None:
        checks.choice("stage", self.stage, ("downstream", "pretrain"))

    @abstractmethod
    def __call__(self, graph: Graph, rng: np.random.Generator) -> Graph: ...


class InformedAttack(Attack):
    """An attack that also gets the first split's train and validation examples, if any, and the job's cache."""

    @abstractmethod
    def __call__(
        self, graph: Graph, rng: np.random.Generator, supervision: Supervision | None = None, cache: Cache | None = None
    ) -> Graph: ...


@dataclass(kw_only=True)
class BudgetedAttack(Attack):
    """Changes floor(budget * m) pairs, each once."""

    budget: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.number("budget", self.budget)

    def changes(self, graph: Graph, possible: int) -> int:
        """How many pairs the budget changes. Refuses more than `possible`."""
        count = share_of(self.budget, graph.num_edges)
        if count > possible:
            largest = math.floor(possible / graph.num_edges * 1e4) / 1e4
            raise GasserError(
                f"attack.budget={self.budget} asks for {count:,} changes, and only {possible:,} pairs can be "
                f"changed. The largest budget that can be met is {largest}."
            )
        return count


def edited(graph: Graph, removed: Integers, added: Integers | None = None) -> Graph:
    pairs = graph.edges[:, :0] if added is None else torch.from_numpy(added)
    return graph.edited(torch.from_numpy(removed), pairs)


def edges_by_kind(graph: Graph) -> tuple[Integers, Integers]:
    """The numbers of the edges within a class, and between classes. Unlabelled nodes' edges are in neither."""
    if graph.labels is None:
        raise GasserError("This attack reads labels, and the graph has none: use attack=random.")
    lower, higher = graph.labels[graph.edges].numpy()
    known = (lower != UNLABELLED) & (higher != UNLABELLED)
    return np.flatnonzero(known & (lower == higher)), np.flatnonzero(known & (lower != higher))


def noise_rate(graph: Graph) -> float:
    """The share of edges that join different labels."""
    within, between = edges_by_kind(graph)
    return len(between) / max(1, len(within) + len(between))


def attack_report(attacked: Graph, changes: dict[str, Tensor]) -> dict[str, float]:
    counts: dict[str, float] = {kind: pairs.shape[1] for kind, pairs in changes.items()}
    if attacked.labels is not None and attacked.members is None:
        counts["noise_rate"] = noise_rate(attacked)
    return counts


def changed_pairs(clean: Graph, attacked: Graph) -> dict[str, Tensor]:
    if attacked is clean:
        return dict.fromkeys(["added", "removed"], clean.edges[:, :0])
    return {
        "added": attacked.edges[:, ~torch.isin(attacked.edge_keys, clean.edge_keys)],
        "removed": clean.edges[:, ~torch.isin(clean.edge_keys, attacked.edge_keys)],
    }
