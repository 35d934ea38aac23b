"""Splits a graph's edges for link prediction, at random or by time, and samples non-edges as negative examples.

`kinds` is each node's side (0 or 1) in a bipartite graph, where only edges between the sides count, or else None.
"""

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
from gasser.tasks.base import HeldOut, warn_if_few_examples
from gasser.tasks.bipartite import bipartite_kinds, crossing_mask
from gasser.tasks.edge_times import cut_time, first_times, graph_before, undated_edge_mask, with_rows

log = logging.getLogger(__name__)

_MIN_LINKED_SHARE = 0.95  # if at least this fraction of the nodes have an edge, non-edges may use isolated nodes too
# Limits on the excess of isolated nodes among the held-out edges' endpoints: see `_isolated_nodes_leak`.
_MAX_EXCESS = 0.03  # roughly the ROC-AUC that the excess could add by itself
_MAX_EXCESS_WITH_FEATURES = 0.2  # above the excess in the citation benchmarks, whose published scores keep such edges
_MAX_EXCESS_COUNT = 10  # an excess of this many endpoints may be chance
_MAX_TRAIN_EDGES = 5_000  # the probe is fitted on these, and on as many non-edges


class LabelledPairs(NamedTuple):
    pairs: Tensor  # (k, 2)
    labels: Tensor  # 1 for an edge, 0 for a non-edge


class PairSupervision(Supervision):
    """Supervision whose examples are node pairs: class 1 is an edge, and class 0 a non-edge."""

    examples = "pairs"
    positive = 1  # edges are the positive class, even if they are not the rarer one

    @property
    def default_metric(self) -> str:
        return "roc_auc"


@dataclass(frozen=True, eq=False)
class HeldEdges(HeldOut):
    """A split of edges. A split by time may drop nodes, so its pairs may be numbered differently from `full_graph`."""

    loaded: Graph  # the graph as it was loaded, before the split
    scaling: Scaling  # the feature and weight scaling of the training graph

    @cached_property
    def full_graph(self) -> Graph:
        """The graph before the split, scaled like the training graph. It holds the test edges, so never score on it."""
        graph, scaling = self.loaded, self.scaling
        features = scaling(fastest_form(structural_features(graph))) if graph.is_featureless else graph.own_features
        weights = graph.weights * (graph.scaling.weight_unit / scaling.weight_unit)
        rescaled = replace(graph, features=features, weights=weights, scaling=replace(scaling, activity=None))
        return rescaled.with_activity(scaling.activity)


def hold_out_edges(graph: Graph, val_share: float, test_share: float, seed: int) -> tuple[Graph, HeldEdges]:
    """Returns the training graph, and the validation and test edges with as many non-edges."""
    times = first_times(graph)
    if times is None:
        train_graph, supervision, test = _split_at_random(graph, val_share, test_share, seed)
    else:
        train_graph, supervision, test = _split_by_time(graph, times, val_share, test_share, seed)
    return train_graph, HeldEdges(0, supervision, test.pairs, test.labels, loaded=graph, scaling=train_graph.scaling)


def _split_at_random(
    graph: Graph, val_share: float, test_share: float, seed: int
) -> tuple[Graph, PairSupervision, LabelledPairs]:
    rng = numpy_stream(seed, "links")
    kinds = _detect_kinds(graph)
    edges = hold_out_order(graph, kinds, rng)
    num_val, num_test = share_of(val_share, len(edges)), share_of(test_share, len(edges))
    held_edges, train_edges = edges[: num_val + num_test], edges[num_val + num_test :]
    train_graph = without_edges(graph, held_edges, kinds)
    scored_edges = graph.edges[:, held_edges]
    nodes = eligible_nodes(graph, kinds)
    if _isolated_nodes_leak(scored_edges, nodes, train_graph):
        is_linked = train_graph.degrees > 0
        is_scored = is_linked[scored_edges].all(0)
        num_dropped = int((~is_scored).sum())
        log.info("%s held-out edges have a node with no other edge, and are not scored.", f"{num_dropped:,}")
        scored_edges = scored_edges[:, is_scored]
        num_val = int(is_scored[:num_val].sum())
        nodes = nodes[is_linked.numpy()[nodes]]
    non_edges = NonEdges(graph, nodes, kinds)
    if not 0 < num_val < scored_edges.shape[1] <= non_edges.size:
        raise GasserError(
            f"task=links cannot hold out {val_share:.0%} and {test_share:.0%} of {len(edges):,} edges: that leaves "
            f"{scored_edges.shape[1]:,} to score, beside {non_edges.size:,} non-edges. Change task.val_share and "
            "task.test_share, or give more edges. If each node has just one, predict that as its label."
        )
    val, test = _val_and_test(scored_edges, num_val, non_edges, rng)
    train = _train_pairs(graph.edges[:, train_edges], NonEdges(train_graph, nodes, kinds), rng)
    return train_graph, PairSupervision(train.pairs, train.labels, val.pairs, val.labels, num_classes=2), test


