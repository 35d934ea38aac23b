"""Trains link predictors on hand-made pair features, such as path counts and cosines.

An edge would inflate its own features. So the training edges are hidden one fold at a time, and each fold's features
are computed on the graph without that fold's edges.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gasser.evaluation.supervision import Supervision
from gasser.features.base import LARGE_GRAPH_NODES
from gasser.graph import Graph
from gasser.heads.scorer import Scorer
from gasser.heads.trees import Trees
from gasser.method import Trained
from gasser.probes.base import MAX_TRAIN, Encoding, Probe
from gasser.probes.frozen import Frozen
from gasser.probes.importance import block_importance, sorted_descending
from gasser.support.runtime import CPU
from gasser.support.sampling import Integers
from gasser.support.seeds import numpy_stream
from gasser.tasks.bipartite import bipartite_sides
from gasser.tasks.edge_times import cut_time, first_times, graph_before
from gasser.tasks.held_edges import (
    LabelledPairs,
    NonEdges,
    eligible_edge_order,
    eligible_nodes,
    labelled_pairs,
    non_isolated,
    with_sides_and_features,
    without_edges,
)
from gasser.tasks.rankers import LinkFit, PairFeatureRanker, compute_pair_features, concat_groups, pair_featuriser

_NUM_FOLDS = 10
_MIN_LATEST_EDGES = 100  # if the fold of latest edges would be smaller, random folds are used instead
_MAX_VAL_PAIRS = 10_000
_ENOUGH_EDGES = 2_500  # no more folds are hidden once there are this many positive examples
_MAX_EDGES_PER_FOLD = 8_000
_NON_EDGES_PER_EDGE = 8  # more than one, since the top of a ranking depends on the rare hard negatives


class _Fold(NamedTuple):
    visible_graph: Graph
    hidden_indices: Tensor  # indices into the training graph's edges
    nodes: Integers  # the nodes that non-edges may join


class FoldExamples(NamedTuple):
    visible_graph: Graph  # the training graph with the fold's edges removed
    pairs: Tensor  # (k, 2): node pairs, which are removed edges and sampled non-edges
    labels: Tensor  # 1 for a removed edge, 0 for a non-edge


def fold_examples(graph: Graph, seed: int) -> Iterator[FoldExamples]:
    """Yields each fold's training examples.

    `graph` lacks the validation and test edges, so those edges may be drawn as non-edges.
    """
    rng = numpy_stream(seed, "hidden pairs")
    sides = bipartite_sides(graph)  # each node's side, or None unless the graph is bipartite
    edge_indices = eligible_edge_order(graph, sides, rng)  # shuffled, or latest first
    latest_fold = _latest_fold(graph, edge_indices, sides)
    folds: Iterable[_Fold] = _random_folds(graph, edge_indices, sides) if latest_fold is None else [latest_fold]
    num_edges_taken = 0
    for fold in folds:
        step = math.ceil(len(fold.hidden_indices) / _MAX_EDGES_PER_FOLD)  # a large fold is subsampled evenly
        edges = graph.edges[:, fold.hidden_indices[::step]]
        non_edges = NonEdges(graph, fold.nodes, sides)
        negatives = non_edges.sample(min(_NON_EDGES_PER_EDGE * edges.shape[1], non_edges.size), rng)
        pairs, labels = debias_isolated_nodes(labelled_pairs(edges, negatives), fold.visible_graph, rng)
        yield FoldExamples(fold.visible_graph, pairs, labels)
        num_edges_taken += edges.shape[1]
        if num_edges_taken >= _ENOUGH_EDGES:
            return


def debias_isolated_nodes(examples: LabelledPairs, visible_graph: Graph, rng: np.random.Generator) -> LabelledPairs:
    """Drops some positive pairs, so that the odds of an edge are no higher at degree 0 than at degree 1.

    A graph that was read from an edge list has no isolated nodes. So a node that is isolated in `visible_graph` must
    have a hidden edge, and its degree leaks the label. A head that learnt this would beat chance on a random graph.
    """
    pairs, labels = examples
    degrees = visible_graph.neighbour_counts.cpu().numpy()[pairs.cpu().numpy()]  # (k, 2)
    is_edge = labels.cpu().numpy() == 1

    def edge_odds(degree: int) -> float:
        """The odds that an endpoint of this degree belongs to a positive pair, with Laplace smoothing."""
        return (np.sum(degrees[is_edge] == degree) + 1) / (np.sum(degrees[~is_edge] == degree) + 1)

    keep_rate = edge_odds(1) / edge_odds(0)
    num_isolated_endpoints = (degrees == 0).sum(1)
    keep_probability = keep_rate**num_isolated_endpoints
    is_kept = ~is_edge | (rng.random(len(pairs)) < keep_probability)
    first_edge = is_edge.argmax()
    is_kept[first_edge] = True  # keeps at least one edge
    indices = torch.from_numpy(np.flatnonzero(is_kept)).to(pairs.device)
    return LabelledPairs(pairs[indices], labels[indices])


def _random_folds(graph: Graph, edge_indices: Tensor, sides: Tensor | None) -> Iterator[_Fold]:
    nodes = eligible_nodes(graph, sides)
    for hidden_indices in edge_indices.tensor_split(min(_NUM_FOLDS, len(edge_indices))):
        yield _Fold(without_edges(graph, hidden_indices, sides), hidden_indices, nodes)


def _latest_fold(graph: Graph, edge_indices: Tensor, sides: Tensor | None) -> _Fold | None:
    """One fold of the latest edges, like the job's own split by time.

    Returns None if the edges have no times, if all their times are equal, or if too few of the latest edges join two
    nodes that have an earlier edge.
    """
    times = first_times(graph)
    if times is None or np.nanmin(times) == np.nanmax(times):
        return None
    cut = cut_time(times, 1 / _NUM_FOLDS)
    past = with_sides_and_features(graph_before(graph, cut), sides)
    has_earlier_edge = past.degrees > 0
    is_late = torch.from_numpy(times >= cut)
    joins_earlier_nodes = has_earlier_edge[graph.edges].all(0)
    is_hidden = is_late & joins_earlier_nodes
    hidden_indices = edge_indices[is_hidden[edge_indices]]  # keeps their order
    if len(hidden_indices) < _MIN_LATEST_EDGES:
        return None
    nodes = non_isolated(eligible_nodes(past, sides), past)
    return _Fold(past, hidden_indices, nodes)


def pair_feature_fits(encoding: Encoding, supervision: Supervision, probe: Probe) -> list[LinkFit]:
    """Fits the job's probe to the pair features, and also boosted trees unless the graph is large."""
    trained, graph = encoding.trained, encoding.graph
    assert trained is not None and graph is not None
    train_features, train_labels = _training_features(trained, graph, encoding.seed)
    featuriser = pair_featuriser(trained, graph)
    supervision = supervision.subsampled(MAX_TRAIN, _MAX_VAL_PAIRS)
    val = LabelledPairs.from_validation(supervision)
    val_groups = featuriser.groups(val.pairs)  # the features, as named groups of columns
    features = torch.cat([train_features, concat_groups(val_groups)])
    del train_features  # frees its memory before the heads are fitted
    negatives_per_edge = max(1.0, float((train_labels == 0).sum() / train_labels.sum()))
    row_supervision = _row_supervision(train_labels, val.labels, negatives_per_edge)

    fits = []
    for name, candidate_probe in _probes(probe, graph, encoding.seed).items():
        (fit,) = candidate_probe.apply(Encoding(features), [row_supervision], metric=None)
        # The surplus of non-edges lowered the edge logit by log(ratio). Adding that back makes equal logits even odds.
        shift = torch.tensor([0, math.log(negatives_per_edge)])  # (non-edge, edge)
        scorer = fit.scorer.calibrated(fit.scorer.gain, shift)
        link_fit = LinkFit(
            encoding,
            scorer,
            settings={"pairs": f"pair features with {name}"} | fit.settings,
            ranker=PairFeatureRanker(scorer, featuriser),
            measured_importance=_importance(scorer, val_groups, supervision),
        )
        fits.append(link_fit)
    return fits


