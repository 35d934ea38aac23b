"""Trains heads on pairs' descriptions (path counts and cosines). A training edge is hidden while it is described."""

import math
from collections.abc import Iterator, Mapping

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
from gasser.probes.importance import block_importance, ranked
from gasser.support.runtime import CPU
from gasser.support.sampling import Integers
from gasser.support.seeds import numpy_stream
from gasser.tasks.held_edges import Labelled, NonEdges, eligible_nodes, hiding_order, labelled_pairs, without_edges
from gasser.tasks.kinds import two_kinds
from gasser.tasks.past import before, cut_time, first_times
from gasser.tasks.rankers import ByDescription, Ranked, describe, joined, pair_rows

_Fold = tuple[Graph, Tensor, Integers]  # what is left, the hidden edges' numbers, and the nodes that non-edges join

_FOLDS = 10
_FEW_EDGES = 100  # with fewer of the latest edges to learn from, random folds are hidden instead
_MOST_VAL = 10_000  # pairs
_ENOUGH_EDGES = 2_500  # more folds are hidden until there are this many to learn from
_MOST_EDGES = 8_000  # from one fold
_NON_EDGES = 8  # for each edge, since the top of a ranking is decided by the few that look most like edges


def hidden_pairs(graph: Graph, seed: int) -> Iterator[tuple[Graph, Tensor, Tensor]]:
    """For each fold of edges, yields the graph without them, those edges and some non-edges (k, 2), and their labels.

    `graph` lacks the validation and test edges, so those may be drawn as non-edges.
    """
    rng = numpy_stream(seed, "hidden pairs")
    kinds = two_kinds(graph)
    order = hiding_order(graph, kinds, rng)
    taken = 0
    for rest, hidden, nodes in _latest(graph, order, kinds) or _folds(graph, order, kinds):
        non_edges = NonEdges(graph, nodes, kinds)
        edges = graph.edges[:, hidden[:: math.ceil(len(hidden) / _MOST_EDGES)]]
        absent = non_edges.sample(min(_NON_EDGES * edges.shape[1], non_edges.size), rng)
        pairs, labels = labelled_pairs(edges, absent)
        pairs, labels = without_giveaways(pairs, labels, rest, rng)
        yield rest, pairs, labels
        taken += edges.shape[1]
        if taken >= _ENOUGH_EDGES:
            return


def without_giveaways(pairs: Tensor, labels: Tensor, rest: Graph, rng: np.random.Generator) -> Labelled:
    """Subsamples the edges, so that an end of degree 0 in `rest` makes an edge no likelier than one of degree 1 does.

    An isolated node exists only because of a hidden edge. A scorer that learnt this would find links in noise.
    """
    degrees = rest.neighbour_counts.cpu().numpy()[pairs.cpu().numpy()]
    is_edge = labels.cpu().numpy() == 1
    odds = [(np.sum(degrees[is_edge] == degree) + 1) / (np.sum(degrees[~is_edge] == degree) + 1) for degree in (0, 1)]
    chances = np.where(degrees == 0, odds[1] / odds[0], 1).prod(1)
    kept = ~is_edge | (rng.random(len(chances)) < chances)
    kept[is_edge.argmax()] = True  # so that there is an edge
    places = torch.from_numpy(np.flatnonzero(kept)).to(pairs.device)
    return Labelled(pairs[places], labels[places])


def _folds(graph: Graph, order: Tensor, kinds: Tensor | None) -> Iterator[_Fold]:
    nodes = eligible_nodes(graph, kinds)
    for hidden in order.tensor_split(min(_FOLDS, len(order))):
        yield without_edges(graph, hidden, kinds), hidden, nodes


def _latest(graph: Graph, order: Tensor, kinds: Tensor | None) -> list[_Fold]:
    """If edges have times, one fold that mirrors the job's split: the latest edges, predicted from the earlier ones."""
    times = first_times(graph)
    if times is None or np.nanmin(times) == np.nanmax(times):
        return []
    cut = cut_time(times, 1 / _FOLDS)
    past = without_edges(before(graph, cut), order[:0], kinds)
    is_scored = torch.from_numpy(times >= cut) & (past.degrees > 0)[graph.edges].all(0)
    hidden = order[is_scored[order]]
    if len(hidden) < _FEW_EDGES:
        return []
    nodes = eligible_nodes(past, kinds)
    return [(past, hidden, nodes[past.degrees.numpy()[nodes] > 0])]


def described_fits(encoding: Encoding, supervision: Supervision, probe: Probe) -> list[Ranked]:
    """Fits the job's probe, and boosted trees unless the graph is large. A margin of 0 means even odds."""
    trained, graph = encoding.trained, encoding.graph
    assert trained is not None and graph is not None
    rows, labels = _training_rows(trained, graph, encoding.seed)
    description = describe(trained, graph)
    supervision = supervision.thinned(train=1, val=_MOST_VAL)  # its train pairs are not used
    val_groups = description.groups(supervision.val_nodes)
    rows = torch.cat([rows, joined(val_groups)])

    # The validation non-edges are repeated, so that stopping and calibration see the classes as training does.
    odds = max(1.0, float((labels == 0).sum() / labels.sum()))
    repeats = torch.where(supervision.val_labels == 1, 1, round(odds))
    val = torch.repeat_interleave(repeats)
    train = torch.arange(len(labels), device=graph.device)
    row_labels = Supervision(train, labels, len(labels) + val, supervision.val_labels[val], num_classes=2)

    probes = {"probe": probe}
    if graph.num_nodes <= LARGE:
        probes["trees"] = Frozen(head=Trees(rounds=200, column_share=0.5, seed=encoding.seed % 2**31))
    fits = []
    for name, learner in probes.items():
        (fit,) = learner.apply(Encoding(rows), [row_labels], None)
        scorer = fit.scorer.calibrated(fit.scorer.gain, torch.tensor([0, math.log(odds)]))
        settings = {"pairs": f"description under {name}"} | fit.settings
        importance = _importance(scorer, val_groups, supervision)
        ranker = ByDescription(scorer, description)
        fits.append(Ranked(encoding, scorer, settings=settings, ranker=ranker, measured_importance=importance))
    return fits


def _importance(scorer: Scorer, val_groups: Mapping[str, Tensor], supervision: Supervision) -> dict[str, float]:
    def loss(groups: Mapping[str, Tensor]) -> float:
        return float(supervision.losses(scorer(joined(groups)), supervision.val_labels).mean())

    return ranked(block_importance(val_groups, loss))


def _training_rows(trained: Trained, graph: Graph, seed: int) -> tuple[Tensor, Tensor]:
    """The heads' train rows and their labels. Each pair is described in a graph that lacks it."""
    rows, labels = [], []
    for rest, pairs, is_edge in hidden_pairs(graph.to(CPU), seed):
        rest = rest.with_activity(graph.scaling.activity)  # in the columns that the blocks know
        rows.append(pair_rows(describe(trained, rest.to(graph.device)), pairs))
        labels.append(is_edge.to(graph.device))
    return torch.cat(rows), torch.cat(labels)
