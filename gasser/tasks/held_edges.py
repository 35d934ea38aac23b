"""Which edges `task=links` holds out, and the non-edges that serve as their negative examples."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gasser.errors import GasserError
from gasser.evaluation.supervision import Supervision
from gasser.features.in_and_out import activity_of
from gasser.features.structural import structural_features
from gasser.graph import UNKNOWN_KIND, Graph
from gasser.support.sampling import Integers, PairSpace, share_of
from gasser.support.scaling import Scaling
from gasser.support.seeds import numpy_stream
from gasser.support.sparse import fastest_form
from gasser.tasks.base import HeldOut, warn_if_rough
from gasser.tasks.kinds import crossing, two_kinds
from gasser.tasks.past import before, cut_time, first_times, have_undated_rows, with_rows

log = logging.getLogger(__name__)

_NEARLY_ALL = 0.95  # when this share of the nodes have an edge, non-edges are drawn among all nodes
# By how much isolated nodes may be commoner among the held-out edges' ends than among all nodes.
_GIVEAWAY = 0.03  # about what they alone could add to the ROC-AUC
_GIVEAWAY_WITH_FEATURES = 0.2  # above the citation graphs', whose published figures count such nodes
_FEW_ENDS = 10  # so many more may be isolated by chance
_TRAIN_EDGES = 5_000  # that a probe learns from, beside as many non-edges


class Labelled(NamedTuple):
    pairs: Tensor  # (k, 2)
    labels: Tensor  # 1 for an edge, 0 for a non-edge


class Pairs(Supervision):
    examples = "pairs"
    positive = 1  # the edges, however many the non-edges

    @property
    def usual_metric(self) -> str:
        return "roc_auc"


@dataclass(frozen=True, eq=False)
class HeldEdges(HeldOut):
    """A split of edges. A split by time may drop the latest nodes, so `whole` may number the nodes differently."""

    loaded: Graph
    scaling: Scaling  # of the graph that the job sees

    @cached_property
    def whole(self) -> Graph:
        """The graph with all its nodes and edges, scaled as the job's graph is. No metric may be computed from it."""
        graph, scaling = self.loaded, self.scaling
        features = scaling(fastest_form(structural_features(graph))) if graph.is_featureless else graph.own_features
        weights = graph.weights * (graph.scaling.weight_unit / scaling.weight_unit)
        whole = replace(graph, features=features, weights=weights, scaling=replace(scaling, activity=None))
        return whole.with_activity(scaling.activity)


def hold_out_edges(graph: Graph, val_share: float, test_share: float, seed: int) -> tuple[Graph, HeldEdges]:
    """The graph without its validation and test edges, and those edges, each beside a non-edge."""
    times = first_times(graph)
    if times is None:
        rest, supervision, test = _at_random(graph, val_share, test_share, seed)
    else:
        rest, supervision, test = _latest(graph, times, val_share, test_share, seed)
    return rest, HeldEdges(0, supervision, test.pairs, test.labels, loaded=graph, scaling=rest.scaling)


def _at_random(graph: Graph, val_share: float, test_share: float, seed: int) -> tuple[Graph, Pairs, Labelled]:
    rng = numpy_stream(seed, "links")
    kinds = _kinds(graph)
    edges = hiding_order(graph, kinds, rng)
    num_val, num_test = share_of(val_share, len(edges)), share_of(test_share, len(edges))
    held_edges, train_edges = edges[: num_val + num_test], edges[num_val + num_test :]
    rest = without_edges(graph, held_edges, kinds)
    scored = graph.edges[:, held_edges]
    nodes = eligible_nodes(graph, kinds)
    if _isolated_ends_give_away(scored, nodes, rest):
        is_linked = rest.degrees > 0
        is_fair = is_linked[scored].all(0)
        log.info("%s held-out edges have a node with no other edge, and are not scored.", f"{int((~is_fair).sum()):,}")
        scored = scored[:, is_fair]
        num_val = int(is_fair[:num_val].sum())
        nodes = nodes[is_linked.numpy()[nodes]]
    non_edges = NonEdges(graph, nodes, kinds)
    if not 0 < num_val < scored.shape[1] <= non_edges.size:
        raise GasserError(
            f"task=links cannot hold out {val_share:.0%} and {test_share:.0%} of {len(edges):,} edges: that leaves "
            f"{scored.shape[1]:,} to score, beside {non_edges.size:,} non-edges. Change task.val_share and "
            "task.test_share, or give more edges. If each node has just one, predict that as its label."
        )
    val, test = _val_and_test(scored, num_val, non_edges, rng)
    train = _train_pairs(graph.edges[:, train_edges], NonEdges(rest, nodes, kinds), rng)
    return rest, Pairs(train.pairs, train.labels, val.pairs, val.labels, num_classes=2), test


