"""Builds Cluster-GCN's batches: each part of the graph is augmented alone, and a few parts' views are then joined."""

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
class ClusterFeed(Feed):
    """Each batch is seeded from the epoch and its own index, so that any process can draw any batch."""

    method: Method
    parts: Parts
    augmentations: list[Augmentation]  # a prepared one for each part
    num_batches: int  # in an epoch, over all the ranks
    ranks: Ranks
    seed: int
    stage: str  # the name of this training, which selects its random streams

    def __post_init__(self) -> None:
        self.stateless = self.method.augmentation.stateless
        self.steps = self.num_batches // self.ranks.size

    def report(self) -> dict[str, Any]:
        return self.augmentations[0].report()

    def batches(self, epoch: Tensor, generator: torch.Generator) -> Iterator[list[View]]:
        epoch_name = f"{self.stage} {int(epoch)}"
        shuffled_parts = numpy_stream(self.seed, f"batches {epoch_name}").permutation(self.parts.count).tolist()
        for index in progress(range(self.ranks.rank, self.num_batches, self.ranks.size), "batches", stage="Epoch"):
            generator.manual_seed(stream_seed(self.seed, f"views {epoch_name} {index}"))
            global_generator(generator.device).manual_seed(stream_seed(self.seed, f"training {epoch_name} {index}"))
            batch_parts = sorted(shuffled_parts[index :: self.num_batches])  # dealt out to the batches in turn
            yield self._batch_views(batch_parts, generator)

    def _batch_views(self, batch_parts: list[int], generator: torch.Generator) -> list[View]:
        part_sizes = [len(self.parts.nodes[part]) for part in batch_parts]
        offsets = list(accumulate(part_sizes[:-1], initial=0))  # where each part's nodes start in the batch
        cut_graph = self._cut_graph(dict(zip(batch_parts, offsets, strict=True)))
        views = []
        for view_index in self.method.framework.view_indexes:
            part_views = [self.augmentations[part].view(view_index, generator) for part in batch_parts]
            views.append(_join_views(part_views, offsets, cut_graph, generator))
        return views

    def _cut_graph(self, offset_by_part: dict[int, int]) -> Graph:
        """The batch's nodes, with only the cut edges, which join two of its parts."""
        nodes = torch.cat([self.parts.nodes[part] for part in offset_by_part])
        # Both lists start with an empty tensor, since a batch of one part has no cut edges.
        edge_ids = [nodes.new_zeros(0)]
        endpoints = [nodes.new_zeros(2, 0)]
        for part_a, part_b in permutations(offset_by_part, 2):  # `edges_between` lists each edge in one order only
            ids, endpoints_in_parts = self.parts.edges_between(part_a, part_b)
            edge_ids.append(ids)
            part_offsets = ids.new_tensor([offset_by_part[part_a], offset_by_part[part_b]])
            endpoints.append(endpoints_in_parts + part_offsets[:, None])
        return self.parts.extract(nodes, torch.cat(edge_ids), torch.cat(endpoints, 1))


def _join_views(views: list[View], offsets: list[int], cut_graph: Graph, generator: torch.Generator) -> View:
    """The union of the parts' views and the cut edges. It uses the first view's feature mask.

    No part's augmentation sees the cut edges, so they are dropped at random, at the same rate as the parts' edges.
    """
    graph, edge_order = _join_graphs([view.graph for view in views], offsets, cut_graph)
    # A view lists its graph's edges first, with weight 0 if they are dropped, and then the edges that it added.
    inner_weights = torch.cat([view.weights[: view.graph.num_edges] for view in views])
    drop_rate = (inner_weights == 0).sum() / max(1, len(inner_weights))
    is_kept = uniform(cut_graph.num_edges, generator) >= drop_rate
    weights = torch.cat([inner_weights, cut_graph.weights * is_kept])
    added = [view.edges[:, view.graph.num_edges :] + offset for view, offset in zip(views, offsets, strict=True)]
    return View(
        graph,
        weights[edge_order],
        added=torch.cat(added, 1),
        added_weights=torch.cat([view.weights[view.graph.num_edges :] for view in views]),
        loops=torch.cat([view.loops for view in views]),
        feature_mask=views[0].feature_mask,
    )


def _join_graphs(part_graphs: list[Graph], offsets: list[int], cut_graph: Graph) -> tuple[Graph, Tensor]:
    """The batch's graph, and the permutation from [the parts' edges, the cut edges] to that graph's edge order."""
    part_edges = [graph.edges + offset for graph, offset in zip(part_graphs, offsets, strict=True)]
    edges = torch.cat([*part_edges, cut_graph.edges], 1)  # the cut edges already use the batch's node indices
    graphs = [*part_graphs, cut_graph]
    directions = torch.cat([graph.directions for graph in graphs], 1)
    weights = torch.cat([graph.weights for graph in graphs])
    # `Graph` requires sorted edges, each with its lower node first. Reversing an edge swaps its two direction flags.
    directions = torch.where(edges[0] > edges[1], directions.flip(0), directions)
    edges = edges.sort(0).values
    order = (edges[0] * cut_graph.num_nodes + edges[1]).argsort()
    joined = replace(cut_graph, edges=edges[:, order], weights=weights[order], directions=directions[:, order])
    return joined, order