def _isolated_nodes_leak(held_edges: Tensor, nodes: Integers, train_graph: Graph) -> bool:
    """Whether isolated nodes are much commoner among the held-out edges' endpoints than among `nodes`.

    A node that is isolated in `train_graph` is in the data only because of a held-out edge. A scorer could then beat
    chance just by favouring such nodes.
    """
    is_isolated = (train_graph.degrees == 0).float()
    excess = float(is_isolated[held_edges].mean() - is_isolated[nodes].mean())
    # In one relation of a heterogeneous graph, some kinds of node may have no features.
    is_one_relation = "relation" in train_graph.schema
    max_excess = _MAX_EXCESS if train_graph.is_featureless or is_one_relation else _MAX_EXCESS_WITH_FEATURES
    return excess > max_excess and excess * held_edges.numel() > _MAX_EXCESS_COUNT


def _split_by_time(
    graph: Graph, times: np.ndarray, val_share: float, test_share: float, seed: int
) -> tuple[Graph, PairSupervision, LabelledPairs]:
    """Holds out the latest edges: the older ones for validation, and the newer ones for the test.

    An edge is scored only if both of its nodes have an earlier edge.
    """
    cut = cut_time(times, val_share + test_share)
    earlier_edges = graph.edges[:, torch.from_numpy(times < cut)]
    has_earlier_edge = earlier_edges.flatten().bincount(minlength=graph.num_nodes) > 0
    is_new = torch.from_numpy((times >= cut) & ~undated_edge_mask(graph))
    is_scored = is_new & has_earlier_edge[graph.edges].all(0)
    message = "The %s latest edges are held out. %s of them have a node with no earlier edge, and are not scored."
    log.info(message, f"{int(is_new.sum()):,}", f"{int((is_new & ~is_scored).sum()):,}")
    train_graph = graph_before(graph, cut)
    if graph.is_featureless:  # drops the nodes that only later edges mention, since their presence would leak
        is_scored = is_scored[has_earlier_edge[graph.edges].all(0)]
        earlier_nodes = has_earlier_edge.nonzero().squeeze(1)
        train_graph = replace(train_graph, node_ids=tuple(graph.ids)).subgraph(earlier_nodes)
        graph = graph.subgraph(earlier_nodes)
    kinds = _detect_kinds(train_graph)
    no_edges = graph.edges.new_zeros(0)
    train_graph = without_edges(train_graph, no_edges, kinds)  # only records the kinds and recomputes the features
    nodes = eligible_nodes(train_graph, kinds)
    nodes = nodes[train_graph.degrees.numpy()[nodes] > 0]

    rng = numpy_stream(seed, "links")
    train_edges = train_graph.edges[:, hold_out_order(train_graph, kinds, rng)]
    train = _train_pairs(train_edges, NonEdges(train_graph, nodes, kinds), rng)
    edges = hold_out_order(graph, kinds, rng).flip(0)  # oldest first
    edges = edges[is_scored[edges]]
    non_edges = NonEdges(graph, nodes, kinds)
    num_val = round(len(edges) * val_share / (val_share + test_share))
    if not 0 < num_val < len(edges) <= non_edges.size:
        raise GasserError(
            f"Only {len(edges):,} of the latest edges join nodes that have earlier ones, beside {non_edges.size:,} "
            "non-edges: change task.val_share and task.test_share, or set dataset.time=null to hold out at random."
        )
    val, test = _val_and_test(graph.edges[:, edges], num_val, non_edges, rng)
    return train_graph, PairSupervision(train.pairs, train.labels, val.pairs, val.labels, num_classes=2), test


def _val_and_test(
    edges: Tensor, num_val: int, non_edges: "NonEdges", rng: np.random.Generator
) -> tuple[LabelledPairs, LabelledPairs]:
    num_test = edges.shape[1] - num_val
    log.info("Held out %s edges for validation and %s for the test.", f"{num_val:,}", f"{num_test:,}")
    warn_if_few_examples(num_val, num_test, "edges", "Raise task.val_share and task.test_share, or give more edges.")
    negatives = rng.permutation(non_edges.sample(edges.shape[1], rng), axis=1)
    val = labelled_pairs(edges[:, :num_val], negatives[:, :num_val])
    test = labelled_pairs(edges[:, num_val:], negatives[:, num_val:])
    return val, test


