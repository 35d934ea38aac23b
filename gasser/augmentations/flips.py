"""Picks the edges to drop and the non-edges to add: a share of one graph's edges, or of each graph's in a set."""

import numpy as np
import torch
from torch import Tensor

from gasser.graph import Graph
from gasser.members import Members
from gasser.support.sampling import Integers, largest_in_each, uniform, without_largest
from gasser.support.sparse import Layout


def flips_in(graph: Graph) -> "Flips":
    return Flips(graph) if graph.members is None else FlipsInEachGraph(graph, graph.members)


class Flips:
    """Flips in one graph, with fixed shapes and no wait for the host. A count is an array, with a number per graph."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.num_nodes = np.array([graph.num_nodes])
        self.num_edges = np.array([graph.num_edges])

    def counts(self, rate: float) -> Integers:
        """floor(rate * m), safe from products such as 0.29 * 100 = 28.999…"""
        return (rate * self.num_edges + 1e-7).astype(np.int64)

    def without_largest(self, scores: Tensor, rate: float) -> Tensor:
        """(m,) ones, with zeros at the share `rate` of the edges whose scores are largest."""
        return without_largest(scores, int(self.counts(rate)[0]))

    def draw_non_edges(self, counts: Integers, generator: torch.Generator) -> tuple[Layout, Tensor]:
        """Random pairs, and which of them are valid: no loop, no edge and no repeat.

        Invalid pairs stay in place, since removing them would make a GPU wait for the host.
        """
        graph = self.graph
        n = graph.num_nodes
        first, second = self._draw_pairs(counts, generator)
        keys = (first.minimum(second) * n + first.maximum(second)).sort().values  # as in `graph.edge_keys`
        nearest_edge = torch.searchsorted(graph.edge_keys, keys).clamp_max_(graph.num_edges - 1)
        pairs = Layout(keys // n, keys % n, (n, n))
        valid = (pairs.rows != pairs.columns) & (graph.edge_keys[nearest_edge] != keys)
        valid[1:] &= keys[1:] != keys[:-1]
        return pairs, valid

    def best_pairs(self, pairs: Layout, scores: Tensor, counts: Integers) -> tuple[Tensor, Tensor]:
        """The (2, k) pairs with the largest scores, and those scores, with 0 for any that is not positive."""
        places = self._best_places(pairs, scores, counts)
        return torch.stack([pairs.rows[places], pairs.columns[places]]), scores[places].clamp_min(0)

    def largest(self, values: Tensor, pairs: Tensor) -> Tensor:
        """For each of the (2, k) pairs, the largest value in its graph. No value is negative."""
        return values.max() if len(values) else values

    def mean(self, values: Tensor) -> Tensor:
        """For each edge, the mean value in its graph."""
        return values.mean()

    def _draw_pairs(self, counts: Integers, generator: torch.Generator) -> Tensor:
        return torch.randint(self.graph.num_nodes, (2, int(counts[0])), generator=generator, device=generator.device)

    def _best_places(self, pairs: Layout, scores: Tensor, counts: Integers) -> Tensor:
        return scores.topk(min(int(counts[0]), len(scores)), sorted=False).indices


class FlipsInEachGraph(Flips):
    """Each graph of a set gives its own share, and no pair joins two graphs."""

    def __init__(self, graph: Graph, members: Members) -> None:
        self.graph = graph
        self._members = members
        edge_counts = members.graph_of[graph.edges[0]].bincount(minlength=members.count)
        self._edges = Members(edge_counts)  # groups the edges by graph, as `members` does the nodes
        self.num_nodes = members.sizes.cpu().numpy()
        self.num_edges = self._edges.sizes.cpu().numpy()

    def without_largest(self, scores: Tensor, rate: float) -> Tensor:
        dropped = largest_in_each(scores, self._edges.graph_of, self._on_device(self.counts(rate)))
        return (~dropped).float()

    def largest(self, values: Tensor, pairs: Tensor) -> Tensor:
        graphs = self._members.graph_of[pairs[0]]
        return values.new_zeros(self._members.count).scatter_reduce_(0, graphs, values, "amax")[graphs]

    def mean(self, values: Tensor) -> Tensor:
        return self._edges.mean(values[:, None])[self._edges.graph_of, 0]

    def _draw_pairs(self, counts: Integers, generator: torch.Generator) -> Tensor:
        graphs = torch.repeat_interleave(self._on_device(counts))
        draws = uniform(2 * len(graphs), generator).double().view(2, -1)
        return self._members.pointers[graphs] + (draws * self._members.sizes[graphs]).long()

    def _best_places(self, pairs: Layout, scores: Tensor, counts: Integers) -> Tensor:
        return largest_in_each(scores, self._members.graph_of[pairs.rows], self._on_device(counts))

    def _on_device(self, counts: Integers) -> Tensor:
        return torch.from_numpy(counts).to(self.graph.device)