def _isolated_ends_give_away(held_edges: Tensor, nodes: Integers, rest: Graph) -> bool:
    """A node that is isolated in `rest` exists only because of a held-out edge, so its pairs are mostly edges.

    In a sparse graph, whatever a scorer happened to make of such nodes would move its score far from chance.
    """
    is_isolated = (rest.degrees == 0).float()
    excess = float(is_isolated[held_edges].mean() - is_isolated[nodes].mean())
    may_lack_features = rest.is_featureless or "relation" in rest.schema
    most = _GIVEAWAY if may_lack_features else _GIVEAWAY_WITH_FEATURES
    return excess > most and excess * held_edges.numel() > _FEW_ENDS


def _latest(
    graph: Graph, times: np.ndarray, val_share: float, test_share: float, seed: int
) -> tuple[Graph, Pairs, Labelled]:
    """Holds out the latest edges, and scores those between nodes with an earlier edge. The older of them validate."""
    cut = cut_time(times, val_share + test_share)
    is_seen = graph.edges[:, torch.from_numpy(times < cut)].flatten().bincount(minlength=graph.num_nodes) > 0
    is_new = torch.from_numpy((times >= cut) & ~have_undated_rows(graph))
    is_scored = is_new & is_seen[graph.edges].all(0)
    message = "The %s latest edges are held out. %s of them have a node with no earlier edge, and are not scored."
    log.info(message, f"{int(is_new.sum()):,}", f"{int((is_new & ~is_scored).sum()):,}")
    rest = before(graph, cut)
    if graph.is_featureless:  # only its later edges tell that another node exists
        is_scored = is_scored[is_seen[graph.edges].all(0)]
        seen = is_seen.nonzero().squeeze(1)
        rest = replace(rest, node_ids=tuple(graph.ids)).subgraph(seen)
        graph = graph.subgraph(seen)
    kinds = _kinds(rest)
    rest = without_edges(rest, graph.edges.new_zeros(0), kinds)
    nodes = eligible_nodes(rest, kinds)
    nodes = nodes[rest.degrees.numpy()[nodes] > 0]

    rng = numpy_stream(seed, "links")
    train = _train_pairs(rest.edges[:, hiding_order(rest, kinds, rng)], NonEdges(rest, nodes, kinds), rng)
    edges = hiding_order(graph, kinds, rng).flip(0)
    edges = edges[is_scored[edges]]
    non_edges = NonEdges(graph, nodes, kinds)
    num_val = round(len(edges) * val_share / (val_share + test_share))
    if not 0 < num_val < len(edges) <= non_edges.size:
        raise GasserError(
            f"Only {len(edges):,} of the latest edges join nodes that have earlier ones, beside {non_edges.size:,} "
            "non-edges: change task.val_share and task.test_share, or set dataset.time=null to hold out at random."
        )
    val, test = _val_and_test(graph.edges[:, edges], num_val, non_edges, rng)
    return rest, Pairs(train.pairs, train.labels, val.pairs, val.labels, num_classes=2), test


