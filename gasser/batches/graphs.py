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

MIN_BATCH_SIZE = 3  # with a limit of 2, an odd number of graphs would leave a batch of one, which cannot be trained on


@dataclass(kw_only=True)
class Graphs(Batches):
    """Each epoch shuffles a set's graphs into batches of equal size. `graphs` is the maximum batch size."""

    graphs: int = 128

    def __post_init__(self) -> None:
        checks.whole("graphs", self.graphs, MIN_BATCH_SIZE)

    def nodes_in_a_batch(self, graph: Graph) -> int:
        return math.ceil(graph.num_nodes * min(1, self.graphs / graph.num_examples))

    def suited_to(self, method: Method, graph: Graph, device: torch.device, ranks: Ranks) -> Batches:
        if graph.members is None:
            raise GasserError("Batches of graphs need a set of graphs, and this is one graph: use batches=auto.")
        method.require_memory(graph, device, self.nodes_in_a_batch(graph))
        return self

    def feed(self, method: Method, graph: Graph, cache: Cache, ranks: Ranks, seed: int, stage: str) -> Feed:
        # The number of batches is a multiple of the number of ranks, so that all ranks take equally many steps.
        num_batches = math.ceil(graph.num_examples / self.graphs / ranks.size) * ranks.size
        if graph.num_examples < 2 * num_batches:
            raise GasserError(
                f"Training needs two graphs for each of {num_batches:,} batches, and this set has "
                f"{graph.num_examples:,}: give more graphs, or raise batches.graphs."
            )
        return Shuffled(method, graph, cache, num_batches, ranks, seed, stage)


class Shuffled(PreparedFeed):
    """Every rank draws the same views of the whole set, and trains on its own share of the batches."""

    divides_lr = False  # each step uses the full learning rate, as is usual for mini-batches of graphs

    def __init__(
        self, method: Method, graph: Graph, cache: Cache, num_batches: int, ranks: Ranks, seed: int, stage: str
    ) -> None:
        super().__init__(method, graph, cache)
        self._num_graphs = graph.num_examples
        self._num_batches = num_batches
        self._ranks = ranks
        self._seed = seed
        self._stage = stage
        self.steps = num_batches // ranks.size

    def batches(self, epoch: Tensor, generator: torch.Generator) -> Iterator[list[View]]:
        # Dropout uses the global generator. It is seeded for each epoch and rank, so that resuming changes no draw.
        purpose = f"training {self._stage} {int(epoch)} {self._ranks.rank}"
        global_generator(generator.device).manual_seed(stream_seed(self._seed, purpose))

        # Assign the graphs at random to batches of equal size.
        permutation = uniform(self._num_graphs, generator).argsort(stable=True)
        batch_of = permutation % self._num_batches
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
        _check_edges_stay_in_graphs(view, self._graph_of)

        # The number of nodes that remain in each graph, and each node's and edge's batch.
        self._sizes = view.graph.members.sizes
        batch_of_node = batch_of[self._graph_of]
        no_batch = num_batches  # `group_items` leaves this group out
        if view.kept_nodes is not None and not keep_dropped_nodes:
            self._sizes = self._graph_of[view.kept_nodes].bincount(minlength=len(batch_of))
            batch_of_node = torch.where(view.kept_nodes, batch_of_node, no_batch)
        # An edge of a dropped node is in no batch either, since `no_batch` exceeds every batch's index.
        batch_of_edge = batch_of_node[view.edges].amax(0)

        # `group_items` returns the items of each batch, and each item's index within its batch.
        self._graphs_by_batch, self._local_graph_indices = group_items(batch_of, num_batches)
        self._nodes_by_batch, local_node_indices = group_items(batch_of_node, num_batches)
        self._local_edge_index = local_node_indices[view.edges]  # (2, m)
        # A view lists its graph's own edges first, and then those that it added.
        self._edges_by_batch, _ = group_items(batch_of_edge[: view.graph.num_edges], num_batches)
        self._added_edges_by_batch, _ = group_items(batch_of_edge[view.graph.num_edges :], num_batches)

    def batch(self, index: int) -> View:
        view = self._view
        union = view.graph
        graphs = self._graphs_by_batch[index]
        nodes = self._nodes_by_batch[index]
        edges = self._edges_by_batch[index]
        added = self._added_edges_by_batch[index] + union.num_edges
        local_graph_of = self._local_graph_indices[self._graph_of[nodes]]
        graph = Graph(
            take_rows(union.features, nodes),
            self._local_edge_index[:, edges],
            union.weights[edges],
            union.directions[:, edges],
            batch_examples=graphs,
            members=Members.with_graph_of(self._sizes[graphs], local_graph_of),
        )
        return View(
            graph,
            view.weights[edges],
            added=self._local_edge_index[:, added],
            added_weights=view.weights[added],
            loops=view.loops[nodes],
            feature_mask=view.feature_mask,
        )


def _check_edges_stay_in_graphs(view: View, graph_of: Tensor) -> None:
    added_sources, added_targets = view.edges[:, view.graph.num_edges :]
    if not torch.equal(graph_of[added_sources], graph_of[added_targets]):
        raise GasserError(
            "The augmentation added an edge between two graphs of the set. Draw both its ends from one graph, "
            "by graph.members.graph_of."
        )
