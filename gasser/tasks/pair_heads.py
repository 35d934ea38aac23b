"""Trains link predictors on hand-made pair features, such as path counts and cosines.

An edge would inflate its own features. So the training edges are hidden one fold at a time, and each fold's features
are computed on the graph without it.
"""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gasser.evaluation.supervision import Supervision
from gasser.features.base import LARGE
from gasser.graph import Graph
from gasser.heads.scorer import Scorer
from gasser.heads.trees import Trees
from gasser.method import Trained
from gasser.probes.base import Encoding, Probe
from gasser.probes.frozen import Frozen
from gasser.probes.importance import block_importance, sorted_descending
from gasser.support.runtime import CPU
from gasser.support.sampling import Integers
from gasser.support.seeds import numpy_stream
from gasser.tasks.bipartite import bipartite_kinds
from gasser.tasks.edge_times import cut_time, first_times, graph_before
from gasser.tasks.held_edges import (
    LabelledPairs,
    NonEdges,
    eligible_nodes,
    hold_out_order,
    labelled_pairs,
    with_kinds_and_features,
    without_edges,
)
from gasser.tasks.rankers import LinkFit, PairFeatureRanker, concat_groups, pair_features_of, pair_rows

_NUM_FOLDS = 10
_MIN_LATEST_EDGES = 100  # if the fold of latest edges would be smaller, random folds are used instead
_MAX_VAL_PAIRS = 10_000
_ENOUGH_EDGES = 2_500  # no more folds are hidden once there are this many positive examples
_MAX_EDGES_PER_FOLD = 8_000
_NON_EDGES_PER_EDGE = 8  # more than one, since the top of a ranking depends on the rare hard negatives


class _Fold(NamedTuple):
    visible_graph: Graph
    hidden_edges: Tensor  # indices into the training graph's edges
    nodes: Integers  # the nodes that non-edges may join


def hidden_pairs(graph: Graph, seed: int) -> Iterator[tuple[Graph, Tensor, Tensor]]:
    """Yields, for each fold: the graph without its edges, pairs (k, 2) of those edges and non-edges, and their labels.

    `graph` lacks the validation and test edges, so those may be drawn as non-edges.
    """
    rng = numpy_stream(seed, "hidden pairs")
    kinds = bipartite_kinds(graph)
    order = hold_out_order(graph, kinds, rng)
    num_edges_taken = 0
    folds = _latest_fold(graph, order, kinds) or _random_folds(graph, order, kinds)
    for visible_graph, hidden_edges, nodes in folds:
        non_edges = NonEdges(graph, nodes, kinds)
        step = math.ceil(len(hidden_edges) / _MAX_EDGES_PER_FOLD)
        edges = graph.edges[:, hidden_edges[::step]]
        negatives = non_edges.sample(min(_NON_EDGES_PER_EDGE * edges.shape[1], non_edges.size), rng)
        pairs, labels = labelled_pairs(edges, negatives)
        pairs, labels = debias_isolated_nodes(pairs, labels, visible_graph, rng)
        yield visible_graph, pairs, labels
        num_edges_taken += edges.shape[1]
        if num_edges_taken >= _ENOUGH_EDGES:
            return


def debias_isolated_nodes(pairs: Tensor, labels: Tensor, graph: Graph, rng: np.random.Generator) -> LabelledPairs:
    """Drops some positive pairs, so that the odds of an edge are no higher at degree 0 in `graph` than at degree 1.

    A node of degree 0 is in the data only because of a hidden edge. A head that learnt this would beat chance on noise.
    """
    degrees = graph.neighbour_counts.cpu().numpy()[pairs.cpu().numpy()]  # (k, 2)
    is_edge = labels.cpu().numpy() == 1

    def edge_odds(degree: int) -> float:
        return (np.sum(degrees[is_edge] == degree) + 1) / (np.sum(degrees[~is_edge] == degree) + 1)

    keep_probabilities = np.where(degrees == 0, edge_odds(1) / edge_odds(0), 1).prod(1)
    is_kept = ~is_edge | (rng.random(len(keep_probabilities)) < keep_probabilities)
    is_kept[is_edge.argmax()] = True  # keeps at least one edge
    indices = torch.from_numpy(np.flatnonzero(is_kept)).to(pairs.device)
    return LabelledPairs(pairs[indices], labels[indices])