def _train_pairs(edges: Tensor, non_edges: "NonEdges", rng: np.random.Generator) -> LabelledPairs:
    """`non_edges` must come from the training graph. Excluding the held-out edges from them would leak those edges."""
    edges = edges[:, : min(_MAX_TRAIN_EDGES, non_edges.size)]
    return labelled_pairs(edges, non_edges.sample(edges.shape[1], rng))


def hold_out_order(graph: Graph, kinds: Tensor | None, rng: np.random.Generator) -> Tensor:
    """The indices of the edges that may be held out: shuffled, or latest first if they have times."""
    edges = torch.arange(graph.num_edges) if kinds is None else crossing_mask(kinds, graph.edges).nonzero().squeeze(1)
    edges = edges[rng.permutation(len(edges))]
    times = first_times(graph)
    return edges if times is None else edges[np.argsort(-times[edges.numpy()], kind="stable")]


def eligible_nodes(graph: Graph, kinds: Tensor | None) -> Integers:
    """The nodes that non-edges may join, sorted by kind. Isolated nodes, if many, are excluded as too easy."""
    is_linked = graph.neighbour_counts.numpy() > 0
    is_eligible = is_linked if is_linked.mean() < _MIN_LINKED_SHARE else np.ones_like(is_linked)
    if kinds is None:
        return np.flatnonzero(is_eligible)
    return np.concatenate([np.flatnonzero(is_eligible & (kinds.numpy() == kind)) for kind in (0, 1)])


def without_edges(graph: Graph, edges: Tensor, kinds: Tensor | None) -> Graph:
    """Removes the edges with the indices `edges`, records `kinds`, and recomputes the features that come from edges."""
    reduced = graph.edited(removed=edges, added=graph.edges[:, :0])
    reduced = replace(reduced, kinds=torch.zeros(graph.num_nodes, dtype=torch.long) if kinds is None else kinds)
    rows = graph.edge_rows
    if rows is not None:
        is_hidden = np.isin(rows.pair_keys(graph.num_nodes), graph.edge_keys[edges].cpu().numpy())
        reduced = with_rows(reduced, rows.where(~is_hidden))
    if graph.is_featureless:
        features = fastest_form(structural_features(reduced))
        scaling = replace(Scaling.fit(graph.scaling.kind, features), weight_unit=reduced.scaling.weight_unit)
        reduced = replace(reduced, features=scaling(features), scaling=scaling)
    return reduced.with_activity(activity_of(reduced))


class NonEdges:
    """Samples pairs of `nodes` that are not edges. In a bipartite graph, each pair has one node of each kind."""

    def __init__(self, graph: Graph, nodes: Integers, kinds: Tensor | None) -> None:
        positions = np.full(graph.num_nodes, -1)
        positions[nodes] = np.arange(len(nodes))
        edges = positions[graph.edges.numpy()]
        edges = edges[:, (edges >= 0).all(0)]
        if kinds is None:
            self._space = PairSpace.all_pairs(len(nodes), edges)
        else:
            self._space = PairSpace.across_classes(kinds.numpy()[nodes], edges)
        self._nodes = nodes
        self.size = self._space.size

    def sample(self, count: int, rng: np.random.Generator) -> Integers:
        return np.sort(self._nodes[self._space.sample(count, rng)], axis=0)


def _detect_kinds(graph: Graph) -> Tensor | None:
    """Returns the nodes' kinds if the graph is bipartite, and logs how many there are of each."""
    kinds = bipartite_kinds(graph)
    if kinds is None:
        return None
    num_unknown, num_first, num_second = (kinds - UNKNOWN_KIND).bincount().tolist()  # UNKNOWN_KIND is -1
    message = "Only links between %s nodes of one kind and %s of another count. dataset.bipartite=false counts all."
    log.info(message, f"{num_first:,}", f"{num_second:,}")
    if num_unknown:
        log.warning(
            "The kind of %s nodes cannot be told from the edges, so they get no links. To tell it, give each edge "
            "once, from the first kind to the second, or set dataset.bipartite=true with ids such as user:7.",
            f"{num_unknown:,}",
        )
    return kinds


def labelled_pairs(edges: Tensor, non_edges: Integers) -> LabelledPairs:
    pairs = torch.cat([edges, torch.from_numpy(non_edges)], 1).T.contiguous()
    is_edge = torch.arange(len(pairs), device=pairs.device) < edges.shape[1]
    return LabelledPairs(pairs, is_edge.long())
