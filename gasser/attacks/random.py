"""Flips of uniformly chosen pairs."""

from dataclasses import dataclass

import numpy as np

from gasser import checks
from gasser.attacks.base import BudgetedAttack, edited
from gasser.graph import Graph
from gasser.support.sampling import PairSpace


@dataclass(kw_only=True)
class RandomFlips(BudgetedAttack):
    """The `mode` is `add`, `remove`, or `flip` for both, which on a sparse graph nearly always adds."""

    mode: str = "flip"

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.choice("mode", self.mode, ("flip", "add", "remove"))

    def __call__(self, graph: Graph, rng: np.random.Generator) -> Graph:
        non_edges = PairSpace.all_pairs(graph.num_nodes, graph.edges.numpy())
        removable = 0 if self.mode == "add" else graph.num_edges
        addable = 0 if self.mode == "remove" else non_edges.size
        possible = removable + addable
        chosen = rng.choice(possible, self.changes(graph, possible), replace=False)
        removed = chosen[chosen < removable]  # the edges are numbered first
        return edited(graph, removed, non_edges.sample(len(chosen) - len(removed), rng))
