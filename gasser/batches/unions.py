"""Joins the views of a few parts into one batch."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate, permutations
from typing import Any

import torch
from torch import Tensor

from gasser.augmentations.base import Augmentation
from gasser.batches.base import Feed
from gasser.batches.partition import Parts
from gasser.graph import Graph
from gasser.method import Method
from gasser.support.progress import progress
from gasser.support.ranks import Ranks
from gasser.support.sampling import uniform
from gasser.support.seeds import global_generator, numpy_stream, stream_seed
from gasser.view import View


@dataclass
class Unions(Feed):
    """A batch's randomness follows from the epoch and its number, so that any process can draw any batch."""

    method: Method
    parts: Parts
    prepared: list[Augmentation]  # one for each part
    count: int  # of an epoch's batches, over all the ranks
    ranks: Ranks
    seed: int
    stage: str

    def __post_init__(self) -> None:
        self.stateless = self.method.augmentation.stateless
        self.steps = self.count // self.ranks.size

    def report(self) -> dict[str, Any]:
        return self.prepared[0].report()

    def batches(self, epoch: Tensor, generator: torch.Generator) -> Iterator[list[View]]:
        purpose = f"{self.stage} {int(epoch)}"
        order = numpy_stream(self.seed, f"batches {purpose}").permutation(self.parts.count).tolist()
        for number in progress(range(self.ranks.rank, self.count, self.ranks.size), "batches", stage="Epoch"):
            generator.manual_seed(stream_seed(self.seed, f"views {purpose} {number}"))
            global_generator(generator.device).manual_seed(stream_seed(self.seed, f"training {purpose} {number}"))
            yield self._union(sorted(order[number :: self.count]), generator)

    def _union(self, chosen: list[int], generator: torch.Generator) -> list[View]:
        part_nodes = [self.parts.nodes[part] for part in chosen]
        nodes = torch.cat(part_nodes)
        starts = list(accumulate(map(len, part_nodes[:-1]), initial=0))  # each part's first number in the batch
        between = self._between(dict(zip(chosen, starts, strict=True)), nodes)
        views = []
        for index in self.method.framework.view_indexes:
            part_views = [self.prepared[part].view(index, generator) for part in chosen]
            views.append(joined(part_views, starts, between, generator))
        return views

    def _between(self, starts: dict[int, int], nodes: Tensor) -> Graph:
        """The batch's nodes, with only the edges that join two of its parts."""
        numbers = [nodes[:0]]
        ends = [self.parts.graph.edges[:, :0]]
        for first, second in permutations(starts, 2):
            edges, places = self.parts.between(first, second)
            numbers.append(edges)
            ends.append(places + places.new_tensor([[starts[first]], [starts[second]]]))
        return self.parts.excerpt(nodes, torch.cat(numbers), torch.cat(ends, 1))


def joined(views: list[View], starts: list[int], between: Graph, generator: torch.Generator) -> View:
    """The parts' views side by side, under the first one's feature mask.

    No part's augmentation knows the edges between parts, so these are dropped at random, as often as the others were.
    """
    graphs = [view.graph for view in views] + [between]
    inside = torch.cat([view.weights[: view.graph.num_edges] for view in views])
    drop_rate = (inside == 0).sum() / max(1, len(inside))
    kept = uniform(between.num_edges, generator) >= drop_rate
    edges = torch.cat([graph.edges + start for graph, start in zip(graphs, [*starts, 0], strict=True)], 1)
    directions = torch.cat([graph.directions for graph in graphs], 1)
    weights = torch.cat([graph.weights for graph in graphs])
    # A graph keeps each edge with its lower end first, and the edges sorted.
    directions = directions.where(edges[0] < edges[1], directions.flip(0))
    edges = edges.sort(0).values
    order = (edges[0] * between.num_nodes + edges[1]).argsort()
    added = [view.edges[:, view.graph.num_edges :] + start for view, start in zip(views, starts, strict=True)]
    return View(
        replace(between, edges=edges[:, order], weights=weights[order], directions=directions[:, order]),
        torch.cat([inside, between.weights * kept])[order],
        added=torch.cat(added, 1),
        added_weights=torch.cat([view.weights[view.graph.num_edges :] for view in views]),
        loops=torch.cat([view.loops for view in views]),
        feature_mask=views[0].feature_mask,
    )