def _probes(job_probe: Probe, graph: Graph, seed: int) -> dict[str, Probe]:
    if graph.num_nodes > LARGE_GRAPH_NODES:
        return {"probe": job_probe}
    trees = Trees(rounds=200, column_share=0.5, seed=seed % 2**31)  # LightGBM's seeds are 32-bit
    return {"probe": job_probe, "trees": Frozen(head=trees)}


def _row_supervision(train_labels: Tensor, val_labels: Tensor, negatives_per_edge: float) -> Supervision:
    """The supervision for a feature matrix that has the train pairs' rows first, and then the validation pairs'.

    Validation non-edges are repeated, so that early stopping and calibration see the class ratio of training.
    """
    repeats = torch.where(val_labels == 1, 1, round(negatives_per_edge))
    repeated_val = torch.repeat_interleave(repeats)  # index i, `repeats[i]` times
    train_rows = torch.arange(len(train_labels), device=train_labels.device)
    val_rows = len(train_labels) + repeated_val
    return Supervision(train_rows, train_labels, val_rows, val_labels[repeated_val], num_classes=2)


def _importance(scorer: Scorer, val_groups: Mapping[str, Tensor], supervision: Supervision) -> dict[str, float]:
    def loss(groups: Mapping[str, Tensor]) -> float:
        return float(supervision.per_example_losses(scorer(concat_groups(groups)), supervision.val_labels).mean())

    return sorted_descending(block_importance(val_groups, loss))


def _training_features(trained: Trained, graph: Graph, seed: int) -> tuple[Tensor, Tensor]:
    """Returns the features and labels of the training pairs."""
    features, labels = [], []
    for visible_graph, pairs, is_edge in fold_examples(graph.to(CPU), seed):
        # Recomputes the features that summarise each node's edges, with the training graph's columns and scaling.
        visible_graph = visible_graph.with_edge_aggregates(graph.scaling.edge_aggregation).to(graph.device)
        features.append(compute_pair_features(pair_featuriser(trained, visible_graph), pairs))
        labels.append(is_edge.to(graph.device))
    return torch.cat(features), torch.cat(labels)
