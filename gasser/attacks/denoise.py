"""The MCGL paper's removal of edges between different labels. It reads all labels."""

from dataclasses import dataclass

import numpy as np

from gasser import checks
from gasser.attacks.base import Attack, edges_by_kind, edited
from gasser.graph import Graph
from gasser.support.sampling import share_of


@dataclass(kw_only=True)
class Denoise(Attack):
    """Removes the fewest such edges, at random, that leave their share at most `noise_rate`."""

    noise_rate: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.number("noise_rate", self.noise_rate, 0, 1)

    def __call__(self, graph: Graph, rng: np.random.Generator) -> Graph:
        within, between = edges_by_kind(graph)
        if self.noise_rate == 1:
            return graph
        allowed = share_of(self.noise_rate / (1 - self.noise_rate), len(within))
        return edited(graph, removed=rng.permutation(between)[allowed:])
