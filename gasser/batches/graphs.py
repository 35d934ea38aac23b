"""Batches of whole graphs. An epoch draws its views for the whole set at once, and then cuts them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from gasser import checks
from gasser.batches.base import Batches, Feed, Prepared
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
        # Every rank takes as many steps as the others.
        count = math.ceil(graph.num_examples / self.graphs / ranks.size) * ranks.size
        if graph.num_examples < 2 * count:
            raise GasserError(
                f"Training needs two graphs for each of {count:,} batches, and this set has {graph.num_examples:,}: "
                "give more graphs, or raise batches.graphs."
            )
        return Shuffled(method, graph, cache, count, ranks, stream)


class Shuffled(Prepared):
    """Every rank draws the same views, and takes its own batches of them."""

    shares_lr = False

    def __init__(
        self, method: Method, graph: Graph, cache: Cache, count: int, ranks: Ranks, stream: tuple[int, str]
    ) -> None:
        super().__init__(method, graph, cache)
        self._num_graphs = graph.num_examples
        self._count = count
        self._ranks = ranks
        self._seed, self._stage = stream
        self.steps = count // ranks.size

    def batches(self, epoch: Tensor, generator: torch.Generator) -> Iterator[list[View]]:
        # A seed for each epoch and rank, so that a resumed job draws what an unbroken one would.
        purpose = f"training {self._stage} {int(epoch)} {self._ranks.rank}"
        global_generator(generator.device).manual_seed(stream_seed(self._seed, purpose))

        batch_of = uniform(self._num_graphs, generator).argsort(stable=True) % self._count
        keeps_rows = self.method.framework.pairs_nodes
        cuts = [Cut(view, batch_of, self._count, keeps_rows) for view in self.method.draw_views(generator)]
        for number in progress(range(self._ranks.rank, self._count, self._ranks.size), "batches", stage="Epoch"):
            yield [cut.batch(number) for cut in cuts]


class Cut:
    """A view of a set, sorted into `count` batches by each graph's `batch_of`.

    The nodes that the view drops are left out, unless `keeps_rows`. With dense features, no batch stalls a GPU.
    """

    def __init__(self, view: View, batch_of: Tensor, count: int, keeps_rows: bool) -> None:
        assert view.graph.members is not None
        self._view = view
        self._graph_of = view.graph.members.graph_of
        self._sizes = view.graph.members.sizes
        m = view.graph.num_edges
        added = view.edges[:, m:]
        if not torch.equal(self._graph_of[added[0]], self._graph_of[added[1]]):
            raise GasserError(
                "The augmentation added an edge between two graphs of the set. Draw both its ends from one graph, "
                "by graph.members.graph_of."
            )

        node_batches = batch_of[self._graph_of]
        if view.kept_nodes is not None and not keeps_rows:
            node_batches = node_batches.where(view.kept_nodes, count)  # a batch that is never taken
            self._sizes = self._graph_of[view.kept_nodes].bincount(minlength=len(batch_of))
        edge_batches = node_batches[view.edges].amax(0)  # so a dropped node's edges go with it
        self._graphs, self._graph_places = _grouped(batch_of, count)
        self._nodes, node_places = _grouped(node_batches, count)
        self._edges, _ = _grouped(edge_batches[:m], count)
        self._added, _ = _grouped(edge_batches[m:], count)
        self._ends = node_places[view.edges]

    def batch(self, number: int) -> View:
        view = self._view
        whole = view.graph
        graphs = self._graphs[number]
        nodes = self._nodes[number]
        edges = self._edges[number]
        added = self._added[number] + whole.num_edges
        members = Members(self._sizes[graphs])
        # Fills in the cached property, since computing it from the sizes would stall a GPU.
        vars(members)["graph_of"] = self._graph_places[self._graph_of[nodes]]
        graph = Graph(
            take_rows(whole.features, nodes),
            self._ends[:, edges],
            whole.weights[edges],
            whole.directions[:, edges],
            batch_nodes=graphs,
            members=members,
        )
        return View(
            graph,
            view.weights[edges],
            added=self._ends[:, added],
            added_weights=view.weights[added],
            loops=view.loops[nodes],
            feature_mask=view.feature_mask,
        )


def _grouped(batches: Tensor, count: int) -> tuple[list[Tensor], Tensor]:
    """The items of each batch, in their order, and each item's place in its batch."""
    ordered, order = batches.int().sort(stable=True)
    starts = torch.searchsorted(ordered, torch.arange(count + 1, dtype=torch.int32, device=order.device))
    places = torch.empty_like(order)
    places[order] = torch.arange(len(order), device=order.device) - starts[ordered]
    return list(order.tensor_split(starts[1:].tolist())), places
