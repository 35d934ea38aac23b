"""The attack interface, and the functions that attacks share."""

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
    """An attack that also receives the job's cache, and the first split's train and validation labels if it has any."""

    @abstractmethod
    def __call__(
        self, graph: Graph, rng: np.random.Generator, supervision: Supervision | None = None, cache: Cache | None = None
    ) -> Graph: ...


@dataclass(kw_only=True)
class BudgetedAttack(Attack):
    """Flips floor(`budget` * num_edges) distinct node pairs: a flip removes an edge or adds one."""

    budget: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.number("budget", self.budget)

    def changes(self, graph: Graph, possible: int) -> int:
        """The number of pairs to flip. Raises an error if it exceeds `possible`, the number that can be flipped."""
        count = share_of(self.budget, graph.num_edges)
        if count > possible:
            max_budget = math.floor(possible / graph.num_edges * 1e4) / 1e4  # rounded down to four decimals
            raise GasserError(
                f"attack.budget={self.budget} asks for {count:,} changes, and only {possible:,} pairs can be "
                f"changed. The largest budget that can be met is {max_budget}."
            )
        return count


def edited(graph: Graph, removed: Integers, added: Integers | None = None) -> Graph:
    """The graph without the edges at the indices `removed`, and with the node pairs `added` (2, k)."""
    pairs = graph.edges[:, :0] if added is None else torch.from_numpy(added)
    return graph.edited(torch.from_numpy(removed), pairs)


def intra_and_inter_class_edges(graph: Graph) -> tuple[Integers, Integers]:
    """The indices of the intra-class and of the inter-class edges. An edge with an unlabelled end is in neither."""
    if graph.labels is None:
        raise GasserError("This attack reads labels, and the graph has none: use attack=random.")
    source_labels, target_labels = graph.labels[graph.edges].numpy()
    is_labelled = (source_labels != UNLABELLED) & (target_labels != UNLABELLED)
    is_same_class = source_labels == target_labels
    return np.flatnonzero(is_labelled & is_same_class), np.flatnonzero(is_labelled & ~is_same_class)


def noise_rate(graph: Graph) -> float:
    """The share of inter-class edges among the edges with two labelled ends: 1 minus the edge homophily."""
    intra_class, inter_class = intra_and_inter_class_edges(graph)
    return len(inter_class) / max(1, len(intra_class) + len(inter_class))


def attack_report(attacked: Graph, changes: dict[str, Tensor]) -> dict[str, float]:
    """The numbers of added and removed edges, and the noise rate. `changes` comes from `changed_pairs`."""
    report: dict[str, float] = {name: pairs.shape[1] for name, pairs in changes.items()}
    has_node_labels = attacked.labels is not None and attacked.members is None
    if has_node_labels:
        report["noise_rate"] = noise_rate(attacked)
    return report


def changed_pairs(clean: Graph, attacked: Graph) -> dict[str, Tensor]:
    """The edges that the attack added and removed, each (2, k)."""
    if attacked is clean:
        return dict.fromkeys(["added", "removed"], clean.edges[:, :0])
    return {
        "added": attacked.edges[:, ~torch.isin(attacked.edge_keys, clean.edge_keys)],
        "removed": clean.edges[:, ~torch.isin(clean.edge_keys, attacked.edge_keys)],
    }