def _val_and_test(
    edges: Tensor, num_val: int, non_edges: "NonEdges", rng: np.random.Generator
) -> tuple[Labelled, Labelled]:
    num_test = edges.shape[1] - num_val
    log.info("Held out %s edges for validation and %s for the test.", f"{num_val:,}", f"{num_test:,}")
    warn_if_rough(num_val, num_test, "edges", "Raise task.val_share and task.test_share, or give more edges.")
    absent = rng.permutation(non_edges.sample(edges.shape[1], rng), axis=1)
    val = labelled_pairs(edges[:, :num_val], absent[:, :num_val])
    return val, labelled_pairs(edges[:, num_val:], absent[:, num_val:])


def _train_pairs(edges: Tensor, non_edges: "NonEdges", rng: np.random.Generator) -> Labelled:
    """The non-edges are those of the graph that the job sees, so that the held-out edges do not shape them."""
    edges = edges[:, : min(_TRAIN_EDGES, non_edges.size)]
    return labelled_pairs(edges, non_edges.sample(edges.shape[1], rng))


def hiding_order(graph: Graph, kinds: Tensor | None, rng: np.random.Generator) -> Tensor:
    """The indexes of the edges that may be hidden, in the order of hiding: random, or with times the latest first."""
    edges = torch.arange(graph.num_edges) if kinds is None else crossing(kinds, graph.edges).nonzero().squeeze(1)
    edges = edges[rng.permutation(len(edges))]
    times = first_times(graph)
    return edges if times is None else edges[np.argsort(-times[edges.numpy()], kind="stable")]


def eligible_nodes(graph: Graph, kinds: Tensor | None) -> Integers:
    """The nodes that non-edges may join, sorted by kind. Isolated nodes, if many, are left out as too easy."""
    linked = graph.neighbour_counts.numpy() > 0
    eligible = linked if linked.mean() < _NEARLY_ALL else np.ones_like(linked)
    if kinds is None:
        return np.flatnonzero(eligible)
    return np.concatenate([np.flatnonzero(eligible & (kinds.numpy() == kind)) for kind in (0, 1)])


def without_edges(graph: Graph, edges: Tensor, kinds: Tensor | None) -> Graph:
    """The graph without `edges`, with all that derives from edges computed again. It keeps the whole graph's kinds."""
    rest = graph.edited(removed=edges, added=graph.edges[:, :0])
    rest = replace(rest, kinds=torch.zeros(graph.num_nodes, dtype=torch.long) if kinds is None else kinds)
    rows = graph.edge_rows
    if rows is not None:
        is_hidden = np.isin(rows.pair_keys(graph.num_nodes), graph.edge_keys[edges].cpu().numpy())
        rest = with_rows(rest, rows.where(~is_hidden))
    if graph.is_featureless:
        features = fastest_form(structural_features(rest))
        scaling = replace(Scaling.fit(graph.scaling.kind, features), weight_unit=rest.scaling.weight_unit)
        rest = replace(rest, features=scaling(features), scaling=scaling)
    return rest.with_activity(activity_of(rest))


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


def _kinds(graph: Graph) -> Tensor | None:
    """Calls `two_kinds`, and logs what it found."""
    kinds = two_kinds(graph)
    if kinds is None:
        return None
    unknown, first, second = (kinds - UNKNOWN_KIND).bincount().tolist()
    message = "Only links between %s nodes of one kind and %s of another count. dataset.bipartite=false counts all."
    log.info(message, f"{first:,}", f"{second:,}")
    if unknown:
        log.warning(
            "The kind of %s nodes cannot be told from the edges, so they get no links. To tell it, give each edge "
            "once, from the first kind to the second, or set dataset.bipartite=true with ids such as user:7.",
            f"{unknown:,}",
        )
    return kinds


def labelled_pairs(edges: Tensor, non_edges: Integers) -> Labelled:
    pairs = torch.cat([edges, torch.from_numpy(non_edges)], 1).T.contiguous()
    is_edge = torch.arange(len(pairs), device=pairs.device) < edges.shape[1]
    return Labelled(pairs, is_edge.long())
