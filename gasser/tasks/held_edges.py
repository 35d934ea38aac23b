"""Splits a graph's edges for link prediction, at random or by time, and samples non-edges as negative examples.

`sides` is each node's side (0 or 1) in a bipartite graph, where only edges between the sides count, or else None.
"""

import logging
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from gasser.errors import GasserError
from gasser.evaluation.supervision import Supervision
from gasser.features.edge_aggregation import fit_edge_aggregation
from gasser.features.structural import structural_features
from gasser.graph import UNKNOWN_KIND, Graph
from gasser.support.sampling import Integers, PairSpace, share_of
from gasser.support.scaling import Scaling
from gasser.support.seeds import numpy_stream
from gasser.support.sparse import fastest_form
from gasser.tasks.base import HeldOut, warn_if_few_examples
from gasser.tasks.bipartite import bipartite_sides, crossing_mask
from gasser.tasks.edge_times import cut_time, first_times, graph_before, undated_edge_mask, with_rows_and_weights

log = logging.getLogger(__name__)

_MIN_LINKED_SHARE = 0.95  # if a smaller fraction of the nodes have an edge, non-edges avoid the isolated nodes
_MAX_TRAIN_EDGES = 5_000  # the probe is fitted on at most this many edges, and as many non-edges


class LabelledPairs(NamedTuple):
    """In link prediction, a split's `train_nodes`, `val_nodes` and `test_nodes` hold pairs of nodes."""

    pairs: Tensor  # (k, 2)
    labels: Tensor  # 1 for an edge, 0 for a non-edge

    @classmethod
    def from_validation(cls, supervision: Supervision) -> Self:
        return cls(supervision.val_nodes, supervision.val_labels)

    @classmethod
    def from_test(cls, held_out: HeldOut) -> Self:
        return cls(held_out.test_nodes, held_out.test_labels)

    def as_validation_of(self, supervision: Supervision) -> Supervision:
        return replace(supervision, val_nodes=self.pairs, val_labels=self.labels)

    @property
    def edges(self) -> Tensor:
        return self.pairs[self.labels == 1]


class _EdgeSplit(NamedTuple):
    train_graph: Graph
    train: LabelledPairs
    val: LabelledPairs
    test: LabelledPairs


class _TimeCut(NamedTuple):
    train_graph: Graph  # the edges before the cut
    uncut_graph: Graph  # the same nodes, numbered alike, with the later edges too
    is_scored: Tensor  # a mask of `uncut_graph`'s edges: the later ones that join two nodes with earlier edges


@dataclass(frozen=True, eq=False)
class PairSupervision(Supervision):
    is_bipartite: bool = False

    examples = "pairs"
    positive = 1  # edges are the positive class, even if they are not the rarer one

    @property
    def default_metric(self) -> str:
        return "roc_auc"


@dataclass(frozen=True, eq=False)
class HeldEdges(HeldOut):
    """A split of edges. A split by time may drop nodes, so its pairs may be numbered differently from `full_graph`."""

    unsplit_graph: Graph  # its own `scaling` was fitted with the held-out edges
    scaling: Scaling  # the feature and weight scaling of the training graph

    @cached_property
    def full_graph(self) -> Graph:
        """`unsplit_graph`, scaled like the training graph. It holds the test edges, so never score on it."""
        graph, train_scaling = self.unsplit_graph, self.scaling
        if graph.is_featureless:
            # The scaling of the structural features was refitted on the training graph, so they are scaled afresh.
            unscaled = fastest_form(structural_features(graph))
            node_features = train_scaling(unscaled)
        else:
            node_features = graph.own_features  # the data's node features, whose scaling the split did not change
        # A graph holds its weights divided by its `weight_unit`. This converts them to the training graph's unit.
        weights = graph.weights * (graph.scaling.weight_unit / train_scaling.weight_unit)
        rescaled = replace(graph, weights=weights, scaling=train_scaling)
        return rescaled.with_own_features(node_features)  # also appends the columns that summarise each node's edges


