"""Removes edges between different classes, as in the MCGL paper. It reads all labels, including the test labels."""

from dataclasses import dataclass

import numpy as np

from gasser import checks
from gasser.attacks.base import Attack, edited, intra_and_inter_class_edges
from gasser.graph import Graph
from gasser.support.sampling import share_of


@dataclass(kw_only=True)
class Denoise(Attack):
    """Removes random inter-class edges until their share of the labelled edges is at most `noise_rate`."""

    noise_rate: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.number("noise_rate", self.noise_rate, 0, 1)

    def __call__(self, graph: Graph, rng: np.random.Generator) -> Graph:
        intra_class, inter_class = intra_and_inter_class_edges(graph)
        if self.noise_rate == 1:
            return graph
        # This solves num_kept / (num_kept + len(intra_class)) = noise_rate.
        num_kept = share_of(self.noise_rate / (1 - self.noise_rate), len(intra_class))
        return edited(graph, removed=rng.permutation(inter_class)[num_kept:])
