"""Mini-batches of a set of graphs. Each epoch augments the whole set at once, then splits the views into batches."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from gasser import checks
from gasser.batches.base import Batches, Feed, PreparedFeed, group_items
from gasser.cache import Cache
from gasser.errors import GasserError
from gasser.graph import Graph
from gasser.members import Members
from gasser.method import Method
from gasser.support.progress import progress
from gasser.support.ranks import Ranks
from gasser.support.sampling import uniform
from gasser.support.seeds import global_generator, stream_seed
from gasser.support.sparse import take_rows
from gasser.view import View


@dataclass(kw_only=True)
class Graphs(Batches):
    """An epoch shuffles a set's graphs into equal batches of at most `graphs`."""

    graphs: int = 128

    def __post_init__(self) -> None:
        checks.whole("graphs", self.graphs, 3)

    def nodes_in_a_batch(self, graph: Graph) -> int:
        return math.ceil(graph.num_nodes * min(1, self.graphs / graph.num_examples))

    def suited_to(self, method: Method, graph: Graph, device: torch.device, ranks: Ranks) -> Batches:
        if graph.members is None:
            raise GasserError("Batches of graphs need a set of graphs, and this is one graph: use batches=auto.")
        method.require_memory(graph, device, self.nodes_in_a_batch(graph))
        return self

    def feed(self, method: Method, graph: Graph, cache: Cache, ranks: Ranks, stream: tuple[int, str]) -> Feed:
        # The number of batches is a multiple of the number of ranks, so that all ranks take equally many steps.
        num_batches = math.ceil(graph.num_examples / self.graphs / ranks.size) * ranks.size
        if graph.num_examples < 2 * num_batches:
            raise GasserError(
                f"Training needs two graphs for each of {num_batches:,} batches, and this set has "
                f"{graph.num_examples:,}: give more graphs, or raise batches.graphs."
            )
        return Shuffled(method, graph, cache, num_batches, ranks, stream)


class Shuffled(PreparedFeed):
    """Every rank draws the same views of the whole set, and trains on its own share of the batches."""

    divides_lr = False

    def __init__(
        self, method: Method, graph: Graph, cache: Cache, num_batches: int, ranks: Ranks, stream: tuple[int, str]
    ) -> None:
        super().__init__(method, graph, cache)
        self._num_graphs = graph.num_examples
        self._num_batches = num_batches
        self._ranks = ranks
        self._seed, self._stage = stream
        self.steps = num_batches // ranks.size

    def batches(self, epoch: Tensor, generator: torch.Generator) -> Iterator[list[View]]:
        # A seed for each epoch and rank, so that a resumed job draws the same numbers as an uninterrupted one.
        purpose = f"training {self._stage} {int(epoch)} {self._ranks.rank}"
        global_generator(generator.device).manual_seed(stream_seed(self._seed, purpose))

        permutation = uniform(self._num_graphs, generator).argsort(stable=True)
        batch_of = permutation % self._num_batches  # each graph's batch
        keep_dropped_nodes = self.method.framework.needs_aligned_nodes
        views = [
            BatchedView(view, batch_of, self._num_batches, keep_dropped_nodes)
            for view in self.method.draw_views(generator)
        ]
        for index in progress(range(self._ranks.rank, self._num_batches, self._ranks.size), "batches", stage="Epoch"):
            yield [view.batch(index) for view in views]


class BatchedView:
    """A view of a set of graphs, split into batches. Graph g goes into batch `batch_of[g]`.

    The nodes that the view drops are removed, unless `keep_dropped_nodes`. All indices are computed in the
    constructor, so that with dense features `batch` needs no host synchronisation.
    """

    def __init__(self, view: View, batch_of: Tensor, num_batches: int, keep_dropped_nodes: bool) -> None:
        assert view.graph.members is not None
        self._view = view
        self._graph_of = view.graph.members.graph_of
        self._sizes = view.graph.members.sizes
        num_edges = view.graph.num_edges
        added = view.edges[:, num_edges:]  # a view lists its graph's edges first, and then those that it added
        if not torch.equal(self._graph_of[added[0]], self._graph_of[added[1]]):
            raise GasserError(
                "The augmentation added an edge between two graphs of the set. Draw both its ends from one graph, "
                "by graph.members.graph_of."
            )

        node_batches = batch_of[self._graph_of]
        if view.kept_nodes is not None and not keep_dropped_nodes:
            node_batches = node_batches.where(view.kept_nodes, num_batches)  # dropped nodes go into an unused batch
            self._sizes = self._graph_of[view.kept_nodes].bincount(minlength=len(batch_of))
        edge_batches = node_batches[view.edges].amax(0)  # the maximum puts their edges there too
        self._batch_graphs, self._graph_positions = group_items(batch_of, num_batches)
        self._batch_nodes, node_positions = group_items(node_batches, num_batches)
        self._batch_edges, _ = group_items(edge_batches[:num_edges], num_batches)
        self._batch_added_edges, _ = group_items(edge_batches[num_edges:], num_batches)
        self._local_edge_index = node_positions[view.edges]  # (2, m), with nodes numbered within their batch

    def batch(self, index: int) -> View:
        view = self._view
        union = view.graph
        graphs = self._batch_graphs[index]
        nodes = self._batch_nodes[index]
        edges = self._batch_edges[index]
        added = self._batch_added_edges[index] + union.num_edges
        members = Members(self._sizes[graphs])
        # Fills in the cached property, since computing it from the sizes would synchronise with the host.
        vars(members)["graph_of"] = self._graph_positions[self._graph_of[nodes]]
        graph = Graph(
            take_rows(union.features, nodes),
            self._local_edge_index[:, edges],
            union.weights[edges],
            union.directions[:, edges],
            batch_nodes=graphs,
            members=members,
        )
        return View(
            graph,
            view.weights[edges],
            added=self._local_edge_index[:, added],
            added_weights=view.weights[added],
            loops=view.loops[nodes],
            feature_mask=view.feature_mask,
        )