def hold_out_edges(graph: Graph, val_share: float, test_share: float, seed: int) -> tuple[Graph, HeldEdges]:
    """Returns the training graph, and the validation and test edges with as many non-edges."""
    rng = numpy_stream(seed, "links")
    times = first_times(graph)
    if times is None:
        train_graph, train, val, test = _split_at_random(graph, val_share, test_share, rng)
    else:
        train_graph, train, val, test = _split_by_time(graph, times, val_share, test_share, rng)
    is_bipartite = bipartite_sides(train_graph) is not None
    supervision = PairSupervision(
        train.pairs, train.labels, val.pairs, val.labels, num_classes=2, is_bipartite=is_bipartite
    )
    held_out = HeldEdges(
        index=0,
        supervision=supervision,
        test_nodes=test.pairs,
        test_labels=test.labels,
        unsplit_graph=graph,
        scaling=train_graph.scaling,
    )
    return train_graph, held_out


def _split_at_random(graph: Graph, val_share: float, test_share: float, rng: Generator) -> _EdgeSplit:
    sides = _detect_sides(graph)
    edge_indices = eligible_edge_order(graph, sides, rng)
    num_val = share_of(val_share, len(edge_indices))
    num_held = num_val + share_of(test_share, len(edge_indices))
    train_graph = without_edges(graph, edge_indices[:num_held], sides)
    scored_edges = graph.edges[:, edge_indices[:num_held]]  # the first `num_val` are for validation
    nodes = eligible_nodes(graph, sides)
    if _isolated_nodes_leak(scored_edges, nodes, train_graph):
        scored_edges, num_val = _drop_edges_of_isolated_nodes(scored_edges, num_val, train_graph)
        nodes = non_isolated(nodes, train_graph)
    non_edges = NonEdges(graph, nodes, sides)
    if not _can_score(scored_edges, num_val, non_edges):
        raise GasserError(
            f"task=links cannot hold out {val_share:.0%} and {test_share:.0%} of {len(edge_indices):,} edges: that "
            f"leaves {scored_edges.shape[1]:,} to score, beside {non_edges.size:,} non-edges. Change task.val_share "
            "and task.test_share, or give more edges. If each node has just one, predict that as its label."
        )
    val, test = _val_and_test(scored_edges, num_val, non_edges, rng)
    train = _train_pairs(graph.edges[:, edge_indices[num_held:]], NonEdges(train_graph, nodes, sides), rng)
    return _EdgeSplit(train_graph, train, val, test)


def _can_score(edges: Tensor, num_val: int, non_edges: "NonEdges") -> bool:
    has_val_and_test = 0 < num_val < edges.shape[1]
    has_enough_non_edges = non_edges.size >= edges.shape[1]
    return has_val_and_test and has_enough_non_edges


def _drop_edges_of_isolated_nodes(edges: Tensor, num_val: int, train_graph: Graph) -> tuple[Tensor, int]:
    """Returns the remaining edges, and how many of the first `num_val` remain."""
    has_train_edge = train_graph.degrees > 0
    is_kept = has_train_edge[edges].all(0)
    log.info("%s held-out edges have a node with no other edge, and are not scored.", f"{int((~is_kept).sum()):,}")
    return edges[:, is_kept], int(is_kept[:num_val].sum())


# A node without features may be known only from the edge list. If it is isolated in the training graph, it must have a
# held-out edge, so isolation leaks the label. The leak is measured as a gap: the share of isolated nodes among the
# held-out edges' endpoints, minus their share among all nodes. A gap of g is worth about g in ROC-AUC to a scorer.
# Above these limits, the held-out edges of isolated nodes are not scored.
_MAX_GAP_WITHOUT_FEATURES = 0.03
_MAX_GAP_WITH_FEATURES = 0.2  # high enough that Cora and the like score all held-out edges, as published results do
_MAX_EXTRA_ISOLATED_ENDPOINTS = 10  # a gap that amounts to no more endpoints than this could be sampling noise


def _isolated_nodes_leak(held_edges: Tensor, nodes: Integers, train_graph: Graph) -> bool:
    """Whether isolated nodes are much commoner among the held-out edges' endpoints than among `nodes`."""
    is_isolated = (train_graph.degrees == 0).float()
    gap = float(is_isolated[held_edges].mean() - is_isolated[nodes].mean())
    num_extra_endpoints = gap * held_edges.numel()
    is_heterogeneous = "relation" in train_graph.schema  # then some kinds of node may have no features
    nodes_may_lack_features = train_graph.is_featureless or is_heterogeneous
    max_gap = _MAX_GAP_WITHOUT_FEATURES if nodes_may_lack_features else _MAX_GAP_WITH_FEATURES
    return gap > max_gap and num_extra_endpoints > _MAX_EXTRA_ISOLATED_ENDPOINTS


