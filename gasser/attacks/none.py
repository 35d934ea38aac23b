"""`attack=none`, which leaves the graph unchanged."""

import numpy as np

from gasser.attacks.base import Attack
from gasser.graph import Graph


class NoAttack(Attack):
    def __call__(self, graph: Graph, rng: np.random.Generator) -> Graph:
        return graph
