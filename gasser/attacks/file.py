"""An attack that someone else made: an edge table in place of the graph's edges."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from gasser.attacks.base import InformedAttack
from gasser.cache import Cache
from gasser.datasets.file import File
from gasser.errors import GasserError
from gasser.evaluation.supervision import Supervision
from gasser.graph import Graph
from gasser.support.logs import hushed


@dataclass(kw_only=True)
class FromFile(InformedAttack):
    """`path` names its nodes by the graph's ids, or by their numbers from 0 where it has none."""

    path: str

    def __call__(
        self, graph: Graph, rng: np.random.Generator, supervision: Supervision | None = None, cache: Cache | None = None
    ) -> Graph:
        if supervision is not None and supervision.examples != "nodes":
            raise GasserError("attack=file would bring back the edges that task=links holds out: use attack=random.")
        with hushed():
            attacked = File(path=self.path, label=None, bipartite=False, exact_ids=True).read(Path())
        places = {name: place for place, name in enumerate(graph.ids)}
        unknown = [name for name in attacked.ids if name not in places]
        if unknown:
            raise GasserError(
                f"{self.path} names the node {unknown[0]!r}, which the graph lacks: use the graph's own ids."
            )
        numbers = graph.edges.new_tensor([places[name] for name in attacked.ids])
        both_ways = torch.cat([attacked.edges, attacked.edges.flip(0)], 1)
        in_file = attacked.directions.flatten()
        weighted = bool((attacked.weights != 1).any())
        weights = attacked.weights / graph.scaling.weight_unit if weighted else attacked.weights
        built = Graph.build(graph.features, numbers[both_ways[:, in_file]], weights.repeat(2)[in_file])
        directions = built.directions if graph.directed else torch.ones_like(built.directions)
        return replace(graph, edges=built.edges, weights=built.weights, directions=directions)