def _split_by_time(graph: Graph, times: np.ndarray, val_share: float, test_share: float, rng: Generator) -> _EdgeSplit:
    """Holds out the latest edges: the older ones for validation, and the newer ones for the test."""
    cut = _cut_graph(graph, times, time=cut_time(times, val_share + test_share))
    sides = _detect_sides(cut.train_graph)
    train_graph = with_sides_and_features(cut.train_graph, sides)
    nodes = non_isolated(eligible_nodes(train_graph, sides), train_graph)
    latest_first = eligible_edge_order(train_graph, sides, rng)  # so that the probe trains on the most recent edges
    train_edges = train_graph.edges[:, latest_first]
    train = _train_pairs(train_edges, NonEdges(train_graph, nodes, sides), rng)

    oldest_first = eligible_edge_order(cut.uncut_graph, sides, rng).flip(0)
    scored_indices = oldest_first[cut.is_scored[oldest_first]]
    scored_edges = cut.uncut_graph.edges[:, scored_indices]
    num_val = round(len(scored_indices) * val_share / (val_share + test_share))
    non_edges = NonEdges(cut.uncut_graph, nodes, sides)
    if not _can_score(scored_edges, num_val, non_edges):
        raise GasserError(
            f"Only {len(scored_indices):,} of the latest edges join nodes that have earlier ones, beside "
            f"{non_edges.size:,} non-edges: change task.val_share and task.test_share, or set dataset.time=null to "
            "hold out at random."
        )
    val, test = _val_and_test(scored_edges, num_val, non_edges, rng)
    return _EdgeSplit(train_graph, train, val, test)


def _cut_graph(graph: Graph, times: np.ndarray, time: float) -> _TimeCut:
    earlier_edges = graph.edges[:, torch.from_numpy(times < time)]
    has_earlier_edge = earlier_edges.flatten().bincount(minlength=graph.num_nodes) > 0
    joins_earlier_nodes = has_earlier_edge[graph.edges].all(0)
    is_new = torch.from_numpy((times >= time) & ~undated_edge_mask(graph))
    is_scored = is_new & joins_earlier_nodes
    message = "The %s latest edges are held out. %s of them have a node with no earlier edge, and are not scored."
    log.info(message, f"{int(is_new.sum()):,}", f"{int((is_new & ~is_scored).sum()):,}")
    train_graph = graph_before(graph, time)
    if not graph.is_featureless:
        return _TimeCut(train_graph, graph, is_scored)
    # The nodes that only later edges mention are dropped, since their presence would leak.
    earlier_nodes = has_earlier_edge.nonzero().squeeze(1)
    train_graph = replace(train_graph, node_ids=tuple(graph.ids))  # so that default ids survive the renumbering
    return _TimeCut(
        train_graph=train_graph.subgraph(earlier_nodes),
        uncut_graph=graph.subgraph(earlier_nodes),
        is_scored=is_scored[joins_earlier_nodes],  # the subgraph keeps only the edges that join earlier nodes
    )


def _val_and_test(edges: Tensor, num_val: int, non_edges: "NonEdges", rng: Generator) -> list[LabelledPairs]:
    num_test = edges.shape[1] - num_val
    log.info("Held out %s edges for validation and %s for the test.", f"{num_val:,}", f"{num_test:,}")
    warn_if_few_examples(num_val, num_test, "edges", "Raise task.val_share and task.test_share, or give more edges.")
    negatives = rng.permutation(non_edges.sample(edges.shape[1], rng), axis=1)
    val = labelled_pairs(edges[:, :num_val], negatives[:, :num_val])
    test = labelled_pairs(edges[:, num_val:], negatives[:, num_val:])
    return [val, test]


def _train_pairs(edges: Tensor, non_edges: "NonEdges", rng: Generator) -> LabelledPairs:
    """`non_edges` must be those of the training graph, since avoiding the held-out edges would leak them."""
    edges = edges[:, : min(_MAX_TRAIN_EDGES, non_edges.size)]
    return labelled_pairs(edges, non_edges.sample(edges.shape[1], rng))


def eligible_edge_order(graph: Graph, sides: Tensor | None, rng: Generator) -> Tensor:
    """The indices of the edges that may be held out: shuffled, or latest first if they have times."""
    indices = torch.arange(graph.num_edges)
    if sides is not None:
        indices = indices[crossing_mask(sides, graph.edges)]
    indices = indices[rng.permutation(len(indices))]
    times = first_times(graph)
    if times is None:
        return indices
    latest_first = np.argsort(-times[indices.numpy()], kind="stable")
    return indices[latest_first]


