"""Which edges `task=links` holds out, and the non-edges that they are told from."""

import logging
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from gasser.errors import GasserError
from gasser.evaluation.supervision import Supervision
from gasser.features.structural import structural_features
from gasser.graph import UNKNOWN_KIND, Graph
from gasser.support.sampling import Integers, PairSpace, share_of
from gasser.support.scaling import Scaling
from gasser.support.seeds import numpy_stream
from gasser.support.sparse import fastest_form
from gasser.tasks.base import HeldOut, warn_if_rough
from gasser.tasks.kinds import crossing, two_kinds

log = logging.getLogger(__name__)

_NEARLY_ALL = 0.95  # of the nodes
_TRAIN_EDGES = 5_000  # that a probe learns from, beside as many non-edges


class Pairs(Supervision):
    examples = "pairs"

    @property
    def usual_metric(self) -> str:
        return "roc_auc"


def hold_out_edges(graph: Graph, val_share: float, test_share: float, seed: int) -> tuple[Graph, HeldOut]:
    """The graph without its validation and test edges, and those edges, each beside a non-edge."""
    rng = numpy_stream(seed, "links")
    kinds = two_kinds(graph)
    if kinds is not None:
        _tell_of(kinds)
    nodes = eligible_nodes(graph, kinds)
    non_edges = NonEdges(graph, nodes, kinds)
    edges = hiding_order(graph, kinds, rng)
    num_val, num_test = _sizes(val_share, test_share, len(edges), non_edges.size)
    val_edges, test_edges, train_edges = edges.split([num_val, num_test, len(edges) - num_val - num_test])
    absent = rng.permutation(non_edges.sample(num_val + num_test, rng), axis=1)
    rest = without_edges(graph, torch.cat([val_edges, test_edges]), kinds)

    # Drawn from what the job may see, so that the held-out edges do not shape them.
    unknown = NonEdges(rest, nodes, kinds)
    train_edges = train_edges[: min(_TRAIN_EDGES, unknown.size)]
    train = labelled_pairs(graph.edges[:, train_edges], unknown.sample(len(train_edges), rng))
    val = labelled_pairs(graph.edges[:, val_edges], absent[:, :num_val])
    test = labelled_pairs(graph.edges[:, test_edges], absent[:, num_val:])
    return rest, HeldOut(0, Pairs(*train, *val, num_classes=2), *test)


def hiding_order(graph: Graph, kinds: Tensor | None, rng: np.random.Generator) -> Tensor:
    """The numbers of the edges that are asked for. The first are the first to be hidden."""
    edges = torch.arange(graph.num_edges) if kinds is None else crossing(kinds, graph.edges).nonzero().squeeze(1)
    return edges[rng.permutation(len(edges))]


def _sizes(val_share: float, test_share: float, edges: int, non_edges: int) -> tuple[int, int]:
    """How many edges validate, and how many are tested."""
    val, test = share_of(val_share, edges), share_of(test_share, edges)
    if not val or not test or non_edges < val + test:
        raise GasserError(
            f"task=links cannot hold out {val_share:.0%} and {test_share:.0%} of {edges:,} edges with as "
            f"many of {non_edges:,} non-edges: change task.val_share and task.test_share."
        )
    log.info("Held out %s edges for validation and %s for the test.", f"{val:,}", f"{test:,}")
    warn_if_rough(val, test, "edges", "Raise task.val_share and task.test_share, or give more edges.")
    return val, test


def eligible_nodes(graph: Graph, kinds: Tensor | None) -> Integers:
    """Those that non-edges join, by kind. Pairs of many nodes with no edge would be too easy to tell from edges."""
    linked = graph.edges.flatten().bincount(minlength=graph.num_nodes).numpy() > 0
    eligible = linked if linked.mean() < _NEARLY_ALL else np.ones_like(linked)
    if kinds is None:
        return np.flatnonzero(eligible)
    return np.concatenate([np.flatnonzero(eligible & (kinds.numpy() == kind)) for kind in (0, 1)])


def without_edges(graph: Graph, edges: Tensor, kinds: Tensor | None) -> Graph:
    """With the kinds of the whole graph, and with all that is made from edges made anew from those that are left."""
    rest = graph.edited(removed=edges, added=graph.edges[:, :0])
    rest = replace(rest, kinds=torch.zeros(graph.num_nodes, dtype=torch.long) if kinds is None else kinds)
    rows = graph.edge_rows
    if rows is not None:
        is_hidden = np.isin(rows.pair_keys(graph.num_nodes), graph.edge_keys[edges].cpu().numpy())
        rest = replace(rest, edge_rows=rows.where(~is_hidden))
    return _with_new_features(rest)


def _with_new_features(graph: Graph) -> Graph:
    if (graph.schema or {}).get("features") == "structural":
        features = fastest_form(structural_features(graph))
        scaling = replace(Scaling.fit(graph.scaling.kind, features), weight_unit=graph.scaling.weight_unit)
        graph = replace(graph, features=scaling(features), scaling=scaling)
    return graph.with_activity(graph.learn_activity())


class NonEdges:
    """The pairs of `nodes` that could be edges and are not. With two kinds of node, those join one of each."""

    def __init__(self, graph: Graph, nodes: Integers, kinds: Tensor | None) -> None:
        places = np.full(graph.num_nodes, -1)
        places[nodes] = np.arange(len(nodes))
        edges = places[graph.edges.numpy()]
        edges = edges[:, (edges >= 0).all(0)]
        if kinds is None:
            self._space = PairSpace.all_pairs(len(nodes), edges)
        else:
            self._space = PairSpace.across_classes(kinds.numpy()[nodes], edges)
        self._nodes = nodes
        self.size = self._space.size

    def sample(self, count: int, rng: np.random.Generator) -> Integers:
        return np.sort(self._nodes[self._space.sample(count, rng)], axis=0)


def _tell_of(kinds: Tensor) -> None:
    unknown, first, second = (kinds - UNKNOWN_KIND).bincount().tolist()
    message = "Only links between %s nodes of one kind and %s of another count. dataset.bipartite=false counts all."
    log.info(message, f"{first:,}", f"{second:,}")
    if unknown:
        log.warning(
            "The kind of %s nodes cannot be told from the edges, so they get no links. To tell it, give each edge "
            "once, from the first kind to the second, or set dataset.bipartite=true with ids such as user:7.",
            f"{unknown:,}",
        )


def labelled_pairs(edges: Tensor, non_edges: Integers) -> tuple[Tensor, Tensor]:
    """Pairs (2k, 2), and a 1 for each that is an edge."""
    pairs = torch.cat([edges, torch.from_numpy(non_edges)], 1).T.contiguous()
    return pairs, (torch.arange(len(pairs), device=pairs.device) < edges.shape[1]).long()
