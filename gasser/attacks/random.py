"""An attack that flips node pairs chosen uniformly at random."""

from dataclasses import dataclass

import numpy as np

from gasser import checks
from gasser.attacks.base import BudgetedAttack, edited
from gasser.graph import Graph
from gasser.support.sampling import PairSpace


@dataclass(kw_only=True)
class RandomFlips(BudgetedAttack):
    """`mode` is `add`, `remove` or `flip`. `flip` samples from all pairs, so on a sparse graph it mostly adds."""

    mode: str = "flip"

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.choice("mode", self.mode, ("flip", "add", "remove"))

    def __call__(self, graph: Graph, rng: np.random.Generator) -> Graph:
        non_edges = PairSpace.all_pairs(graph.num_nodes, excluded=graph.edges.numpy())
        num_removable = 0 if self.mode == "add" else graph.num_edges
        num_addable = 0 if self.mode == "remove" else non_edges.size
        num_candidates = num_removable + num_addable
        num_changes = self.changes(graph, possible=num_candidates)
        chosen = rng.choice(num_candidates, num_changes, replace=False)
        removed = chosen[chosen < num_removable]  # indices below `num_removable` are edges, and the others non-edges
        added = non_edges.sample(num_changes - len(removed), rng)
        return edited(graph, removed, added)
