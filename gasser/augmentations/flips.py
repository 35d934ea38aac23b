"""Selects flips by their scores: edges to drop, and non-edges to add.

In a set of graphs, a rate applies to each graph separately.
"""

import numpy as np
import torch
from torch import Tensor

from gasser.graph import Graph
from gasser.members import Members
from gasser.support.sampling import Integers, is_topk_in_group, mask_out_topk, uniform
from gasser.support.sparse import Layout


def edge_selector(graph: Graph) -> "EdgeSelector":
    return EdgeSelector(graph) if graph.members is None else PerGraphEdgeSelector(graph, graph.members)


class EdgeSelector:
    """Selects flips in a single graph, with fixed shapes and no GPU synchronisation.

    Counts are arrays with an entry for each graph, here only one, so that `PerGraphEdgeSelector` has the same methods.
    """

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.num_nodes = np.array([graph.num_nodes])
        self.num_edges = np.array([graph.num_edges])

    def counts(self, rate: float) -> Integers:
        """floor(rate * num_edges). The epsilon corrects rounding errors, such as 0.29 * 100 = 28.999…"""
        return (rate * self.num_edges + 1e-7).astype(np.int64)

    def keep_mask(self, scores: Tensor, rate: float) -> Tensor:
        """For each edge, 0 if its score is in the top `rate` fraction of the scores, and otherwise 1."""
        return mask_out_topk(scores, int(self.counts(rate)[0]))

    def draw_non_edges(self, counts: Integers, generator: torch.Generator) -> tuple[Layout, Tensor]:
        """Samples `counts` node pairs, and a mask that is false for self-loops, existing edges and duplicates.

        Invalid pairs are masked and not removed, since removing them would synchronise the GPU.
        """
        graph = self.graph
        n = graph.num_nodes
        first, second = self._draw_pairs(counts, generator)
        keys = first.minimum(second) * n + first.maximum(second)  # one integer for each pair, as in `graph.edge_keys`
        keys = keys.sort().values
        pairs = Layout(keys // n, keys % n, (n, n))
        edge_positions = torch.searchsorted(graph.edge_keys, keys).clamp_max_(graph.num_edges - 1)
        is_edge = graph.edge_keys[edge_positions] == keys
        is_valid = (pairs.rows != pairs.columns) & ~is_edge
        is_valid[1:] &= keys[1:] != keys[:-1]  # duplicates are adjacent after the sort
        return pairs, is_valid

    def best_pairs(self, pairs: Layout, scores: Tensor, counts: Integers) -> tuple[Tensor, Tensor]:
        """The `counts` pairs with the largest scores, (2, k), and their scores, clamped at 0."""
        selected = self._select_best(pairs, scores, counts)
        return torch.stack([pairs.rows[selected], pairs.columns[selected]]), scores[selected].clamp_min(0)

    def graph_max(self, values: Tensor, pairs: Tensor) -> Tensor:
        """For each of the (2, k) pairs, the maximum of the non-negative `values` in its graph. Here it is a scalar."""
        return values.max() if len(values) else values  # `max` raises on an empty tensor

    def graph_mean(self, values: Tensor) -> Tensor:
        """For each edge, the mean of `values` in its graph. Here it is a scalar."""
        return values.mean()

    def _draw_pairs(self, counts: Integers, generator: torch.Generator) -> Tensor:
        return torch.randint(self.graph.num_nodes, (2, int(counts[0])), generator=generator, device=generator.device)

    def _select_best(self, pairs: Layout, scores: Tensor, counts: Integers) -> Tensor:
        """Selects the best pairs, by indices here and by a boolean mask in the subclass."""
        return scores.topk(min(int(counts[0]), len(scores)), sorted=False).indices


class PerGraphEdgeSelector(EdgeSelector):
    """Selects flips in each graph of a set separately. No pair joins two graphs."""

    def __init__(self, graph: Graph, members: Members) -> None:
        self.graph = graph
        self._members = members
        edge_counts = members.graph_of[graph.edges[0]].bincount(minlength=members.count)
        self._edge_groups = Members(edge_counts)  # groups the edges by graph, as `members` does the nodes
        self.num_nodes = members.sizes.cpu().numpy()
        self.num_edges = self._edge_groups.sizes.cpu().numpy()

    def keep_mask(self, scores: Tensor, rate: float) -> Tensor:
        is_dropped = is_topk_in_group(scores, self._edge_groups.graph_of, self._on_device(self.counts(rate)))
        return (~is_dropped).float()

    def graph_max(self, values: Tensor, pairs: Tensor) -> Tensor:
        graphs = self._members.graph_of[pairs[0]]
        max_per_graph = values.new_zeros(self._members.count).scatter_reduce_(0, graphs, values, "amax")
        return max_per_graph[graphs]

    def graph_mean(self, values: Tensor) -> Tensor:
        mean_per_graph = self._edge_groups.mean(values.unsqueeze(1)).squeeze(1)  # `mean` takes a matrix
        return mean_per_graph[self._edge_groups.graph_of]

    def _draw_pairs(self, counts: Integers, generator: torch.Generator) -> Tensor:
        graphs = torch.repeat_interleave(self._on_device(counts))  # each pair's graph: counts [2, 1] give [0, 0, 1]
        draws = uniform(2 * len(graphs), generator).double().view(2, -1)
        local_nodes = (draws * self._members.sizes[graphs]).long()
        return self._members.pointers[graphs] + local_nodes

    def _select_best(self, pairs: Layout, scores: Tensor, counts: Integers) -> Tensor:
        return is_topk_in_group(scores, self._members.graph_of[pairs.rows], self._on_device(counts))

    def _on_device(self, counts: Integers) -> Tensor:
        return torch.from_numpy(counts).to(self.graph.device)
