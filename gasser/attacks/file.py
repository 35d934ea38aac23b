"""A precomputed attack: the edges in a file replace the graph's edges."""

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
from gasser.support.logs import suppress_logs


@dataclass(kw_only=True)
class FromFile(InformedAttack):
    """The edge table at `path` must use the graph's node ids, or node indices from 0 if the graph has no ids."""

    path: str

    def __call__(
        self, graph: Graph, rng: np.random.Generator, supervision: Supervision | None = None, cache: Cache | None = None
    ) -> Graph:
        if supervision is not None and supervision.examples != "nodes":
            raise GasserError("attack=file would bring back the edges that task=links holds out: use attack=random.")
        with suppress_logs():
            dataset = File(path=self.path, label=None, bipartite=False, exact_ids=True)
            attacked = dataset.read(Path())  # `File` ignores this argument, the data root
        index_of_id = {node_id: index for index, node_id in enumerate(graph.ids)}
        unknown = [node_id for node_id in attacked.ids if node_id not in index_of_id]
        if unknown:
            raise GasserError(
                f"{self.path} names the node {unknown[0]!r}, which the graph lacks: use the graph's own ids."
            )
        # Renumber the file's nodes as the graph's, and keep the directions in which the file lists each edge.
        node_indices = graph.edges.new_tensor([index_of_id[node_id] for node_id in attacked.ids])
        both_directions = torch.cat([attacked.edges, attacked.edges.flip(0)], 1)
        is_in_file = attacked.directions.flatten()  # `directions` is (2, m): listed forwards, and listed backwards
        edge_index = node_indices[both_directions[:, is_in_file]]
        # The graph's weights were divided by `weight_unit` when it was loaded, so the file's are too.
        # An unweighted file keeps the weight 1, which is the graph's typical weight after that division.
        is_weighted = bool((attacked.weights != 1).any())
        weights = attacked.weights / graph.scaling.weight_unit if is_weighted else attacked.weights
        edge_weights = weights.repeat(2)[is_in_file]
        renumbered = Graph.build(graph.features, edge_index, edge_weights)
        directions = renumbered.directions if graph.directed else torch.ones_like(renumbered.directions)
        return replace(graph, edges=renumbered.edges, weights=renumbered.weights, directions=directions)