def _random_folds(graph: Graph, order: Tensor, kinds: Tensor | None) -> Iterator[_Fold]:
    nodes = eligible_nodes(graph, kinds)
    for hidden_edges in order.tensor_split(min(_NUM_FOLDS, len(order))):
        yield _Fold(without_edges(graph, hidden_edges, kinds), hidden_edges, nodes)


def _latest_fold(graph: Graph, order: Tensor, kinds: Tensor | None) -> list[_Fold]:
    """One fold of the latest edges, like the job's own split by time. Empty if too few edges have distinct times."""
    times = first_times(graph)
    if times is None or np.nanmin(times) == np.nanmax(times):
        return []
    cut = cut_time(times, 1 / _NUM_FOLDS)
    past = with_kinds_and_features(graph_before(graph, cut), kinds)
    has_earlier_edge = past.degrees > 0
    is_scored = torch.from_numpy(times >= cut) & has_earlier_edge[graph.edges].all(0)
    hidden_edges = order[is_scored[order]]
    if len(hidden_edges) < _MIN_LATEST_EDGES:
        return []
    nodes = eligible_nodes(past, kinds)
    return [_Fold(past, hidden_edges, nodes[has_earlier_edge.numpy()[nodes]])]


def pair_feature_fits(encoding: Encoding, supervision: Supervision, probe: Probe) -> list[LinkFit]:
    """Fits the job's probe to the pair features, and also boosted trees unless the graph is large."""
    trained, graph = encoding.trained, encoding.graph
    assert trained is not None and graph is not None
    rows, labels = _training_rows(trained, graph, encoding.seed)
    pair_features = pair_features_of(trained, graph)
    supervision = supervision.subsampled(train=1, val=_MAX_VAL_PAIRS)  # its train pairs are not used
    val_groups = pair_features.groups(supervision.val_nodes)
    rows = torch.cat([rows, concat_groups(val_groups)])

    # Validation non-edges are repeated, so that early stopping and calibration see the class ratio of training.
    negatives_per_edge = max(1.0, float((labels == 0).sum() / labels.sum()))
    repeats = torch.where(supervision.val_labels == 1, 1, round(negatives_per_edge))
    val_indices = torch.repeat_interleave(repeats)
    train_rows = torch.arange(len(labels), device=graph.device)
    val_rows = len(labels) + val_indices  # in `rows`, the validation rows follow the train rows
    row_supervision = Supervision(train_rows, labels, val_rows, supervision.val_labels[val_indices], num_classes=2)

    probes = {"probe": probe}
    if graph.num_nodes <= LARGE:
        probes["trees"] = Frozen(head=Trees(rounds=200, column_share=0.5, seed=encoding.seed % 2**31))
    fits = []
    for name, learner in probes.items():
        (fit,) = learner.apply(Encoding(rows), [row_supervision], metric=None)
        # This shift removes the class ratio from the edge logit, so that equal logits mean even odds.
        shift = torch.tensor([0, math.log(negatives_per_edge)])
        scorer = fit.scorer.calibrated(fit.scorer.gain, shift)
        settings = {"pairs": f"description under {name}"} | fit.settings
        importance = _importance(scorer, val_groups, supervision)
        ranker = PairFeatureRanker(scorer, pair_features)
        fits.append(LinkFit(encoding, scorer, settings=settings, ranker=ranker, measured_importance=importance))
    return fits


def _importance(scorer: Scorer, val_groups: Mapping[str, Tensor], supervision: Supervision) -> dict[str, float]:
    def loss(groups: Mapping[str, Tensor]) -> float:
        return float(supervision.losses(scorer(concat_groups(groups)), supervision.val_labels).mean())

    return sorted_descending(block_importance(val_groups, loss))


def _training_rows(trained: Trained, graph: Graph, seed: int) -> tuple[Tensor, Tensor]:
    """Returns the features and labels of the training pairs."""
    rows, labels = [], []
    for visible_graph, pairs, is_edge in hidden_pairs(graph.to(CPU), seed):
        # Recomputes the features that summarise each node's edges, with the training graph's columns and scaling.
        visible_graph = visible_graph.with_activity(graph.scaling.activity)
        rows.append(pair_rows(pair_features_of(trained, visible_graph.to(graph.device)), pairs))
        labels.append(is_edge.to(graph.device))
    return torch.cat(rows), torch.cat(labels)