def eligible_nodes(graph: Graph, sides: Tensor | None) -> Integers:
    """The nodes that non-edges may join, sorted by side. Isolated nodes, if many, are excluded as too easy."""
    has_edge = graph.neighbour_counts.numpy() > 0
    has_many_isolated = has_edge.mean() < _MIN_LINKED_SHARE
    is_eligible = has_edge if has_many_isolated else np.ones_like(has_edge)
    if sides is None:
        return np.flatnonzero(is_eligible)
    return np.concatenate([np.flatnonzero(is_eligible & (sides.numpy() == side)) for side in (0, 1)])


def non_isolated(nodes: Integers, graph: Graph) -> Integers:
    return nodes[graph.degrees.numpy()[nodes] > 0]


def without_edges(graph: Graph, edge_indices: Tensor, sides: Tensor | None) -> Graph:
    """Removes the edges and their rows in the user's edge table, and recomputes the weights and features."""
    no_edges = graph.edges.new_empty(2, 0)
    reduced = graph.edited(removed=edge_indices, added=no_edges)
    rows = graph.edge_rows  # the table as it was read, in which one edge may have several rows
    if rows is not None:
        row_keys = rows.pair_keys(graph.num_nodes)
        removed_keys = graph.edge_keys[edge_indices].cpu().numpy()
        kept_rows = rows.where(~np.isin(row_keys, removed_keys))
        reduced = with_rows_and_weights(reduced, kept_rows)
    return with_sides_and_features(reduced, sides)


def with_sides_and_features(graph: Graph, sides: Tensor | None) -> Graph:
    """Records `sides` in `graph.kinds`, and recomputes the features that come from the edges."""
    if sides is None:  # all zeros mean "not bipartite", so that `bipartite_sides` does not test the graph again
        sides = torch.zeros(graph.num_nodes, dtype=torch.long)
    graph = replace(graph, kinds=sides)
    if graph.is_featureless:
        features = fastest_form(structural_features(graph))
        scaling = replace(Scaling.fit(graph.scaling.kind, features), weight_unit=graph.scaling.weight_unit)
        graph = replace(graph, features=scaling(features), scaling=scaling)
    return graph.with_edge_aggregates(fit_edge_aggregation(graph))


class NonEdges:
    """Samples pairs of `nodes` that are not edges. In a bipartite graph, each pair has one node on each side."""

    def __init__(self, graph: Graph, nodes: Integers, sides: Tensor | None) -> None:
        positions = np.full(graph.num_nodes, -1)  # each node's position in `nodes`, or -1
        positions[nodes] = np.arange(len(nodes))
        edges = positions[graph.edges.numpy()]
        edges = edges[:, (edges >= 0).all(0)]  # the edges among `nodes`
        if sides is None:
            self._space = PairSpace.all_pairs(len(nodes), edges)
        else:
            self._space = PairSpace.across_classes(sides.numpy()[nodes], edges)
        self._nodes = nodes
        self.size = self._space.size

    def sample(self, count: int, rng: Generator) -> Integers:
        """Returns (2, count), with the lower node of each pair first."""
        return np.sort(self._nodes[self._space.sample(count, rng)], axis=0)


def _detect_sides(graph: Graph) -> Tensor | None:
    sides = bipartite_sides(graph)
    if sides is None:
        return None
    num_first, num_second, num_unknown = (int((sides == side).sum()) for side in (0, 1, UNKNOWN_KIND))
    message = "Only links between the two kinds of node (%s and %s) are scored. dataset.bipartite=false scores all."
    log.info(message, f"{num_first:,}", f"{num_second:,}")
    if num_unknown:
        log.warning(
            "The kind of %s nodes cannot be told from the edges, so they get no links. To tell it, give each edge "
            "once, from the first kind to the second, or set dataset.bipartite=true with ids such as user:7.",
            f"{num_unknown:,}",
        )
    return sides


def labelled_pairs(edges: Tensor, non_edges: Integers) -> LabelledPairs:
    pairs = torch.cat([edges, torch.from_numpy(non_edges)], 1).T.contiguous()
    is_edge = torch.arange(len(pairs), device=pairs.device) < edges.shape[1]
    return LabelledPairs(pairs, is_edge.long())
