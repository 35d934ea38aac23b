"""Cluster-GCN's batches (Chiang et al. 2019): unions of a few parts, with the edges between them."""

import copy
import logging
import math
from dataclasses import dataclass

import torch

from gasser import checks
from gasser.augmentations.base import Augmentation
from gasser.batches.base import Batches, Feed
from gasser.batches.full import Full
from gasser.batches.graphs import Graphs
from gasser.batches.partition import Parts, partition
from gasser.batches.unions import ClusterFeed
from gasser.cache import Cache
from gasser.errors import GasserError
from gasser.graph import Graph
from gasser.method import Method
from gasser.support import memory
from gasser.support.logs import suppress_logs
from gasser.support.progress import progress
from gasser.support.ranks import Ranks
from gasser.support.text import counted

log = logging.getLogger(__name__)

_MIN_PART_NODES = 250  # a smaller part has too few eigenvectors for spectral augmentation


@dataclass(kw_only=True)
class Clusters(Batches):
    """A batch has about `size` nodes, in up to `parts` parts that are drawn anew each epoch.

    A part contains few classes, so a batch needs several parts for its statistics to resemble the whole graph's.
    """

    size: int = 80_000
    parts: int = 8

    def __post_init__(self) -> None:
        checks.whole("parts", self.parts, 1, 100)
        checks.whole("size", self.size, 4)

    def nodes_in_a_batch(self, graph: Graph) -> int:
        return self.size

    def suited_to(self, method: Method, graph: Graph, device: torch.device, ranks: Ranks) -> Batches:
        if not method.framework.takes_steps:
            return Full().suited_to(method, graph, device, ranks)
        if not method.framework.supports_batches:
            name = type(method.framework).__name__
            raise GasserError(f"{name} trains on the whole graph only: use batches=full, or framework=gcn.")
        if graph.members is not None:
            raise GasserError("batches=clusters cuts one graph into parts. For a set of graphs, use batches=auto.")
        method.require_memory(graph, device, self.size)
        return Clusters(size=self.size, parts=self.parts)  # not `self`, which may be an `Automatic`

    def feed(self, method: Method, graph: Graph, cache: Cache, ranks: Ranks, seed: int, stage: str) -> Feed:
        # The number of batches is a multiple of the number of ranks, so that all ranks take equally many steps.
        num_batches = math.ceil(graph.num_nodes / self.size / ranks.size) * ranks.size
        nodes_per_batch = graph.num_nodes // num_batches
        max_parts = max(2, nodes_per_batch // _MIN_PART_NODES)  # even a small batch mixes two parts
        parts_per_batch = min(self.parts, max_parts)
        part_of_node = partition(graph, num_batches * parts_per_batch, cache)
        parts = Parts(graph, part_of_node)
        if parts.count < num_batches:
            raise GasserError(f"{graph.num_nodes:,} nodes are too few for {num_batches:,} batches: raise batches.size.")
        log.info(
            "Training on %s, made of %d parts. Each part is augmented as a graph of its own.",
            counted(num_batches, "batch", "batches"),
            parts.count,
        )
        augmentations = _prepare_for_each_part(method.augmentation, parts, cache, ranks)
        return ClusterFeed(method, parts, augmentations, num_batches, ranks, seed, stage)


@dataclass(kw_only=True)
class Automatic(Clusters):
    """Uses `full` if the graph fits in memory and there is one process, and else `clusters`.

    A set of graphs is trained in batches of at most `graphs` graphs.
    """

    graphs: int = 128

    def __post_init__(self) -> None:
        super().__post_init__()
        self._graph_batches = Graphs(graphs=self.graphs)

    def suited_to(self, method: Method, graph: Graph, device: torch.device, ranks: Ranks) -> Batches:
        needed = method.estimated_bytes(graph, device=device)
        available = memory.available_bytes(device)
        fits_in_one_batch = needed <= available or graph.num_nodes <= self.size
        supports_batches = method.framework.takes_steps and method.framework.supports_batches
        if supports_batches and graph.members is not None:
            return self._graph_batches.suited_to(method, graph, device, ranks)
        if not supports_batches or (fits_in_one_batch and ranks.size == 1):
            return Full().suited_to(method, graph, device, ranks)
        if ranks.size == 1:
            log.warning(
                "The whole graph needs about %.1f GB, and %.1f GB is available, so this job uses batches=clusters.",
                needed / 1e9,
                available / 1e9,
            )
        return super().suited_to(method, graph, device, ranks)


def _prepare_for_each_part(augmentation: Augmentation, parts: Parts, cache: Cache, ranks: Ranks) -> list[Augmentation]:
    """Prepares a copy for each part. Ranks start at different parts, so they share the work through the cache."""
    prepared = {}
    first_part = ranks.rank * parts.count // ranks.size
    for offset in progress(range(parts.count), "parts", stage="Preparing"):
        part = (first_part + offset) % parts.count
        prepared[part] = copy.deepcopy(augmentation)
        try:
            with suppress_logs():
                prepared[part].prepare(parts.subgraph(part), cache)
        except GasserError as error:
            size = counted(len(parts.nodes[part]), "node")
            raise GasserError(f"In a part of {size}: {error} A larger batches.size gives larger parts.") from error
    return [prepared[part] for part in range(parts.count)]
